#include "tests/unit/scheduler/shard_fixture.h"

static void put_site_as(struct fixture *f, const char *name, Site site)
{
    g_autoptr(Txn) txn = begin(f);
    txn_put(txn, txn_row(txn, KIND_SITE, name), &site);
    commit(txn);
}

static void put_site(struct fixture *f, Site site)
{
    put_site_as(f, "acme", site);
}

static void release(struct fixture *f, const struct lease *lease, void (*note)(struct row *series))
{
    g_autoptr(Txn) txn = begin(f);
    note(txn_row(txn, KIND_SERIES, lease->name.text));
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

static void a_probe_takes_the_newest_series_without_an_error_and_then_each_in_turn(void **state)
{
    struct fixture *f = *state;
    Health health = HEALTH__INIT;
    Site site = SITE__INIT;
    health.down_ms = health.probe_ms = 1;
    site.health = &health;
    add_due(f, "acme", 3);

    static const char *const probed[] = {"3", "2", "1", "1", "2", "3"};
    for (; health.probes < G_N_ELEMENTS(probed); health.probes++) {
        put_site(f, site);
        struct claim claim = claim_up_to(f, 10);
        assert_int_equal(claim.count, 1);
        assert_string_equal(claim.leases->name.entry, probed[health.probes]);
        release(f, claim.leases, txn_note_error);
    }
    site.health = NULL;
    put_site(f, site);
    assert_string_equal(members(f, "erred/acme"), "");
}

static struct claim make(struct fixture *f, struct claim claim)
{
    claim.shard = f->shard;
    claim.limit = 100;
    catch_up(f);
    claims_make(f->store, f->arena, &claim, 1);
    assert_null(claim.error);
    return claim;
}

static void
a_crowded_worker_takes_one_run_of_a_site_and_more_once_that_answers_quickly(void **state)
{
    struct fixture *f = *state;
    struct claim crowded = {.load.runs = f->settings.max_in_flight / 2};
    struct claim nearly_full = {.load.runs = f->settings.max_in_flight - 100};
    add_due(f, "acme", 20);

    struct claim first = make(f, crowded);
    assert_int_equal(first.count, 1);
    assert_int_equal(make(f, crowded).count, 0);
    release(f, first.leases, txn_note_quick);
    struct claim more = make(f, crowded);
    assert_int_equal(more.count, 8);
    release(f, more.leases, txn_note_quick);
    assert_int_equal(make(f, nearly_full).count, 0);
}

static void a_site_that_has_just_answered_passes_a_long_line_of_others(void **state)
{
    struct fixture *f = *state;
    f->settings.concurrency = 1;
    add_due(f, "zeta", 1);
    struct lease *first = claim_up_to(f, 1).leases;
    for (int i = 0; i < 100; i++)
        add_due(f, arena_printf(f->arena, "site%d", i), 1);
    release(f, first, txn_note_quick);

    claim_up_to(f, 16);

    assert_string_equal(members(f, "claimed/zeta"), "7/3/1");
}

static void large_entries_wait_for_room_while_small_ones_of_their_shard_go(void **state)
{
    struct fixture *f = *state;
    Parent parent = PARENT__INIT;
    Field field = FIELD__INIT;
    g_autofree char *name = field.name = g_strnfill(500000, 'x');
    parent.values = &(Field *){&field};
    parent.n_values = 1;
    g_autoptr(Txn) txn = begin(f);
    txn_put(txn, txn_row(txn, KIND_PARENT, "big/7/1"), &parent);
    commit(txn);
    add_due(f, "big", 8);
    add_due(f, "acme", 8);

    make(f, (struct claim){.load.bytes = LOAD_MAX_BYTES - 1024 * 1024});

    assert_string_equal(members(f, "claimed/big"), "");
    assert_string_equal(members(f, "due/acme"), "");
    put_site_as(f, "big", (Site)SITE__INIT);
    assert_int_equal(make(f, (struct claim){0}).count, 4);
}

static void sites_wait_in_line_for_their_pools_permits(void **state)
{
    struct fixture *f = *state;
    Site site = SITE__INIT;
    site.pool = "shared";
    put_site_as(f, "a", site);
    put_site_as(f, "b", site);
    add_due(f, "a", 5);
    add_due(f, "b", 5);
    struct claim with_two = {.offers = &(struct offer){"shared", 2, true}, .offer_count = 1};

    struct claim without = make(f, (struct claim){0});
    assert_int_equal(without.count, 0);
    assert_int_equal(without.wait_us, INT64_MAX);
    assert_string_equal(without.waiting.items[0], "shared");

    assert_string_equal(make(f, with_two).leases->pool, "shared");
    assert_int_equal(make(f, with_two).count, 2);
    assert_string_equal(members(f, "claimed/a"), "7/3/1 7/3/2");
    assert_string_equal(members(f, "claimed/b"), "7/3/1 7/3/2");
}

static void a_full_server_keeps_room_for_first_requests_and_for_quick_sites(void **state)
{
    struct fixture *f = *state;
    f->settings.webhook = "https://Forms.example/hook";
    struct claim full = {.offers = &(struct offer){"forms.example:443", 0}, .offer_count = 1};
    add_due(f, "acme", 20);

    struct claim first = make(f, full);
    assert_int_equal(first.count, 1);
    assert_string_equal(first.leases->pool, "forms.example:443/first");
    assert_int_equal(make(f, full).count, 0);
    release(f, first.leases, txn_note_quick);
    struct claim more = make(f, full);
    assert_int_equal(more.count, 8);
    assert_string_equal(more.leases->pool, "forms.example:443/quick");

    full.offers->is_set = true;
    release(f, more.leases, txn_note_quick);
    assert_int_equal(make(f, full).count, 0);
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
        SHARD_TEST(a_probe_takes_the_newest_series_without_an_error_and_then_each_in_turn),
        SHARD_TEST(a_crowded_worker_takes_one_run_of_a_site_and_more_once_that_answers_quickly),
        SHARD_TEST(a_site_that_has_just_answered_passes_a_long_line_of_others),
        SHARD_TEST(large_entries_wait_for_room_while_small_ones_of_their_shard_go),
        SHARD_TEST(sites_wait_in_line_for_their_pools_permits),
        SHARD_TEST(a_full_server_keeps_room_for_first_requests_and_for_quick_sites),
        SHARD_TEST(only_a_silence_past_the_grace_makes_targets_missed),
        SHARD_TEST(claims_stop_while_the_outbox_is_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
