/* Small services for text that people typed, or will read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

#include "runtime/arena.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* `; did you mean "x"?` for the candidate nearest to `word`, or "" if none is near. The caller
 * frees it. */
char *text_suggest(const char *word, const char *const *candidates, size_t count);

/* A copy that is safe on a terminal: control characters and bad UTF-8 are escaped. */
char *text_printable(const char *text);

/* The same, cut short enough to be quoted in a message. */
char *text_excerpt(const char *text);

/* Whether text_printable would leave it as it is. */
bool text_is_printable(const char *text);

/* Drops white space of any script from both ends of valid UTF-8, in place. Returns the new start.
 */
char *text_trim(char *text);

/* Without letter case, and with an accent the same whether it was typed with its letter or after.
 */
char *text_fold(Arena *arena, const char *text);
/* Looks, in any letter case, for a part that text_fold has prepared. */
bool text_holds(const char *text, const char *folded_part);

/* In the order of strcmp. */
void texts_sort(char **texts, size_t count);

static inline char *or_empty(const char *text)
{
    return (char *)(text ? text : "");
}
