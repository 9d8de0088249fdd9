#include "proto/instant.h"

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
