#include "scheduler/calendar/rhythm.h"

#include "scheduler/calendar/days.h"
#include "scheduler/calendar/scan.h"

static bool read_step(const Schedule *schedule, struct rhythm *rhythm, GError **error)
{
    int64_t every = schedule->every;
    if (every < 1 || every > EVERY_MAX)
        return fail(error, ERROR_INVALID, "every must be from 1 to %d", EVERY_MAX);
    static const struct rhythm units[] = {
        [UNIT_MINUTE] = {.seconds = 60}, [UNIT_HOUR] = {.seconds = 3600},
        [UNIT_DAY] = {.days = 1},        [UNIT_WEEK] = {.days = 7},
        [UNIT_MONTH] = {.months = 1},    [UNIT_YEAR] = {.months = 12},
    };
    if (schedule->unit == UNIT_UNSPECIFIED || (size_t)schedule->unit >= G_N_ELEMENTS(units))
        return fail(error, ERROR_INVALID, "unit must be minute, hour, day, week, month or year");
    const struct rhythm *unit = &units[schedule->unit];
    *rhythm = (struct rhythm){every * unit->seconds, every * unit->days, every * unit->months};
    return true;
}

/* 15, 15th, first to fourth, or last. */
static bool scan_ordinal(const char **text, int *ordinal)
{
    static const char *const words[] = {"first", "second", "third", "fourth"};
    for (*ordinal = 1; *ordinal <= 4; ++*ordinal)
        if (scan_word(text, words[*ordinal - 1]))
            return true;
    *ordinal = ON_LAST_DAY;
    if (scan_word(text, "last"))
        return true;
    if (!scan_number(text, 31, ordinal) || *ordinal == 0)
        return false;
    static const char *const endings[] = {"st", "nd", "rd", "th"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings) && g_ascii_isalpha(**text); i++)
        scan_word(text, endings[i]);
    return true;
}

static bool read_on(const char *text, struct rhythm *rhythm, GError **error)
{
    if (rhythm->months == 0)
        return fail(error, ERROR_INVALID, "on needs a unit of month or year");
    int ordinal = 0;
    if (!scan_ordinal(&text, &ordinal))
        return fail(error, ERROR_INVALID,
                    "on must be like \"15\" (1 to 31), \"last day\", \"1st fri\" or \"last sun\"");
    scan_spaces(&text);
    g_autofree char *word = g_strchomp(g_strndup(text, 32));
    if (*word == '\0' || g_ascii_strcasecmp(word, "day") == 0) {
        rhythm->on_day = ordinal;
        return true;
    }
    if (!weekday_parse(word, &rhythm->on_weekday, error)) {
        g_prefix_error(error, "on: ");
        return false;
    }
    if (ordinal > 4 && ordinal != ON_LAST_DAY)
        return fail(error, ERROR_INVALID,
                    "on: a month is only sure to have four of each weekday; use \"last %s\"", word);
    rhythm->on_week = MIN(ordinal, LAST_WEEK);
    return true;
}

bool rhythm_read(const Schedule *schedule, struct rhythm *rhythm, GError **error)
{
    return read_step(schedule, rhythm, error) &&
           (*schedule->on == '\0' || read_on(schedule->on, rhythm, error));
}

static int64_t day_in_month(const struct rhythm *rhythm, struct date anchor, int64_t month)
{
    if (rhythm->on_week)
        return month_weekday(month, rhythm->on_week, rhythm->on_weekday);
    int64_t wanted = month_first_day(month) + (rhythm->on_day ? rhythm->on_day : anchor.day) - 1;
    int64_t last = month_first_day(month + 1) - 1;
    return MIN(wanted, last);
}

/* The first of `start` plus one or more steps that is `from` or more. */
static int64_t step_to(int64_t start, int64_t step, int64_t from)
{
    return start + (MAX(from - start - 1, 0) / step + 1) * step;
}

int64_t rhythm_next_day(const struct rhythm *rhythm, int64_t anchor_day, int64_t from_day)
{
    if (rhythm->days)
        return step_to(anchor_day, rhythm->days, from_day);
    struct date anchor = date_from_days(anchor_day);
    int64_t month = step_to(month_of(anchor), rhythm->months, month_of(date_from_days(from_day)));
    int64_t day = day_in_month(rhythm, anchor, month);
    return day >= from_day ? day : day_in_month(rhythm, anchor, month + rhythm->months);
}

int64_t rhythm_next_s(const struct rhythm *rhythm, int64_t anchor_s, int64_t from_s)
{
    return step_to(anchor_s, rhythm->seconds, from_s);
}
