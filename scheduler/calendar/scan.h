/* The steps of the calendar's small parsers. Each moves `*text` past what it has read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static inline bool scan_char(const char **text, char expected)
{
    if (**text != expected)
        return false;
    ++*text;
    return true;
}

static inline void scan_spaces(const char **text)
{
    while (g_ascii_isspace(**text))
        ++*text;
}

/* In any letter case, after any spaces. */
static inline bool scan_word(const char **text, const char *word)
{
    scan_spaces(text);
    size_t length = strlen(word);
    if (g_ascii_strncasecmp(*text, word, length) != 0)
        return false;
    *text += length;
    return true;
}

/* Decimal digits, with a value of at most `max`. */
static inline bool scan_number(const char **text, int max, int *number)
{
    const char *start = *text;
    for (*number = 0; g_ascii_isdigit(**text) && *number <= max; ++*text)
        *number = *number * 10 + (**text - '0');
    return *text > start && *number <= max;
}
