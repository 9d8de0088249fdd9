#include "scheduler/calendar/preview.h"
#include "scheduler/calendar/words.h"
#include "tests/unit/calendar/support.h"

static void assert_words(const char *fields, const char *anchor_clock, const char *expected)
{
    const struct anchor *anchor = anchor_clock ? &(struct anchor){ms(anchor_clock) / 1000} : NULL;
    assert_string_equal(
        words_schedule(test_arena, schedule_of(fields), calendar_of(fields), anchor), expected);
}

static void a_series_schedule_names_its_day_and_time(G_GNUC_UNUSED void **state)
{
    assert_words("'every':1,'unit':'month','timezone':'America/New_York','missed':'skip'",
                 "2027-01-31T09:00",
                 "every month on the 31st at 09:00 New York time; skips missed runs");
    assert_words("'every':2,'unit':'week','timezone':'-05:00','max_successes':1",
                 "2027-01-05T16:45:37",
                 "every 2 weeks on Tuesday at 16:45:37 UTC-05:00; ends after 1 success; "
                 "makes up one missed run");
    assert_words("'every':1,'unit':'year','on':'last fri','missed':'skip'", "2027-03-12T08:00",
                 "every year on the last Friday of March at 08:00 UTC; skips missed runs");
    assert_words("'every':6,'unit':'hour','weekdays':['sat','sun'],'missed':'skip'",
                 "2027-03-12T08:00",
                 "every 6 hours from Fri 2027-03-12 08:00 UTC; only Sat, Sun; "
                 "drops runs on closed days; skips missed runs");
}

static void a_feeds_schedule_says_what_it_counts_from(G_GNUC_UNUSED void **state)
{
    assert_words("'every':1,'unit':'day','timezone':'Europe/Rome','end_date':'2027-12-31'", NULL,
                 "every day in Rome time, counted from the submission; ends on 2027-12-31; "
                 "makes up one missed run");
    assert_words(
        "'every':3,'unit':'month','on':'12','at':'9am','anchor_field':'5','roll':'back',"
        "'weekdays':['mon','tue','wed','fri'],'except':['2027-12-24'],'missed':'skip',"
        "'max_successes_field':'8','end_date':'2030-01-01'",
        NULL,
        "every 3 months on the 12th at 09:00 UTC, counted from the date in field 5; "
        "only Mon to Wed, Fri; except 2027-12-24; moves back from closed days; "
        "ends after as many successes as field 8 says or on 2030-01-01; skips missed runs");
}

static void a_rule_is_put_in_words_too(G_GNUC_UNUSED void **state)
{
    static const char *const rows[][2] = {
        {"'cron':'*/15 9-17 * * sat'", "every week on Saturday at 36 times from 09:00 to 17:45"},
        {"'rrule':'FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13'",
         "every month on the 13th if it is Friday at 12:00"},
        {"'rrule':'FREQ=YEARLY;BYMONTH=11;BYDAY=4TH'",
         "every year on the 4th Thursday of November at 12:00"},
        {"'rrule':'FREQ=HOURLY;INTERVAL=3;BYDAY=SA'", "every 3 hours on Saturday in"},
        {"'every':1,'unit':'month','on':[1,-3],'at':['8am','8pm']",
         "every month on the 1st and the 3rd last day at 08:00 and 20:00"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        assert_words(rows[i][0], "2027-01-04T12:00",
                     arena_join(test_arena, rows[i][1], " UTC; makes up one missed run"));
}

static void assert_remark(const char *fields, const char *from, const char *expected)
{
    PreviewRequest request = PREVIEW_REQUEST__INIT;
    request.schedule = schedule_of(fields);
    request.from = (char *)from;
    const Preview *preview = preview_schedule(test_arena, &request, NULL, 0, NULL);
    assert_string_equal(preview->targets[0]->remark, expected);
}

static void a_remark_says_why_a_slot_is_elsewhere(G_GNUC_UNUSED void **state)
{
    const char *in_rome = "'every':1,'unit':'day','timezone':'Europe/Rome'";
    assert_remark("'every':1,'unit':'month','weekdays':['mon']", "2027-01-30",
                  "the 30th, clamped; moved forward from Sun 2027-02-28");
    assert_remark("'every':1,'unit':'month','on':'last day'", "2027-01-31", "");
    assert_remark("'every':1,'unit':'day','weekdays':['mon']", "2027-01-30", "");
    assert_remark(in_rome, "2027-03-27T02:15", "the clocks skip 02:15");
    assert_remark(in_rome, "2027-10-30T02:00", "the clocks repeat 02:00, and this is the first");
    assert_remark(in_rome, "2027-10-30T01:59", "");
    assert_remark(in_rome, "2027-10-30T03:00", "");
}

static void a_series_lists_its_overdue_target_and_then_what_is_left(G_GNUC_UNUSED void **state)
{
    Series *series = message_of(&series__descriptor, "{'successes':3,'feed':{},'target':{}}");
    series->feed->schedule = schedule_of("'every':1,'unit':'day','max_successes':5");
    series->target->target_ms = ms("2027-01-05");
    series->target->clock_s = series->target->target_ms / 1000;
    const Preview *preview =
        preview_series(test_arena, series, NULL, ms("2027-01-09T12:00"), 9, NULL);
    assert_int_equal(preview->n_targets, 2);
    assert_time(preview->targets[0]->target, "2027-01-05");
    assert_time(preview->targets[1]->target, "2027-01-10");
    assert_true(preview->ends);
    series->target = NULL;
    assert_int_equal(preview_series(test_arena, series, NULL, 0, 9, NULL)->n_targets, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_series_schedule_names_its_day_and_time),
        cmocka_unit_test(a_feeds_schedule_says_what_it_counts_from),
        cmocka_unit_test(a_rule_is_put_in_words_too),
        cmocka_unit_test(a_remark_says_why_a_slot_is_elsewhere),
        cmocka_unit_test(a_series_lists_its_overdue_target_and_then_what_is_left),
    };
    return cmocka_run_group_tests(tests, support_setup, support_teardown);
}
