/* Pools' records, which the workers read once a second. */
#include "control/access.h"

#include "proto/validate.h"
#include "scheduler/store/pool.h"

enum { MAX_POOLS = 1000, MAX_CONCURRENCY = 1000000 };

/* The name as it is stored, or NULL. */
static char *stored_name(const struct caller *caller, const char *name, GError **error)
{
    if (!caller_is_operator(caller, "use pools", error))
        return NULL;
    if (!pool_is_servers(name))
        return validate_id("the pool's name", name, error) ? arena_strdup(caller->arena, name)
                                                           : NULL;
    char *server = pool_of_url(caller->arena, arena_join(caller->arena, "http://", name));
    if (g_ascii_strcasecmp(server, name) == 0)
        return server;
    fail(error, ERROR_INVALID,
         "a pool's name with a colon is a server's, such as forms.example:443");
    return NULL;
}

static PoolView *view_pool(Arena *arena, GHashTable *views, const char *name)
{
    PoolView *view = g_hash_table_lookup(views, name);
    if (!view) {
        view = ARENA_NEW(arena, PoolView, POOL_VIEW__INIT);
        view->pool = arena_strdup(arena, name);
        view->concurrency = POOL_DEFAULT_CONCURRENCY;
        g_hash_table_insert(views, view->pool, view);
    }
    return view;
}

static int compare_views(const void *a, const void *b)
{
    return strcmp((*(PoolView *const *)a)->pool, (*(PoolView *const *)b)->pool);
}

PoolList *pools_list(const struct caller *caller, GError **error)
{
    Arena *arena = caller->arena;
    if (!caller_is_operator(caller, "use pools", error) ||
        !caller_require_open(caller, POOL_SHARD, error))
        return NULL;
    g_autoptr(GArray) pools = survey_pools(caller_store(caller), arena, error);
    g_autoptr(GArray) sites = pools ? survey_sites(caller_store(caller), arena, error) : NULL;
    if (!sites)
        return NULL;

    g_autoptr(GHashTable) views = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < pools->len; i++) {
        const struct stored *stored = &g_array_index(pools, struct stored, i);
        const Pool *pool = stored->message;
        PoolView *view = view_pool(arena, views, stored->id);
        view->is_set = true;
        view->concurrency = pool->concurrency ?: view->concurrency;
        view->rate = pool->rate;
    }
    const char *usual = pool_of_url(arena, caller_settings(caller)->webhook);
    for (unsigned i = 0; i < sites->len; i++)
        view_pool(arena, views,
                  pool_of_site(arena, g_array_index(sites, struct stored, i).message) ?: usual)
            ->sites++;

    PoolList *list = ARENA_NEW(arena, PoolList, POOL_LIST__INIT);
    list->pools = ARENA_ARRAY(arena, PoolView *, g_hash_table_size(views));
    GHashTableIter iterator;
    PoolView *view = NULL;
    g_hash_table_iter_init(&iterator, views);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&view))
        if (view->is_set || (*view->pool && view->sites > 1))
            list->pools[list->n_pools++] = view;
    qsort(list->pools, list->n_pools, sizeof *list->pools, compare_views);
    return list;
}

/* A pool that the operator has set. */
static PoolView *show(const struct caller *caller, const char *name, GError **error)
{
    const PoolList *list = pools_list(caller, error);
    for (size_t i = 0; list && i < list->n_pools; i++)
        if (list->pools[i]->is_set && strcmp(list->pools[i]->pool, name) == 0)
            return list->pools[i];
    if (list)
        fail(error, ERROR_NOT_FOUND, "no pool %s has been set", name);
    return NULL;
}

struct edit {
    const char *name;
    const PoolChange *change; /* NULL deletes */
};

static bool write_pool(Txn *txn, void *context, GError **error)
{
    const struct edit *edit = context;
    struct row *row = txn_row(txn, KIND_POOL, edit->name);
    Pool *pool = txn_get(txn, row);
    if (!edit->change) {
        txn_delete(txn, row);
        return true;
    }
    if (!pool && txn_list(txn, kind_word(KIND_POOL)).count >= MAX_POOLS)
        return fail(error, ERROR_TOO_LARGE, "there can be at most %d pools", MAX_POOLS);
    if (!pool)
        pool = ARENA_NEW(txn_arena(txn), Pool, POOL__INIT);
    if (edit->change->new_concurrency_case)
        pool->concurrency = edit->change->concurrency;
    if (edit->change->new_rate_case)
        pool->rate = edit->change->rate;
    txn_put(txn, row, pool);
    return MAX(pool->concurrency, pool->rate) <= MAX_CONCURRENCY ||
           fail(error, ERROR_INVALID, "concurrency and rate must be at most %d", MAX_CONCURRENCY);
}

PoolView *pools_set(const struct caller *caller, const char *name, const PoolChange *change,
                    GError **error)
{
    struct edit edit = {stored_name(caller, name, error), change};
    bool done = edit.name && caller_write(caller, POOL_SHARD, write_pool, &edit, error);
    return done ? show(caller, edit.name, error) : NULL;
}

PoolView *pools_delete(const struct caller *caller, const char *name, GError **error)
{
    struct edit edit = {stored_name(caller, name, error)};
    PoolView *view = edit.name ? show(caller, edit.name, error) : NULL;
    if (view && view->sites && !pool_is_servers(view->pool)) {
        fail(error, ERROR_REFUSED, "the pool still has sites (%u): move them out first",
             view->sites);
        return NULL;
    }
    return view && caller_write(caller, POOL_SHARD, write_pool, &edit, error) ? view : NULL;
}

char *pools_require(const struct caller *caller, const char *name, GError **error)
{
    char *stored = stored_name(caller, name, error);
    if (!stored || !caller_open(caller, POOL_SHARD, error))
        return NULL;
    g_autoptr(Txn) txn = txn_new(caller_store(caller), POOL_SHARD, TXN_PLAIN);
    bool exists = txn_get(txn, txn_row(txn, KIND_POOL, stored));
    if (txn_fetch(txn, error) && !exists)
        fail(error, ERROR_INVALID, "there is no pool %s: make it with `rondo pool set`", stored);
    return exists ? stored : NULL;
}
