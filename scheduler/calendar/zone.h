/* Time zones: the tz database's names, and fixed offsets. Any thread may call. */
#pragma once

#include "runtime/error.h"

#include <stdint.h>

struct zone;

/* Takes a name in any letter case. The zone lives as long as the process. */
const struct zone *zone_find(const char *name, GError **error);

/* As the tz database spells it. */
const char *zone_name(const struct zone *zone);
bool zone_is_fixed(const struct zone *zone);

/* What the zone's clocks read at an instant. */
int64_t zone_clock_s(const struct zone *zone, int64_t instant_ms);

/* The earliest instant at which they read `clock_s` or later. */
int64_t zone_instant_ms(const struct zone *zone, int64_t clock_s);

/* When the zone's clocks next change after an instant, or INT64_MAX. */
int64_t zone_next_change_ms(const struct zone *zone, int64_t instant_ms);

/* Reads a time that a person gave. Without an offset it is local; a bare date is its start. */
bool zone_parse_time(const struct zone *zone, const char *text, int64_t *instant_ms,
                     GError **error);

/* "Sun 2027-02-28 09:00 EST". The caller frees it. */
char *zone_format(const struct zone *zone, int64_t instant_ms);

/* The database's version as a number that rises with each release, or 0 if it names none. */
unsigned zone_database_version(void);

/* Looks whether the database on disk has changed. If so, zone_find gives the new rules. It
 * takes a few milliseconds. */
bool zone_database_refresh(void);
