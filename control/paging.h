/* What all lists share: the size of a page, and the cursor of the next. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"

/* A page's size as asked for, or 0 with an error. */
unsigned page_limit(unsigned asked, unsigned most, GError **error);

/* Cursors are text that is safe in a URL. Unwrapping gives NULL for what wrapping did not make. */
char *cursor_wrap(Arena *arena, const char *text);
char *cursor_unwrap(Arena *arena, const char *cursor, GError **error);
bool cursor_refuse(GError **error);
