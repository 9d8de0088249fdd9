#include "tests/unit/scheduler/shard_fixture.h"

static void put_site(struct fixture *f, Site site)
{
    g_autoptr(Txn) txn = begin(f);
    txn_put(txn, txn_row(txn, KIND_SITE, "acme"), &site);
    commit(txn);
}

static void release(struct fixture *f, const struct lease *lease)
{
    g_autoptr(Txn) txn = begin(f);
    txn_release(txn, txn_row(txn, KIND_SERIES, lease->name.text));
    commit(txn);
}

static void nothing_is_claimed_before_its_target(void **state)
{
    struct fixture *f = *state;
    g_autoptr(Txn) txn = begin(f);
    put_series(txn, "acme/7/3/1", txn_now_ms(txn) + 3600000);
    commit(txn);

    struct claim claim = claim_up_to(f, 10);

    assert_int_equal(claim.count, 0);
    assert_in_range(claim.wait_us, 3000000000, 3600000000);
}

static void the_earliest_targets_are_claimed_up_to_the_sites_concurrency(void **state)
{
    struct fixture *f = *state;
    f->settings.concurrency = 3;
    add_due(f, "acme", 5);

    assert_int_equal(claim_up_to(f, 100).count, 3);
    assert_int_equal(claim_up_to(f, 100).count, 0);
    assert_string_equal(members(f, "claimed/acme"), "7/3/1 7/3/2 7/3/3");
    assert_string_equal(members(f, "due/acme"), "7/3/4 7/3/5");
}

static void a_site_with_a_backlog_takes_turns_with_the_others(void **state)
{
    struct fixture *f = *state;
    f->settings.concurrency = 1000;
    add_due(f, "acme", 500);
    add_due(f, "small", 2);

    claim_up_to(f, 16);

    assert_string_equal(members(f, "claimed/small"), "7/3/1 7/3/2");
}

static void a_lease_that_ran_out_is_claimed_again_and_cannot_be_renewed(void **state)
{
    struct fixture *f = *state;
    add_due(f, "acme", 1);
    f->settings.lease_ms = 0;
    struct lease *first = claim_up_to(f, 1).leases;
    f->settings.lease_ms = 60000;

    struct claim again = claim_up_to(f, 1);

    assert_int_equal(again.count, 1);
    assert_int_equal(first->lost_claim_ms, 0);
    assert_int_not_equal(again.leases->lost_claim_ms, 0);
    struct lease *leases[] = {first, again.leases};
    assert_true(leases_renew(f->store, f->shard, leases, 2, NULL));
    assert_int_equal(first->end_ms, 0);
    assert_int_equal(reply_number(command(f, "ZSCORE", "claimed/acme", "7/3/1", NULL)),
                     again.leases->end_ms);
}

static void a_held_site_is_not_served_until_it_is_released(void **state)
{
    struct fixture *f = *state;
    Site site = SITE__INIT;
    add_due(f, "acme", 2);
    site.held_ms = 1;
    put_site(f, site);
    assert_int_equal(claim_up_to(f, 10).count, 0);

    site.held_ms = 0;
    put_site(f, site);
    assert_int_equal(claim_up_to(f, 10).count, 2);
}

static void a_site_that_is_down_is_probed_with_one_series_at_a_time(void **state)
{
    struct fixture *f = *state;
    Health health = HEALTH__INIT;
    Site site = SITE__INIT;
    health.down_ms = health.probe_ms = 1;
    site.health = &health;
    add_due(f, "acme", 3);

    static const char *const probed[] = {"2", "3", "1"};
    for (; health.probes < G_N_ELEMENTS(probed); health.probes++) {
        put_site(f, site);
        struct claim claim = claim_up_to(f, 10);
        assert_int_equal(claim.count, 1);
        assert_string_equal(claim.leases->name.entry, probed[health.probes]);
        release(f, claim.leases);
    }
}

static void only_a_silence_past_the_grace_makes_targets_missed(void **state)
{
    struct fixture *f = *state;
    int64_t first_ms = claim_up_to(f, 0).missed_before_ms;
    int64_t now_ms = store_now_ms(f->store, f->shard);

    f->settings.missed_grace_ms = 3600000;
    command(f, "HSET", "meta", "missed_before_ms", "7", "heartbeat_ms",
            arena_printf(f->arena, "%" G_GINT64_FORMAT, now_ms - 1800000), NULL);
    assert_int_equal(claim_up_to(f, 0).missed_before_ms, 7);

    command(f, "HSET", "meta", "heartbeat_ms",
            arena_printf(f->arena, "%" G_GINT64_FORMAT, now_ms - 3700000), NULL);
    assert_in_range(claim_up_to(f, 0).missed_before_ms, now_ms - 3600000, first_ms);
}

static void claims_stop_while_the_outbox_is_behind(void **state)
{
    struct fixture *f = *state;
    add_due(f, "acme", 1);
    command(f, "HSET", "meta", "outbox_since_ms", "1", NULL);
    struct claim claim = {.shard = f->shard, .limit = 1};

    claims_make(f->store, f->arena, &claim, 1);

    assert_true(error_is(claim.error, ERROR_UNAVAILABLE));
    g_error_free(claim.error);
    assert_string_equal(members(f, "due/acme"), "7/3/1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHARD_TEST(nothing_is_claimed_before_its_target),
        SHARD_TEST(the_earliest_targets_are_claimed_up_to_the_sites_concurrency),
        SHARD_TEST(a_site_with_a_backlog_takes_turns_with_the_others),
        SHARD_TEST(a_lease_that_ran_out_is_claimed_again_and_cannot_be_renewed),
        SHARD_TEST(a_held_site_is_not_served_until_it_is_released),
        SHARD_TEST(a_site_that_is_down_is_probed_with_one_series_at_a_time),
        SHARD_TEST(only_a_silence_past_the_grace_makes_targets_missed),
        SHARD_TEST(claims_stop_while_the_outbox_is_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
