/* INI files as people save them. GKeyFile will not do: it knows no line numbers, and refuses a
 * byte order mark and keys outside a section. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"

struct ini_entry {
    const char *origin;  /* "rondo.ini line 3" */
    const char *section; /* in lower case; "" before the first */
    const char *key;     /* in lower case; NULL for the section's own heading */
    const char *value;
};

/* The file's entries, in order, with their texts in `arena`. An error quotes no value. */
GArray *ini_read(Arena *arena, const char *path, GError **error);
