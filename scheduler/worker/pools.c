#include "scheduler/worker/pools.h"

#include "scheduler/store/pool.h"
#include "scheduler/store/survey.h"

#include <string.h>

enum {
    READ_US = 1000 * 1000,
    RENEW_US = 250 * 1000,
    ASK_AGAIN_US = 20 * 1000, /* while sites wait, and the permits are all in use */
    SHORTEST_PACE_US = 5 * 1000,
    STARTS_LAST_US = 50 * 1000, /* starts that were saved up for longer would break the rate */
    BLOCK = 256,
    /* Short, since the permits of a worker that has died may be all that a server has. */
    DEFAULT_POOL_LEASE_MS = 2000,
};

struct pool {
    struct permits permits;
    bool is_set;      /* by the operator */
    bool is_counted;  /* the worker leases permits for it */
    unsigned peak;    /* of the requests in flight since the last renewal */
    unsigned waiting; /* a bit for each shard that has sites in its line */
    int64_t asked_us, granted_us;
    char name[];
};

struct pools {
    Store *store;
    char *worker;        /* random, since host names and thread ids repeat among containers */
    GHashTable *by_name; /* those that are counted or have a request in flight */
    GPtrArray *counted;
    int64_t read_us; /* when to read the records again; 0 until they have been read */
    bool shard_is_away;
};

Pools *pools_new(Store *store)
{
    Pools *pools = g_new(Pools, 1);
    *pools =
        (Pools){store, g_uuid_string_random(),
                g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free), g_ptr_array_new()};
    return pools;
}

void pools_free(Pools *pools)
{
    g_autoptr(GPtrArray) held = g_ptr_array_new();
    for (unsigned i = 0; i < pools->counted->len; i++) {
        struct permits *permits = &((struct pool *)pools->counted->pdata[i])->permits;
        if (permits->wanted)
            g_ptr_array_add(held, permits);
        permits->wanted = 0;
    }
    if (held->len)
        permits_lease(pools->store, pools->worker, (struct permits **)held->pdata, held->len, NULL);
    g_ptr_array_unref(pools->counted);
    g_hash_table_unref(pools->by_name);
    g_free(pools->worker);
    g_free(pools);
}

/* `record` is NULL if the operator has set nothing. */
static void set_limits(struct pool *pool, const Pool *record)
{
    unsigned usual = POOL_DEFAULT_CONCURRENCY;
    if (!record && pool_is_servers(pool->name))
        usual = strchr(pool->name, '/') ? POOL_PART_CONCURRENCY : usual - 2 * POOL_PART_CONCURRENCY;
    pool->is_set = record != NULL;
    pool->permits.concurrency = record && record->concurrency ? record->concurrency : usual;
    pool->permits.rate = record ? record->rate : 0;
}

static struct pool *find(Pools *pools, const char *name)
{
    struct pool *pool = g_hash_table_lookup(pools->by_name, name);
    if (pool)
        return pool;
    size_t size = strlen(name) + 1;
    pool = g_malloc0(sizeof *pool + size);
    pool->permits.pool = memcpy(pool->name, name, size);
    set_limits(pool, NULL);
    g_hash_table_insert(pools->by_name, pool->name, pool);
    return pool;
}

static struct pool *start_counting(Pools *pools, struct pool *pool)
{
    if (!pool->is_counted)
        g_ptr_array_add(pools->counted, pool);
    pool->is_counted = true;
    return pool;
}

static void forget_if_unused(Pools *pools, const struct pool *pool)
{
    if (!pool->is_counted && !pool->permits.used)
        g_hash_table_remove(pools->by_name, pool->name);
}

bool pools_read(Pools *pools, const struct claim *poll, GError **error)
{
    pools->shard_is_away = !poll->is_open && !error_is(poll->error, ERROR_REBUILDING);
    if (!poll->is_open || g_get_monotonic_time() < pools->read_us)
        return true;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) records = survey_pools(pools->store, arena, error);
    if (!records)
        return false;
    pools->read_us = g_get_monotonic_time() + READ_US;
    for (unsigned i = 0; i < pools->counted->len; i++)
        set_limits(pools->counted->pdata[i], NULL);
    for (unsigned i = 0; i < records->len; i++) {
        const struct stored *stored = &g_array_index(records, struct stored, i);
        set_limits(start_counting(pools, find(pools, stored->id)), stored->message);
    }
    return true;
}

bool pools_are_awaited(const Pools *pools)
{
    return !pools->read_us && !pools->shard_is_away;
}

/* Whether only the default for a server limits it. That must not stop the requests to every server
 * while POOL_SHARD is away, so its permits outlast their lease. */
static bool is_default(const struct pool *pool)
{
    return !pool->is_set && pool_is_servers(pool->name);
}

static unsigned spare(const struct pool *pool, int64_t now_us)
{
    const struct permits *permits = &pool->permits;
    int64_t age_us = now_us - pool->granted_us;
    unsigned unused = permits->granted - MIN(permits->granted, permits->used);
    if (age_us > permits->lease_ms * 1000 / 2 && !is_default(pool))
        return 0;
    if (permits->rate)
        return age_us > STARTS_LAST_US ? 0 : MIN(unused, permits->starts);
    return unused;
}

static int64_t renewal_us(const struct pool *pool, int64_t now_us)
{
    const struct permits *permits = &pool->permits;
    if (pool->is_set && !pool->waiting && !pool->peak && !permits->wanted)
        return INT64_MAX;
    if (!pool->waiting || spare(pool, now_us))
        return pool->asked_us + RENEW_US;
    if (permits->rate && permits->used < permits->granted)
        return pool->asked_us + CLAMP(permits->wait_us, SHORTEST_PACE_US, RENEW_US);
    return pool->asked_us + ASK_AGAIN_US;
}

int64_t pools_next_renewal_us(const Pools *pools)
{
    int64_t now_us = g_get_monotonic_time(), next_us = INT64_MAX;
    for (unsigned i = 0; i < pools->counted->len; i++) {
        int64_t due_us = renewal_us(pools->counted->pdata[i], now_us);
        next_us = MIN(next_us, due_us);
    }
    return next_us;
}

static unsigned wanted(const struct pool *pool, bool has_room)
{
    if (is_default(pool) && !pool->waiting && pool->peak < POOL_UNCOUNTED / 2)
        return 0;
    if (!has_room)
        return pool->permits.used;
    /* A rate is spent when it is granted, so none is taken in advance. */
    if (pool->permits.rate)
        return pool->permits.used + (pool->waiting ? BLOCK : 0);
    return 2 * pool->peak + (pool->waiting ? BLOCK : 0);
}

static void stop_counting_quiet_pools(Pools *pools)
{
    for (unsigned i = pools->counted->len; i-- > 0;) {
        struct pool *pool = pools->counted->pdata[i];
        if (pool->is_set || pool->waiting || pool->permits.wanted)
            continue;
        g_ptr_array_remove_index_fast(pools->counted, i);
        pool->is_counted = false;
        forget_if_unused(pools, pool);
    }
}

bool pools_renew(Pools *pools, bool has_room, GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    if (pools_next_renewal_us(pools) > now_us)
        return true;
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    for (unsigned i = 0; i < pools->counted->len; i++) {
        struct pool *pool = pools->counted->pdata[i];
        if (renewal_us(pool, now_us) > now_us)
            continue;
        pool->permits.wanted = wanted(pool, has_room);
        pool->permits.lease_ms =
            is_default(pool) ? DEFAULT_POOL_LEASE_MS : pools->store->settings->lease_ms;
        pool->peak = pool->permits.used;
        pool->asked_us = now_us;
        g_ptr_array_add(due, pool);
    }
    /* `permits` is the first member, so a pointer to a pool is one to that. */
    bool leased =
        permits_lease(pools->store, pools->worker, (struct permits **)due->pdata, due->len, error);
    for (unsigned i = 0; i < due->len; i++) {
        struct pool *pool = due->pdata[i];
        if (leased)
            pool->granted_us = now_us;
        else if (is_default(pool))
            pool->permits.granted = MAX(pool->permits.granted, POOL_PART_CONCURRENCY);
    }
    stop_counting_quiet_pools(pools);
    return leased;
}

unsigned pools_ready_shards(const Pools *pools)
{
    int64_t now_us = g_get_monotonic_time();
    unsigned shards = 0;
    for (unsigned i = 0; i < pools->counted->len; i++) {
        const struct pool *pool = pools->counted->pdata[i];
        if (pool->waiting && spare(pool, now_us))
            shards |= pool->waiting;
    }
    return shards;
}

void pools_offer(const Pools *pools, Arena *arena, struct claim *claim)
{
    int64_t now_us = g_get_monotonic_time();
    claim->offers = ARENA_ARRAY(arena, struct offer, pools->counted->len);
    for (unsigned i = 0; i < pools->counted->len; i++) {
        const struct pool *pool = pools->counted->pdata[i];
        struct offer offer = {pool->name, spare(pool, now_us), pool->is_set};
        /* A claim takes it that a named pool has no permits, unless it is told otherwise. */
        if (offer.permits || pool_is_servers(pool->name))
            claim->offers[claim->offer_count++] = offer;
    }
}

void pools_note_waiting(Pools *pools, const struct claim *claim)
{
    unsigned shard = 1U << claim->shard;
    for (unsigned i = 0; i < pools->counted->len; i++)
        ((struct pool *)pools->counted->pdata[i])->waiting &= ~shard;
    for (size_t i = 0; i < claim->waiting.count; i++)
        start_counting(pools, find(pools, claim->waiting.items[i]))->waiting |= shard;
}

struct pool *pools_enter(Pools *pools, const struct lease *lease)
{
    if (!*lease->pool)
        return NULL;
    struct pool *pool = find(pools, lease->pool);
    pool->permits.used++;
    pool->permits.starts -= pool->permits.starts > 0;
    pool->peak = MAX(pool->peak, pool->permits.used);
    return pool->permits.used >= POOL_UNCOUNTED ? start_counting(pools, pool) : pool;
}

void pools_leave(Pools *pools, struct pool *pool)
{
    if (!pool)
        return;
    pool->permits.used--;
    forget_if_unused(pools, pool);
}
