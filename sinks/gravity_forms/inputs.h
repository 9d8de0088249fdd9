/* Turns a stored entry back into what a browser would post, by the form's definition. */
#pragma once

#include "proto/submission.pb-c.h"
#include "sinks/gravity_forms/node.h"

struct input {
    const char *name;  /* input_1_3 */
    const char *value; /* for a file: its URL */
    const char *field; /* for a file: its field, as inputs_describe_field says it. Else NULL */
};

struct inputs {
    GArray *list;      /* of struct input, with texts in the arena */
    GString *left_out; /* which values no submission can carry, and why; or empty */
};

/* Fills in `inputs`, which the caller clears either way. An error names a field that would be
 * submitted wrongly. */
bool inputs_build(Arena *arena, const struct node *form, const Submission *submission,
                  struct inputs *inputs, GError **error);
void inputs_clear(struct inputs *inputs);

/* `field 3 (Email)`. */
const char *inputs_describe_field(Arena *arena, const struct node *field);

/* Why Gravity Forms is likely to refuse this field in a replay, or NULL. */
const char *inputs_obstacle(const struct node *field);
