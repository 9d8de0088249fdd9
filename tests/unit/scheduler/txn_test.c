#include "tests/unit/scheduler/shard_fixture.h"

#include "proto/codec.h"
#include "scheduler/store/shard.h"

static void assert_commit_fails(Txn *txn, enum error_code code)
{
    g_autoptr(GError) error = NULL;
    assert_false(txn_commit(txn, &error));
    assert_int_equal(error->code, code);
}

static void set_series(struct fixture *f, const char *name, int64_t target_ms)
{
    g_autoptr(Txn) txn = begin(f);
    put_series(txn, name, target_ms);
    commit(txn);
}

/* The keys of what waits for Kafka, in order. */
static const char *outbox_keys(struct fixture *f)
{
    g_autoptr(GPtrArray) records = g_ptr_array_new();
    struct outbox_id last = {0};
    bool more = false;
    assert_true(outbox_read(f->store, f->shard, f->arena, &last, records, &more, NULL));
    const char *text = "";
    for (unsigned i = 0; i < records->len; i++) {
        const Outgoing *record = records->pdata[i];
        char *key = arena_strndup(f->arena, (char *)record->key.data, record->key.len);
        text = arena_join(f->arena, text, i ? " " : "", strchr(key, ':') + 1);
    }
    return text;
}

static void members_and_counts_follow_the_record(void **state)
{
    struct fixture *f = *state;
    set_series(f, "acme/7/3/1", 5000);
    assert_string_equal(members(f, "due/acme"), "7/3/1");
    assert_int_equal(reply_number(command(f, "HGET", "counts", "day/0", NULL)), 1);

    set_series(f, "acme/7/3/1", 0);
    assert_string_equal(members(f, "due/acme"), "");
    assert_string_equal(members(f, "paused/acme"), "7/3/1");
    assert_int_equal(command(f, "HGETALL", "counts", NULL)->elements, 2);

    g_autoptr(Txn) txn = begin(f);
    txn_delete(txn, txn_row(txn, KIND_SERIES, "acme/7/3/1"));
    commit(txn);
    assert_string_equal(members(f, "paused/acme"), "");
    assert_int_equal(command(f, "HGETALL", "counts/acme", NULL)->elements, 0);
}

static void a_conflict_on_one_record_writes_none(void **state)
{
    struct fixture *f = *state;
    g_autoptr(Txn) late = begin(f);
    put_series(late, "acme/7/3/1", 1000);
    put_series(late, "acme/7/3/2", 1000);

    set_series(f, "acme/7/3/2", 0);

    assert_commit_fails(late, ERROR_CONFLICT);
    assert_string_equal(members(f, "due/acme"), "");
    assert_string_equal(outbox_keys(f), "series/acme/7/3/2");
}

static void a_claim_between_read_and_commit_is_a_conflict(void **state)
{
    struct fixture *f = *state;
    add_due(f, "acme", 1);
    g_autoptr(Txn) late = begin(f);
    put_series(late, "acme/7/3/1", 2000);

    claim_up_to(f, 1);

    assert_commit_fails(late, ERROR_CONFLICT);
}

static void a_claimed_series_stays_one_member_whatever_is_put(void **state)
{
    struct fixture *f = *state;
    add_due(f, "acme", 1);
    claim_up_to(f, 1);

    set_series(f, "acme/7/3/1", 0);
    set_series(f, "acme/7/3/1", 2000);
    assert_string_equal(members(f, "due/acme"), "");
    assert_string_equal(members(f, "claimed/acme"), "7/3/1");

    g_autoptr(Txn) txn = begin(f);
    txn_release(txn, txn_row(txn, KIND_SERIES, "acme/7/3/1"));
    commit(txn);
    assert_int_equal(reply_number(command(f, "ZSCORE", "due/acme", "7/3/1", NULL)), 2000);
    assert_string_equal(members(f, "claimed/acme"), "");
}

static void assert_is_not_new(struct fixture *f, const char *name)
{
    g_autoptr(Txn) txn = begin(f);
    txn_row(txn, KIND_SERIES, name);
    txn_assume_absent(txn, 0);
    put_series(txn, name, 2000);
    assert_commit_fails(txn, ERROR_CONFLICT);
}

static void a_series_that_is_assumed_new_may_have_neither_a_record_nor_a_lease(void **state)
{
    struct fixture *f = *state;
    add_due(f, "acme", 1);
    assert_is_not_new(f, "acme/7/3/1");

    claim_up_to(f, 1);
    command(f, "HDEL", "series/acme/7/3", "1", NULL);
    assert_is_not_new(f, "acme/7/3/1");
}

static void a_row_is_told_from_one_whose_path_begins_alike(void **state)
{
    g_autoptr(Txn) txn = begin(*state);
    struct row *row = txn_row(txn, KIND_PARENT, "acme", "7", "12");
    assert_ptr_equal(txn_row(txn, KIND_PARENT, "acme/7/12"), row);
    static const char *const others[][2] = {{"7", "1"}, {"7", "123"}, {"71", "2"}, {"", "7/12"}};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        assert_ptr_not_equal(txn_row(txn, KIND_PARENT, "acme", others[i][0], others[i][1]), row);
        assert_ptr_equal(txn_row(txn, KIND_PARENT, "acme", "7", "12"), row);
    }
}

static void a_commit_may_be_longer_than_lua_can_unpack(void **state)
{
    struct fixture *f = *state;
    add_due(f, "acme", 9000);
    assert_int_equal(reply_number(command(f, "ZCARD", "due/acme", NULL)), 9000);
}

static void a_shard_that_has_not_been_checked_takes_no_commit(void **state)
{
    struct fixture *f = *state;
    command(f, "HSET", "meta", "replication_id", "of an earlier server", NULL);
    g_autoptr(Txn) txn = begin(f);
    put_series(txn, "acme/7/3/1", 1000);
    assert_commit_fails(txn, ERROR_REBUILDING);
}

static void events_wait_while_the_outbox_is_behind(void **state)
{
    struct fixture *f = *state;
    command(f, "HSET", "meta", "outbox_since_ms", "1", NULL);
    g_autoptr(Txn) paced = txn_new(f->store, f->shard, TXN_PACED);
    put_series(paced, "acme/7/3/1", 1000);
    assert_commit_fails(paced, ERROR_UNAVAILABLE);
}

static void a_new_job_is_published_first_and_a_position_last(void **state)
{
    struct fixture *f = *state;
    g_autoptr(Txn) txn = begin(f);
    txn_put(txn, txn_row(txn, KIND_POSITION, "0"), ARENA_NEW(f->arena, Position, POSITION__INIT));
    put_series(txn, "acme/7/3/1", 1000);
    txn_put(txn, txn_row(txn, KIND_PARENT, "acme/7/1"), ARENA_NEW(f->arena, Parent, PARENT__INIT));
    txn_put(txn, txn_row(txn, KIND_JOB, "1"), ARENA_NEW(f->arena, Job, JOB__INIT));
    commit(txn);
    assert_string_equal(outbox_keys(f), "job/1 parent/acme/7/1 series/acme/7/3/1 position/0");
}

static void a_field_from_a_newer_release_survives_a_rewrite(void **state)
{
    struct fixture *f = *state;
    /* A revision, and then field 100 with the text "new". */
    command(f, "HSET", "form/acme", "7", "\x09\x01\x01\x01\x01\x01\x01\x01\x01\xa2\x06\x03new",
            NULL);
    g_autoptr(Txn) txn = begin(f);
    struct row *row = txn_row(txn, KIND_FORM, "acme", "7");
    Form *form = txn_get(txn, row);
    form->deleted_ms = 5;
    txn_put(txn, row, form);
    commit(txn);

    const redisReply *stored = command(f, "HGET", "form/acme", "7", NULL);
    assert_non_null(memmem(stored->str, stored->len, "\x18\x05\xa2\x06\x03new", 8));
}

static void a_rebuild_keeps_the_higher_revision(void **state)
{
    struct fixture *f = *state;
    g_autoptr(Txn) txn = begin(f);
    struct row *row = txn_row(txn, KIND_FORM, "acme", "7");
    static const uint64_t revisions[] = {5, 9, 7};
    for (size_t i = 0; i < G_N_ELEMENTS(revisions); i++) {
        Form form = FORM__INIT;
        form.revision = revisions[i];
        ProtobufCBinaryData bytes = codec_encode(f->arena, &form);
        txn_restore(txn, row, bytes.data, bytes.len);
    }
    commit(txn);

    g_autoptr(Txn) reading = begin(f);
    const Form *form = txn_get(reading, txn_row(reading, KIND_FORM, "acme", "7"));
    assert_int_equal(form->revision, 9);
    assert_string_equal(outbox_keys(f), "");
}

static void a_relay_that_lost_its_turn_trims_nothing(void **state)
{
    struct fixture *f = *state;
    struct outbox_id all = {INT64_MAX / 2, 0};
    bool is_new_topic = false;
    add_due(f, "acme", 1);
    assert_true(shard_take(f->store, f->shard, DUTY_RELAY, "first", 0, NULL, NULL));
    assert_true(shard_take(f->store, f->shard, DUTY_RELAY, "second", 60000, NULL, NULL));
    assert_false(shard_take(f->store, f->shard, DUTY_RELAY, "first", 60000, NULL, NULL));

    assert_false(outbox_trim(f->store, f->shard, "first", &all, 1, &is_new_topic, NULL));
    assert_string_equal(outbox_keys(f), "series/acme/7/3/1");
    assert_true(outbox_trim(f->store, f->shard, "second", &all, 1, &is_new_topic, NULL));
    assert_string_equal(outbox_keys(f), "");
}

static bool is_open(const struct fixture *f)
{
    struct shard shards[SHARD_COUNT];
    assert_true(shards_read(f->store, shards, NULL));
    return shards[f->shard].open;
}

static void only_a_restore_closes_a_shard_that_another_process_has_opened(void **state)
{
    struct fixture *f = *state;
    g_autoptr(GError) error = NULL;
    assert_false(shard_take(f->store, f->shard, DUTY_RECOVERY, "late", 60000, NULL, &error));
    assert_true(error_is(error, ERROR_CONFLICT));
    assert_true(is_open(f));

    bool had_it = false;
    assert_true(shard_take(f->store, f->shard, DUTY_RESTORE, "asked", 60000, NULL, NULL));
    assert_false(is_open(f));
    assert_false(shard_take(f->store, f->shard, DUTY_RECOVERY, "late", 60000, NULL, NULL));
    assert_true(shard_take(f->store, f->shard, DUTY_RECOVERY, "asked", 60000, &had_it, NULL));
    assert_true(had_it);
    assert_true(shard_open(f->store, f->shard, "asked", 0, true, NULL));
    assert_true(is_open(f));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHARD_TEST(members_and_counts_follow_the_record),
        SHARD_TEST(a_conflict_on_one_record_writes_none),
        SHARD_TEST(a_claim_between_read_and_commit_is_a_conflict),
        SHARD_TEST(a_claimed_series_stays_one_member_whatever_is_put),
        SHARD_TEST(a_series_that_is_assumed_new_may_have_neither_a_record_nor_a_lease),
        SHARD_TEST(a_row_is_told_from_one_whose_path_begins_alike),
        SHARD_TEST(a_commit_may_be_longer_than_lua_can_unpack),
        SHARD_TEST(a_shard_that_has_not_been_checked_takes_no_commit),
        SHARD_TEST(events_wait_while_the_outbox_is_behind),
        SHARD_TEST(a_new_job_is_published_first_and_a_position_last),
        SHARD_TEST(a_field_from_a_newer_release_survives_a_rewrite),
        SHARD_TEST(a_rebuild_keeps_the_higher_revision),
        SHARD_TEST(a_relay_that_lost_its_turn_trims_nothing),
        SHARD_TEST(only_a_restore_closes_a_shard_that_another_process_has_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
