#include "scheduler/recovery/replay.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/stop.h"
#include "scheduler/store/txn.h"

#include <string.h>

enum { LEASE_MS = 6000, RENEW_US = 1000 * 1000, PAGE_RECORDS = 1000, PAGE_BYTES = 1024 * 1024 };

enum { LONG_REPLAY_RECORDS = 10000 }; /* from which the log says that one has begun */

struct record {
    const char *path;
    const void *bytes;
    size_t size;
    struct row *row;
};

static bool take(struct replay *replay, bool *had_it, GError **error)
{
    replay->renew_us = g_get_monotonic_time() + RENEW_US;
    return shard_take(replay->store, replay->shard, DUTY_RECOVERY, replay->token, LEASE_MS, had_it,
                      error);
}

bool replay_take(struct replay *replay, GError **error)
{
    return take(replay, NULL, error);
}

bool replay_hold_on(struct replay *replay, GError **error)
{
    const struct recovery *how = replay->how;
    bool had_it = true;
    if (g_get_monotonic_time() >= replay->renew_us) {
        if (!take(replay, &had_it, error))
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
    while (!reader_done(replay->reader) && replay_hold_on(replay, error)) {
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

bool replay_find_loss(struct replay *replay, struct outbox_id last, bool *lost, GError **error)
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

static bool restore_page(struct replay *replay, bool mirror, GError **error)
{
    g_autoptr(Txn) txn = txn_new(replay->store, replay->shard, TXN_PLAIN);
    Arena *arena = txn_arena(txn);
    struct record *records = ARENA_ARRAY(arena, struct record, PAGE_RECORDS);
    size_t count = 0;
    txn_recover(txn, replay->token, mirror);
    while (count < PAGE_RECORDS && arena_used(arena) < PAGE_BYTES && !*error &&
           next_record(replay, arena, &records[count], error)) {
        checkpoint_of(arena, &records[count], error);
        records[count].row = txn_row_at(txn, records[count].path);
        count += records[count].row != NULL;
        replay->records++;
    }
    for (size_t i = 0; i < count; i++)
        txn_restore(txn, records[i].row, records[i].bytes, records[i].size);
    return !*error && txn_commit(txn, error);
}

bool replay_records(struct replay *replay, bool mirror, GError **error)
{
    if (replay->from >= replay->end)
        return true;
    if (replay->end - replay->from >= LONG_REPLAY_RECORDS && !replay->how->progress)
        log_info("rebuilding shard %u from up to %" G_GINT64_FORMAT " records", replay->shard,
                 replay->end - replay->from);
    bool well = rewind_topic(replay, error);
    while (well && !reader_done(replay->reader))
        well = restore_page(replay, mirror, error);
    return well;
}
