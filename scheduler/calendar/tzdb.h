/* The tz database's folder as it was at one moment: $TZDIR, or /usr/share/zoneinfo. */
#pragma once

#include "runtime/error.h"

#include <stdint.h>

struct tzdb_entry {
    char *name;
    _Atomic(const struct zone *) zone; /* NULL until it is first asked for */
};

struct tzdb {
    char *folder;
    GHashTable *entries; /* by name, in any letter case */
    unsigned version;
    uint64_t stamp; /* changes when any zone's file does */
};

/* Lists the zones, without reading them. A missing folder has none. */
struct tzdb *tzdb_scan(void);
void tzdb_free(struct tzdb *database);

/* The error offers the nearest name. */
struct tzdb_entry *tzdb_find(const struct tzdb *database, const char *name, GError **error);
