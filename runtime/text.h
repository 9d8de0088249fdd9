/* Small services for text that people typed, or will read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

/* `; did you mean "x"?` for the candidate nearest to `word`, or "" if none is near. The caller
 * frees it. */
char *text_suggest(const char *word, const char *const *candidates, size_t count);

/* A copy that is safe on a terminal: control characters and bad UTF-8 are escaped. */
char *text_printable(const char *text);

/* The same, cut short enough to be quoted in a message. */
char *text_excerpt(const char *text);

/* Whether text_printable would leave it as it is. */
bool text_is_printable(const char *text);
