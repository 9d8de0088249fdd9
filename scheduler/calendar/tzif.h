/* Reads a zone's file (RFC 9636) into a plain table of periods.
 *
 * GLib's reader misplaces Europe/Dublin's changes once a file's list gives way to its closing
 * rule, and never reloads a zone that is in use. */
#pragma once

#include "runtime/error.h"

#include <stdint.h>

/* A stretch of time with one offset. It lasts until the next period starts. */
struct period {
    int64_t start_s;
    int32_t offset_s;
    char abbreviation[12];
};

/* No period's offset is larger. */
enum { OFFSET_MAX_S = 26 * 3600 };

/* The periods that cover 1970 to 2399, in order, or NULL if the file is damaged. The first starts
 * at INT64_MIN. */
GArray *tzif_read(const char *bytes, size_t size);
