/* Look-ups in PHP's JSON, where any member may be missing or change its type. Every function
 * accepts NULL as a node. */
#pragma once

#include "proto/json_tree.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `child`. */
#define FOR_EACH_CHILD(child, parent)                                                              \
    for (const struct node *child = node_first(parent); (child); (child) = (child)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

const struct node *node_first(const struct node *parent);

/* A string, or a number as it was written. PHP's false and null are "". */
const char *node_as_text(const struct node *node);
const char *node_text(const struct node *object, const char *key);

/* Whether PHP takes the member as true. */
bool node_flag(const struct node *object, const char *key);

/* The array that `text` holds in JSON or in PHP's serialized form, or NULL. */
const struct node *node_decode_array(Arena *arena, const char *text);
