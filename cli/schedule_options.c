#include "cli/schedule_options.h"

#include "cli/operator.h"
#include "proto/codec.h"
#include "scheduler/calendar/days.h"
#include "scheduler/calendar/scan.h"

static char *every, *zone, *at, *on, *weekdays, *roll, *until;
static char **except;

const GOptionEntry schedule_options[] = {
    OPTION_TEXT("every", &every, "\"N UNIT\"", "Minutes, hours, days, weeks, months or years"),
    OPTION_TEXT("tz", &zone, "ZONE", "A name such as America/New_York, or an offset"),
    OPTION_TEXT("at", &at, "HH:MM", "The time of day (default: the submission's)"),
    OPTION_TEXT("on", &on, "DAY", "The day of the month: 15, \"last day\", \"1st fri\""),
    OPTION_TEXT("weekdays", &weekdays, "DAYS", "The open weekdays: mon,thu or mon-fri"),
    OPTION_TEXTS("except", &except, "DATES", "Closed dates: 2027-12-24,2027-12-27..2027-12-31"),
    OPTION_TEXT("roll", &roll, "forward|back", "Where a slot on a closed day goes"),
    OPTION_TEXT("until", &until, "DATE", "The last date that may run"),
    {0},
};

/* "month", "1 month" or "3 months". */
static bool parse_every(const char *text, Schedule *schedule, GError **error)
{
    int number = 1;
    scan_spaces(&text);
    if (g_ascii_isdigit(*text)) /* one that is too large is left for the calendar to refuse */
        scan_number(&text, G_MAXINT / 100, &number);
    scan_spaces(&text);
    if (!g_ascii_isalpha(*text))
        return fail(error, ERROR_USAGE, "give a whole number and a unit, such as \"3 months\"");
    g_autofree char *unit = g_strstrip(g_ascii_strdown(text, -1));
    if (g_str_has_suffix(unit, "s"))
        unit[strlen(unit) - 1] = '\0';
    int value = 0;
    if (!codec_enum_parse(&unit__descriptor, unit, &value, error))
        return false;
    schedule->every = number;
    schedule->unit = value;
    return true;
}

/* "mon", or a range, which may cross the weekend: "sat-wed". */
static bool parse_weekday_range(char *text, bool open[static 7], GError **error)
{
    char *rest = text;
    int day = 0, last = 0;
    char *first = g_strstrip(strsep(&rest, "-"));
    if (!weekday_parse(first, &day, error) ||
        !weekday_parse(rest ? g_strstrip(rest) : first, &last, error))
        return false;
    for (; day != last; day = (day + 1) % 7)
        open[day] = true;
    open[last] = true;
    return true;
}

static bool parse_weekdays(Arena *arena, const char *text, Schedule *schedule, GError **error)
{
    bool open[7] = {0};
    for (char *rest = arena_strdup(arena, text); rest;)
        if (!parse_weekday_range(strsep(&rest, ","), open, error))
            return false;
    schedule->weekdays = ARENA_ARRAY(arena, Weekday, 7);
    schedule->n_weekdays = 0;
    for (int day = 0; day < 7; day++)
        if (open[day])
            schedule->weekdays[schedule->n_weekdays++] = WEEKDAY_MON + day;
    return true;
}

static bool blame(const char *option, GError **error)
{
    g_prefix_error(error, "%s: ", option);
    return false;
}

bool schedule_options_given(void)
{
    return every || zone || at || on || weekdays || except || roll || until;
}

bool schedule_options_read(Arena *arena, Schedule *schedule, GError **error)
{
    if (!every && !schedule->every)
        return fail(error, ERROR_USAGE, "--every, such as \"1 month\", is missing");
    int direction = schedule->roll;
    if (every && !parse_every(every, schedule, error))
        return blame("--every", error);
    if (weekdays && !parse_weekdays(arena, weekdays, schedule, error))
        return blame("--weekdays", error);
    if (roll && !codec_enum_parse(&roll__descriptor, roll, &direction, error))
        return blame("--roll", error);
    if (except) {
        g_autofree char *joined = g_strjoinv(",", except);
        schedule->n_except = operator_split(arena, joined, &schedule->except);
    }
    schedule->roll = direction;
    schedule->timezone = zone ?: schedule->timezone;
    schedule->at = at ?: schedule->at;
    schedule->on = on ?: schedule->on;
    schedule->end_date = until ?: schedule->end_date;
    return true;
}
