/* The one table of settings. Each is a flag (--worker-interval), a variable
 * (RONDO_WORKER_INTERVAL) and a key of the INI file (worker_interval), in that order of precedence.
 */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"
#include "runtime/settings.h"

/* The flag behind -X. */
#define SETTING_PROPERTY "kafka-property"

struct setting {
    const char *name;        /* as a flag */
    const char *placeholder; /* NULL for a switch */
    const char *help;
    /* Checks a value, and stores it in `field`. The error quotes nothing that may be a secret. */
    bool (*parse)(const struct setting *setting, const char *text, void *field, GError **error);
    size_t offset;
    const char *fallback;
    const char *least, *most; /* spelled as a value is */
    bool common;              /* every command's --help shows it */
    bool secret;              /* NAME-file may name a file that holds the value */
};

/* Ends with a setting that has no name. */
extern const struct setting settings_table[];

/* By its flag, without the dashes; a secret also by NAME-file. NULL if there is none. */
const struct setting *setting_find(const char *name);

/* Both lists hold "name=value" and end with NULL. The result lives in `arena`. */
struct settings *settings_load(Arena *arena, char **flags, char **environment, GError **error);

/* A RONDO_ variable that is no setting may be another program's, so it is only a warning. */
void settings_warn_of_unknown(char **environment);

struct ini_entry {
    const char *origin;  /* "rondo.ini line 3" */
    const char *section; /* in lower case; "" before the first */
    const char *key;     /* in lower case; NULL for the section's own heading */
    const char *value;
};

/* The file's entries, in order, with their texts in `arena`. An error quotes no value. */
GArray *ini_read(Arena *arena, const char *path, GError **error);
