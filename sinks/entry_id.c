#include "sinks/entry_id.h"

#include <string.h>

#include "proto/json_tree.h"
#include "proto/validate.h"

#define KEY "\"entry_id\""
#define SPACE " \t\r\n"

/* The position after the string that opens at `quote`, or NULL if it never closes. */
static const char *skip_string(const char *quote)
{
    for (const char *at = quote + 1; *at; at++) {
        if (*at == '"')
            return at + 1;
        if (*at == '\\' && !*++at)
            break;
    }
    return NULL;
}

/* Where the value of the outermost object's key starts, or NULL. */
static const char *find_value(const char *at)
{
    for (int depth = 0; at && (at = strpbrk(at, "\"{}[]"));) {
        if (*at != '"') {
            depth += *at == '{' || *at == '[' ? 1 : -1;
            at++;
        } else if (depth == 1 && g_str_has_prefix(at, KEY)) {
            at += strlen(KEY);
            at += strspn(at, SPACE);
            if (*at == ':')
                return at + 1 + strspn(at + 1, SPACE);
        } else {
            at = skip_string(at);
        }
    }
    return NULL;
}

static const char *read_string(Arena *arena, const char *quote)
{
    const char *end = skip_string(quote);
    if (!end)
        return NULL;
    if (!memchr(quote, '\\', end - quote))
        return arena_strndup(arena, quote + 1, end - quote - 2);
    const struct node *string = json_tree_parse(arena, quote, end - quote, NULL);
    return string ? string->text : NULL;
}

static const char *read_number(Arena *arena, const char *start)
{
    size_t length = strspn(start, G_CSET_DIGITS "+-.eE");
    bool whole = start[length] && strchr(SPACE ",}", start[length]);
    return whole && g_ascii_isdigit(start[*start == '-']) ? arena_strndup(arena, start, length)
                                                          : NULL;
}

const char *entry_id_find(Arena *arena, const char *body, size_t size)
{
    const char *value = size > strlen(KEY) ? find_value(body) : NULL;
    if (!value)
        return "";
    const char *id = *value == '"' ? read_string(arena, value) : read_number(arena, value);
    return id && validate_id("entry", id, NULL) ? id : "";
}
