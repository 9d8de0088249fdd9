#include "scheduler/recovery/recovery.h"

#include "runtime/log.h"
#include "runtime/metrics.h"
#include "scheduler/recovery/backlog.h"
#include "scheduler/recovery/replay.h"
#include "scheduler/series/health.h"
#include "scheduler/store/txn.h"

/* The state topic forgets deletions after a while: a day, if Rondo did not create it. A Redis from
 * before that would keep what has been deleted since, so it is emptied first. */
enum { MERGEABLE_AGE_MS = 20 * 60 * 60 * 1000 };

struct rebuild {
    Store *store;
    const struct recovery *how;
    char *token;
    Reader *state;
    char *awaited;
    int64_t records;
};

static void rebuild_clear(struct rebuild *rebuild)
{
    g_clear_pointer(&rebuild->state, reader_free);
    g_free(rebuild->token);
    g_free(rebuild->awaited);
}
typedef struct rebuild Rebuild;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rebuild, rebuild_clear)

static bool wipe(struct replay *replay, GError **error)
{
    uint64_t cursor = 0;
    /* Should this be cut short, the next recovery finds a shard that is still too old. */
    do {
        if (!replay_hold_on(replay, error) ||
            !shard_wipe(replay->store, replay->shard, &cursor, error))
            return false;
    } while (cursor);
    return shard_set(replay->store, replay->shard, "outbox_since_ms", NULL, error);
}

static bool hold_sites(Txn *txn, void *token, G_GNUC_UNUSED GError **error)
{
    txn_recover(txn, token, true);
    struct page sites = txn_list(txn, kind_word(KIND_SITE));
    for (size_t i = 0; i < sites.count; i++)
        txn_row(txn, KIND_SITE, sites.fields[i]);
    for (size_t i = 0; i < sites.count; i++) {
        struct row *row = txn_row(txn, KIND_SITE, sites.fields[i]);
        Site *site = txn_get(txn, row);
        if (!site)
            continue;
        site_hold(site, txn_now_ms(txn));
        txn_put(txn, row, site);
    }
    return true;
}

/* Where to read from, and whether Redis lacks anything from there on. */
static bool survey(struct replay *replay, const struct shard *shard, int64_t low, bool *lost,
                   GError **error)
{
    bool is_new_topic = shard->state_offset > replay->end;
    replay->from = is_new_topic ? low : MAX(low, shard->state_offset);
    *lost = shard->behind || !shard->format;
    return *lost || replay_find_loss(replay, shard->outbox_id, lost, error);
}

static bool restore(struct replay *replay, const struct shard *shard, int64_t low, bool lost,
                    GError **error)
{
    int64_t age_ms =
        store_now_ms(replay->store, replay->shard) - MAX(shard->relayed_ms, shard->heartbeat_ms);
    bool wipes =
        lost && shard->format && age_ms > MERGEABLE_AGE_MS && shard->state_offset <= replay->end;
    if (wipes || replay->how->from_start)
        replay->from = low;
    return (!lost || shard_set_number(replay->store, replay->shard, "behind", 1, error)) &&
           (!wipes || wipe(replay, error)) &&
           replay_records(replay, !wipes && shard->outbox_since_ms, error);
}

static bool recover_shard(struct rebuild *rebuild, unsigned index, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    struct replay replay = {rebuild->store, rebuild->state, rebuild->how, rebuild->token, index};
    struct shard shards[SHARD_COUNT];
    const struct shard *shard = &shards[index];
    int partition = (int)index % reader_partition_count(rebuild->state);
    int64_t low = 0;
    bool lost = false;

    /* Another process may have finished it meanwhile, and taking it would close it again. */
    shards_read(rebuild->store, arena, shards, NULL);
    if (shard->open && !rebuild->how->from_start)
        return true;
    if (!replay_take(&replay, error))
        return false;
    shards_read(rebuild->store, arena, shards, NULL);
    if (!shard->reachable)
        return fail(error, ERROR_UNAVAILABLE, "Redis went away during the rebuild");
    if (!reader_bounds(rebuild->state, partition, &low, &replay.end, error) ||
        !survey(&replay, shard, low, &lost, error))
        return false;
    if ((lost || rebuild->how->from_start) && !restore(&replay, shard, low, lost, error))
        return false;
    rebuild->records += replay.records;
    if (rebuild->how->progress)
        rebuild->how->progress(rebuild->how->context, index, replay.records, replay.records);
    if (rebuild->how->hold_sites &&
        !txn_run(rebuild->store, index, TXN_PLAIN, hold_sites, rebuild->token, error))
        return false;
    /* An offset past the end is kept: by it the relay learns that it must fill a new topic. */
    return shard_open(rebuild->store, index, rebuild->token, MAX(replay.end, shard->state_offset),
                      rebuild->awaited, error);
}

static bool connect_kafka(struct rebuild *rebuild, GError **error)
{
    const struct settings *settings = rebuild->store->settings;
    if (rebuild->state)
        return true;
    if (!kafka_ensure_topics(settings, error))
        return false;
    rebuild->awaited = backlog_ends(settings, error);
    rebuild->state = rebuild->awaited ? reader_new(settings, TOPIC_STATE, error) : NULL;
    return rebuild->state != NULL;
}

bool recovery_run(Store *store, const struct recovery *how, GError **error)
{
    g_auto(Rebuild) rebuild = {store, how, g_uuid_string_random()};
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) last = NULL;
    struct shard shards[SHARD_COUNT];
    bool usable = shards_read(store, arena, shards, &last) || error_is_passing(last);

    for (unsigned i = 0; i < SHARD_COUNT && usable; i++) {
        g_autoptr(GError) cause = NULL;
        if (!shards[i].reachable || (shards[i].open && !how->from_start))
            continue;
        usable = connect_kafka(&rebuild, &cause);
        if (usable && recover_shard(&rebuild, i, &cause))
            continue;
        if (error_is(cause, ERROR_CONFLICT))
            cause->code = ERROR_REBUILDING;
        if (!last || !error_is(cause, ERROR_REBUILDING)) {
            g_clear_error(&last);
            last = g_steal_pointer(&cause);
        }
    }
    if (rebuild.records) {
        metrics_add(COUNTER_REBUILDS, 1);
        log_warning("rebuilt Redis from %" G_GINT64_FORMAT " records of the state topic",
                    rebuild.records);
    }
    bool well = !last;
    if (last)
        g_propagate_error(error, g_steal_pointer(&last));
    return well;
}
