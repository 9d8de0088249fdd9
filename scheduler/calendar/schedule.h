/* A schedule once it has been read. Only this folder looks inside. */
#pragma once

#include "scheduler/calendar/calendar.h"
#include "scheduler/calendar/closed.h"
#include "scheduler/calendar/pattern.h"

struct calendar {
    const struct zone *zone;
    DateOrder date_order;
    struct pattern pattern;
    struct anchored *anchored; /* a cache for calendar_pattern */
    int64_t step_s;            /* of elapsed hours or minutes, which need no pattern; or 0 */
    bool is_rule;              /* an RRULE or a cron line */
    bool takes_next;           /* the first slot may lie in the anchor's own period */
    struct interval starts_after;
    struct closed closed;
    Roll roll;
    int at_s; /* from midnight, or NO_TIME for the parent's own */
    int spread_s;
    int64_t end_day; /* LAST_DAY if there is no end date */
};

/* The pattern with what it takes from the anchor filled in. It lasts until the next call. */
const struct pattern *calendar_pattern(const struct calendar *calendar, int64_t anchor_s);
