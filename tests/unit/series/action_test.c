/* The table of actions. */
#include "scheduler/series/action.h"
#include "tests/unit/series/world.h"

#define DAILY_AT_15 "'every':1,'unit':'day','at':'15:00'"

static World *series_that_is(Status status)
{
    World *w = series_with(status == STATUS_COMPLETED ? DAILY_AT_11 ",'end_date':'2027-06-08'"
                                                      : DAILY_AT_11,
                           status == STATUS_STOPPED ? "'failure_threshold':1" : "");
    attempt_with(w, REPLY_422);
    if (status == STATUS_PAUSED || status == STATUS_CANCELED)
        act(w, status == STATUS_PAUSED ? "pause" : "cancel", "");
    assert_int_equal(w->series->status, status);
    return w;
}

static void an_action_that_does_not_fit_the_status_is_refused(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *kind;
        const char *fits; /* active, paused, stopped, completed, canceled */
    } table[] = {
        {"start", "---++"}, {"run", "+----"},     {"retry", "++++-"},      {"move", "+----"},
        {"pause", "+----"}, {"resume", "-++--"},  {"skip", "+----"},       {"cancel", "+++--"},
        {"apply", "+++--"}, {"dismiss", "+++++"}, {"reschedule", "+++--"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        for (Status status = STATUS_ACTIVE; status <= STATUS_CANCELED; status++) {
            g_autoptr(World) w = series_that_is(status);
            const char *refusal = ask(
                w, table[i].kind, "'when':'2027-07-01T11:00','by':'eve','schedule':{'at':'12:00'}");
            if (table[i].fits[status - STATUS_ACTIVE] == '+')
                assert_string_equal(refusal, "");
            else
                assert_refused(refusal, "the series is ");
        }
    }
}

static void history_shows_who_asked_and_a_repeat_does_nothing(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    act(w, "skip", "'by':'eve'");
    assert_int_equal(last_change(w)->action, ACTION_KIND_SKIP);
    assert_string_equal(last_change(w)->by, "eve");
    w->events--;
    act(w, "skip", "'by':'eve'");
    assert_target(w, "2027-06-09T11:00Z");
}

static void a_filter_chooses_by_status_and_open_issue(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_that_is(STATUS_STOPPED);
    Filter *filter =
        quoted_read(w->arena, &filter__descriptor, "{'status':'stopped','open_issue':true}");
    assert_true(series_matches(w->series, filter));
    act(w, "resume", "");
    assert_false(series_matches(w->series, filter));
    filter->status = STATUS_UNSPECIFIED;
    assert_true(series_matches(w->series, filter));
    attempt_with(w, REPLY_OK);
    assert_false(series_matches(w->series, filter));
}

static void start_takes_over_an_anchor_and_a_count_and_aims_ahead(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = world_at("2027-06-07T11:01Z");
    save_feed(w, "'every':1,'unit':'month','at':'11:00','max_successes':5", "");
    assert_refused(ask(w, "start", ""), "no values");
    act(w, "start", "'values':{'1':'Ada'},'when':'2027-01-07','successes':4");
    assert_target(w, "2027-07-07T11:00Z");
    attempt_with(w, REPLY_OK);
    assert_status(w, COMPLETED, LIMIT_REACHED);
}

static void start_begins_an_ended_series_afresh(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'max_successes':1");
    attempt_with(w, REPLY_OK);
    assert_refused(ask(w, "start", "'only_new':true"), "has had a series");
    act(w, "start", "");
    assert_int_equal(w->series->successes, 0);
    assert_target(w, "2027-06-09T11:00Z");
}

static void run_uses_up_the_next_slot_whatever_the_run_condition_says(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w =
        series_with(DAILY_AT_11, "'run_condition':{'rules':[{'field':'1','operator':'is'}]}");
    act(w, "run", "");
    assert_int_equal(attempt_with(w, REPLY_422)->trigger, TRIGGER_RUN);
    assert_time(w, last_attempt(w)->started_ms, "2027-06-07T09:00Z");
    act(w, "retry", "");
    assert_int_equal(attempt_with(w, REPLY_OK)->outcome, OUTCOME_SUCCESS);
    assert_target(w, "2027-06-09T11:00Z");
}

static void run_and_retry_submit_however_late_the_target_is(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'missed':'skip'");
    outage(w, time_ms("2027-06-20T09:00Z"));
    act(w, "run", "");
    assert_int_equal(attempt_with(w, REPLY_422)->outcome, OUTCOME_FAILURE);
    act(w, "retry", "");
    assert_int_equal(attempt_with(w, REPLY_OK)->outcome, OUTCOME_SUCCESS);
    assert_target(w, "2027-06-20T11:00Z");
}

static void a_slot_run_early_does_not_return_on_resume_or_apply(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    act(w, "run", "");
    attempt_with(w, REPLY_OK);
    act(w, "pause", "");
    act(w, "resume", "");
    assert_target(w, "2027-06-09T11:00Z");
    save_feed(w, DAILY_AT_15, "");
    act(w, "apply", "");
    assert_target(w, "2027-06-09T15:00Z");
}

static void run_with_reanchor_restarts_the_rhythm(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with("'every':1,'unit':'month','at':'11:00'", "");
    wait_until(w, "2027-06-20T08:00Z");
    act(w, "run", "'reanchor':true");
    assert_int_equal(attempt_with(w, REPLY_OK)->successes, 1);
    assert_target(w, "2027-07-20T11:00Z");
}

static void retry_runs_the_latest_or_a_named_failure_under_its_id(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    const char *first = attempt_with(w, REPLY_422)->occurrence;
    const char *second = attempt_with(w, REPLY_422)->occurrence;
    const char *by_name = arena_printf(w->arena, "'occurrence':'%s'", first);
    act(w, "retry", by_name);
    assert_string_equal(attempt_with(w, REPLY_OK)->occurrence, first);
    assert_refused(ask(w, "retry", by_name), "not among its failed");
    act(w, "retry", "");
    assert_string_equal(attempt_with(w, REPLY_OK)->occurrence, second);
    assert_refused(ask(w, "retry", ""), "no failed occurrence");
    assert_target(w, "2027-06-10T11:00Z");
}

static void retry_leaves_the_status_unless_it_reaches_the_limit(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'max_successes':2");
    for (int i = 0; i < 3; i++)
        attempt_with(w, REPLY_422);
    act(w, "retry", "");
    attempt_with(w, REPLY_OK);
    assert_status(w, STOPPED, FAILURE_THRESHOLD);
    act(w, "retry", "");
    attempt_with(w, REPLY_OK);
    assert_status(w, COMPLETED, LIMIT_REACHED);
    assert_refused(ask(w, "retry", ""), "limit");
}

static void move_sets_target_and_anchor_on_any_weekday(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w =
        series_with("'every':1,'unit':'week','timezone':'Europe/Paris','weekdays':['mon']", "");
    act(w, "move", "'when':'2027-06-12 16:45'");
    fan_out(w);
    assert_time(w, attempt_with(w, REPLY_OK)->started_ms, "2027-06-12T14:45Z");
    assert_target(w, "2027-06-21T14:45Z");
}

static void move_takes_only_a_future_time_up_to_the_end_date(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'end_date':'2027-06-30'");
    assert_refused(ask(w, "move", "'when':'2027-06-07T09:00Z'"), "not in the future");
    assert_refused(ask(w, "move", "'when':'2027-07-01T00:00Z'"), "after the end date");
    act(w, "move", "'when':'2027-06-30T23:59Z'");
    assert_target(w, "2027-06-30T23:59Z");
}

static void
a_pause_or_move_that_waited_in_kafka_past_its_time_still_counts(G_GNUC_UNUSED void **state)
{
    for (int moves = 0; moves <= 1; moves++) {
        g_autoptr(World) w = daily_series("");
        outage(w, time_ms("2027-06-09T12:00Z"));
        Event *event =
            quoted_read(w->arena, &event__descriptor,
                        "{'id':'late','time':'2027-06-07T10:00:00Z','action':{'kind':'%s',"
                        "'when':'2027-06-09T11:00'}}",
                        moves ? "move" : "pause");
        assert_string_equal(ask_by_event(w, event), "");
        assert_time(w, attempt_with(w, REPLY_OK)->target_ms, "2027-06-09T11:00Z");
    }
}

static void resume_skips_the_time_between_and_clears_the_failures(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_that_is(STATUS_STOPPED);
    wait_until(w, "2027-06-20T11:00:01Z");
    act(w, "resume", "");
    assert_target(w, "2027-06-21T11:00Z");
    assert_int_equal(w->series->consecutive_failures, 0);
    assert_true(series_has_open_issue(w->series));
}

static void resume_past_the_end_date_completes(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'end_date':'2027-06-10'");
    act(w, "pause", "");
    assert_int_equal(next_claim_ms(w), 0);
    wait_until(w, "2027-06-20T09:00Z");
    act(w, "resume", "");
    assert_status(w, COMPLETED, END_DATE);
}

static void a_pause_until_a_date_ends_in_time_for_that_dates_slot(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with("'every':1,'unit':'day','at':'00:00'", "");
    assert_refused(ask(w, "pause", "'when':'2027-06-07'"), "not in the future");
    act(w, "pause", "'when':'2027-06-20'");
    assert_status(w, PAUSED, ACTION);
    assert_time(w, attempt_with(w, REPLY_OK)->started_ms, "2027-06-20T00:00Z");
    assert_status(w, ACTIVE, PAUSE_ENDED);
}

static void a_pause_that_ends_while_the_feed_is_off_waits_for_the_feed(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    act(w, "pause", "'when':'2027-06-20'");
    switch_feed(w, false);
    assert_int_equal(claim_next(w), SINK_NOTHING);
    assert_status(w, PAUSED, FEED_OFF);
}

static void skip_uses_up_the_next_slot_and_is_recorded(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'end_date':'2027-06-09'");
    act(w, "skip", "");
    assert_int_equal(last_attempt(w)->outcome, OUTCOME_SKIPPED_ACTION);
    assert_time(w, last_attempt(w)->target_ms, "2027-06-08T11:00Z");
    act(w, "pause", "");
    act(w, "resume", "");
    assert_target(w, "2027-06-09T11:00Z");
    act(w, "skip", "");
    assert_status(w, COMPLETED, END_DATE);
    assert_int_equal(w->sends + w->series->successes, 0);
}

static void apply_keeps_the_anchor_date_and_the_counts(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    attempt_with(w, REPLY_OK);
    attempt_with(w, REPLY_422);
    save_feed(w, "'every':1,'unit':'week','at':'08:00','timezone':'Asia/Tokyo'", "");
    act(w, "apply", "");
    assert_target(w, "2027-06-14T08:00+09:00");
    assert_int_equal(w->series->successes, 1);
    assert_int_equal(w->series->consecutive_failures, 1);
}

static void apply_keeps_an_overdue_target_and_goes_on_at_a_later_date(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    wait_until(w, "2027-06-08T11:10Z");
    save_feed(w, DAILY_AT_15, "");
    act(w, "apply", "");
    assert_time(w, attempt_with(w, REPLY_OK)->target_ms, "2027-06-08T11:00Z");
    assert_target(w, "2027-06-09T15:00Z");
}

static void
apply_leaves_a_paused_series_paused_unless_it_is_at_its_new_end(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    attempt_with(w, REPLY_OK);
    act(w, "pause", "");
    act(w, "apply", "");
    assert_status(w, PAUSED, ACTION);
    save_feed(w, DAILY_AT_11 ",'max_successes':1", "");
    act(w, "apply", "");
    assert_status(w, COMPLETED, LIMIT_REACHED);
}

static void apply_is_refused_if_the_feed_changed_after_the_preview(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    save_feed(w, DAILY_AT_15, "");
    assert_refused(ask(w, "apply", "'feeds_as_of':'2027-06-07T09:00:00Z'"), "after the preview");
    assert_target(w, "2027-06-08T11:00Z");
}

static void the_new_rhythm_starts_a_whole_interval_after_the_manual_run(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with("'every':8,'unit':'hour','at':'06:00'", "");
    wait_until(w, "2027-06-07T13:55Z");
    act(w, "run", "'reanchor':true");
    assert_target(w, "2027-06-07T21:55Z");
}

static void nothing_rolls_back_onto_the_day_of_the_manual_run(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'weekdays':['mon','fri'],'roll':'back'");
    wait_until(w, "2027-06-07T10:00Z");
    assert_target(w, "2027-06-07T11:00Z");
    act(w, "run", "'reanchor':true");
    assert_target(w, "2027-06-11T11:00Z");
}

static void a_slot_in_hours_never_takes_the_id_of_a_slot_in_days(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'timezone':'+02:00'");
    const char *daily = attempt_with(w, REPLY_422)->occurrence;
    save_feed(w, "'every':2,'unit':'hour','at':'11:00','timezone':'+02:00'", "");
    act(w, "apply", "");
    act(w, "retry", "");
    attempt_with(w, REPLY_OK);
    assert_target(w, "2027-06-08T11:00Z");
    assert_string_not_equal(attempt_with(w, REPLY_OK)->occurrence, daily);
}

static void an_overdue_slot_in_hours_uses_up_its_own_date_and_no_more(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with("'every':20,'unit':'hour','timezone':'-10:00'", "");
    wait_until(w, "2027-06-07T19:00-10:00");
    save_feed(w, "'every':1,'unit':'day','at':'02:00','timezone':'-10:00'", "");
    act(w, "apply", "");
    assert_time(w, attempt_with(w, REPLY_OK)->target_ms, "2027-06-07T19:00-10:00");
    assert_target(w, "2027-06-08T02:00-10:00");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_action_that_does_not_fit_the_status_is_refused),
        cmocka_unit_test(history_shows_who_asked_and_a_repeat_does_nothing),
        cmocka_unit_test(a_filter_chooses_by_status_and_open_issue),
        cmocka_unit_test(start_takes_over_an_anchor_and_a_count_and_aims_ahead),
        cmocka_unit_test(start_begins_an_ended_series_afresh),
        cmocka_unit_test(run_uses_up_the_next_slot_whatever_the_run_condition_says),
        cmocka_unit_test(run_and_retry_submit_however_late_the_target_is),
        cmocka_unit_test(a_slot_run_early_does_not_return_on_resume_or_apply),
        cmocka_unit_test(run_with_reanchor_restarts_the_rhythm),
        cmocka_unit_test(retry_runs_the_latest_or_a_named_failure_under_its_id),
        cmocka_unit_test(retry_leaves_the_status_unless_it_reaches_the_limit),
        cmocka_unit_test(move_sets_target_and_anchor_on_any_weekday),
        cmocka_unit_test(move_takes_only_a_future_time_up_to_the_end_date),
        cmocka_unit_test(a_pause_or_move_that_waited_in_kafka_past_its_time_still_counts),
        cmocka_unit_test(resume_skips_the_time_between_and_clears_the_failures),
        cmocka_unit_test(resume_past_the_end_date_completes),
        cmocka_unit_test(a_pause_until_a_date_ends_in_time_for_that_dates_slot),
        cmocka_unit_test(a_pause_that_ends_while_the_feed_is_off_waits_for_the_feed),
        cmocka_unit_test(skip_uses_up_the_next_slot_and_is_recorded),
        cmocka_unit_test(apply_keeps_the_anchor_date_and_the_counts),
        cmocka_unit_test(apply_keeps_an_overdue_target_and_goes_on_at_a_later_date),
        cmocka_unit_test(apply_leaves_a_paused_series_paused_unless_it_is_at_its_new_end),
        cmocka_unit_test(apply_is_refused_if_the_feed_changed_after_the_preview),
        cmocka_unit_test(the_new_rhythm_starts_a_whole_interval_after_the_manual_run),
        cmocka_unit_test(nothing_rolls_back_onto_the_day_of_the_manual_run),
        cmocka_unit_test(a_slot_in_hours_never_takes_the_id_of_a_slot_in_days),
        cmocka_unit_test(an_overdue_slot_in_hours_uses_up_its_own_date_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
