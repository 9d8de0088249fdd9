/* The child's id in a receiver's JSON answer.
 *
 * It is scanned for, not parsed: a number keeps its exact digits, a body that breaks off after the
 * id still yields it, and a large one costs no memory. */
#pragma once

#include "runtime/arena.h"

/* The object's own `entry_id`, a string or a number, if that is a valid id; else "". A NUL must
 * follow the `size` bytes of `body`. */
const char *entry_id_find(Arena *arena, const char *body, size_t size);
