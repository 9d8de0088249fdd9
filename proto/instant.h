/* Dates and instants as text. A "clock" value is a wall-clock reading, counted in seconds from
 * 1970-01-01 00:00 as if it were UTC. Years run from 1970 to 2399. */
#pragma once

#include "proto/feed.pb-c.h"
#include "runtime/error.h"

#include <stdint.h>

enum { DAY_S = 86400, INSTANT_TEXT_SIZE = 32 };

/* 2400-01-01T00:00:00Z, the first instant past the range. */
#define INSTANT_END_MS INT64_C(13569465600000)

struct date {
    int year, month, day;
};

/* Days since 1970-01-01, and back. */
int64_t date_to_days(struct date date);
struct date date_from_days(int64_t days);

/* A date, a date and time, or either with an offset, in the unambiguous spellings that people
 * type. One that could mean two dates is an error that says so. No error quotes the text, which
 * may be a form value. */
struct moment {
    int64_t clock_ms;
    bool has_time;
    bool has_offset;
    int offset_s;
};
bool moment_parse(const char *text, struct moment *moment, GError **error);

/* The same for a form's value, which may be a date of birth: its years start at 1900. `order` says
 * how the site writes 03/04/2027. */
bool moment_parse_answer(const char *text, DateOrder order, struct moment *moment, GError **error);

/* Reads a time of day alone, as seconds from midnight. */
bool time_parse(const char *text, int *time_s);

/* A moment with an offset. */
bool instant_parse(const char *text, int64_t *instant_ms, GError **error);

/* RFC 3339 in UTC, with milliseconds only if there are any. Returns `text`. */
char *instant_format(int64_t instant_ms, char text[static INSTANT_TEXT_SIZE]);
