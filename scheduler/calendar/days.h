/* Arithmetic on days, counted from 1970-01-01, and months, counted from January of year 0. */
#pragma once

#include "proto/instant.h"

enum {
    FIRST_DAY = -25567, /* 1900-01-01, for an anchor */
    LAST_DAY = 157053,  /* 2399-12-31 */
    LAST_WEEK = 5,      /* of any month, for month_weekday */
};

struct day_range {
    int64_t first, last;
};

/* From Monday, and from January. */
extern const char *const weekday_names[7];
extern const char *const month_names[12];

/* Rounds down, where C rounds toward zero. `divisor` is positive. */
static inline int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

static inline int64_t floor_modulo(int64_t number, int64_t divisor)
{
    return number - floor_divide(number, divisor) * divisor;
}

static inline int64_t day_of(int64_t clock_s)
{
    return floor_divide(clock_s, DAY_S);
}

static inline int64_t time_of_day_s(int64_t clock_s)
{
    return floor_modulo(clock_s, DAY_S);
}

/* 0 for Monday to 6 for Sunday. */
static inline int weekday_of(int64_t day)
{
    return (int)((day % 7 + 10) % 7);
}

int64_t month_of(struct date date);
int64_t month_first_day(int64_t month);

/* The month's first to fourth, or last, day that is such a weekday. */
int64_t month_weekday(int64_t month, int week, int weekday);

/* Reads a date without a time. */
bool day_parse(const char *text, int64_t *day, GError **error);

/* Reads a weekday's name, or its first two or more letters. */
bool weekday_parse(const char *text, int *weekday, GError **error);

/* Reads "mon,thu", "Tuesdays and Fridays", "sat-wed" or "weekends". Bit 0 is Monday. */
bool weekdays_parse(const char *text, unsigned *weekdays, GError **error);

/* Reads "month", "3 months", "Every other week", "Quarterly" and the like. */
struct interval {
    int every;
    Unit unit;
};
bool interval_parse(const char *text, struct interval *interval, GError **error);

/* Reads how long before a run its reminder comes. A day is 24 hours. */
bool lead_time_parse(const char *text, int64_t *lead_ms, GError **error);

/* A reading of the local clock that much later, or earlier. The 31st becomes a shorter month's
 * last. */
int64_t interval_add(int64_t clock_s, struct interval interval);

/* The trimmed items of "1, 15" or "1st and 15th". The caller frees the list. */
char **list_split(const char *text);

/* "st" for 1, and "th" for 11. */
const char *ordinal_ending(int number);

/* Appends "2027-02-28". */
void day_append(GString *out, int64_t day);

/* Appends "09:00", with the seconds if there are any. */
void time_append(GString *out, int64_t clock_s);
