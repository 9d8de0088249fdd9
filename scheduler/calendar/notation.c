/* The three ways to write a pattern: Rondo's own fields, RFC 5545's RRULE, and cron. */
#include "scheduler/calendar/pattern.h"

#include "runtime/text.h"
#include "scheduler/calendar/scan.h"

#include <stdlib.h>

enum { NOTATION_MAX_BYTES = 1000 };

/* Cuts the next item off a list, and trims it. `*rest` becomes NULL after the last. */
static char *next_item(char **rest, const char *separators)
{
    return g_strstrip(strsep(rest, separators));
}

/* A whole number with or without a sign, at most `max` from 0. */
static bool scan_signed(const char **text, int max, int *number)
{
    bool negative = scan_char(text, '-');
    if (!negative)
        scan_char(text, '+');
    bool found = scan_number(text, max, number);
    *number = negative ? -*number : *number;
    return found;
}

/* Rondo's own fields */

/* 15, 15th, -3, first to fourth, or last. */
static bool scan_place(const char **text, int *place)
{
    static const char *const words[] = {"first", "second", "third", "fourth"};
    scan_word(text, "the ");
    for (*place = 1; *place <= 4; ++*place)
        if (scan_word(text, words[*place - 1]))
            return true;
    *place = -1;
    if (scan_word(text, "last"))
        return true;
    if (!scan_signed(text, 31, place) || *place == 0)
        return false;
    static const char *const endings[] = {"st", "nd", "rd", "th"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings) && g_ascii_isalpha(**text); i++)
        scan_word(text, endings[i]);
    return true;
}

static bool read_day_of_month(const char *text, struct pattern *pattern, GError **error)
{
    int place = 0, weekday = 0;
    if (!scan_place(&text, &place))
        return fail(error, ERROR_INVALID,
                    "on must be like \"15\" (1 to 31), \"1,15\", \"-3\", \"last day\", "
                    "\"1st fri\" or \"last sun\"");
    scan_spaces(&text);
    if (*text == '\0' || g_ascii_strcasecmp(text, "day") == 0) {
        set_add(&pattern->month_days, place);
        return true;
    }
    if (!weekday_parse(text, &weekday, error))
        return blame("on", error);
    if (abs(place) > 4)
        return fail(error, ERROR_INVALID,
                    "on: a month is only sure to have four of each weekday; use \"last %s\"", text);
    set_add(&pattern->weekdays, weekday_member(place, weekday));
    return true;
}

static bool read_on(const char *text, struct pattern *pattern, GError **error)
{
    if (pattern->unit == UNIT_WEEK) {
        unsigned weekdays = 0;
        if (!weekdays_parse(text, &weekdays, error))
            return blame("on", error);
        for (int weekday = 0; weekday < 7; weekday++)
            if (weekdays >> weekday & 1U)
                set_add(&pattern->weekdays, weekday);
        return true;
    }
    if (pattern->unit != UNIT_MONTH && pattern->unit != UNIT_YEAR)
        return fail(error, ERROR_INVALID, "on needs a unit of week, month or year");
    g_auto(GStrv) items = list_split(text);
    for (char **item = items; *item; item++)
        if (!read_day_of_month(*item, pattern, error))
            return false;
    return true;
}

static bool read_own_fields(const Schedule *schedule, struct pattern *pattern, GError **error)
{
    if (schedule->every < 1 || schedule->every > EVERY_MAX)
        return fail(error, ERROR_INVALID, "every must be from 1 to %d", EVERY_MAX);
    if (schedule->unit < UNIT_DAY || schedule->unit > UNIT_MINUTE)
        return fail(error, ERROR_INVALID, "unit must be minute, hour, day, week, month or year");
    pattern->unit = schedule->unit;
    pattern->every = (int)schedule->every;
    pattern->clamps = pattern->either_day = true;
    return *schedule->on == '\0' || read_on(schedule->on, pattern, error);
}

/* A single time is left to the anchor, which a move may give another. */
static bool read_at(const char *text, struct pattern *pattern, int *at_s, GError **error)
{
    if (time_parse(text, at_s))
        return true;
    g_auto(GStrv) items = list_split(text);
    *at_s = NO_TIME;
    for (char **item = items; *item; item++) {
        int time_s = 0;
        if (!time_parse(*item, &time_s) || time_s % 60 != 0)
            return fail(error, ERROR_INVALID,
                        "at must be a time of day from 00:00 to 23:59, or several with commas");
        set_add(&pattern->times, time_s / 60);
        *at_s = MIN(*at_s, time_s);
    }
    pattern->second = 0;
    return !(unit_is_short(pattern->unit) || pattern->hours || pattern->minutes) ||
           fail(error, ERROR_INVALID,
                "at takes only one time with hours, minutes, BYHOUR or BYMINUTE");
}

/* RRULE */

enum part {
    FREQ,
    INTERVAL,
    COUNT,
    UNTIL,
    WKST,
    BYDAY,
    BYSECOND,
    BYMINUTE,
    BYHOUR,
    BYMONTH,
    BYMONTHDAY,
    BYYEARDAY,
    BYWEEKNO,
    BYSETPOS,
    PART_COUNT
};

static const char *const part_names[PART_COUNT] = {
    "FREQ",     "INTERVAL", "COUNT",   "UNTIL",      "WKST",      "BYDAY",    "BYSECOND",
    "BYMINUTE", "BYHOUR",   "BYMONTH", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYSETPOS"};

/* A range that reaches below zero holds places, and so has no 0. */
static bool read_numbers(char *text, int low, int high, struct set *set, GError **error)
{
    while (text) {
        const char *item = next_item(&text, ",");
        int number = 0;
        if (!scan_signed(&item, high, &number) || *item || number < low || (low < 0 && !number))
            return fail(error, ERROR_INVALID, "give numbers from %d to %d%s", low, high,
                        low < 0 ? ", without 0" : "");
        set_add(set, number);
    }
    return true;
}

static bool read_places(Arena *arena, char *text, int high, const struct set **places,
                        GError **error)
{
    struct set *set = ARENA_NEW(arena, struct set, {0});
    *places = set;
    return read_numbers(text, -high, high, set, error);
}

static bool read_number(const char *text, int low, int high, int *number, GError **error)
{
    return (scan_number(&text, high, number) && !*text && *number >= low) ||
           fail(error, ERROR_INVALID, "give one number from %d to %d", low, high);
}

/* The members from 0 to 63. */
static uint64_t set_as_bits(const struct set *set)
{
    return set->bits[-SET_LOW / 64];
}

static bool read_bits(char *text, int high, uint64_t *bits, GError **error)
{
    struct set set = {0};
    bool valid = read_numbers(text, 0, high, &set, error);
    *bits = set_as_bits(&set);
    return valid;
}

static bool read_frequency(const char *text, Unit *unit, GError **error)
{
    static const char *const names[] = {
        [UNIT_DAY] = "DAILY",   [UNIT_WEEK] = "WEEKLY", [UNIT_MONTH] = "MONTHLY",
        [UNIT_YEAR] = "YEARLY", [UNIT_HOUR] = "HOURLY", [UNIT_MINUTE] = "MINUTELY"};
    for (*unit = UNIT_DAY; *unit <= UNIT_MINUTE; ++*unit)
        if (strcmp(text, names[*unit]) == 0)
            return true;
    return fail(error, ERROR_INVALID, "give MINUTELY, HOURLY, DAILY, WEEKLY, MONTHLY or YEARLY");
}

static bool read_until(const char *text, const struct zone *zone, int64_t *last_s, GError **error)
{
    struct moment moment;
    if (!moment_parse(text, &moment, error))
        return false;
    *last_s = moment.clock_ms / 1000 + (moment.has_time ? 0 : DAY_S - 1);
    if (moment.has_offset)
        *last_s = zone_clock_s(zone, (*last_s - moment.offset_s) * 1000);
    return true;
}

static bool read_rule_weekdays(char *text, struct pattern *pattern, GError **error)
{
    int most = pattern->unit == UNIT_YEAR ? 53 : 5;
    while (text) {
        const char *item = next_item(&text, ",");
        int place = 0, weekday = 0;
        if (!g_ascii_isalpha(*item) && (!scan_signed(&item, most, &place) || place == 0))
            return fail(error, ERROR_INVALID, "give days such as MO, 1MO or -1FR, up to %dMO",
                        most);
        if (place && pattern->unit != UNIT_MONTH && pattern->unit != UNIT_YEAR)
            return fail(error, ERROR_INVALID, "a day such as 1MO needs FREQ=MONTHLY or YEARLY");
        if (!weekday_parse(item, &weekday, error))
            return false;
        set_add(&pattern->weekdays, weekday_member(place, weekday));
    }
    return true;
}

static bool read_part(Arena *arena, enum part part, char *text, const struct zone *zone,
                      struct pattern *pattern, GError **error)
{
    switch (part) {
    case FREQ:
        return read_frequency(text, &pattern->unit, error);
    case INTERVAL:
        return read_number(text, 1, EVERY_MAX, &pattern->every, error);
    case COUNT:
        return read_number(text, 1, COUNT_MAX, &pattern->count, error);
    case UNTIL:
        return read_until(text, zone, &pattern->last_s, error);
    case WKST:
        return weekday_parse(text, &pattern->week_start, error);
    case BYDAY:
        return read_rule_weekdays(text, pattern, error);
    case BYSECOND:
        return read_number(text, 0, 59, &pattern->second, error);
    case BYMINUTE:
        return read_bits(text, 59, &pattern->minutes, error);
    case BYHOUR:
        return read_bits(text, 23, &pattern->hours, error);
    case BYMONTH:
        return read_numbers(text, 1, 12, &pattern->months, error);
    case BYMONTHDAY:
        return read_numbers(text, -31, 31, &pattern->month_days, error);
    case BYYEARDAY:
        return read_places(arena, text, 366, &pattern->year_days, error);
    case BYWEEKNO:
        return (pattern->unit == UNIT_YEAR || fail(error, ERROR_INVALID, "it needs FREQ=YEARLY")) &&
               read_places(arena, text, 53, &pattern->weeks, error);
    default:
        return read_places(arena, text, 366, &pattern->positions, error);
    }
}

static bool split_rule(char *text, char *values[static PART_COUNT], GError **error)
{
    while (text) {
        char *value = next_item(&text, ";");
        if (*value == '\0')
            continue;
        const char *name = next_item(&value, "=");
        enum part part = FREQ;
        while (part < PART_COUNT && strcmp(name, part_names[part]) != 0)
            part++;
        if (part == PART_COUNT || !value) {
            g_autofree char *shown = text_excerpt(name);
            g_autofree char *hint = text_suggest(name, part_names, PART_COUNT);
            return fail(error, ERROR_INVALID, "\"%s\" is not a part such as FREQ=WEEKLY%s", shown,
                        part == PART_COUNT ? hint : "");
        }
        if (values[part])
            return fail(error, ERROR_INVALID, "%s is given twice", name);
        values[part] = g_strstrip(value);
    }
    return true;
}

static bool read_rrule(Arena *arena, const char *rule, const struct zone *zone,
                       struct pattern *pattern, GError **error)
{
    scan_word(&rule, "RRULE:");
    g_autofree char *text = g_ascii_strup(rule, -1);
    char *values[PART_COUNT] = {0};
    if (strstr(text, "DTSTART") || strstr(text, "EXDATE"))
        return fail(error, ERROR_INVALID,
                    "give the RRULE alone: the anchor is its DTSTART, and except closes dates");
    if (!split_rule(text, values, error))
        return false;
    if (!values[FREQ])
        return fail(error, ERROR_INVALID, "FREQ is missing");
    if (values[COUNT] && values[UNTIL])
        return fail(error, ERROR_INVALID, "give COUNT or UNTIL, not both");
    for (enum part part = FREQ; part < PART_COUNT; part++)
        if (values[part] && !read_part(arena, part, values[part], zone, pattern, error))
            return blame(part_names[part], error);
    return true;
}

/* cron */

enum { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_FIELDS };

static const struct {
    const char *name;
    int low, high;
} cron_fields[CRON_FIELDS] = {
    {"minute", 0, 59}, {"hour", 0, 23}, {"day", 1, 31}, {"month", 1, 12}, {"weekday", 0, 7}};

/* A number, or a month's or weekday's first three letters. */
static bool scan_cron_value(const char **text, int field, int *value)
{
    int names = field == CRON_MONTH ? 12 : field == CRON_WEEKDAY ? 7 : 0;
    for (int i = 0; i < names; i++) {
        if (g_ascii_strncasecmp(*text, (names == 12 ? month_names : weekday_names)[i], 3) == 0) {
            *text += 3;
            *value = names == 12 ? i + 1 : (i + 1) % 7;
            return true;
        }
    }
    return scan_number(text, cron_fields[field].high, value) && *value >= cron_fields[field].low;
}

/* Cron counts weekdays from Sunday, which is both 0 and 7. */
static void add_cron_value(struct set *set, int field, int place, int value)
{
    set_add(set, field == CRON_WEEKDAY ? weekday_member(place, (value + 6) % 7) : value);
}

/* L, the month's last day; 5L or L5, its last Friday; and 5#2, its second Friday. */
static bool read_cron_place(const char *text, int field, struct set *set)
{
    int place = scan_word(&text, "L") ? -1 : 0;
    int value = -1;
    if (field == CRON_WEEKDAY && scan_cron_value(&text, field, &value) && !place) {
        if (scan_word(&text, "L"))
            place = -1;
        else if (scan_char(&text, '#') && !scan_number(&text, 5, &place))
            return false;
    }
    if (*text || !place || field != (value < 0 ? CRON_DAY : CRON_WEEKDAY) || value > 7)
        return false;
    add_cron_value(set, field, place, value);
    return true;
}

/* A star, a value or a range, with or without a step. A range may wrap round, as fri-mon does. */
static bool read_cron_range(const char *text, int field, struct set *set)
{
    int low = cron_fields[field].low;
    int high = field == CRON_WEEKDAY ? 6 : cron_fields[field].high;
    int first = low, last = high, step = 1;
    if (!scan_char(&text, '*')) {
        if (!scan_cron_value(&text, field, &first))
            return false;
        last = *text == '/' ? MAX(first, high) : first;
        if (scan_char(&text, '-') && !scan_cron_value(&text, field, &last))
            return false;
    }
    if ((scan_char(&text, '/') && !scan_number(&text, cron_fields[field].high, &step)) || !step ||
        *text)
        return false;
    int size = high - low + 1;
    for (int value = first; value <= last + (last < first ? size : 0); value += step)
        add_cron_value(set, field, 0, low + (value - low) % size);
    return true;
}

static bool read_cron_field(char *text, int field, struct set *set, GError **error)
{
    if (field >= CRON_DAY && (strcmp(text, "*") == 0 || strcmp(text, "?") == 0))
        return true;
    while (text) {
        const char *item = strsep(&text, ",");
        if (!read_cron_range(item, field, set) && !read_cron_place(item, field, set)) {
            g_autofree char *shown = text_excerpt(item);
            return fail(error, ERROR_INVALID,
                        "the %s \"%s\" is not *, a value from %d to %d, a range or a step",
                        cron_fields[field].name, shown, cron_fields[field].low,
                        cron_fields[field].high);
        }
    }
    return true;
}

static bool read_cron(const char *line, struct pattern *pattern, GError **error)
{
    static const char *const shorthands[][2] = {
        {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
        {"@weekly", "0 0 * * 0"},  {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
        {"@annually", "0 0 1 1 *"}};
    for (size_t i = 0; i < G_N_ELEMENTS(shorthands); i++)
        if (g_ascii_strcasecmp(line, shorthands[i][0]) == 0)
            line = shorthands[i][1];
    g_auto(GStrv) words = text_words(line);
    if (g_strv_length(words) != CRON_FIELDS)
        return fail(error, ERROR_INVALID,
                    "give five fields: the minute, hour, day, month and weekday, as in 0 9 * * 1");
    struct set minutes = {0}, hours = {0};
    struct set *sets[] = {&minutes, &hours, &pattern->month_days, &pattern->months,
                          &pattern->weekdays};
    for (int field = 0; field < CRON_FIELDS; field++)
        if (!read_cron_field(words[field], field, sets[field], error))
            return false;
    pattern->unit = UNIT_DAY;
    pattern->either_day = true;
    pattern->minutes = set_as_bits(&minutes);
    pattern->hours = set_as_bits(&hours);
    pattern->second = 0;
    return true;
}

bool pattern_read(Arena *arena, const Schedule *schedule, const struct zone *zone,
                  struct pattern *pattern, int *at_s, GError **error)
{
    static const struct set none;
    *pattern = (struct pattern){.every = 1,
                                .year_days = &none,
                                .weeks = &none,
                                .positions = &none,
                                .second = -1,
                                .last_s = INT64_MAX};
    *at_s = NO_TIME;
    const char *rrule = schedule->rrule, *cron = schedule->cron;
    if (strlen(rrule) + strlen(cron) + strlen(schedule->on) + strlen(schedule->at) >
        NOTATION_MAX_BYTES)
        return fail(error, ERROR_TOO_LARGE, "on, at, rrule and cron take %d bytes at most",
                    NOTATION_MAX_BYTES);
    if ((*rrule != 0) + (*cron != 0) + (schedule->every || schedule->unit || *schedule->on) > 1)
        return fail(error, ERROR_INVALID,
                    "give only one of rrule, cron, and every with its unit and on");
    if (*cron && *schedule->at)
        return fail(error, ERROR_INVALID, "cron has its own times, so it takes no at");
    if (*cron)
        return read_cron(cron, pattern, error) || blame("cron", error);
    bool valid = *rrule ? read_rrule(arena, rrule, zone, pattern, error) || blame("rrule", error)
                        : read_own_fields(schedule, pattern, error);
    return valid && (*schedule->at == '\0' || read_at(schedule->at, pattern, at_s, error));
}
