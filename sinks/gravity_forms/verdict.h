/* What the answer to a submission means: above all, whether it may have made a child. */
#pragma once

#include "sinks/gravity_forms/api.h"

/* `form` gives the fields' names for validation messages. */
struct answer verdict_of(Arena *arena, const struct node *form, const struct reply *reply);
