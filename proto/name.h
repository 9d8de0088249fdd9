/* A series' name: site/form/feed/entry. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"

struct name {
    char *site, *form, *feed, *entry;
    char *text; /* all four */
};

/* Both put the whole name in `arena`. */
struct name name_of(Arena *arena, const char *site, const char *form, const char *feed,
                    const char *entry);
bool name_parse(Arena *arena, const char *text, struct name *name, GError **error);
