/* Actions and changes that arrive during an attempt. */
#include "tests/unit/series/world.h"

/* The request for Tuesday at 11:00 is out. */
static World *series_being_sent(const char *schedule)
{
    World *w = daily_series(schedule);
    assert_int_equal(claim_next(w), SINK_SEND);
    return w;
}

static void the_action_wins_and_the_attempt_still_counts(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *kind, *action;
        Status status;
        const char *target;
    } races[] = {
        {"pause", "", STATUS_PAUSED, "none"},
        {"cancel", "", STATUS_CANCELED, "none"},
        {"move", "'when':'2027-06-08T18:00'", STATUS_ACTIVE, "2027-06-08T18:00:00Z"},
        {"skip", "", STATUS_ACTIVE, "2027-06-10T11:00:00Z"},
        {"apply", "", STATUS_ACTIVE, "2027-06-09T15:00:00Z"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(races); i++) {
        g_autoptr(World) w = series_being_sent("");
        save_feed(w, "'every':1,'unit':'day','at':'15:00'", "");
        act(w, races[i].kind, races[i].action);
        answer(w, REPLY_OK);
        assert_int_equal(last_attempt(w)->outcome, OUTCOME_SUCCESS);
        assert_int_equal(w->series->successes, 1);
        assert_int_equal(w->series->status, races[i].status);
        assert_string_equal(time_text(w, target_ms(w->series)), races[i].target);
    }
}

static void run_retry_and_start_are_refused_until_it_has_resolved(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_being_sent("");
    assert_refused(ask(w, "run", ""), "under way");
    assert_refused(ask(w, "retry", ""), "under way");
    answer(w, REPLY_500);
    assert_refused(ask(w, "run", ""), "under way");
    act(w, "cancel", "");
    assert_refused(ask(w, "start", ""), "under way");
    claim_next(w);
    act(w, "start", "");
}

static void no_further_try_follows_a_pause(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_being_sent("");
    act(w, "pause", "");
    answer(w, REPLY_500);
    assert_string_equal(attempt_with(w, REPLY_OK)->reason, "http_500");
    assert_int_equal(w->sends, 1);
    assert_status(w, PAUSED, ACTION);
}

static void a_lost_request_is_recorded_though_the_series_was_canceled(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_being_sent("");
    act(w, "cancel", "");
    crash(w);
    assert_string_equal(attempt_with(w, REPLY_OK)->reason, "unknown");
    assert_int_equal(w->sends, 1);
    assert_status(w, CANCELED, ACTION);
}

static void a_request_that_ends_in_504_after_an_action_is_recorded(G_GNUC_UNUSED void **state)
{
    static const char *const actions[][2] = {
        {"cancel", ""}, {"pause", ""}, {"move", "'when':'2027-06-20T18:00'"}};
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        g_autoptr(World) w = series_being_sent("");
        act(w, actions[i][0], actions[i][1]);
        answer(w, REPLY_504);
        assert_string_equal(attempt_with(w, REPLY_OK)->reason, "http_504");
        assert_true(last_attempt(w)->in_doubt);
        assert_int_equal(last_attempt(w)->next_retry_ms, 0);
        assert_int_equal(w->sends, 1);
    }
}

static void a_cancel_after_a_rebuild_records_what_may_have_been_sent(G_GNUC_UNUSED void **state)
{
    for (int was_due = 0; was_due <= 1; was_due++) {
        g_autoptr(World) w = daily_series("");
        w->doubt_ms = time_ms("2027-06-08T11:00Z") - 1 + was_due;
        wait_until(w, "2027-06-08T11:01Z");
        act(w, "cancel", "");
        assert_int_equal(next_claim_ms(w) != 0, was_due);
        if (was_due)
            assert_string_equal(attempt_with(w, REPLY_OK)->reason, "unknown");
        assert_int_equal(w->sends, 0);
    }
}

static void a_run_waits_until_kafka_has_the_late_one_before_it(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    wait_until(w, "2027-06-09T10:59:59Z");
    attempt_with(w, REPLY_OK);
    assert_target(w, "2027-06-09T11:00Z");
    assert_time(w, attempt_with(w, REPLY_OK)->started_ms, "2027-06-09T11:00:10Z");
}

static void an_edit_that_fails_the_condition_hides_no_request(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(
        DAILY_AT_11, "'run_condition':{'rules':[{'field':'1','operator':'is','value':'ada'}]}");
    assert_int_equal(claim_next(w), SINK_SEND);
    crash(w);
    edit_entry(w, "'1':'Bob'");
    assert_true(attempt_with(w, REPLY_OK)->in_doubt);
    assert_int_equal(w->sends, 1);
}

static void an_action_on_a_target_that_has_moved_on_is_refused(G_GNUC_UNUSED void **state)
{
    const char *tuesday = "'expected_target':'2027-06-08T11:00:00Z','when':'2027-06-20'";
    g_autoptr(World) w = series_being_sent("");
    assert_refused(ask(w, "skip", "'expected_target':'2027-06-08T11:00:00Z'"), "already under way");
    assert_refused(ask(w, "move", tuesday), "already under way");
    answer(w, REPLY_OK);
    assert_refused(ask(w, "skip", tuesday), "but Wed 2027-06-09 11:00");
    act(w, "skip", "'expected_target':'2027-06-09T11:00:00Z'");
    assert_target(w, "2027-06-10T11:00Z");
}

static void a_success_that_reaches_the_limit_completes_a_paused_series(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_being_sent("'max_successes':1");
    act(w, "pause", "");
    answer(w, REPLY_OK);
    assert_status(w, COMPLETED, LIMIT_REACHED);
}

static void a_run_that_has_not_left_is_dropped_by_a_cancel(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    act(w, "run", "");
    act(w, "cancel", "");
    assert_int_equal(next_claim_ms(w), 0);
}

static void a_slot_that_was_possibly_sent_does_not_return_after_a_pause_between_tries(
    G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    try_once(w, REPLY_500);
    act(w, "pause", "");
    save_feed(w, "'every':1,'unit':'day','at':'15:00'", "");
    act(w, "apply", "");
    act(w, "resume", "");
    assert_target(w, "2027-06-09T15:00Z");
}

static void a_list_edited_during_a_retry_corrects_the_target(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'except':['holidays']");
    attempt_with(w, REPLY_422);
    act(w, "retry", "");
    assert_int_equal(claim_next(w), SINK_SEND);
    close_dates(w, "'2027-06-09'");
    answer(w, REPLY_OK);
    assert_target(w, "2027-06-10T11:00Z");
}

static void
an_overdue_target_behind_a_retry_keeps_its_instant_through_an_apply(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    attempt_with(w, REPLY_422);
    wait_until(w, "2027-06-09T11:05Z");
    act(w, "retry", "");
    save_feed(w, DAILY_AT_11 ",'timezone':'America/Denver'", "");
    act(w, "apply", "");
    attempt_with(w, REPLY_OK);
    assert_time(w, attempt_with(w, REPLY_OK)->target_ms, "2027-06-09T11:00Z");
    assert_target(w, "2027-06-10T17:00Z");
}

static void an_overdue_occurrence_keeps_its_id_when_run_after_an_apply(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    wait_until(w, "2027-06-08T11:05Z");
    save_feed(w, "'every':1,'unit':'hour'", "");
    act(w, "apply", "");
    const char *id = w->series->pending->id;
    act(w, "run", "");
    assert_string_equal(attempt_with(w, REPLY_OK)->occurrence, id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_action_wins_and_the_attempt_still_counts),
        cmocka_unit_test(run_retry_and_start_are_refused_until_it_has_resolved),
        cmocka_unit_test(no_further_try_follows_a_pause),
        cmocka_unit_test(a_lost_request_is_recorded_though_the_series_was_canceled),
        cmocka_unit_test(a_request_that_ends_in_504_after_an_action_is_recorded),
        cmocka_unit_test(a_cancel_after_a_rebuild_records_what_may_have_been_sent),
        cmocka_unit_test(a_run_waits_until_kafka_has_the_late_one_before_it),
        cmocka_unit_test(an_edit_that_fails_the_condition_hides_no_request),
        cmocka_unit_test(an_action_on_a_target_that_has_moved_on_is_refused),
        cmocka_unit_test(a_success_that_reaches_the_limit_completes_a_paused_series),
        cmocka_unit_test(a_run_that_has_not_left_is_dropped_by_a_cancel),
        cmocka_unit_test(a_slot_that_was_possibly_sent_does_not_return_after_a_pause_between_tries),
        cmocka_unit_test(a_list_edited_during_a_retry_corrects_the_target),
        cmocka_unit_test(an_overdue_target_behind_a_retry_keeps_its_instant_through_an_apply),
        cmocka_unit_test(an_overdue_occurrence_keeps_its_id_when_run_after_an_apply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
