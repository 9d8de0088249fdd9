#include "control/paging.h"

#include <string.h>

enum { PAGE_DEFAULT_LIMIT = 50 };

unsigned page_limit(unsigned asked, unsigned most, GError **error)
{
    if (asked > most)
        return fail(error, ERROR_INVALID, "limit must be at most %u", most);
    return asked ? asked : PAGE_DEFAULT_LIMIT;
}

char *cursor_wrap(Arena *arena, const char *text)
{
    g_autofree char *wrapped = g_base64_encode((const guchar *)text, strlen(text));
    g_strdelimit(g_strdelimit(wrapped, "+", '-'), "/", '_');
    return arena_strndup(arena, wrapped, strcspn(wrapped, "="));
}

char *cursor_unwrap(Arena *arena, const char *cursor, GError **error)
{
    char *padded = arena_printf(arena, "%s%.*s", cursor, (int)(-strlen(cursor) % 4), "===");
    g_strdelimit(g_strdelimit(padded, "-", '+'), "_", '/');
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(padded, &size);
    char *text = arena_strndup(arena, (char *)bytes, size);
    /* The decoder passes over junk. */
    return strcmp(cursor_wrap(arena, text), cursor) == 0 || cursor_refuse(error) ? text : NULL;
}

bool cursor_refuse(GError **error)
{
    return fail(error, ERROR_INVALID, "the cursor is not one that this list gave");
}
