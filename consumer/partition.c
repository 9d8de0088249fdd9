#include "consumer/partition.h"

#include "runtime/clock.h"
#include "runtime/hash.h"

struct row *partition_row(Txn *txn, const struct partition *partition)
{
    return txn_row(txn, KIND_POSITION, partition->name);
}

static const Position *stored_position(Txn *txn, const struct partition *partition)
{
    static const Position start = POSITION__INIT;
    return txn_get(txn, partition_row(txn, partition)) ?: &start;
}

/* A Redis that lost some shards' last writes may have old and new positions side by side. */
static Position as_of_restart(const Position *stored, int64_t restarted_ms)
{
    Position position = POSITION__INIT;
    position.restarted_ms = restarted_ms;
    if (stored->restarted_ms == restarted_ms) {
        position.offset = stored->offset;
        position.last_offset = stored->last_offset;
        position.last_hash = stored->last_hash;
    }
    return position;
}

int64_t partition_position(Txn *txn, const struct partition *partition)
{
    return as_of_restart(stored_position(txn, partition), partition->reached.restarted_ms).offset;
}

bool partition_is_as_loaded(Txn *txn, const struct partition *partition)
{
    return stored_position(txn, partition)->restarted_ms <= partition->reached.restarted_ms &&
           partition_position(txn, partition) >= partition->stored[txn_shard(txn)];
}

void partition_advance(Txn *txn, const struct partition *partition, const Position *position)
{
    const Position *stored = stored_position(txn, partition);
    if (stored->restarted_ms < position->restarted_ms || stored->offset < position->offset)
        txn_put(txn, partition_row(txn, partition), ARENA_COPY(txn_arena(txn), position));
}

int64_t partition_awaited_offset(const struct partition *partition)
{
    return partition->expected.last_hash ? partition->expected.last_offset
                                         : partition->reached.offset;
}

static void set_seek(struct partition *partition)
{
    partition->seek_to = partition_awaited_offset(partition);
}

bool partition_load(struct partition *partition, Store *store, unsigned shards, GError **error)
{
    Position stored[SHARD_COUNT];
    int64_t restarted_ms = 0;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        if (!(shards >> shard & 1))
            continue;
        g_autoptr(Txn) txn = txn_new(store, shard, TXN_PLAIN);
        stored[shard] = *stored_position(txn, partition);
        restarted_ms = MAX(restarted_ms, stored[shard].restarted_ms);
        /* The commit writes nothing, but fails on a shard that is being rebuilt. */
        if (!txn_commit(txn, error))
            return false;
    }
    Position lowest = POSITION__INIT, highest = POSITION__INIT;
    lowest.offset = INT64_MAX;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        if (!(shards >> shard & 1))
            continue;
        Position position = as_of_restart(&stored[shard], restarted_ms);
        partition->stored[shard] = position.offset;
        lowest = position.offset < lowest.offset ? position : lowest;
        highest = position.offset > highest.offset ? position : highest;
    }
    partition->reached = lowest;
    partition->expected = highest;
    partition->received_us = 0;
    set_seek(partition);
    return true;
}

static bool store_reached(Txn *txn, void *partition, G_GNUC_UNUSED GError **error)
{
    partition_advance(txn, partition, &((struct partition *)partition)->reached);
    return true;
}

bool partition_reset(struct partition *partition, Store *store, unsigned shards, GError **error)
{
    int64_t restarted_ms = MAX(partition->reached.restarted_ms + 1, clock_now_ms());
    partition->reached = as_of_restart(&partition->reached, restarted_ms);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        if (shards >> shard & 1 &&
            !txn_run(store, shard, TXN_PLAIN, store_reached, partition, error))
            return false;
    return true;
}

void partition_verify(struct partition *partition)
{
    if (!partition->expected.last_hash)
        partition->expected = partition->reached;
    partition->received_us = g_get_monotonic_time();
    if (partition->expected.last_hash)
        set_seek(partition);
}

static uint64_t record_hash(const rd_kafka_message_t *message)
{
    enum { ENOUGH_BYTES = 64 }; /* an event starts with its id */
    uint64_t time = (uint64_t)rd_kafka_message_timestamp(message, NULL);
    uint64_t start = hash_bytes(message->payload, MIN(message->len, ENOUGH_BYTES));
    return ((start ^ time) * 31 + message->len) | 1;
}

/* The partition's end counts as a record at the offset that will come next. */
static enum finding compare(struct partition *partition, const rd_kafka_message_t *message)
{
    Position expected = partition->expected;
    bool is_it = !message->err && message->offset == expected.last_offset;
    bool has_expired = message->offset > expected.last_offset;
    if (!has_expired && !(is_it && record_hash(message) == expected.last_hash))
        return FINDING_NEW_TOPIC;
    partition->expected.last_hash = 0;
    if (has_expired) {
        partition->reached.last_hash = 0; /* that record has expired too, and cannot be verified */
        return message->offset > partition->reached.offset ? FINDING_GAP : FINDING_NEXT;
    }
    if (partition->reached.offset <= message->offset)
        set_seek(partition);
    return FINDING_NOTHING;
}

void traffic_note(struct traffic *traffic)
{
    /* librdkafka waits longer than this after any failed fetch, as from a deleted topic. */
    enum { SILENCE_US = 400 * 1000 };
    int64_t now_us = g_get_monotonic_time();
    if (now_us - traffic->last_us > SILENCE_US)
        traffic->since_us = now_us;
    traffic->last_us = now_us;
}

enum finding partition_check(struct partition *partition, const struct traffic *traffic,
                             const rd_kafka_message_t *message)
{
    bool was_silent = partition->received_us && partition->received_us < traffic->since_us;
    if (partition->seek_to != RD_KAFKA_OFFSET_INVALID)
        return FINDING_NOTHING;
    partition->received_us = traffic->last_us;
    if (partition->expected.last_hash)
        return compare(partition, message);
    if (partition->reached.last_hash &&
        (was_silent || message->offset < partition->reached.offset)) {
        partition_verify(partition);
        return FINDING_NOTHING;
    }
    if (message->offset < partition->reached.offset)
        return FINDING_NEW_TOPIC;
    return message->offset > partition->reached.offset ? FINDING_GAP : FINDING_NEXT;
}

void partition_pass(struct partition *partition, const rd_kafka_message_t *message)
{
    partition->reached.offset = message->offset + !message->err;
    if (!message->err) {
        partition->reached.last_offset = message->offset;
        partition->reached.last_hash = record_hash(message);
    }
}
