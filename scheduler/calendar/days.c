#include "scheduler/calendar/days.h"

#include "runtime/text.h"

#include <string.h>

const char *const weekday_names[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                     "Friday", "Saturday", "Sunday"};
const char *const month_names[] = {"January",   "February", "March",    "April",
                                   "May",       "June",     "July",     "August",
                                   "September", "October",  "November", "December"};

int64_t month_of(struct date date)
{
    return (int64_t)date.year * 12 + date.month - 1;
}

int64_t month_first_day(int64_t month)
{
    return date_to_days((struct date){(int)(month / 12), (int)(month % 12) + 1, 1});
}

int64_t month_weekday(int64_t month, int week, int weekday)
{
    int64_t from = week == LAST_WEEK ? month_first_day(month + 1) - 7
                                     : month_first_day(month) + (int64_t)(week - 1) * 7;
    return from + (weekday - weekday_of(from) + 7) % 7;
}

bool day_parse(const char *text, int64_t *day, GError **error)
{
    struct moment moment;
    if (!moment_parse(text, &moment, error))
        return false;
    *day = day_of(moment.clock_ms / 1000);
    if (moment.has_time || moment.has_offset)
        return fail(error, ERROR_INVALID, "give a date without a time, such as 2027-12-31");
    return true;
}

bool time_parse(const char *text, int *time_s)
{
    char dated[48] = "1970-01-01 ";
    struct moment moment;
    if (g_strlcat(dated, text, sizeof dated) >= sizeof dated || !moment_parse(dated, &moment, NULL))
        return false;
    *time_s = (int)(moment.clock_ms / 1000);
    return moment.has_time && !moment.has_offset;
}

bool weekday_parse(const char *text, int *weekday, GError **error)
{
    size_t length = strlen(text);
    for (*weekday = 0; *weekday < 7; ++*weekday)
        if (length >= 3 && g_ascii_strncasecmp(text, weekday_names[*weekday], length) == 0)
            return true;

    static const char *const short_names[] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun"};
    g_autofree char *shown = text_excerpt(text);
    g_autofree char *hint = text_suggest(text, length > 4 ? weekday_names : short_names, 7);
    return fail(error, ERROR_INVALID, "\"%s\" is not a weekday%s", shown, hint);
}

void day_append(GString *out, int64_t day)
{
    struct date date = date_from_days(day);
    g_string_append_printf(out, "%04d-%02d-%02d", date.year, date.month, date.day);
}

void time_append(GString *out, int64_t clock_s)
{
    int time_s = (int)time_of_day_s(clock_s);
    g_string_append_printf(out, "%02d:%02d", time_s / 3600, time_s / 60 % 60);
    if (time_s % 60 != 0)
        g_string_append_printf(out, ":%02d", time_s % 60);
}
