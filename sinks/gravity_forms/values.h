/* An entry object's answers as Rondo's fields, the same whether the REST API has decoded its
 * arrays or the Webhooks add-on has left them as they are stored.
 *
 * An array of texts becomes a list. A List field with columns stays JSON text, so that its cells
 * keep their columns' names. */
#pragma once

#include "proto/feed.pb-c.h"
#include "sinks/gravity_forms/node.h"

/* Copies into `arena`, and returns the number of fields. */
size_t values_of_entry(Arena *arena, const struct node *entry, Field ***values);

/* Whether the name is one of the few facts about an entry that are kept beside its answers, for
 * conditions and templates. They are never submitted. */
bool values_is_meta(const char *name);
