#include "scheduler/recovery.h"

#include "runtime/log.h"
#include "runtime/metrics.h"
#include "scheduler/replay.h"
#include "scheduler/series/health.h"
#include "scheduler/store/scan.h"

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

/* "PARTITION:END " for each partition of the events topic that holds anything. */
static char *event_ends(const struct settings *settings, GError **error)
{
    g_autoptr(Reader) reader = reader_new(settings, TOPIC_EVENTS, error);
    if (!reader)
        return NULL;
    g_autoptr(GString) ends = g_string_new(NULL);
    for (int partition = 0; partition < reader_partition_count(reader); partition++) {
        int64_t low = 0, high = 0;
        if (!reader_bounds(reader, partition, &low, &high, error))
            return NULL;
        if (high > low)
            g_string_append_printf(ends, "%d:%" G_GINT64_FORMAT " ", partition, high);
    }
    return g_string_free(g_steal_pointer(&ends), false);
}

static bool has_reached(Store *store, unsigned shard, const char *ends, GError **error)
{
    g_autoptr(Txn) txn = txn_new(store, shard, TXN_PLAIN);
    g_auto(GStrv) parts = g_strsplit_set(ends, ": ", -1);
    bool reached = true;
    for (char **part = parts; part[0] && part[1]; part += 2)
        txn_row(txn, KIND_POSITION, part[0]);
    for (char **part = parts; part[0] && part[1]; part += 2) {
        const Position *position = txn_get(txn, txn_row(txn, KIND_POSITION, part[0]));
        reached &= position && position->offset >= g_ascii_strtoll(part[1], NULL, 10);
    }
    return txn_fetch(txn, error) && reached;
}

bool recovery_has_events(Store *store, unsigned shard, const char *awaited, GError **error)
{
    /* Those offsets never come if the topic was re-created, so its present ends count too. */
    static _Thread_local int64_t ask_us[SHARD_COUNT];
    enum { ASK_EVERY_US = 3 * 1000 * 1000 };
    int64_t now_us = g_get_monotonic_time();
    if (has_reached(store, shard, awaited, error)) {
        ask_us[shard] = 0;
        return true;
    }
    if (!ask_us[shard])
        ask_us[shard] = now_us + ASK_EVERY_US;
    if (*error || now_us < ask_us[shard])
        return false;
    ask_us[shard] = now_us + ASK_EVERY_US;
    g_autofree char *ends = event_ends(store->settings, error);
    return ends && has_reached(store, shard, ends, error);
}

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
    rebuild->awaited = event_ends(settings, error);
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
