/* How a series starts and ends, and how it follows its feed, form and parent. */
#include "scheduler/series/form.h"
#include "scheduler/series/start.h"
#include "tests/unit/series/world.h"

#define IF_ADA "{'rules':[{'field':'1','operator':'is','value':'ada'}]}"
#define BY_CONTRACT "'every':1,'unit':'month','at':'08:00','anchor_field':'5'"

static World *form_with(const char *schedule, const char *feed)
{
    World *w = world_at("2027-06-07T09:00Z");
    save_feed(w, schedule, feed);
    return w;
}

static void a_submitted_entry_starts_a_series_and_history_shows_it(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    assert_target(w, "2027-06-08T11:00Z");
    assert_int_equal(last_change(w)->cause, CAUSE_SUBMITTED);
    assert_int_equal(last_change(w)->status, STATUS_ACTIVE);
    assert_time(w, last_change(w)->target, "2027-06-08T11:00Z");
}

static void only_an_active_feed_whose_condition_passes_starts_one(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = form_with(DAILY_AT_11, "'start_condition':" IF_ADA);
    assert_string_equal(submit(w, "'1':'Bob'"), "");
    assert_null(w->series);
    switch_feed(w, false);
    submit(w, "'1':'Ada'");
    assert_null(w->series);
    switch_feed(w, true);
    submit(w, "'1':'Ada'");
    assert_non_null(w->series);
}

static void a_repeat_neither_restarts_nor_revives_a_series(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    attempt_with(w, REPLY_OK);
    submit(w, "'1':'Ada'");
    assert_int_equal(w->series->successes, 1);
    act(w, "cancel", "");
    submit(w, "'1':'Ada'");
    assert_status(w, CANCELED, ACTION);
}

static void
an_old_entry_keeps_its_rhythm_and_submits_nothing_for_the_past(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = form_with("'every':1,'unit':'week'", "");
    submit_as_of(w, "", time_ms("2027-05-05T14:30:15Z"), w->now_ms);
    assert_target(w, "2027-06-09T14:30:15Z");
}

static void the_first_target_is_at_most_the_grace_old_when_published(G_GNUC_UNUSED void **state)
{
    for (int beyond_ms = 0; beyond_ms <= 1; beyond_ms++) {
        g_autoptr(World) w = form_with(DAILY_AT_11, "");
        w->now_ms = time_ms("2027-06-07T11:30Z") + beyond_ms;
        submit_as_of(w, "", time_ms("2027-06-01T09:00Z"), w->now_ms);
        assert_target(w, beyond_ms ? "2027-06-08T11:00Z" : "2027-06-07T11:00Z");
    }
}

static void an_event_that_waited_in_kafka_has_met_downtime(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = form_with(DAILY_AT_11 ",'missed':'skip'", "");
    submit_as_of(w, "", time_ms("2027-06-01T09:00Z"), time_ms("2027-06-01T09:00Z"));
    assert_target(w, "2027-06-02T11:00Z");
    assert_int_equal(attempt_with(w, REPLY_OK)->outcome, OUTCOME_SKIPPED_MISSED);
    assert_target(w, "2027-06-07T11:00Z");
}

static void a_series_ends_at_its_limit_and_the_parent_is_not_counted(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'max_successes':2,'end_date':'2027-12-31'");
    assert_int_equal(attempt_with(w, REPLY_OK)->status, STATUS_ACTIVE);
    assert_int_equal(attempt_with(w, REPLY_OK)->status, STATUS_COMPLETED);
    assert_status(w, COMPLETED, LIMIT_REACHED);
    assert_int_equal(next_claim_ms(w), 0);
}

static void a_series_ends_at_its_end_date_which_no_failure_moves(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'max_successes':2,'end_date':'2027-06-09'");
    attempt_with(w, REPLY_422);
    assert_target(w, "2027-06-09T11:00Z");
    attempt_with(w, REPLY_OK);
    assert_status(w, COMPLETED, END_DATE);
}

static void
a_series_with_no_slot_before_its_end_is_recorded_as_completed(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'end_date':'2027-06-07'");
    assert_status(w, COMPLETED, END_DATE);
    assert_int_equal(last_change(w)->cause, CAUSE_END_DATE);
}

static void the_limit_is_read_from_a_field_once_at_the_start(G_GNUC_UNUSED void **state)
{
    const char *twos[] = {"'9':'2'", "'9':2", "'9':' 2.00 '", "'9':['2']"};
    for (size_t i = 0; i < G_N_ELEMENTS(twos); i++) {
        g_autoptr(World) w = form_with(DAILY_AT_11 ",'max_successes_field':'9'", "");
        assert_string_equal(submit(w, twos[i]), "");
        edit_entry(w, "'9':'50'");
        act(w, "apply", "");
        attempt_with(w, REPLY_OK);
        attempt_with(w, REPLY_OK);
        assert_status(w, COMPLETED, LIMIT_REACHED);
    }
}

static void
a_limit_field_without_a_whole_number_above_zero_starts_nothing(G_GNUC_UNUSED void **state)
{
    const char *bad[] = {"'9':'1,000'",   "'9':'$12'",       "'9':'0'",   "'9':'-3'",
                         "'9':'2.5'",     "'9':'ten'",       "'9':'1e3'", "'9':'1.000'",
                         "'9':['1','2']", "'9':'4294967296'"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autoptr(World) w = form_with(DAILY_AT_11 ",'max_successes_field':'9'", "");
        assert_refused(submit(w, bad[i]), "field 9 sets the limit, but holds no whole number");
        assert_null(w->series);
    }
}

static void a_date_field_that_lies_ahead_is_the_first_slot(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = form_with(BY_CONTRACT, "");
    submit(w, "'5':'2027-08-31'");
    assert_target(w, "2027-08-31T08:00Z");
    attempt_with(w, REPLY_OK);
    assert_target(w, "2027-09-30T08:00Z");
}

static void a_date_field_in_the_past_gives_the_rhythm_alone(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = form_with(BY_CONTRACT, "");
    submit(w, "'5':'2019-01-20'");
    assert_target(w, "2027-06-20T08:00Z");
}

static void a_date_field_without_a_clear_date_starts_nothing(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = form_with(BY_CONTRACT, "");
    assert_refused(submit(w, "'5':'soon'"), "field 5 sets the anchor");
    assert_refused(submit(w, "'5':'03/04/2027'"), "field 5 sets the anchor");
    assert_null(w->series);
}

static void saving_a_feed_or_a_sites_zone_changes_no_running_series(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    w->site->timezone = "Asia/Tokyo";
    save_feed(w, "'every':1,'unit':'year','max_successes':1", "");
    fan_out(w);
    attempt_with(w, REPLY_OK);
    assert_target(w, "2027-06-09T11:00Z");
}

static void a_child_is_an_entry_submitted_during_the_attempt(G_GNUC_UNUSED void **state)
{
    ChildMark mark = CHILD_MARK__INIT;
    mark.started_ms = time_ms("2027-06-08T11:00Z");
    mark.duration_ms = 2000;
    assert_true(child_mark_fits(&mark, mark.started_ms + 1000));
    assert_false(child_mark_fits(&mark, mark.started_ms - HOUR_MS));
    assert_false(child_mark_fits(&mark, mark.started_ms + HOUR_MS));
    assert_false(child_mark_fits(NULL, mark.started_ms));
}

static void an_edit_changes_the_label_and_leaves_the_anchor(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11, "'label':'For {field:1}'");
    assert_string_equal(w->series->label, "For Ada");
    wait_until(w, "2027-06-08T10:00Z");
    edit_entry(w, "'1':'Bob'");
    assert_string_equal(w->series->label, "For Bob");
    assert_target(w, "2027-06-08T11:00Z");
}

static void a_deleted_entry_cancels_and_leaves_no_echo_of_its_values(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11, "'label':'For {field:1}'");
    attempt_with(w, REPLY_422);
    try_once(w, REPLY_500);
    assert_int_equal(claim_next(w), SINK_SEND);
    delete_entry(w);
    assert_status(w, CANCELED, ENTRY_DELETED);
    assert_false(record_holds(w, "Ada"));
    answer(w, REPLY_500);
    assert_false(record_holds(w, "Ada"));
    assert_int_equal(claim_next(w), SINK_NOTHING);
    assert_false(record_holds(w, "Ada"));
    assert_refused(ask(w, "start", "'values':{'1':'Ada'}"), "deleted");
}

static void a_deleted_form_erases_a_completed_series_too(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'end_date':'2027-06-08'");
    attempt_with(w, REPLY_422);
    assert_true(record_holds(w, "Ada"));
    form_delete(w->arena, w->form, (struct times){w->now_ms, w->now_ms});
    fan_out(w);
    assert_status(w, COMPLETED, END_DATE);
    assert_false(record_holds(w, "Ada"));
    assert_refused(ask(w, "retry", ""), "deleted");
}

static void a_feed_switched_off_pauses_and_switched_on_resumes(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    switch_feed(w, false);
    assert_status(w, PAUSED, FEED_OFF);
    assert_refused(ask(w, "resume", ""), "switched off");
    wait_until(w, "2027-06-20T11:10Z");
    switch_feed(w, true);
    assert_status(w, ACTIVE, FEED_ON);
    assert_target(w, "2027-06-21T11:00Z");
}

static void a_feed_switched_on_resumes_no_other_series(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    act(w, "pause", "");
    switch_feed(w, false);
    switch_feed(w, true);
    assert_status(w, PAUSED, ACTION);
}

static void a_worker_looks_at_the_feed_before_any_fan_out_has_come(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    form_switch_feed(form_feed(w->form, "3"), false, (struct times){w->now_ms, w->now_ms});
    assert_int_equal(claim_next(w), SINK_NOTHING);
    assert_status(w, PAUSED, FEED_OFF);
}

static void a_deleted_feed_cancels_even_if_it_is_saved_again_at_once(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    form_delete_feed(w->arena, form_feed(w->form, "3"), (struct times){w->now_ms, w->now_ms});
    save_feed(w, DAILY_AT_11, "");
    assert_int_equal(claim_next(w), SINK_NOTHING);
    assert_status(w, CANCELED, FEED_DELETED);
}

static void a_save_or_switch_older_than_the_stored_one_is_ignored(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = form_with(DAILY_AT_11, "'active':true");
    SavedFeed *saved = form_feed(w->form, "3");
    Feed older = *saved->feed;
    older.name = "Older";
    struct times times = {w->now_ms - MINUTE_MS, w->now_ms};
    form_save_feed(w->arena, w->form, &older, times);
    form_switch_feed(saved, false, times);
    assert_string_not_equal(saved->feed->name, "Older");
    assert_true(saved->active);
}

static void a_stored_time_that_lies_ahead_blocks_no_save_or_switch(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = form_with(DAILY_AT_11, "'active':true");
    w->now_ms -= MINUTE_MS;
    save_feed(w, "'every':5,'unit':'day'", "");
    switch_feed(w, false);
    assert_int_equal(form_feed(w->form, "3")->feed->schedule->every, 5);
    assert_false(form_feed(w->form, "3")->active);
}

static void an_edited_list_corrects_the_target_and_history_says_so(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with("'every':1,'unit':'week','except':['holidays']", "");
    close_dates(w, "'2027-06-14..2027-06-15'");
    assert_target(w, "2027-06-16T09:00Z");
    assert_int_equal(last_change(w)->cause, CAUSE_CALENDAR_CHANGED);
    close_dates(w, "");
    assert_target(w, "2027-06-14T09:00Z");
}

static void
a_slot_that_ran_rolled_back_does_not_return_when_its_day_opens(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w =
        series_with("'every':1,'unit':'week','except':['holidays'],'roll':'back'", "");
    close_dates(w, "'2027-06-14'");
    assert_time(w, attempt_with(w, REPLY_OK)->target_ms, "2027-06-13T09:00Z");
    close_dates(w, "");
    assert_target(w, "2027-06-21T09:00Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_submitted_entry_starts_a_series_and_history_shows_it),
        cmocka_unit_test(only_an_active_feed_whose_condition_passes_starts_one),
        cmocka_unit_test(a_repeat_neither_restarts_nor_revives_a_series),
        cmocka_unit_test(an_old_entry_keeps_its_rhythm_and_submits_nothing_for_the_past),
        cmocka_unit_test(the_first_target_is_at_most_the_grace_old_when_published),
        cmocka_unit_test(an_event_that_waited_in_kafka_has_met_downtime),
        cmocka_unit_test(a_series_ends_at_its_limit_and_the_parent_is_not_counted),
        cmocka_unit_test(a_series_ends_at_its_end_date_which_no_failure_moves),
        cmocka_unit_test(a_series_with_no_slot_before_its_end_is_recorded_as_completed),
        cmocka_unit_test(the_limit_is_read_from_a_field_once_at_the_start),
        cmocka_unit_test(a_limit_field_without_a_whole_number_above_zero_starts_nothing),
        cmocka_unit_test(a_date_field_that_lies_ahead_is_the_first_slot),
        cmocka_unit_test(a_date_field_in_the_past_gives_the_rhythm_alone),
        cmocka_unit_test(a_date_field_without_a_clear_date_starts_nothing),
        cmocka_unit_test(saving_a_feed_or_a_sites_zone_changes_no_running_series),
        cmocka_unit_test(a_child_is_an_entry_submitted_during_the_attempt),
        cmocka_unit_test(an_edit_changes_the_label_and_leaves_the_anchor),
        cmocka_unit_test(a_deleted_entry_cancels_and_leaves_no_echo_of_its_values),
        cmocka_unit_test(a_deleted_form_erases_a_completed_series_too),
        cmocka_unit_test(a_feed_switched_off_pauses_and_switched_on_resumes),
        cmocka_unit_test(a_feed_switched_on_resumes_no_other_series),
        cmocka_unit_test(a_worker_looks_at_the_feed_before_any_fan_out_has_come),
        cmocka_unit_test(a_deleted_feed_cancels_even_if_it_is_saved_again_at_once),
        cmocka_unit_test(a_save_or_switch_older_than_the_stored_one_is_ignored),
        cmocka_unit_test(a_stored_time_that_lies_ahead_blocks_no_save_or_switch),
        cmocka_unit_test(an_edited_list_corrects_the_target_and_history_says_so),
        cmocka_unit_test(a_slot_that_ran_rolled_back_does_not_return_when_its_day_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
