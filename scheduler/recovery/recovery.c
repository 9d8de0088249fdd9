#include "scheduler/recovery/recovery.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"
#include "scheduler/recovery/migration.h"
#include "scheduler/recovery/owner.h"
#include "scheduler/recovery/successes.h"
#include "scheduler/series/health.h"
#include "scheduler/store/txn.h"

#include <string.h>

enum {
    LEASE_MS = 6000,
    RENEW_US = 1000 * 1000,
    PAGE_RECORDS = 1000,
    PAGE_BYTES = 1024 * 1024,
    LONG_REPLAY_RECORDS = 10000, /* from this many on, the log says that a rebuild has begun */
    /* The state topic forgets deletions after a while: a day, if Rondo did not create it. An older
     * Redis would keep what has been deleted since, so it is emptied first. */
    MERGEABLE_AGE_MS = 20 * 60 * 60 * 1000,
};

/* The reading of the state topic back into Redis, one shard after another. */
struct replay {
    Store *store;
    const struct recovery *how;
    char *token;
    Reader *reader;
    Successes *successes; /* NULL until a shard needs them */
    int64_t owner_offset;
    int64_t total_records;
    bool has_checkpoint; /* in this shard or an earlier one, so the deployment is not new */

    unsigned shard;
    int64_t from, end; /* offsets */
    int64_t renew_us;
    int64_t records;
    bool migrates;
    GHashTable *left_alone; /* during a repair, the paths that it does not restore */
};

static void replay_clear(struct replay *replay)
{
    g_clear_pointer(&replay->reader, reader_free);
    g_clear_pointer(&replay->successes, successes_free);
    g_free(replay->token);
}
typedef struct replay Replay;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Replay, replay_clear)

struct record {
    const char *path;
    const void *bytes;
    size_t size;
    struct row *row;
};

static bool take_lease(struct replay *replay, enum duty duty, bool *had_it, GError **error)
{
    replay->renew_us = g_get_monotonic_time() + RENEW_US;
    return shard_take(replay->store, replay->shard, duty, replay->token, LEASE_MS, had_it, error);
}

/* Renews the lease now and then. False once it has been lost, or a stop is requested. */
static bool keep_lease(void *context, GError **error)
{
    struct replay *replay = context;
    const struct recovery *how = replay->how;
    bool had_it = true;
    if (g_get_monotonic_time() >= replay->renew_us) {
        if (!take_lease(replay, DUTY_RECOVERY, &had_it, error))
            return false;
        if (how->progress)
            how->progress(how->context, replay->shard, replay->records, replay->end - replay->from);
    }
    return (had_it && !stop_requested()) ||
           fail(error, ERROR_REBUILDING, "the rebuild of shard %u was interrupted", replay->shard);
}

static bool rewind_topic(struct replay *replay, GError **error)
{
    int partition = (int)replay->shard % reader_partition_count(replay->reader);
    return reader_seek(replay->reader, partition, replay->from, false, error);
}

/* The shard's next record, copied into `arena`. False at the end, or with an error. */
static bool next_record(struct replay *replay, Arena *arena, struct record *record, GError **error)
{
    const char *start = replay->store->state_starts[replay->shard];
    size_t length = strlen(start);
    while (!reader_done(replay->reader) && keep_lease(replay, error)) {
        const rd_kafka_message_t *message = reader_next(replay->reader, 100, error);
        if (*error)
            break;
        /* Shards share partitions where there are fewer. */
        if (!message || message->key_len < length || memcmp(message->key, start, length) != 0)
            continue;
        char *path = arena_strndup(arena, (char *)message->key + length, message->key_len - length);
        void *bytes = message->len ? arena_memdup(arena, message->payload, message->len) : NULL;
        *record = (struct record){path, bytes, message->len};
        return true;
    }
    return false;
}

/* NULL for any other record, and with an error for one from a newer release. */
static const Checkpoint *checkpoint_of(Arena *arena, const struct record *record, GError **error)
{
    if (strcmp(record->path, CHECKPOINT_PATH) != 0 || !record->bytes)
        return NULL;
    const Checkpoint *checkpoint =
        codec_decode_stored(arena, &checkpoint__descriptor, record->bytes, record->size, NULL);
    if (!checkpoint || checkpoint->format <= STORE_FORMAT)
        return checkpoint;
    fail(error, ERROR_FAILED, "the state topic holds format %u, from a newer release of Rondo",
         checkpoint->format);
    return NULL;
}

/* Whether the topic has heard of an outbox entry after `last`, which Redis has therefore lost. */
static bool find_loss(struct replay *replay, struct outbox_id last, bool *lost, GError **error)
{
    *lost = false;
    if (replay->from >= replay->end)
        return true;
    bool more = rewind_topic(replay, error);
    while (more && !*lost && !*error) {
        g_autoptr(Arena) arena = arena_new();
        struct record record;
        more = next_record(replay, arena, &record, error);
        const Checkpoint *found = more ? checkpoint_of(arena, &record, error) : NULL;
        *lost = found && (found->outbox_ms > last.ms ||
                          (found->outbox_ms == last.ms && found->outbox_sequence > last.sequence));
    }
    return !*error;
}

/* It is noted in Redis, so that whoever takes an interrupted recovery over also migrates. */
static bool plan_migration(struct replay *replay, GError **error)
{
    if (!replay->migrates)
        replay->migrates = shard_set_number(replay->store, replay->shard, "migrating", 1, error);
    return replay->migrates;
}

static bool restore_page(struct replay *replay, bool mirror, GError **error)
{
    g_autoptr(Txn) txn = txn_new(replay->store, replay->shard, TXN_PLAIN);
    Arena *arena = txn_arena(txn);
    struct record *records = ARENA_ARRAY(arena, struct record, PAGE_RECORDS);
    size_t count = 0;
    txn_recover(txn, replay->token, mirror);
    while (count < PAGE_RECORDS && arena_used(arena) < PAGE_BYTES && !*error &&
           next_record(replay, arena, &records[count], error)) {
        replay->has_checkpoint |= checkpoint_of(arena, &records[count], error) != NULL;
        bool is_left_alone =
            replay->left_alone && (!records[count].bytes ||
                                   g_hash_table_contains(replay->left_alone, records[count].path));
        records[count].row = is_left_alone ? NULL : txn_row_at(txn, records[count].path);
        count += records[count].row != NULL;
        replay->records++;
    }
    bool is_old = false;
    for (size_t i = 0; i < count; i++) {
        txn_restore(txn, records[i].row, records[i].bytes, records[i].size);
        is_old |= migration_is_needed(
            records[i].path, (ProtobufCBinaryData){records[i].size, (uint8_t *)records[i].bytes});
    }
    return !*error && (!is_old || plan_migration(replay, error)) && txn_commit(txn, error);
}

/* Restores each record that is newer than Redis's. With `mirror` it is also published again, so
 * that it comes after the older versions that the outbox still holds. */
static bool replay_records(struct replay *replay, bool mirror, GError **error)
{
    if (replay->from >= replay->end)
        return true;
    if (replay->end - replay->from >= LONG_REPLAY_RECORDS && !replay->how->progress)
        log_info("rebuilding shard %u from up to %" G_GINT64_FORMAT " records", replay->shard,
                 replay->end - replay->from);
    bool ok = rewind_topic(replay, error);
    while (ok && !reader_done(replay->reader))
        ok = restore_page(replay, mirror, error);
    return ok;
}

static bool wipe(struct replay *replay, GError **error)
{
    uint64_t cursor = 0;
    /* `meta` stays, so after a crash the next recovery sees the same age and wipes again. */
    do {
        if (!keep_lease(replay, error) ||
            !shard_wipe(replay->store, replay->shard, "", &cursor, error))
            return false;
    } while (cursor);
    return shard_set(replay->store, replay->shard, "outbox_since_ms", NULL, error);
}

static bool find_deleted(struct replay *replay, GHashTable *paths, GError **error)
{
    for (bool more = replay->from < replay->end && rewind_topic(replay, error); more;) {
        g_autoptr(Arena) arena = arena_new();
        struct record record;
        more = next_record(replay, arena, &record, error);
        if (more && record.bytes)
            g_hash_table_remove(paths, record.path);
        else if (more)
            g_hash_table_add(paths, g_strdup(record.path));
    }
    return !*error;
}

static bool find_unpublished(struct replay *replay, GHashTable *paths, GError **error)
{
    size_t start = strlen(replay->store->state_starts[replay->shard]);
    struct outbox_id last = {0};
    for (bool more = true; more;) {
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GPtrArray) records = g_ptr_array_new();
        if (!outbox_read(replay->store, replay->shard, arena, &last, records, &more, error))
            return false;
        for (unsigned i = 0; i < records->len; i++) {
            const Outgoing *record = records->pdata[i];
            if (record->channel == CHANNEL_STATE && record->key.len > start)
                g_hash_table_add(
                    paths, g_strndup((char *)record->key.data + start, record->key.len - start));
        }
    }
    return true;
}

/* Puts back the records that are damaged or missing in a Redis that is not behind the topic. Such a
 * Redis has seen every deletion, and what its outbox holds is newer than anything on the topic. */
static bool repair(struct replay *replay, int64_t low, GError **error)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    replay->from = low;
    replay->left_alone = paths;
    bool ok = find_deleted(replay, paths, error) && find_unpublished(replay, paths, error) &&
              replay_records(replay, false, error);
    replay->left_alone = NULL;
    return ok;
}

static bool drop_unshared(struct replay *replay, GError **error)
{
    enum { PAGE = 50 }; /* few, because they can be large */
    uint64_t cursor = 0;
    do {
        g_autoptr(Txn) txn = txn_new(replay->store, replay->shard, TXN_PLAIN);
        txn_recover(txn, replay->token, true);
        struct page page = txn_scan(txn, kind_word(KIND_SHARED), cursor, PAGE);
        txn_drop_unshared(txn, page);
        if (!txn_commit(txn, error) || !keep_lease(replay, error))
            return false;
        cursor = page.cursor;
    } while (cursor);
    return true;
}

static bool note_forgotten_successes(struct replay *replay, GError **error)
{
    if (!replay->successes)
        replay->successes = successes_read(replay->store->settings, error);
    return replay->successes && keep_lease(replay, error) &&
           successes_note_forgotten(replay->successes, replay->store, replay->shard, replay->token,
                                    error);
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
static bool compare_with_topic(struct replay *replay, const struct shard *shard, int64_t low,
                               bool *lost, GError **error)
{
    bool is_new_topic = shard->state_offset > replay->end;
    replay->from = is_new_topic ? low : MAX(low, shard->state_offset);
    *lost = shard->behind || !shard->format;
    return *lost || find_loss(replay, shard->outbox_id, lost, error);
}

static bool restore(struct replay *replay, const struct shard *shard, int64_t low, bool lost,
                    GError **error)
{
    int64_t age_ms =
        store_now_ms(replay->store, replay->shard) - MAX(shard->relayed_ms, shard->heartbeat_ms);
    bool wipes =
        lost && shard->format && age_ms > MERGEABLE_AGE_MS && shard->state_offset <= replay->end;
    /* An older release may have begun this rebuild, and have copied records that it cannot count.
     */
    wipes |= !shard->format && shard->behind;
    if (wipes)
        replay->from = low;
    bool repairs = replay->how->from_start && (!lost || replay->from > low);
    if (lost && (!shard_set_number(replay->store, replay->shard, "behind", 1, error) ||
                 (wipes && !wipe(replay, error)) ||
                 !replay_records(replay, !wipes && shard->outbox_since_ms, error)))
        return false;
    return !repairs || repair(replay, low, error);
}

static bool recover_shard(struct replay *replay, unsigned index, GError **error)
{
    struct shard shards[SHARD_COUNT];
    const struct shard *shard = &shards[index];
    int partition = (int)index % reader_partition_count(replay->reader);
    int64_t low = 0;
    bool lost = false;
    replay->shard = index;
    replay->records = 0;

    if (!take_lease(replay, replay->how->from_start ? DUTY_RESTORE : DUTY_RECOVERY, NULL, error))
        return false;
    shards_read(replay->store, shards, NULL);
    if (!shard->reachable)
        return fail(error, ERROR_UNAVAILABLE, "Redis went away during the rebuild");
    if (!reader_bounds(replay->reader, partition, &low, &replay->end, error) ||
        !compare_with_topic(replay, shard, low, &lost, error))
        return false;
    /* The new format is noted before anything changes, which stops the processes of the old one. */
    replay->migrates = shard->migrating;
    if (shard->format && shard->format < STORE_FORMAT) {
        log_info("shard %u is migrated from format %u to %u", index, shard->format, STORE_FORMAT);
        if (!plan_migration(replay, error) ||
            !shard_set_number(replay->store, index, "format", STORE_FORMAT, error))
            return false;
    }
    if (!restore(replay, shard, low, lost, error) ||
        (replay->migrates &&
         !migration_run(replay->store, index, replay->token, keep_lease, replay, error)) ||
        (replay->records && !drop_unshared(replay, error)))
        return false;
    bool was_in_use = shard->format || replay->has_checkpoint;
    if (was_in_use && !note_forgotten_successes(replay, error))
        return false;
    replay->total_records += replay->records;
    if (replay->how->progress)
        replay->how->progress(replay->how->context, index, replay->records, replay->records);
    if (replay->how->hold_sites &&
        !txn_run(replay->store, index, TXN_PLAIN, hold_sites, replay->token, error))
        return false;
    if (replay->owner_offset &&
        !shard_set_number(replay->store, index, "owner_offset", replay->owner_offset, error))
        return false;
    /* A stored offset past the topic's end is kept: it tells the relay that the topic is new. */
    return shard_open(replay->store, index, replay->token, MAX(replay->end, shard->state_offset),
                      was_in_use, error);
}

static bool connect_kafka(struct replay *replay, const struct shard *shards, GError **error)
{
    const struct settings *settings = replay->store->settings;
    if (replay->reader)
        return true;
    if (!kafka_ensure_topics(settings, error))
        return false;
    replay->reader = reader_new(settings, TOPIC_STATE, error);
    return replay->reader &&
           owner_take_over(replay->store, replay->reader, shards, &replay->owner_offset, error);
}

bool recovery_run(Store *store, const struct recovery *how, GError **error)
{
    g_auto(Replay) replay = {store, how, g_uuid_string_random()};
    g_autoptr(GError) last = NULL;
    struct shard shards[SHARD_COUNT];
    bool usable = shards_read(store, shards, &last) || error_is_passing(last);

    for (unsigned i = 0; i < SHARD_COUNT && usable; i++) {
        g_autoptr(GError) cause = NULL;
        if (!shards[i].reachable || (shards[i].open && !how->from_start))
            continue;
        usable = connect_kafka(&replay, shards, &cause);
        if (usable && recover_shard(&replay, i, &cause))
            continue;
        if (error_is(cause, ERROR_CONFLICT))
            cause->code = ERROR_REBUILDING;
        if (!last || !error_is(cause, ERROR_REBUILDING)) {
            g_clear_error(&last);
            last = g_steal_pointer(&cause);
        }
    }
    if (replay.total_records) {
        metrics_add(COUNTER_REBUILDS, 1);
        log_warning("rebuilt Redis from %" G_GINT64_FORMAT " records of the state topic",
                    replay.total_records);
    }
    bool ok = !last;
    if (last)
        g_propagate_error(error, g_steal_pointer(&last));
    return ok;
}
