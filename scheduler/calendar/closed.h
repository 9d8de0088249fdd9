/* The days on which a schedule may not run: weekdays, dates, ranges and a site's named lists. */
#pragma once

#include "proto/state.pb-c.h"
#include "runtime/arena.h"
#include "runtime/error.h"

enum {
    CLOSED_LIST_MAX = 1000,  /* entries in a schedule's `except`, or in a named list */
    CLOSED_TOTAL_MAX = 5000, /* with the named lists written out */
    EVERY_WEEKDAY = 0x7f,
};

struct closed {
    unsigned open_weekdays;   /* bit 0 is Monday; never 0 */
    struct day_range *ranges; /* in order, and apart */
    size_t range_count;
    struct set *yearly; /* closed in every year, as days of a leap year; or NULL */
};

/* `site` may be NULL. */
bool closed_read(Arena *arena, const Schedule *schedule, const Site *site, struct closed *closed,
                 GError **error);

/* The nearest open day: `day` itself, or a later or an earlier one. */
int64_t closed_next_open(const struct closed *closed, int64_t day);
int64_t closed_previous_open(const struct closed *closed, int64_t day);

/* The dates of a file's text, in UTF-8: an iCalendar's events, or one date or range a line. Events
 * that repeat by a rule, such as the fourth Thursday of November, are written out for 30 years from
 * `today`. */
bool closed_list_read(Arena *arena, const char *file, int64_t today, ClosedList *list,
                      GError **error);

/* Refuses what is not a date, a range or a date that recurs. */
bool closed_date_validate(const char *text, GError **error);

/* For a list being saved on a site. */
bool closed_list_validate(const ClosedList *list, GError **error);
