/* Every series here is submitted on Monday 2027-06-07 at 09:00 UTC. */
#include "tests/unit/series/world.h"

#define MONTHLY "'every':1,'unit':'month'"
#define ASKED                                                                                      \
    MONTHLY ",'at':'11:00','from_fields':{'interval':'5','on':'6','at':'8','end_date':'e','rrule'" \
            ":'r'}"

/* Runs it once for each of the times, which lack their year and are cut to the length given. */
static void assert_runs(World *w, const char *expected)
{
    g_auto(GStrv) times = g_strsplit(expected, " ", -1);
    for (char **time = times; *time; time++) {
        assert_non_null(w->series->target);
        const char *ran = time_text(w, attempt_with(w, REPLY_OK)->target_ms) + strlen("2027-");
        assert_string_equal(arena_strndup(w->arena, ran, strlen(*time)), *time);
    }
}

static void apply(World *w, const char *schedule)
{
    save_feed(w, schedule, "");
    act(w, "apply", "");
}

static World *asked(const char *values, const char *feed)
{
    World *w = world_at("2027-06-07T09:00Z");
    save_feed(w, ASKED, feed);
    assert_string_equal(submit(w, values), "");
    return w;
}

static void apply_keeps_todays_run_when_its_new_time_has_passed(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    wait_until(w, "2027-06-08T10:00Z");
    apply(w, "'every':1,'unit':'day','at':'08:00'");
    fan_out(w);
    act(w, "apply", "");
    assert_runs(w, "06-08T11:00 06-09T08:00");
}

static void apply_keeps_this_months_run_when_its_new_day_has_passed(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY ",'on':'20'", "");
    wait_until(w, "2027-07-15T10:00Z");
    apply(w, MONTHLY ",'on':'10'");
    assert_runs(w, "07-20 08-10");
}

static void apply_gives_no_month_a_run_too_many(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY, "");
    assert_runs(w, "07-07");
    apply(w, MONTHLY ",'on':'31'");
    apply(w, MONTHLY ",'on':'30'");
    assert_runs(w, "08-30");
    apply(w, MONTHLY ",'on':'1,15'");
    assert_runs(w, "09-01");
    apply(w, MONTHLY ",'on':'2,16'");
    assert_runs(w, "09-16");
    apply(w, "'cron':'0 9 3,17 * *'");
    assert_runs(w, "10-03");
    apply(w, "'every':1,'unit':'day','at':'08:00,20:00'");
    assert_runs(w, "10-03T20:00 10-04T08:00");
    apply(w, "'every':1,'unit':'day','at':'09:00,21:00'");
    assert_runs(w, "10-04T21:00");
}

static void a_holiday_neither_ends_a_series_early_nor_drops_its_start(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY ",'end_date':'2027-07-07','except':['holidays']", "");
    close_dates(w, "'2027-07-06..2027-07-07'");
    assert_runs(w, "07-05");
    assert_status(w, COMPLETED, END_DATE);

    g_autoptr(World) late = world_at("2027-06-11T15:00Z");
    save_feed(late,
              MONTHLY ",'anchor_field':'5','at':'09:00','roll':'back','weekdays':['fri','mon']",
              "");
    submit(late, "'5':'2027-06-12'");
    assert_runs(late, "06-14 07-12");
}

static void answers_are_read_as_forms_spell_them(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"'5':' '", "07-07T11:00"},
        {"'5':'Fortnightly','8':'2:30 pm'", "06-21T14:30 07-05"},
        {"'5':'every_3_months','8':'14:30:00.000+02:00'", "09-07T14:30"},
        {"'5':'Weekly|25','6':['Tuesdays','Fri']", "06-15 06-18 06-22"},
        {"'5':'Once a week','6':'mon wed'", "06-14 06-16"},
        {"'6':'1 15','8':['8am','8pm']", "07-01T08:00 07-01T20:00 07-15T08:00"},
        {"'r':'RRULE:FREQ=MONTHLY;BYDAY=2TU'", "06-08T11:00 07-13"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(World) w = asked(cases[i][0], "");
        assert_runs(w, cases[i][1]);
    }
}

static void an_answer_that_cannot_be_read_starts_nothing(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"'5':'Bimonthly'", "field 5 sets interval"},
        {"'5':'0 days'", "field 5"},
        {"'5':'Daily','6':'Monday'", "field 6 sets on"},
        {"'8':'25:00'", "field 8"},
        {"'e':'03/04/2028'", "field e"},
        {"'r':'FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30'", "field r"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(World) w = world_at("2027-06-07T09:00Z");
        save_feed(w, ASKED, "");
        assert_refused(submit(w, cases[i][0]), cases[i][1]);
        assert_null(w->series);
    }
}

static void
a_blank_anchor_or_limit_is_none_and_a_price_is_no_part_of_one(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = world_at("2027-06-07T09:00Z");
    save_feed(w, MONTHLY ",'anchor_field':'5','max_successes_field':'9'", "");
    assert_string_equal(submit(w, "'5':' '"), "");
    assert_int_equal(w->series->feed->schedule->max_successes, 0);
    assert_runs(w, "07-07T09:00");
    act(w, "cancel", "");
    act(w, "start", "'values':{'9':'12|30'}");
    assert_int_equal(w->series->feed->schedule->max_successes, 12);
}

static void
an_edit_reschedules_and_an_emptied_answer_gives_the_feeds_value(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = asked("'5':'Weekly','8':'07:00'", "");
    assert_runs(w, "06-14T07:00");
    save_feed(w, "'every':1,'unit':'year'", "");
    edit_entry(w, "'5':'Weekly','8':'18:00'");
    assert_int_equal(last_change(w)->cause, CAUSE_ANSWERS_EDITED);
    assert_runs(w, "06-21T18:00");
    edit_entry(w, "");
    assert_runs(w, "07-07T11:00");
    edit_entry(w, "'e':'2027-07-31'");
    assert_status(w, COMPLETED, END_DATE);
}

static void what_is_its_own_outlasts_apply_but_not_a_new_answer(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = asked("'6':'10'", "");
    act(w, "reschedule", "'schedule':{'at':'06:00','roll':'forward'}");
    apply(w, ASKED ",'roll':'back','weekdays':['mon']");
    assert_runs(w, "07-12T06:00");
    edit_entry(w, "'6':'10','1':'Bob'");
    assert_target(w, "2027-08-16T06:00Z");
    edit_entry(w, "'6':'10','8':'19:00'");
    assert_runs(w, "08-16T19:00");
    assert_int_equal(w->series->successes, 2);
    assert_refused(ask(w, "reschedule", "'schedule':{'anchor_field':'5'}"), "belong to a feed");
    assert_refused(ask(w, "reschedule", "'schedule':{'cron':'0 9 30 2 *'}"), "no day fits");
}

static void a_skipped_date_is_on_record_once_and_follows_its_slot(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY ",'except':['holidays']", "");
    assert_refused(ask(w, "skip", "'when':'2027-08-08'"), "next after that is on Tue 2027-09-07");
    act(w, "skip", "'when':'2027-08-07'");
    assert_int_equal(last_attempt(w)->outcome, OUTCOME_SKIPPED_ACTION);
    assert_refused(ask(w, "skip", "'when':'2027-08-07'"), "no coming run");
    act(w, "skip", "'when':'2027-10-07 09:00'");
    close_dates(w, "'2027-08-07'");
    assert_runs(w, "07-07");
    act(w, "move", "'when':'2027-09-20 10:00'");
    assert_runs(w, "09-20 11-20");
}

static void one_run_moves_and_the_rhythm_stays(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY, "");
    assert_refused(ask(w, "move", "'when':'2027-08-08','once':true"), "past the one after it");
    act(w, "move", "'when':'2027-06-20 12:00','once':true");
    fan_out(w);
    act(w, "apply", "");
    assert_runs(w, "06-20T12:00");
    act(w, "move", "'when':'2027-08-31','once':true");
    assert_runs(w, "08-31T00:00 09-07T09:00");
}

static void a_move_adds_no_run_to_a_rule_that_names_its_days(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with("'cron':'0 9 * * fri'", "");
    act(w, "move", "'when':'2027-06-10 08:00'");
    act(w, "apply", "");
    assert_runs(w, "06-10T08:00 06-18T09:00");
    apply(w, "'rrule':'FREQ=WEEKLY;BYDAY=FR;COUNT=5'");
    assert_refused(ask(w, "move", "'when':'2027-06-22'"), "COUNT");
}

static void a_next_run_stands_apart_from_the_anchor(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"'when':'2026-01-31','next_run':'2027-09-30'", "09-30T09:00 10-31"},
        {"'when':'2026-01-31','next_run':'2027-06-30 07:00'", "06-30T07:00 07-31T09:00"},
        {"'when':'2026-01-31','next_run':'2027-06-12'", "06-12T09:00 06-30"},
        {"'when':'2026-01-31','next_run':'2027-04-30'", "04-30 06-30"},
        {"'next_run':'2027-06-12'", "06-12 07-12"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(World) w = series_with(MONTHLY, "");
        act(w, "cancel", "");
        act(w, "start", cases[i][0]);
        act(w, "apply", "");
        assert_runs(w, cases[i][1]);
    }
}

static void spread_is_even_fixed_and_ends_at_midnight(G_GNUC_UNUSED void **state)
{
    enum { SERIES = 600, PARTS = 6 };
    int counts[PARTS] = {0};
    for (int entry = 0; entry < SERIES; entry++) {
        g_autoptr(World) w = world_at("2027-06-07T09:00Z");
        w->name = name_of(w->arena, "acme", "7", "3", arena_printf(w->arena, "%d", entry));
        save_feed(w, "'every':1,'unit':'day','at':'11:00,23:50','spread':'30m'", "");
        submit(w, "");
        int64_t first_ms = attempt_with(w, REPLY_OK)->target_ms;
        assert_in_range(first_ms - time_ms("2027-06-08T11:00Z"), 0, 30 * MINUTE_MS - 1);
        counts[(first_ms - time_ms("2027-06-08T11:00Z")) * PARTS / (30 * (int64_t)MINUTE_MS)]++;
        fan_out(w);
        assert_runs(w, "06-08T23:5");
        assert_int_equal(target_ms(w->series), first_ms + DAY_MS);
    }
    for (int i = 0; i < PARTS; i++)
        assert_in_range(counts[i], 70, 130);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(apply_keeps_todays_run_when_its_new_time_has_passed),
        cmocka_unit_test(apply_keeps_this_months_run_when_its_new_day_has_passed),
        cmocka_unit_test(apply_gives_no_month_a_run_too_many),
        cmocka_unit_test(a_holiday_neither_ends_a_series_early_nor_drops_its_start),
        cmocka_unit_test(answers_are_read_as_forms_spell_them),
        cmocka_unit_test(an_answer_that_cannot_be_read_starts_nothing),
        cmocka_unit_test(a_blank_anchor_or_limit_is_none_and_a_price_is_no_part_of_one),
        cmocka_unit_test(an_edit_reschedules_and_an_emptied_answer_gives_the_feeds_value),
        cmocka_unit_test(what_is_its_own_outlasts_apply_but_not_a_new_answer),
        cmocka_unit_test(a_skipped_date_is_on_record_once_and_follows_its_slot),
        cmocka_unit_test(one_run_moves_and_the_rhythm_stays),
        cmocka_unit_test(a_move_adds_no_run_to_a_rule_that_names_its_days),
        cmocka_unit_test(a_next_run_stands_apart_from_the_anchor),
        cmocka_unit_test(spread_is_even_fixed_and_ends_at_midnight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
