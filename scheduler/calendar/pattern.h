/* How a schedule repeats on the local clock, apart from closed days. Rondo's own fields, an RRULE
 * and a cron line all become this one pattern.
 *
 * Time is cut into periods of one unit, and every so many of them count, starting with the
 * anchor's. A day of such a period has slots if it is in each set that is given. */
#pragma once

#include "proto/feed.pb-c.h"
#include "runtime/arena.h"
#include "scheduler/calendar/days.h"
#include "scheduler/calendar/zone.h"

enum {
    EVERY_MAX = 1000,
    COUNT_MAX = 1000,
    DAY_MINUTES = 24 * 60,
    NO_TIME = DAY_S,
    /* A set holds the numbers from SET_LOW up to, but not with, SET_END. */
    SET_LOW = -384,
    SET_END = 1472,
};

/* In a set of places, 1 is the first and -1 the last. */
struct set {
    int count;
    uint64_t bits[(SET_END - SET_LOW) / 64];
};

void set_add(struct set *set, int number);
bool set_has(const struct set *set, int number);
/* The least member that is `from` or more, or SET_END. */
int set_next(const struct set *set, int from);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `name`. */
#define FOR_EACH_MEMBER(name, set)                                                                 \
    for (int name = set_next(set, SET_LOW); (name) < SET_END; (name) = set_next(set, (name) + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

/* The 2nd Friday is weekday_member(2, 4), and any Friday weekday_member(0, 4). */
static inline int weekday_member(int place, int weekday)
{
    return place * 7 + weekday;
}

struct pattern {
    Unit unit;
    int every;
    int week_start; /* a weekday */

    struct set months, month_days, weekdays;
    const struct set *year_days, *weeks; /* few rules have these, so they take no room here */
    bool either_day; /* a day needs to be in only one of month_days and weekdays */
    bool clamps;     /* a day that a month lacks becomes the nearest that it has */

    struct set times; /* minutes of the day. If empty, the anchor fills it from the next two. */
    uint64_t hours, minutes;
    int second; /* or -1 for the anchor's */

    const struct set *positions; /* which of each period's slots count */
    int count;                   /* of slots from the anchor on, or 0 */
    int64_t last_s;              /* no slot is later */

    int64_t anchor_s;
};

/* Reads `every`, `unit`, `on`, `at`, `rrule` and `cron`. `*at_s` becomes the first time in `at`,
 * or NO_TIME. */
bool pattern_read(Arena *arena, const Schedule *schedule, const struct zone *zone,
                  struct pattern *pattern, int *at_s, GError **error);

/* Fills in what the pattern leaves to its anchor. The functions after this one need that done. */
void pattern_anchor(struct pattern *pattern, int64_t anchor_s);

/* The first day from `from_day` to `last_day` that has a slot, or a day after `last_day`. The
 * pattern also reaches back before its anchor: the caller says where it begins. */
int64_t pattern_next_day(const struct pattern *pattern, int64_t from_day, int64_t last_day);

/* The time of such a day's first slot at or after `from_s`, or NO_TIME. */
int pattern_next_time(const struct pattern *pattern, int64_t day, int from_s);

static inline bool unit_is_short(Unit unit)
{
    return unit == UNIT_HOUR || unit == UNIT_MINUTE;
}

/* Whether the anchor has no say in which days of a period have slots. */
bool pattern_names_days(const struct pattern *pattern);

/* The day, week, month or year in which its days repeat. For "0 9 15 * *" that is the month. */
Unit pattern_cycle(const struct pattern *pattern);

/* The day, week, month or year that `day` is in, or the one that is `later` periods after that. */
struct day_range period_around(Unit unit, int week_start, int64_t day, int64_t later);
