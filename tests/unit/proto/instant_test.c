#include "tests/unit/proto/check.h"

#include "proto/instant.h"

#include <time.h>

static void every_day_agrees_with_the_c_library(G_GNUC_UNUSED void **state)
{
    for (int64_t days = -1000; days < INSTANT_END_MS / 1000 / DAY_S + 1000; days++) {
        struct tm theirs;
        gmtime_r(&(time_t){days * DAY_S}, &theirs);
        struct date ours = date_from_days(days);
        assert_int_equal(ours.year, theirs.tm_year + 1900);
        assert_int_equal(ours.month, theirs.tm_mon + 1);
        assert_int_equal(ours.day, theirs.tm_mday);
        assert_int_equal(date_to_days(ours), days);
    }
}

static void dates_are_read_as_people_spell_them(G_GNUC_UNUSED void **state)
{
    const char *spellings[] = {
        "2027-01-31",   "2027-1-31",          "2027/01/31",  "2027.01.31",      "20270131",
        "31/01/2027",   "1/31/2027",          "31.1.2027",   "31-Jan-2027",     "31 January 2027",
        "Jan 31, 2027", "JANUARY 31st, 2027", "2027-Jan-31", " 2027-01-31\r\n", "Sun, 31 Jan 2027",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        struct moment moment;
        assert_true(moment_parse(spellings[i], &moment, NULL));
        assert_int_equal(moment.clock_ms, INT64_C(1801353600000));
        assert_false(moment.has_time || moment.has_offset);
    }
}

static void times_are_read_with_their_offsets(G_GNUC_UNUSED void **state)
{
    const char *cases[][2] = {
        {"2027-01-31T09:00:00Z", "2027-01-31T09:00:00Z"},
        {"2027-01-31t09:00:00.5z", "2027-01-31T09:00:00.500Z"},
        {"2027-01-31 09:00:00.123999+05:45", "2027-01-31T03:15:00.123Z"},
        {"20270131T210000-0500", "2027-02-01T02:00:00Z"},
        {"Jan 31, 2027, 9:30\u202fPM UTC", "2027-01-31T21:30:00Z"},
        {"31 Jan 2027 at 12am GMT+1", "2027-01-30T23:00:00Z"},
        {"02/02/2027 12:05 pm +00", "2027-02-02T12:05:00Z"},
        {"2399-12-31T23:59:60Z", "2399-12-31T23:59:59Z"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t instant_ms = 0;
        char text[INSTANT_TEXT_SIZE];
        assert_true(instant_parse(cases[i][0], &instant_ms, NULL));
        assert_string_equal(instant_format(instant_ms, text), cases[i][1]);
    }
}

static void a_doubtful_time_is_refused_with_the_cause(G_GNUC_UNUSED void **state)
{
    const char *cases[][2] = {
        {"01/02/2027 09:00Z", "ambiguous"},
        {"31/01/27", "year in full"},
        {"1801353600", "not a date"},
        {"", "not a date"},
        {"2027-02-29T09:00Z", "does not have that day"},
        {"2027-13-01T09:00Z", "month must be"},
        {"Mon, 31 Jan 2027 09:00 GMT", "weekday"},
        {"1969-12-31T09:00Z", "1970 to 2399"},
        {"2399-12-31T23:00-05:00", "1970 to 2399"},
        {"2027-01-31T24:00Z", "time of day"},
        {"2027-01-31 13:00 pm Z", "time of day"},
        {"2027-01-31 09:00 EST", "offset such as"},
        {"2027-01-31 09:00", "needs an offset"},
        {"2027-01-31", "needs a time"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        assert_false(instant_parse(cases[i][0], &(int64_t){0}, &error));
        assert_refusal(&error, ERROR_INVALID, cases[i][1]);
    }
}

static void any_instant_can_be_formatted(G_GNUC_UNUSED void **state)
{
    char text[INSTANT_TEXT_SIZE];
    assert_string_equal(instant_format(-1, text), "1969-12-31T23:59:59.999Z");
    assert_string_equal(instant_format(INSTANT_END_MS, text), "2400-01-01T00:00:00Z");
    assert_string_equal(instant_format(INT64_MIN, text), "0000-01-01T00:00:00Z");
    assert_string_equal(instant_format(INT64_MAX, text), "9999-12-31T23:59:59.999Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_day_agrees_with_the_c_library),
        cmocka_unit_test(dates_are_read_as_people_spell_them),
        cmocka_unit_test(times_are_read_with_their_offsets),
        cmocka_unit_test(a_doubtful_time_is_refused_with_the_cause),
        cmocka_unit_test(any_instant_can_be_formatted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
