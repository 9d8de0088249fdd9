#include "proto/instant.h"

#include <string.h>

/* Dates are counted in eras of 400 years that begin on March 1, which puts leap days last. */
enum { ERA_DAYS = 146097, DAYS_BEFORE_1970 = 719468 };

int64_t date_to_days(struct date date)
{
    int64_t year = (int64_t)date.year - (date.month <= 2);
    int64_t era = (year >= 0 ? year : year - 399) / 400;
    int64_t year_of_era = year - era * 400;
    int64_t day_of_year = (153 * ((date.month + 9) % 12) + 2) / 5 + date.day - 1;
    int64_t day_of_era = year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_of_year;
    return era * ERA_DAYS + day_of_era - DAYS_BEFORE_1970;
}

struct date date_from_days(int64_t days)
{
    days += DAYS_BEFORE_1970;
    int64_t era = (days >= 0 ? days : days - (ERA_DAYS - 1)) / ERA_DAYS;
    int day_of_era = (int)(days - era * ERA_DAYS);
    int year_of_era =
        (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
    int day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    int months_since_march = (5 * day_of_year + 2) / 153;
    int month = (months_since_march + 2) % 12 + 1;
    return (struct date){.year = (int)(era * 400 + year_of_era + (month <= 2)),
                         .month = month,
                         .day = day_of_year - (153 * months_since_march + 2) / 5 + 1};
}

/* Dates and times as people write them. Each take_ function moves `*at` past what it read. */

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

/* Takes a name, or its first three or more letters. Returns its number from 1, or 0 for none. */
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

/* One of a date's three parts. A month that was given by name has 0 digits. */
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

static bool arrange_date(const struct part parts[static 3], DateOrder order, struct date *date,
                         GError **error)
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
    bool two_ways = !named && first.value != second.value && MAX(first.value, second.value) <= 12;
    if (two_ways && order != DATE_ORDER_DMY && order != DATE_ORDER_MDY)
        return fail(error, ERROR_INVALID,
                    "the date is ambiguous, as either the day or the month may come first: "
                    "write it as 2027-01-31");
    bool day_first = named      ? second.digits == 0
                     : two_ways ? order == DATE_ORDER_DMY
                                : first.value > 12;
    *date = day_first ? (struct date){third.value, second.value, first.value}
                      : (struct date){third.value, first.value, second.value};
    return true;
}

static bool take_date(const char **at, DateOrder order, struct date *date, GError **error)
{
    struct part parts[3];
    if (!take_part(at, &parts[0]))
        return not_a_date(error);
    if (parts[0].digits == 8) {
        int packed = parts[0].value;
        *date = (struct date){packed / 10000, packed / 100 % 100, packed % 100};
        return true;
    }
    /* Wherever dates are written with dots, the day comes first. */
    if (**at == '.')
        order = DATE_ORDER_DMY;
    for (int i = 1; i < 3; i++) {
        skip_any(at, "-/., ");
        if (!take_part(at, &parts[i]))
            return not_a_date(error);
    }
    return arrange_date(parts, order, date, error);
}

/* A weekday in front must be the date's own. */
static bool take_day(const char **at, DateOrder order, int first_year, int64_t *days,
                     GError **error)
{
    int weekday = take_name(at, weekdays, G_N_ELEMENTS(weekdays));
    if (weekday)
        skip_any(at, "., ");
    struct date date = {0};
    if (!take_date(at, order, &date, error))
        return false;
    if (date.year < first_year || date.year > 2399)
        return fail(error, ERROR_INVALID, "the year must be from %d to 2399", first_year);
    if (date.month < 1 || date.month > 12)
        return fail(error, ERROR_INVALID, "no such date: the month must be from 1 to 12");
    *days = date_to_days(date);
    if (date_from_days(*days).day != date.day)
        return fail(error, ERROR_INVALID, "no such date: the month does not have that day");
    if (weekday && (*days - weekday + 1) % 7 != 0)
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

static bool read_moment(const char *text, DateOrder order, int first_year, struct moment *moment,
                        GError **error)
{
    int64_t days = 0;
    skip_spaces(&text);
    if (!take_day(&text, order, first_year, &days, error))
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

bool moment_parse(const char *text, struct moment *moment, GError **error)
{
    return read_moment(text, DATE_ORDER_UNSPECIFIED, 1970, moment, error);
}

bool moment_parse_answer(const char *text, DateOrder order, struct moment *moment, GError **error)
{
    return read_moment(text, order, 1900, moment, error);
}

bool time_parse(const char *text, int *time_s)
{
    int time_ms = 0;
    skip_spaces(&text);
    (void)(take_word(&text, "t") || take_word(&text, "at "));
    bool valid = take_time(&text, &time_ms);
    *time_s = time_ms / 1000;
    return valid && *text == '\0';
}

bool instant_parse(const char *text, int64_t *instant_ms, GError **error)
{
    struct moment moment;
    if (!moment_parse(text, &moment, error))
        return false;
    if (!moment.has_offset)
        return fail(error, ERROR_INVALID, "%s, as in 2027-01-31T09:00:00Z or ...T09:00:00-05:00",
                    moment.has_time ? "the time needs an offset from UTC"
                                    : "the date needs a time and an offset from UTC");
    *instant_ms = moment.clock_ms - moment.offset_s * INT64_C(1000);
    if (*instant_ms < 0 || *instant_ms >= INSTANT_END_MS)
        return fail(error, ERROR_INVALID, "the year must be from 1970 to 2399");
    return true;
}

static char *put_digits(char *at, int value, int width, char separator)
{
    for (int i = width - 1; i >= 0; i--, value /= 10)
        at[i] = (char)('0' + value % 10);
    at[width] = separator;
    return at + width + 1;
}

char *instant_format(int64_t instant_ms, char text[static INSTANT_TEXT_SIZE])
{
    /* RFC 3339 has the years 0000 to 9999. */
    const int64_t first_ms = INT64_C(-62167219200000);
    const int64_t last_ms = INT64_C(253402300799999);
    const int64_t day_ms = DAY_S * INT64_C(1000);
    int64_t elapsed_ms = CLAMP(instant_ms, first_ms, last_ms) - first_ms;
    struct date date = date_from_days(elapsed_ms / day_ms + first_ms / day_ms);
    int ms = (int)(elapsed_ms % day_ms);

    char *at = put_digits(text, date.year, 4, '-');
    at = put_digits(at, date.month, 2, '-');
    at = put_digits(at, date.day, 2, 'T');
    at = put_digits(at, ms / 3600000, 2, ':');
    at = put_digits(at, ms / 60000 % 60, 2, ':');
    at = put_digits(at, ms / 1000 % 60, 2, ms % 1000 ? '.' : 'Z');
    if (ms % 1000)
        at = put_digits(at, ms % 1000, 3, 'Z');
    *at = '\0';
    return text;
}
