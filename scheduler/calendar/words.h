/* Schedules and slots in words. The results live in the arena. */
#pragma once

#include "scheduler/calendar/calendar.h"

/* "every month on the 31st at 09:00 New York time; skips missed runs". `calendar` was made from
 * `schedule`. `anchor` is NULL for a feed, whose series each have their own. */
char *words_schedule(Arena *arena, const Schedule *schedule, const struct calendar *calendar,
                     const struct anchor *anchor);

/* Why a slot is not where one might expect it, such as "the 31st, clamped". Mostly "". */
char *words_remark(Arena *arena, const struct calendar *calendar, struct anchor anchor,
                   const Slot *slot);

/* What may surprise whoever wrote the schedule. Returns how many there are. */
size_t words_warnings(Arena *arena, const struct calendar *calendar, char ***warnings);
