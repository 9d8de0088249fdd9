#include "scheduler/calendar/days.h"

#include "proto/codec.h"
#include "runtime/text.h"
#include "scheduler/calendar/scan.h"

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

bool weekday_parse(const char *text, int *weekday, GError **error)
{
    size_t length = strlen(text);
    if (length > 3 && strchr("sS.", text[length - 1]))
        length--;
    for (*weekday = 0; *weekday < 7; ++*weekday)
        if (length >= 2 && g_ascii_strncasecmp(text, weekday_names[*weekday], length) == 0)
            return true;

    static const char *const short_names[] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun"};
    g_autofree char *shown = text_excerpt(text);
    g_autofree char *hint = text_suggest(text, length > 4 ? weekday_names : short_names, 7);
    return fail(error, ERROR_INVALID, "\"%s\" is not a weekday%s", shown, hint);
}

char **list_split(const char *text)
{
    g_autoptr(GString) list = g_string_new(text);
    g_string_replace(list, ", and ", ",", 0);
    g_string_replace(list, " and ", ",", 0);
    /* An empty text is one empty item, which its reader then refuses. */
    char **items = g_strsplit_set(*text ? list->str : " ", ",;&", -1);
    for (char **item = items; *item; item++)
        g_strstrip(*item);
    return items;
}

/* "mon", or a range, which may cross the weekend: "sat-wed". */
static bool add_weekdays(char *text, unsigned *weekdays, GError **error)
{
    int day = 0, last = 0;
    const char *first = strsep(&text, "-");
    if (!weekday_parse(first, &day, error) || !weekday_parse(text ?: first, &last, error))
        return false;
    for (*weekdays |= 1U << last; day != last; day = (day + 1) % 7)
        *weekdays |= 1U << day;
    return true;
}

bool weekdays_parse(const char *text, unsigned *weekdays, GError **error)
{
    static const char *const spellings[][2] = {
        {" and ", ","}, {" to ", "-"},           {"\u2013", "-"},        {" -", "-"},
        {"- ", "-"},    {"weekdays", "mon-fri"}, {"weekends", "sat-sun"}};
    g_autoptr(GString) list = g_string_ascii_down(g_string_new(text));
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        g_string_replace(list, spellings[i][0], spellings[i][1], 0);
    *weekdays = 0;
    for (char *rest = list->str; rest;) {
        char *item = strsep(&rest, ",;&/ ");
        if ((*item || (!rest && !*weekdays)) && !add_weekdays(item, weekdays, error))
            return false;
    }
    return true;
}

/* "Bimonthly" is left out, as it means twice a month to some and every two months to others. */
static const struct {
    const char *word;
    struct interval interval;
} interval_words[] = {
    {"hourly", {1, UNIT_HOUR}},      {"daily", {1, UNIT_DAY}},
    {"weekly", {1, UNIT_WEEK}},      {"biweekly", {2, UNIT_WEEK}},
    {"fortnight", {2, UNIT_WEEK}},   {"fortnights", {2, UNIT_WEEK}},
    {"fortnightly", {2, UNIT_WEEK}}, {"monthly", {1, UNIT_MONTH}},
    {"quarter", {3, UNIT_MONTH}},    {"quarters", {3, UNIT_MONTH}},
    {"quarterly", {3, UNIT_MONTH}},  {"halfyearly", {6, UNIT_MONTH}},
    {"semiannual", {6, UNIT_MONTH}}, {"semiannually", {6, UNIT_MONTH}},
    {"twiceayear", {6, UNIT_MONTH}}, {"yearly", {1, UNIT_YEAR}},
    {"annual", {1, UNIT_YEAR}},      {"annually", {1, UNIT_YEAR}},
    {"m", {1, UNIT_MINUTE}},         {"min", {1, UNIT_MINUTE}},
    {"h", {1, UNIT_HOUR}},           {"d", {1, UNIT_DAY}},
    {"w", {1, UNIT_WEEK}},           {"mo", {1, UNIT_MONTH}},
    {"y", {1, UNIT_YEAR}},
};

/* A number in digits or words, or 1 if there is none. The caller refuses one that is too large. */
static int scan_count(const char **text)
{
    static const char *const words[] = {"one ",  "two ", "three ",  "four ",
                                        "five ", "six ", "seven ",  "eight ",
                                        "nine ", "ten ", "eleven ", "twelve "};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (scan_word(text, words[i]))
            return (int)i + 1;
    int count = scan_word(text, "other ") || scan_word(text, "second ") ? 2 : 1;
    if (g_ascii_isdigit(**text))
        scan_number(text, G_MAXINT / 1000, &count);
    return count;
}

bool interval_parse(const char *text, struct interval *interval, GError **error)
{
    static const char *const fillers[] = {"once ", "every ", "each ", "per ", "a ", "an "};
    g_autofree char *spaced = g_strdelimit(g_strdup(text), "_", ' ');
    text = spaced;
    for (size_t i = 0; i < G_N_ELEMENTS(fillers); i++)
        scan_word(&text, fillers[i]);
    int count = scan_count(&text);
    g_autoptr(GString) word = g_string_new(NULL);
    for (; *text; text++)
        if (!strchr(" \t-", *text))
            g_string_append_c(word, g_ascii_tolower(*text));
    if (!g_ascii_isalpha(*word->str))
        return fail(error, ERROR_INVALID, "give a whole number and a unit, such as \"3 months\"");
    for (size_t i = 0; i < G_N_ELEMENTS(interval_words); i++) {
        if (strcmp(word->str, interval_words[i].word) == 0) {
            *interval = interval_words[i].interval;
            interval->every *= count;
            return true;
        }
    }
    int unit = 0;
    bool known = codec_enum_parse(&unit__descriptor, word->str, &unit, error);
    *interval = (struct interval){count, unit};
    return known;
}

int64_t interval_add(int64_t clock_s, struct interval interval)
{
    static const int64_t lengths_s[] = {[UNIT_MINUTE] = 60,
                                        [UNIT_HOUR] = 3600,
                                        [UNIT_DAY] = DAY_S,
                                        [UNIT_WEEK] = INT64_C(7) * DAY_S};
    if (lengths_s[interval.unit])
        return clock_s + interval.every * lengths_s[interval.unit];
    struct date date = date_from_days(day_of(clock_s));
    int64_t month =
        month_of(date) + (int64_t)interval.every * (interval.unit == UNIT_YEAR ? 12 : 1);
    int64_t day = MIN(month_first_day(month) + date.day, month_first_day(month + 1)) - 1;
    return day * DAY_S + time_of_day_s(clock_s);
}

const char *ordinal_ending(int number)
{
    static const char *const endings[] = {"th", "st", "nd", "rd"};
    return endings[number % 10 < 4 && number % 100 / 10 != 1 ? number % 10 : 0];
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

bool lead_time_parse(const char *text, int64_t *lead_ms, GError **error)
{
    static const int unit_s[] = {
        [UNIT_MINUTE] = 60, [UNIT_HOUR] = 3600, [UNIT_DAY] = DAY_S, [UNIT_WEEK] = 7 * DAY_S};
    struct interval lead;
    if (!interval_parse(text, &lead, error))
        return false;
    int64_t lead_s = lead.unit < G_N_ELEMENTS(unit_s) ? (int64_t)lead.every * unit_s[lead.unit] : 0;
    *lead_ms = lead_s * 1000;
    return (lead_s > 0 && lead_s <= INT64_C(366) * DAY_S) ||
           fail(error, ERROR_INVALID,
                "give minutes, hours, days or weeks, up to 366 days, such as \"3 days\"");
}
