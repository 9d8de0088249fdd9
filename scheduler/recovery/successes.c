#include "scheduler/recovery/successes.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/reader.h"
#include "scheduler/store/forgotten.h"

enum {
    LATEST_ATTEMPTS = 50000, /* several of a relay's largest rounds */
    PAGE = 500,
};

struct successes {
    Arena *arena;
    GPtrArray *by_shard[SHARD_COUNT];
};

void successes_free(Successes *successes)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        g_ptr_array_unref(successes->by_shard[shard]);
    arena_free(successes->arena);
}

static bool read_latest(Successes *successes, const struct settings *settings, GError **error)
{
    g_autoptr(Reader) reader = reader_new(settings, TOPIC_ATTEMPTS, error);
    if (!reader)
        return false;
    int64_t offset = RD_KAFKA_OFFSET_TAIL(LATEST_ATTEMPTS / reader_partition_count(reader));
    reader_seek(reader, READER_ALL_PARTITIONS, offset, false, error);
    while (!*error && !reader_done(reader)) {
        const rd_kafka_message_t *record = reader_next(reader, 100, error);
        Attempt *attempt = record ? codec_decode_stored(successes->arena, &attempt__descriptor,
                                                        record->payload, record->len, NULL)
                                  : NULL;
        if (attempt && attempt->outcome == OUTCOME_SUCCESS)
            g_ptr_array_add(successes->by_shard[shard_of(attempt->site)], attempt);
    }
    return !*error;
}

Successes *successes_read(const struct settings *settings, GError **error)
{
    Arena *arena = arena_new();
    Successes *successes = ARENA_NEW(arena, Successes, {arena});
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        successes->by_shard[shard] = g_ptr_array_new();
    g_autoptr(GError) cause = NULL;
    if (read_latest(successes, settings, &cause))
        return successes;
    if (!error_is(cause, ERROR_UNAVAILABLE)) {
        log_warning("the last runs may be sent again under their ids: %s", cause->message);
        return successes;
    }
    successes_free(successes);
    g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

static struct row *row_of(Txn *txn, const Attempt *attempt)
{
    return txn_row(txn, KIND_SERIES, attempt->series);
}

/* A record's revision is the time of its last write, in microseconds. */
static bool lacks(const Series *series, const Attempt *attempt)
{
    return !series ||
           (int64_t)(series->revision / 1000) < attempt->started_ms + attempt->duration_ms;
}

bool successes_note_forgotten(const Successes *successes, Store *store, unsigned shard,
                              const char *token, GError **error)
{
    const GPtrArray *all = successes->by_shard[shard];
    for (unsigned first = 0; first < all->len; first += PAGE) {
        unsigned end = MIN(first + PAGE, all->len);
        g_autoptr(GPtrArray) forgotten = g_ptr_array_new();
        g_autoptr(Txn) txn = txn_new(store, shard, TXN_PLAIN);
        txn_recover(txn, token, false);
        for (unsigned i = first; i < end; i++)
            row_of(txn, all->pdata[i]);
        for (unsigned i = first; i < end; i++)
            if (lacks(txn_get(txn, row_of(txn, all->pdata[i])), all->pdata[i]))
                g_ptr_array_add(forgotten, all->pdata[i]);
        if (!txn_fetch(txn, error) || !forgotten_add(store, shard, forgotten, error))
            return false;
    }
    return true;
}
