/* How a schedule repeats, apart from closed days and time zones. */
#pragma once

#include "proto/feed.pb-c.h"
#include "runtime/error.h"

enum { EVERY_MAX = 1000, ON_LAST_DAY = 32 };

struct rhythm {
    /* The step. Exactly one is not 0. */
    int64_t seconds, days, months;
    /* `on`: a day of the month, or else a week and a weekday. With neither, the anchor's day. */
    int on_day, on_week, on_weekday;
};

bool rhythm_read(const Schedule *schedule, struct rhythm *rhythm, GError **error);

/* For days and longer: the first date of slot 1, 2, ... that is `from_day` or later. */
int64_t rhythm_next_day(const struct rhythm *rhythm, int64_t anchor_day, int64_t from_day);

/* The same for hours and minutes, in seconds. */
int64_t rhythm_next_s(const struct rhythm *rhythm, int64_t anchor_s, int64_t from_s);
