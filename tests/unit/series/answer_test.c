/* What each answer means: tries, holds and probes, and requests that were possibly sent. */
#include "proto/codec.h"
#include "scheduler/series/health.h"
#include "tests/unit/series/world.h"

/* A series whose destination drops no repeats, after a first try that may have made the child. */
static World *series_in_doubt(const char *schedule)
{
    World *w = daily_series(schedule);
    w->circumstances.can_look_up = true;
    try_once(w, REPLY_500);
    return w;
}

static enum sink_request_kind look_up(World *w, enum reply reply)
{
    assert_int_equal(claim_next(w), SINK_FIND_CHILD);
    return answer(w, reply);
}

/* Another series of the same site makes one try now. */
static void neighbour_hears(World *w, unsigned entry, enum reply reply)
{
    g_autoptr(World) other = daily_series("");
    other->name = name_of(other->arena, "acme", "7", "3", arena_printf(other->arena, "%u", entry));
    other->site = w->site;
    other->now_ms = w->now_ms;
    try_once(other, reply);
    w->now_ms = other->now_ms;
    w->site = codec_copy(w->arena, other->site);
}

static void a_refusal_is_a_failure_at_once(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    try_once(w, REPLY_422);
    assert_int_equal(last_attempt(w)->outcome, OUTCOME_FAILURE);
    assert_int_equal(last_attempt(w)->tries, 1);
    assert_false(site_is_down(w->site));
}

static void an_error_has_three_tries_with_back_off_and_one_failure(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    try_once(w, REPLY_500);
    const char *id = w->machine.occurrence->id;
    assert_int_equal(next_claim_ms(w) - w->now_ms, BACKOFF_MS);
    try_once(w, REPLY_500);
    assert_true(next_claim_ms(w) - w->now_ms > BACKOFF_MS);
    assert_int_equal(w->attempts->len, 0);
    try_once(w, REPLY_500);
    assert_string_equal(last_attempt(w)->occurrence, id);
    assert_int_equal(last_attempt(w)->tries, 3);
    assert_int_equal(last_attempt(w)->lateness_ms, 0);
    assert_int_equal(w->series->consecutive_failures, 1);
    assert_false(site_is_down(w->site));
}

static void a_site_that_is_down_is_probed_from_a_second_to_a_minute(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    const int waits_s[] = {1, 2, 4, 8, 16, 32, 60, 60};
    for (size_t i = 0; i < G_N_ELEMENTS(waits_s); i++) {
        try_once(w, i % 2 ? REPLY_500 : REPLY_NO_CONNECTION);
        assert_int_equal(next_claim_ms(w) - w->now_ms, waits_s[i] * SECOND_MS);
    }
    assert_target(w, "2027-06-08T11:00Z");
    assert_int_equal(w->attempts->len, 0);
    try_once(w, REPLY_OK);
    assert_false(site_is_down(w->site));
    assert_int_equal(last_attempt(w)->tries, 1);
}

static void retry_after_sets_the_next_probe(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    w->retry_after_ms = 20 * MINUTE_MS;
    try_once(w, REPLY_NO_CONNECTION);
    assert_time(w, next_claim_ms(w), "2027-06-08T11:20Z");
}

static void when_the_site_is_back_its_series_meet_their_policy(G_GNUC_UNUSED void **state)
{
    for (int skips = 0; skips <= 1; skips++) {
        g_autoptr(World) w = daily_series(skips ? "'missed':'skip'" : "");
        try_once(w, REPLY_NO_CONNECTION);
        wait_until(w, "2027-06-11T09:00Z");
        neighbour_hears(w, 1, REPLY_OK);
        assert_int_equal(attempt_with(w, REPLY_OK)->outcome,
                         skips ? OUTCOME_SKIPPED_MISSED : OUTCOME_SUCCESS);
        assert_target(w, "2027-06-11T11:00Z");
    }
}

static void errors_hold_a_site_only_after_minutes_without_a_good_answer(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    for (unsigned entry = 1; entry <= 20; entry++)
        neighbour_hears(w, entry, REPLY_500);
    assert_false(site_is_down(w->site));
    neighbour_hears(w, 21, REPLY_422);
    for (unsigned entry = 22; entry <= 25; entry++) {
        neighbour_hears(w, entry, REPLY_500);
        w->now_ms += MINUTE_MS;
    }
    assert_false(site_is_down(w->site));
    neighbour_hears(w, 26, REPLY_500);
    assert_true(site_is_down(w->site));
}

static void a_hundred_errors_in_a_row_hold_a_site_but_only_once(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    for (unsigned entry = 1; entry <= 100; entry++) {
        assert_false(site_is_down(w->site));
        neighbour_hears(w, entry, REPLY_500);
    }
    assert_true(site_is_down(w->site));
    neighbour_hears(w, 101, REPLY_OK);
    for (unsigned entry = 102; entry <= 300; entry++)
        neighbour_hears(w, entry, REPLY_500);
    assert_false(site_is_down(w->site));
}

static void
a_series_that_fails_day_after_day_counts_once_against_its_site(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    for (int i = 0; i < 3; i++)
        attempt_with(w, REPLY_500);
    assert_int_equal(w->site->health->errors, 1);
}

static void site_down_for_one_series_alone_is_its_own_error(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    try_once(w, REPLY_403);
    assert_true(site_is_down(w->site));
    neighbour_hears(w, 1, REPLY_OK);
    assert_string_equal(attempt_with(w, REPLY_403)->reason, "http_403");
    assert_int_equal(last_attempt(w)->tries, 3);
    assert_false(site_is_down(w->site));
}

static void run_and_retry_on_a_held_site_are_refused_naming_the_hold(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    attempt_with(w, REPLY_422);
    neighbour_hears(w, 1, REPLY_403);
    assert_refused(ask(w, "run", ""), "down (http_403)");
    assert_refused(ask(w, "retry", ""), "down (http_403)");
    site_release(w->site, w->now_ms, GRACE_MS);
    site_hold(w->site, w->now_ms);
    assert_refused(ask(w, "run", ""), "held by the operator");
}

static void
after_a_lost_lease_a_webhook_gets_the_same_id_and_it_counts_once(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("'missed':'skip'");
    claim_next(w);
    const char *id = w->machine.occurrence->id;
    outage(w, time_ms("2027-06-09T09:00Z"));
    assert_string_equal(attempt_with(w, REPLY_OK)->occurrence, id);
    assert_int_equal(w->sends, 2);
    assert_int_equal(w->series->successes, 1);
}

static void a_child_that_the_look_up_finds_is_not_sent_again(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_in_doubt("'missed':'skip'");
    outage(w, time_ms("2027-06-09T09:00Z"));
    assert_int_equal(look_up(w, REPLY_OK), SINK_NOTHING);
    assert_int_equal(last_attempt(w)->outcome, OUTCOME_SUCCESS);
    assert_int_equal(w->sends, 1);
}

static void a_child_is_sent_again_only_when_it_has_stayed_absent(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_in_doubt("");
    assert_int_equal(look_up(w, REPLY_ABSENT), SINK_NOTHING);
    assert_int_equal(next_claim_ms(w) - w->now_ms, SETTLE_MS);
    assert_int_equal(look_up(w, REPLY_ABSENT), SINK_SEND);
    answer(w, REPLY_500);
    assert_int_equal(look_up(w, REPLY_ABSENT), SINK_NOTHING);
}

static void an_absent_child_meets_the_missed_run_policy(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_in_doubt("'missed':'skip'");
    outage(w, time_ms("2027-06-09T09:00Z"));
    look_up(w, REPLY_ABSENT);
    assert_int_equal(look_up(w, REPLY_ABSENT), SINK_NOTHING);
    assert_int_equal(last_attempt(w)->outcome, OUTCOME_SKIPPED_MISSED);
}

static void where_the_destination_cannot_say_only_a_person_retries(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_in_doubt("");
    look_up(w, REPLY_422);
    assert_string_equal(last_attempt(w)->reason, "unknown");
    fan_out(w);
    assert_time(w, next_claim_ms(w), "2027-06-09T11:00Z");
    act(w, "retry", "");
    assert_int_equal(look_up(w, REPLY_422), SINK_SEND);
}

static void look_ups_that_keep_failing_end_as_unknown_without_a_resend(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_in_doubt("");
    for (int claims = 0; !w->attempts->len; claims++) {
        assert_in_range(claims, 0, 10);
        assert_int_equal(look_up(w, REPLY_500), SINK_NOTHING);
    }
    assert_string_equal(last_attempt(w)->reason, "unknown");
}

static void a_child_that_was_filed_as_spam_is_a_failure(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_in_doubt("");
    assert_int_equal(look_up(w, REPLY_SPAM), SINK_NOTHING);
    assert_string_equal(last_attempt(w)->reason, "spam");
}

static void a_lost_lease_or_a_rebuild_calls_for_a_look_up_too(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = daily_series("");
    w->circumstances.can_look_up = true;
    claim_next(w);
    crash(w);
    look_up(w, REPLY_OK);
    w->doubt_ms = w->now_ms = time_ms("2027-06-09T11:01Z");
    look_up(w, REPLY_OK);
    assert_int_equal(claim_next(w), SINK_SEND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_is_a_failure_at_once),
        cmocka_unit_test(an_error_has_three_tries_with_back_off_and_one_failure),
        cmocka_unit_test(a_site_that_is_down_is_probed_from_a_second_to_a_minute),
        cmocka_unit_test(retry_after_sets_the_next_probe),
        cmocka_unit_test(when_the_site_is_back_its_series_meet_their_policy),
        cmocka_unit_test(errors_hold_a_site_only_after_minutes_without_a_good_answer),
        cmocka_unit_test(a_hundred_errors_in_a_row_hold_a_site_but_only_once),
        cmocka_unit_test(a_series_that_fails_day_after_day_counts_once_against_its_site),
        cmocka_unit_test(site_down_for_one_series_alone_is_its_own_error),
        cmocka_unit_test(run_and_retry_on_a_held_site_are_refused_naming_the_hold),
        cmocka_unit_test(after_a_lost_lease_a_webhook_gets_the_same_id_and_it_counts_once),
        cmocka_unit_test(a_child_that_the_look_up_finds_is_not_sent_again),
        cmocka_unit_test(a_child_is_sent_again_only_when_it_has_stayed_absent),
        cmocka_unit_test(an_absent_child_meets_the_missed_run_policy),
        cmocka_unit_test(where_the_destination_cannot_say_only_a_person_retries),
        cmocka_unit_test(look_ups_that_keep_failing_end_as_unknown_without_a_resend),
        cmocka_unit_test(a_child_that_was_filed_as_spam_is_a_failure),
        cmocka_unit_test(a_lost_lease_or_a_rebuild_calls_for_a_look_up_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
