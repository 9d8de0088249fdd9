#include "control/paging.h"

#include "runtime/text.h"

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
    char *plain = g_strdelimit(g_strdelimit(arena_strdup(arena, cursor), "-", '+'), "_", '/');
    g_autoptr(GBytes) bytes = base64_decode(plain);
    if (bytes)
        return arena_strndup(arena, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    cursor_refuse(error);
    return NULL;
}

bool cursor_refuse(GError **error)
{
    return fail(error, ERROR_INVALID, "the cursor is not one that this list gave");
}
