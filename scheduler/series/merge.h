/* Fills templates: what each merge tag stands for. */
#pragma once

#include "proto/name.h"
#include "proto/state.pb-c.h"
#include "scheduler/calendar/calendar.h"
#include "scheduler/series/values.h"

/* Declare it with g_auto, set the first part, and leave the rest 0. */
typedef struct {
    Arena *arena;
    const struct name *name;
    const Series *series;
    const Occurrence *occurrence;    /* NULL: the tags speak of the parent */
    const struct calendar *calendar; /* likewise */
    Lookup parent;
    const char *progress, *label;

    char *unique_id;
} Merge;

void merge_clear(Merge *merge);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

/* Appends the filled template to `out`. It gives up, without an error, once `out` is longer than
 * `max_bytes`. */
bool merge_fill(Merge *merge, const char *template, size_t max_bytes, GString *out, GError **error);
