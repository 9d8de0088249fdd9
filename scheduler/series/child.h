/* Builds a child from its series: omitted and overridden fields, merge tags and entry meta. */
#pragma once

#include "proto/name.h"
#include "proto/state.pb-c.h"
#include "proto/submission.pb-c.h"
#include "scheduler/calendar/calendar.h"
#include "scheduler/series/values.h"

/* The result lives in `arena`, and points into the arguments, which must outlive it. It is the
 * same on every try of the occurrence. ERROR_TOO_LARGE if templates grow it past an event's size.
 */
Submission *child_prepare(Arena *arena, const struct name *name, const Series *series,
                          const struct calendar *calendar, const Occurrence *occurrence,
                          struct values values, GError **error);

/* The series' label outside any occurrence: the feed's template, or its name and the parent's id.
 */
char *child_label(Arena *arena, const struct name *name, const Series *series,
                  struct values values);

/* "3 of 10", "5 until Dec 31, 2027", or "5". */
char *child_progress(Arena *arena, const Schedule *schedule, unsigned number);
