/* The outcome table, lateness and downtime. */
#include "scheduler/series/health.h"
#include "tests/unit/series/world.h"

#define RUN_IF_ADA "'run_condition':{'rules':[{'field':'1','operator':'is','value':'ada'}]}"

static void nothing_is_sent_before_the_target(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    w->now_ms = time_ms("2027-06-08T11:00Z") - 1;
    claim(w);
    assert_int_equal(begin(w), SINK_NOTHING);
    assert_target(w, "2027-06-08T11:00Z");
}

static void
an_attempt_is_recorded_with_its_times_child_and_the_next_target(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    wait_until(w, "2027-06-08T11:07Z");
    const Attempt *attempt = attempt_with(w, REPLY_OK);
    assert_int_equal(attempt->outcome, OUTCOME_SUCCESS);
    assert_int_equal(attempt->trigger, TRIGGER_SCHEDULE);
    assert_int_equal(attempt->step, STEP_SUBMITTED);
    assert_time(w, attempt->target_ms, "2027-06-08T11:00Z");
    assert_time(w, attempt->started_ms, "2027-06-08T11:07Z");
    assert_int_equal(attempt->lateness_ms, 7 * MINUTE_MS);
    assert_string_equal(attempt->child_entry, "900");
    assert_time(w, attempt->next_target_ms, "2027-06-09T11:00Z");
}

static void a_failure_opens_an_issue_and_a_success_closes_it(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    assert_string_equal(attempt_with(w, REPLY_422)->reason, "http_422");
    attempt_with(w, REPLY_422);
    assert_int_equal(w->series->successes, 0);
    assert_int_equal(w->series->consecutive_failures, 2);
    assert_time(w, w->series->issue->opened, "2027-06-08T11:00Z");
    assert_string_equal(w->series->issue->detail, "Ada is not a number");
    attempt_with(w, REPLY_OK);
    assert_int_equal(w->series->successes, 1);
    assert_int_equal(w->series->consecutive_failures, 0);
    assert_false(series_has_open_issue(w->series));
}

static void neither_kind_of_skip_changes_the_counts_or_the_issue(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11 ",'missed':'skip'", RUN_IF_ADA);
    attempt_with(w, REPLY_422);
    edit_entry(w, "'1':'Bob'");
    assert_int_equal(attempt_with(w, REPLY_OK)->outcome, OUTCOME_SKIPPED_CONDITION);
    assert_int_equal(last_attempt(w)->step, STEP_PREPARED);
    outage(w, time_ms("2027-06-10T12:00Z"));
    assert_int_equal(attempt_with(w, REPLY_OK)->outcome, OUTCOME_SKIPPED_MISSED);
    assert_int_equal(w->sends, 1);
    assert_int_equal(w->series->successes, 0);
    assert_int_equal(w->series->consecutive_failures, 1);
    assert_true(series_has_open_issue(w->series));
    assert_target(w, "2027-06-11T11:00Z");
}

static unsigned failures_until_stopped(const char *feed)
{
    g_autoptr(World) w = series_with(DAILY_AT_11, feed);
    while (w->series->status == STATUS_ACTIVE && w->attempts->len < 50)
        attempt_with(w, REPLY_422);
    if (w->series->status != STATUS_ACTIVE)
        assert_status(w, STOPPED, FAILURE_THRESHOLD);
    return w->attempts->len;
}

static void a_series_stops_at_the_threshold_of_three_or_its_own_or_never(G_GNUC_UNUSED void **state)
{
    assert_int_equal(failures_until_stopped(""), 3);
    assert_int_equal(failures_until_stopped("'failure_threshold':1"), 1);
    assert_int_equal(failures_until_stopped("'failure_threshold':0"), 50);
}

static void assert_outage_gives(const char *policy, Outcome outcome)
{
    g_autoptr(World) w = daily_series(policy);
    wait_until(w, "2027-06-07T19:00Z");
    outage(w, time_ms("2027-06-12T09:45Z"));
    assert_int_equal(attempt_with(w, REPLY_OK)->outcome, outcome);
    assert_time(w, last_attempt(w)->started_ms, "2027-06-12T09:45Z");
    assert_int_equal(w->sends, outcome == OUTCOME_SUCCESS);
    assert_int_equal(attempt_with(w, REPLY_OK)->outcome, OUTCOME_SUCCESS);
    assert_time(w, last_attempt(w)->started_ms, "2027-06-12T11:00Z");
}

static void down_from_monday_to_saturday_it_runs_or_skips_once(G_GNUC_UNUSED void **state)
{
    assert_outage_gives("", OUTCOME_SUCCESS);
    assert_outage_gives("'missed':'skip'", OUTCOME_SKIPPED_MISSED);
}

static void the_attempt_after_an_outage_says_how_many_slots_passed(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    assert_int_equal(attempt_with(w, REPLY_OK)->passed_slots, 0);
    outage(w, time_ms("2027-06-12T11:00Z"));
    assert_int_equal(attempt_with(w, REPLY_OK)->passed_slots, 3);
    wait_until(w, "2027-06-15T09:00Z");
    act(w, "skip", "");
    assert_int_equal(last_attempt(w)->passed_slots, 1);
    assert_target(w, "2027-06-15T11:00Z");
}

static void the_count_of_passed_slots_has_a_bound(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with("'every':1,'unit':'minute'", "");
    outage(w, time_ms("2028-06-09T09:02:30Z"));
    assert_int_equal(attempt_with(w, REPLY_OK)->passed_slots, 10000);
    assert_target(w, "2028-06-09T09:03Z");
}

static void minutes_build_no_backlog_either(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with("'every':5,'unit':'minute'", "");
    outage(w, time_ms("2027-06-09T09:02Z"));
    attempt_with(w, REPLY_OK);
    assert_target(w, "2027-06-09T09:05Z");
}

static void a_target_is_missed_only_when_more_than_the_grace_late(G_GNUC_UNUSED void **state)
{
    for (int beyond_ms = 0; beyond_ms <= 1; beyond_ms++) {
        g_autoptr(World) w = daily_series("'missed':'skip'");
        outage(w, time_ms("2027-06-08T11:30Z") + beyond_ms);
        assert_int_equal(attempt_with(w, REPLY_OK)->outcome,
                         beyond_ms ? OUTCOME_SKIPPED_MISSED : OUTCOME_SUCCESS);
    }
}

static void time_in_line_is_not_downtime(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'missed':'skip'");
    wait_until(w, "2027-06-08T17:00Z");
    assert_int_equal(attempt_with(w, REPLY_OK)->outcome, OUTCOME_SUCCESS);
}

static void the_operators_hold_is_downtime(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'missed':'skip'");
    site_hold(w->site, w->now_ms);
    wait_until(w, "2027-06-10T09:00Z");
    site_release(w->site, w->now_ms, GRACE_MS);
    assert_int_equal(attempt_with(w, REPLY_OK)->outcome, OUTCOME_SKIPPED_MISSED);
    assert_target(w, "2027-06-10T11:00Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_sent_before_the_target),
        cmocka_unit_test(an_attempt_is_recorded_with_its_times_child_and_the_next_target),
        cmocka_unit_test(a_failure_opens_an_issue_and_a_success_closes_it),
        cmocka_unit_test(neither_kind_of_skip_changes_the_counts_or_the_issue),
        cmocka_unit_test(a_series_stops_at_the_threshold_of_three_or_its_own_or_never),
        cmocka_unit_test(down_from_monday_to_saturday_it_runs_or_skips_once),
        cmocka_unit_test(the_attempt_after_an_outage_says_how_many_slots_passed),
        cmocka_unit_test(the_count_of_passed_slots_has_a_bound),
        cmocka_unit_test(minutes_build_no_backlog_either),
        cmocka_unit_test(a_target_is_missed_only_when_more_than_the_grace_late),
        cmocka_unit_test(time_in_line_is_not_downtime),
        cmocka_unit_test(the_operators_hold_is_downtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
