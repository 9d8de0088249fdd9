/* Lists a schedule's next targets, for the command line, the API and a series' details. */
#pragma once

#include "proto/preview.pb-c.h"
#include "scheduler/calendar/calendar.h"

enum { PREVIEW_DEFAULT_COUNT = 10, PREVIEW_MAX_COUNT = 10000 };

/* What a parent would get. `site` gives the default zone and the named lists, and may be NULL.
 * A schedule that can never run is an error; one whose end comes first has no targets. */
Preview *preview_schedule(Arena *arena, const PreviewRequest *request, const Site *site,
                          int64_t now_ms, GError **error);

/* A series' target and those after it, up to `count` and its limit. No target gives no list. */
Preview *preview_series(Arena *arena, const Series *series, const Site *site, int64_t now_ms,
                        unsigned count, GError **error);
