#include "proto/name.h"

#include "proto/validate.h"
#include "runtime/text.h"

#include <string.h>

struct name name_of(Arena *arena, const char *site, const char *form, const char *feed,
                    const char *entry)
{
    const char *ids[] = {site, form, feed, entry};
    size_t size = strlen(site) + strlen(form) + strlen(feed) + strlen(entry) + G_N_ELEMENTS(ids);
    struct name name = {.text = arena_alloc(arena, 2 * size)};
    char **parts[] = {&name.site, &name.form, &name.feed, &name.entry};
    char *next = name.text;
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        *parts[i] = next + size;
        stpcpy(*parts[i], ids[i]);
        next = stpcpy(next, ids[i]);
        *next++ = '/';
    }
    name.text[size - 1] = '\0';
    return name;
}

bool name_parse(Arena *arena, const char *text, struct name *name, GError **error)
{
    static const char *const parts[] = {"site", "form", "feed", "entry"};
    const char *ids[G_N_ELEMENTS(parts)];
    char *rest = arena_strdup(arena, text);
    size_t count = 0;
    while (rest && count < G_N_ELEMENTS(parts))
        ids[count++] = strsep(&rest, "/");
    if (rest || count < G_N_ELEMENTS(parts)) {
        g_autofree char *shown = text_excerpt(text);
        return fail(error, ERROR_INVALID, "\"%s\" is not a series' name: site/form/feed/entry",
                    shown);
    }
    for (size_t i = 0; i < count; i++)
        if (!validate_id(parts[i], ids[i], error))
            return false;
    *name = name_of(arena, ids[0], ids[1], ids[2], ids[3]);
    return true;
}
