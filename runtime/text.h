/* Small services for text that people typed, or will read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

#include "runtime/arena.h"
#include "runtime/error.h"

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

/* Drops any script's white space from both ends of valid UTF-8, in place. Returns the start. */
char *text_trim(char *text);

/* For comparing: without letter case, and with accents in one form (NFC). */
char *text_fold(Arena *arena, const char *text);
/* Looks, in any letter case, for a part that text_fold has prepared. */
bool text_holds(const char *text, const char *folded_part);

/* The words of `text`, which may be NULL. The caller frees the list. */
char **text_words(const char *text);

/* NULL unless `text` is base64, with or without its padding. */
GBytes *base64_decode(const char *text);

/* With ", " between them. */
char *text_join(Arena *arena, char *const *texts, size_t count);

/* In the order of strcmp. */
void texts_sort(char **texts, size_t count);

/* A UTF-8 file of at most 4 MiB, or with "-" standard input. */
char *text_read_file(Arena *arena, const char *path, GError **error);

static inline char *or_empty(const char *text)
{
    return (char *)(text ? text : "");
}
