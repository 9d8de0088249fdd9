#include "tests/unit/scheduler/shard_fixture.h"

#include "scheduler/store/shard.h"

int fixture_setup(void **state)
{
    struct fixture *f = *state = g_new0(struct fixture, 1);
    g_autofree char *unique = g_uuid_string_random();
    f->arena = arena_new();
    f->shard = shard_of("acme");
    f->settings = (struct settings){
        .redis = g_getenv("RONDO_REDIS"),
        .prefix = arena_join(f->arena, "test-", unique),
        .lease_ms = 60000,
        .missed_grace_ms = 60000,
        .concurrency = 8,
        .max_in_flight = 1000,
        .history = 3,
    };
    assert_non_null(f->settings.redis);
    f->store = store_new(&f->settings, NULL);
    assert_true(shard_take(f->store, f->shard, DUTY_RECOVERY, "test", 60000, NULL, NULL));
    assert_true(shard_open(f->store, f->shard, "test", 0, false, NULL));
    return 0;
}

int fixture_teardown(void **state)
{
    struct fixture *f = *state;
    uint64_t cursor = 0;
    while (shard_wipe(f->store, f->shard, "", &cursor, NULL) && cursor) {
    }
    command(f, "DEL", "meta", NULL);
    store_free(f->store);
    arena_free(f->arena);
    g_free(f);
    return 0;
}

Txn *begin(struct fixture *f)
{
    return txn_new(f->store, f->shard, TXN_PLAIN);
}

void commit(Txn *txn)
{
    g_autoptr(GError) error = NULL;
    if (!txn_commit(txn, &error))
        fail_msg("%s", error->message);
}

void put_series(Txn *txn, const char *name, int64_t target_ms)
{
    Series *series = ARENA_NEW(txn_arena(txn), Series, SERIES__INIT);
    series->status = target_ms ? STATUS_ACTIVE : STATUS_PAUSED;
    if (target_ms) {
        series->target = ARENA_NEW(txn_arena(txn), Slot, SLOT__INIT);
        series->target->target_ms = target_ms;
    }
    txn_put(txn, txn_row(txn, KIND_SERIES, name), series);
}

void add_due(struct fixture *f, const char *site, unsigned count)
{
    g_autoptr(Txn) txn = begin(f);
    for (unsigned i = 1; i <= count; i++)
        txn_row(txn, KIND_SERIES, arena_printf(f->arena, "%s/7/3/%u", site, i));
    for (unsigned i = 1; i <= count; i++)
        put_series(txn, arena_printf(f->arena, "%s/7/3/%u", site, i), i);
    commit(txn);
}

void catch_up(struct fixture *f)
{
    shard_set_number(f->store, f->shard, "watermark_ms", store_now_ms(f->store, f->shard), NULL);
}

struct claim claim_up_to(struct fixture *f, unsigned limit)
{
    struct claim claim = {.shard = f->shard, .limit = limit};
    catch_up(f);
    claims_make(f->store, f->arena, &claim, 1);
    if (claim.error)
        fail_msg("%s", claim.error->message);
    return claim;
}

const redisReply *command(struct fixture *f, const char *verb, const char *key, ...)
{
    size_t index = store_command(f->store, f->shard, verb, key, NULL);
    va_list arguments;
    va_start(arguments, key);
    for (const char *argument; (argument = va_arg(arguments, const char *));)
        redis_text(f->store->redis, argument);
    va_end(arguments);
    const redisReply *reply = store_call(f->store, index, NULL);
    assert_non_null(reply);
    return reply;
}

const char *members(struct fixture *f, const char *key)
{
    const redisReply *reply = command(f, "SORT", key, "ALPHA", NULL);
    const char *text = "";
    for (size_t i = 0; i < reply->elements; i++)
        text = arena_join(f->arena, text, i ? " " : "", reply->element[i]->str);
    return text;
}
