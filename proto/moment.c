/* Dates and times as people write them. Each take_ function moves `*at` past what it read. */
#include "proto/instant.h"

#include <string.h>

static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
/* From the weekday of 1970-01-01. */
static const char *const weekdays[] = {"thursday", "friday",  "saturday", "sunday",
                                       "monday",   "tuesday", "wednesday"};

/* Returns the count of digits, of which it takes up to `most`. */
static int take_digits(const char **at, int most, int *value)
{
    int count = 0;
    for (*value = 0; count < most && g_ascii_isdigit(**at); count++)
        *value = *value * 10 + (*(*at)++ - '0');
    return count;
}

static bool take_word(const char **at, const char *word)
{
    size_t length = strlen(word);
    if (g_ascii_strncasecmp(*at, word, length) != 0)
        return false;
    *at += length;
    return true;
}

static void skip_any(const char **at, const char *characters)
{
    *at += strspn(*at, characters);
}

/* No-break spaces too: spreadsheets and browsers put them before AM and PM. */
static void skip_spaces(const char **at)
{
    do
        skip_any(at, " \t\r\n");
    while (**at & 0x80 && (take_word(at, "\u00a0") || take_word(at, "\u202f")));
}

/* The place, from 1, of the name that three or more letters begin; or 0. */
static int take_name(const char **at, const char *const *names, int count)
{
    size_t length = 0;
    while (g_ascii_isalpha((*at)[length]))
        length++;
    for (int i = 0; length >= 3 && i < count; i++) {
        if (g_ascii_strncasecmp(*at, names[i], length) == 0) {
            *at += length;
            return i + 1;
        }
    }
    return 0;
}

/* A number of so many digits or, with none, a month's name. */
struct part {
    int value, digits;
};

static bool take_part(const char **at, struct part *part)
{
    part->digits = take_digits(at, 8, &part->value);
    if (part->digits == 0)
        part->value = take_name(at, months, G_N_ELEMENTS(months));
    else if (g_ascii_isalpha(**at))
        (void)(take_word(at, "st") || take_word(at, "nd") || take_word(at, "rd") ||
               take_word(at, "th"));
    return (part->digits > 0 || part->value > 0) && !(part->digits == 8 && g_ascii_isdigit(**at));
}

static bool not_a_date(GError **error)
{
    return fail(error, ERROR_INVALID, "not a date: write it as 2027-01-31, with the year in full");
}

static bool arrange_date(const struct part parts[static 3], struct date *date, GError **error)
{
    struct part first = parts[0];
    struct part second = parts[1];
    struct part third = parts[2];
    if (first.digits == 4 && second.digits <= 2 && (third.digits == 1 || third.digits == 2)) {
        *date = (struct date){first.value, second.value, third.value};
        return true;
    }
    if (third.digits != 4 || MAX(first.digits, second.digits) > 2 ||
        !(first.digits + second.digits))
        return not_a_date(error);
    bool named = first.digits == 0 || second.digits == 0;
    if (!named && first.value != second.value && MAX(first.value, second.value) <= 12)
        return fail(error, ERROR_INVALID,
                    "the date is ambiguous, as either the day or the month may come first: "
                    "write it as 2027-01-31");
    bool day_first = named ? second.digits == 0 : first.value > 12;
    *date = day_first ? (struct date){third.value, second.value, first.value}
                      : (struct date){third.value, first.value, second.value};
    return true;
}

static bool take_date(const char **at, struct date *date, GError **error)
{
    struct part parts[3];
    if (!take_part(at, &parts[0]))
        return not_a_date(error);
    if (parts[0].digits == 8) {
        int packed = parts[0].value;
        *date = (struct date){packed / 10000, packed / 100 % 100, packed % 100};
        return true;
    }
    for (int i = 1; i < 3; i++) {
        skip_any(at, "-/., ");
        if (!take_part(at, &parts[i]))
            return not_a_date(error);
    }
    return arrange_date(parts, date, error);
}

/* A weekday in front must be the date's own. */
static bool take_day(const char **at, int64_t *days, GError **error)
{
    int weekday = take_name(at, weekdays, G_N_ELEMENTS(weekdays));
    if (weekday)
        skip_any(at, "., ");
    struct date date = {0};
    if (!take_date(at, &date, error))
        return false;
    if (date.year < 1970 || date.year > 2399)
        return fail(error, ERROR_INVALID, "the year must be from 1970 to 2399");
    if (date.month < 1 || date.month > 12)
        return fail(error, ERROR_INVALID, "no such date: the month must be from 1 to 12");
    *days = date_to_days(date);
    if (date_from_days(*days).day != date.day)
        return fail(error, ERROR_INVALID, "no such date: the month does not have that day");
    if (weekday && *days % 7 != weekday - 1)
        return fail(error, ERROR_INVALID, "the date does not fall on the weekday given with it");
    return true;
}

/* Digits past the millisecond are dropped. */
static int take_fraction_ms(const char **at)
{
    int ms = 0;
    if ((**at == '.' || **at == ',') && g_ascii_isdigit((*at)[1])) {
        (*at)++;
        for (int digits = take_digits(at, 3, &ms); digits < 3; digits++)
            ms *= 10;
        skip_any(at, "0123456789");
    }
    return ms;
}

/* 9:30, 09:30:15.250, 093015, 9:30 pm or 9pm. */
static bool take_time(const char **at, int *time_ms)
{
    int hour = 0;
    int minute = 0;
    int second = 0;
    int fraction_ms = 0;
    if (take_digits(at, 2, &hour) == 0)
        return false;
    bool has_minute = take_word(at, ":") || g_ascii_isdigit(**at);
    if (has_minute && take_digits(at, 2, &minute) != 2)
        return false;
    if (take_word(at, ":") || g_ascii_isdigit(**at)) {
        if (take_digits(at, 2, &second) != 2)
            return false;
        fraction_ms = take_fraction_ms(at);
    }
    skip_spaces(at);
    bool after_noon = take_word(at, "pm") || take_word(at, "p.m.");
    if (after_noon || take_word(at, "am") || take_word(at, "a.m.")) {
        if (hour < 1 || hour > 12)
            return false;
        hour = hour % 12 + (after_noon ? 12 : 0);
    } else if (!has_minute) {
        return false;
    }
    /* A leap second counts as the second before it. */
    *time_ms = ((hour * 60 + minute) * 60 + MIN(second, 59)) * 1000 + fraction_ms;
    return hour < 24 && minute < 60 && second <= 60;
}

/* Nothing, Z, UTC, GMT, +01, +0100, +01:00 or UTC+1. */
static bool take_offset(const char **at, struct moment *moment)
{
    skip_spaces(at);
    moment->has_offset = take_word(at, "z") || take_word(at, "utc") || take_word(at, "gmt");
    bool west = take_word(at, "-");
    if (!west && !take_word(at, "+"))
        return true;
    int hours = 0;
    int minutes = 0;
    if (take_digits(at, 2, &hours) == 0)
        return false;
    if ((take_word(at, ":") || g_ascii_isdigit(**at)) && take_digits(at, 2, &minutes) != 2)
        return false;
    moment->has_offset = true;
    moment->offset_s = (west ? -60 : 60) * (hours * 60 + minutes);
    return hours < 24 && minutes < 60;
}

bool moment_parse(const char *text, struct moment *moment, GError **error)
{
    int64_t days = 0;
    skip_spaces(&text);
    if (!take_day(&text, &days, error))
        return false;
    *moment = (struct moment){.clock_ms = days * DAY_S * 1000};
    skip_any(&text, ",");
    skip_spaces(&text);
    if (*text == '\0')
        return true;

    (void)(take_word(&text, "t") || take_word(&text, "at "));
    int time_ms = 0;
    if (!take_time(&text, &time_ms))
        return fail(error, ERROR_INVALID, "the time of day must be like 09:30 or 21:30:15");
    moment->has_time = true;
    moment->clock_ms += time_ms;
    bool has_valid_offset = take_offset(&text, moment);
    skip_spaces(&text);
    if (!has_valid_offset || *text)
        return fail(error, ERROR_INVALID,
                    "only Z or an offset such as -05:00 may follow the time of day");
    return true;
}
