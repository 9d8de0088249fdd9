/* Gravity Forms' entry object, as its REST API gives it and its Webhooks add-on posts it. */
#pragma once

#include "proto/event.pb-c.h"
#include "proto/json_tree.h"
#include "runtime/arena.h"
#include "runtime/error.h"

/* Makes the entry_submitted event of one raw entry in JSON, valid and ready to publish. Its id
 * comes from the entry's, so a repeat is harmless. A child's event carries its occurrence.
 *
 * With the member `rondo_edited`, it makes an entry_updated event, yet to be prepared, instead.
 *
 * Spam and trashed entries start nothing: then it returns true, and sets `*event` to NULL. */
bool gravity_forms_read_entry(Arena *arena, const char *site, const char *text, size_t size,
                              Event **event, GError **error);

/* The same for an entry that is parsed already. */
bool gravity_forms_entry_event(Arena *arena, const char *site, const struct node *entry,
                               Event **event, GError **error);

/* By its user agent, or by the companion plugin's entry meta. See also gravity_forms_is_child. */
bool entry_is_child(const struct node *entry);

/* Whether any of its fields has an answer. */
bool entry_has_values(const struct node *entry);

/* Copies an entry's answers into `arena` as Rondo's fields, and returns their number. They are the
 * same whether the REST API has decoded its arrays or the Webhooks add-on has left them as stored:
 * an array of texts becomes a list, and a List field with columns stays JSON text, so that its
 * cells keep their columns' names. */
size_t values_of_entry(Arena *arena, const struct node *entry, Field ***values);

/* Whether the name is one of the few facts about an entry that are kept beside its answers, for
 * conditions and templates. They are never submitted. */
bool values_is_meta(const char *name);
