/* Gravity Forms' entry object, as its REST API gives it and its Webhooks add-on posts it. */
#pragma once

#include "proto/event.pb-c.h"
#include "proto/json_tree.h"
#include "runtime/arena.h"
#include "runtime/error.h"

/* Makes the entry_submitted event of one raw entry in JSON, valid and ready to publish. Its id
 * comes from the entry's, so a repeat is harmless. A child's event carries its occurrence.
 *
 * Spam and trashed entries start nothing: then it returns true, and sets `*event` to NULL. */
bool gravity_forms_read_entry(Arena *arena, const char *site, const char *text, size_t size,
                              Event **event, GError **error);

/* The same for an entry that is parsed already. */
bool gravity_forms_entry_event(Arena *arena, const char *site, const struct node *entry,
                               Event **event, GError **error);
