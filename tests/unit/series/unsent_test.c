/* Failed runs: their automatic retries, their numbers and places in the limit, and how they end. */
#include "scheduler/series/unsent.h"
#include "tests/unit/series/world.h"

#define MONTHLY "'every':1,'unit':'month','at':'11:00'"
#define INVOICE "'overrides':{'2':'INV-{number}'},'failure_threshold':0"

static bool has_retry_planned(const World *w)
{
    return unsent_next_planned(w->series) != NULL;
}

/* Makes the next attempt, and returns the invoice number that its child had. */
static const char *invoice_with(World *w, enum reply reply)
{
    attempt_with(w, reply);
    return w->machine.child->values[1]->text;
}

/* The next occurrence fails by errors, and so does each of its automatic retries. */
static const Attempt *fail_throughout(World *w, enum reply reply)
{
    while (attempt_with(w, reply)->next_retry_ms)
        ;
    return last_attempt(w);
}

static void errors_get_attempts_on_the_retry_schedule(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY, "");
    const Attempt *first = attempt_with(w, REPLY_404);
    const int waits_minutes[] = {5, 30, 120, 300, 600, 600};
    for (size_t i = 0; i < G_N_ELEMENTS(waits_minutes); i++) {
        assert_int_equal(last_attempt(w)->next_retry_ms - w->now_ms, waits_minutes[i] * MINUTE_MS);
        assert_int_equal(next_claim_ms(w), last_attempt(w)->next_retry_ms);
        const Attempt *again = attempt_with(w, REPLY_404);
        assert_int_equal(again->trigger, TRIGGER_AUTO_RETRY);
        assert_int_equal(again->tries, 3);
        assert_string_equal(again->occurrence, first->occurrence);
        assert_string_not_equal(again->id, first->id);
    }
    assert_int_equal(w->series->consecutive_failures, 1);
    assert_int_equal(w->series->unsent, 1);
    assert_time(w, next_claim_ms(w), "2027-08-07T11:00Z");
}

static void an_automatic_retrys_success_counts_and_leaves_the_target(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    attempt_with(w, REPLY_500);
    assert_int_equal(attempt_with(w, REPLY_OK)->successes, 1);
    assert_null(w->series->issue);
    assert_int_equal(w->series->unsent, 0);
    assert_target(w, "2027-06-09T11:00Z");
}

static void only_a_person_retries_a_refusal(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    attempt_with(w, REPLY_422);
    assert_false(has_retry_planned(w));
    act(w, "retry", "");
    attempt_with(w, REPLY_500);
    assert_false(has_retry_planned(w));
}

static void automatic_retries_end_at_the_next_slot(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with("'every':1,'unit':'hour'", "");
    fail_throughout(w, REPLY_500);
    assert_int_equal(w->attempts->len, 3);

    assert_int_equal(attempt_with(w, REPLY_500)->trigger, TRIGGER_SCHEDULE);
    outage(w, time_ms("2027-06-07T12:01Z"));
    assert_int_equal(attempt_with(w, REPLY_OK)->trigger, TRIGGER_SCHEDULE);
    assert_false(has_retry_planned(w));
    assert_int_equal(w->series->unsent, 2);
}

static void a_later_run_by_hand_ends_them_too(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    attempt_with(w, REPLY_500);
    act(w, "run", "");
    attempt_with(w, REPLY_OK);
    assert_false(has_retry_planned(w));
}

static void under_skip_they_end_with_the_grace(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'missed':'skip'");
    fail_throughout(w, REPLY_500);
    assert_int_equal(w->attempts->len, 2);

    attempt_with(w, REPLY_500);
    wait_until(w, "2027-06-09T11:31Z");
    assert_int_equal(claim_next(w), SINK_NOTHING);
    assert_false(has_retry_planned(w));
}

static void a_pause_a_cancel_or_a_switch_ends_them(G_GNUC_UNUSED void **state)
{
    const char *const endings[] = {"pause", "cancel", "switch", "delete"};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(endings); i++) {
        /* The last run's retries go on although the series is completed. */
        g_autoptr(World) w = daily_series(i % 2 ? "'end_date':'2027-06-08'" : "");
        const char *ending = endings[i / 2];
        assert_int_not_equal(attempt_with(w, REPLY_500)->next_retry_ms, 0);
        if (strcmp(ending, "switch") == 0)
            switch_feed(w, false);
        else if (strcmp(ending, "delete") == 0)
            delete_feed(w);
        else
            act(w, ending, "");
        assert_int_equal(next_claim_ms(w), 0);
        assert_int_equal(w->series->unsent, 1);
    }
}

static void a_failed_run_stays_with_the_sites_words_after_a_success(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    const char *failed = attempt_with(w, REPLY_422)->occurrence;
    attempt_with(w, REPLY_OK);
    assert_int_equal(w->series->unsent, 1);
    assert_string_equal(unsent_find(w->series, failed)->reason, "http_422");
    assert_string_equal(unsent_find(w->series, failed)->detail, "Ada is not a number");
    delete_entry(w);
    assert_false(record_holds(w, "Ada"));
}

static void retry_unsent_takes_every_run_oldest_first(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11, INVOICE);
    const char *ids[3];
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ids[i] = attempt_with(w, REPLY_422)->occurrence;
    act(w, "retry", "'unsent':true");
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        assert_string_equal(attempt_with(w, i == 1 ? REPLY_422 : REPLY_OK)->occurrence, ids[i]);
    assert_int_equal(w->series->unsent, 1);
    assert_time(w, next_claim_ms(w), "2027-06-11T11:00Z");
}

static void dismiss_gives_a_run_up_or_counts_its_child(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    const char *first = attempt_with(w, REPLY_422)->occurrence;
    const char *second = attempt_with(w, REPLY_500)->occurrence;
    act(w, "dismiss", "'child':'977'");
    assert_string_equal(last_attempt(w)->occurrence, second);
    assert_string_equal(last_attempt(w)->child_entry, "977");
    assert_int_equal(last_attempt(w)->successes, 1);
    assert_null(w->series->issue);
    act(w, "dismiss", "");
    assert_string_equal(last_attempt(w)->occurrence, first);
    assert_string_equal(last_attempt(w)->reason, "dismissed");
    assert_int_equal(w->series->successes, 1);
    assert_refused(ask(w, "dismiss", ""), "no failed occurrence");
    assert_time(w, next_claim_ms(w), "2027-06-10T11:00Z");
}

static void runs_beyond_the_list_are_still_counted(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11, INVOICE);
    for (int i = 0; i < UNSENT_MAX_KEPT + 5; i++)
        attempt_with(w, REPLY_422);
    assert_int_equal(w->series->n_failed, UNSENT_MAX_KEPT);
    assert_int_equal(w->series->unsent, UNSENT_MAX_KEPT + 5);
    act(w, "dismiss", "'unsent':true");
    assert_int_equal(w->series->unsent, 0);
}

static void a_fresh_start_dismisses_the_old_runs_on_record(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    const char *failed = attempt_with(w, REPLY_422)->occurrence;
    act(w, "cancel", "");
    act(w, "start", "");
    assert_string_equal(last_attempt(w)->occurrence, failed);
    assert_string_equal(last_attempt(w)->reason, "dismissed");
    assert_int_equal(w->series->unsent, 0);
}

static void a_run_in_doubt_keeps_its_number(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY, INVOICE);
    assert_string_equal(invoice_with(w, REPLY_500), "INV-1");
    assert_true(fail_throughout(w, REPLY_500)->in_doubt);
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-2");
    act(w, "retry", "");
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-1");
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-3");
}

static void a_run_that_made_no_child_holds_no_number(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY, INVOICE);
    assert_false(fail_throughout(w, REPLY_404)->in_doubt);
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-1");
    act(w, "retry", "");
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-2");
}

static void a_number_that_was_given_up_returns_only_if_it_was_the_last(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY ",'max_successes':3", INVOICE);
    fail_throughout(w, REPLY_500);
    act(w, "dismiss", "");
    assert_int_equal(fail_throughout(w, REPLY_500)->number, 1);
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-2");
    act(w, "dismiss", "");
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-3");
    assert_string_equal(w->machine.child->meta->resubmission_progress, "2 of 3");
}

static World *series_stopped_by_doubt(void)
{
    World *w = series_with(MONTHLY ",'max_successes':1", INVOICE);
    fail_throughout(w, REPLY_500);
    assert_refused(ask(w, "run", ""), "may exist");
    assert_int_equal(claim_next(w), SINK_NOTHING);
    assert_status(w, STOPPED, LIMIT_IN_DOUBT);
    assert_refused(ask(w, "resume", ""), "may exist");
    return w;
}

static void a_run_in_doubt_holds_its_place_until_it_is_settled(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) retried = series_stopped_by_doubt();
    act(retried, "retry", "");
    attempt_with(retried, REPLY_OK);
    assert_status(retried, COMPLETED, LIMIT_REACHED);

    g_autoptr(World) found = series_stopped_by_doubt();
    act(found, "dismiss", "'child':'977'");
    assert_status(found, COMPLETED, LIMIT_REACHED);

    g_autoptr(World) given_up = series_stopped_by_doubt();
    act(given_up, "dismiss", "");
    assert_status(given_up, ACTIVE, DOUBT_SETTLED);
    assert_target(given_up, "2027-09-07T11:00Z");
}

static void a_lost_claim_casts_no_doubt_on_a_run_that_had_no_place(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11 ",'max_successes':1", INVOICE);
    wait_until(w, "2027-06-09T10:59:50Z");
    try_once(w, REPLY_500);
    assert_true(attempt_with(w, REPLY_422)->in_doubt);
    assert_time(w, next_claim_ms(w), "2027-06-09T11:00:06Z");
    w->now_ms = next_claim_ms(w);
    claim(w);
    crash(w);
    while (next_claim_ms(w))
        claim_next(w);
    assert_int_equal(w->attempts->len, 1);
    assert_status(w, STOPPED, LIMIT_IN_DOUBT);
}

static void another_unsent_run_cannot_take_that_place(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(MONTHLY ",'max_successes':1", INVOICE);
    const char *refused = attempt_with(w, REPLY_422)->occurrence;
    const char *in_doubt = fail_throughout(w, REPLY_500)->occurrence;
    assert_refused(ask(w, "retry", arena_printf(w->arena, "'occurrence':'%s'", refused)),
                   "may exist");
    act(w, "retry", "'unsent':true");
    assert_string_equal(attempt_with(w, REPLY_500)->occurrence, in_doubt);
    assert_false(has_retry_planned(w));
}

static const char *retry_again_after_a_rebuild(World *w)
{
    w->doubt_ms = w->now_ms;
    Event *retry =
        quoted_read(w->arena, &event__descriptor, "{'id':'again','action':{'kind':'retry'}}");
    retry->time = w->now_ms - 1;
    return ask_by_event(w, retry);
}

static void a_retry_that_is_read_again_after_a_rebuild_is_in_doubt(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11 ",'max_successes':2", INVOICE);
    attempt_with(w, REPLY_422);
    assert_string_equal(retry_again_after_a_rebuild(w), "");
    assert_true(w->series->pending->possibly_sent);
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-1");
}

static void a_second_retry_after_a_rebuild_changes_no_number(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11 ",'max_successes':2", INVOICE);
    attempt_with(w, REPLY_422);
    act(w, "retry", "");
    assert_refused(retry_again_after_a_rebuild(w), "under way");
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-1");
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-2");
}

static void a_refused_retry_leaves_the_last_place_to_the_due_slot(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11 ",'max_successes':1", INVOICE);
    attempt_with(w, REPLY_422);
    w->now_ms = time_ms("2027-06-09T11:01Z");
    assert_refused(retry_again_after_a_rebuild(w), "under way");
    assert_string_equal(invoice_with(w, REPLY_OK), "INV-1");
    assert_status(w, COMPLETED, LIMIT_REACHED);
}

static void a_retry_is_sent_only_once_kafka_has_it(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(DAILY_AT_11, INVOICE);
    attempt_with(w, REPLY_422);
    act(w, "retry", "");
    w->circumstances.unpublished_since_ms = w->now_ms;
    assert_int_equal(claim_next(w), SINK_NOTHING);
    assert_int_equal(claim_next(w), SINK_NOTHING);
    w->circumstances.unpublished_since_ms = w->now_ms; /* only later commits still wait */
    assert_int_equal(claim_next(w), SINK_SEND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_get_attempts_on_the_retry_schedule),
        cmocka_unit_test(an_automatic_retrys_success_counts_and_leaves_the_target),
        cmocka_unit_test(only_a_person_retries_a_refusal),
        cmocka_unit_test(automatic_retries_end_at_the_next_slot),
        cmocka_unit_test(a_later_run_by_hand_ends_them_too),
        cmocka_unit_test(under_skip_they_end_with_the_grace),
        cmocka_unit_test(a_pause_a_cancel_or_a_switch_ends_them),
        cmocka_unit_test(a_failed_run_stays_with_the_sites_words_after_a_success),
        cmocka_unit_test(retry_unsent_takes_every_run_oldest_first),
        cmocka_unit_test(dismiss_gives_a_run_up_or_counts_its_child),
        cmocka_unit_test(runs_beyond_the_list_are_still_counted),
        cmocka_unit_test(a_fresh_start_dismisses_the_old_runs_on_record),
        cmocka_unit_test(a_run_in_doubt_keeps_its_number),
        cmocka_unit_test(a_run_that_made_no_child_holds_no_number),
        cmocka_unit_test(a_number_that_was_given_up_returns_only_if_it_was_the_last),
        cmocka_unit_test(a_run_in_doubt_holds_its_place_until_it_is_settled),
        cmocka_unit_test(a_lost_claim_casts_no_doubt_on_a_run_that_had_no_place),
        cmocka_unit_test(another_unsent_run_cannot_take_that_place),
        cmocka_unit_test(a_retry_that_is_read_again_after_a_rebuild_is_in_doubt),
        cmocka_unit_test(a_second_retry_after_a_rebuild_changes_no_number),
        cmocka_unit_test(a_refused_retry_leaves_the_last_place_to_the_due_slot),
        cmocka_unit_test(a_retry_is_sent_only_once_kafka_has_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
