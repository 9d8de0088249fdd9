/* Where the consumer is in one partition of the events topic.
 *
 * Each shard stores how far it has applied the partition, with the effects. The group's offsets are
 * only for lag tools. A re-created topic has the same name and offsets, so before trusting them the
 * consumer reads the last record that it knows again, and compares. */
#pragma once

#include "runtime/kafka.h"
#include "scheduler/store/txn.h"

struct partition {
    int32_t id;
    char name[12];
    int32_t count;               /* of all the topic's partitions */
    Position reached;            /* after the last record that was read */
    int64_t stored[SHARD_COUNT]; /* the least that each shard is known to have */

    Position expected;   /* the record that is being verified; its hash is 0 if none is */
    int64_t seek_to;     /* where reading must go on, or RD_KAFKA_OFFSET_INVALID */
    int64_t received_us; /* when a record last came */
    int64_t action_ms;   /* the latest time of an action's record */
    int64_t committed;   /* for the group */
};

enum finding {
    FINDING_NEXT,      /* the record that follows `reached` */
    FINDING_NOTHING,   /* it is not to be applied */
    FINDING_GAP,       /* the next one there is, but earlier ones may have expired unread */
    FINDING_NEW_TOPIC, /* the stored positions belong to a topic that is gone */
};

/* Starts from the positions of these shards, a bit for each, and sets `seek_to`. */
bool partition_load(struct partition *partition, Store *store, unsigned shards, GError **error);

/* Sets these shards' positions back to the start, which outdates those of the others too. The
 * partition must then be loaded again. */
bool partition_reset(struct partition *partition, Store *store, unsigned shards, GError **error);

/* Has the last record read again, to compare it. */
void partition_verify(struct partition *partition);

/* The offset that Kafka is to give next. */
int64_t partition_awaited_offset(const struct partition *partition);

/* When records last came from any partition, and since when they have come without a pause. Only
 * during a pause can the topic have been re-created. */
struct traffic {
    int64_t since_us, last_us;
};
void traffic_note(struct traffic *traffic);

/* Judges a record, or the partition's end. */
enum finding partition_check(struct partition *partition, const struct traffic *traffic,
                             const rd_kafka_message_t *message);

/* Moves `reached` past that record or to that end. */
void partition_pass(struct partition *partition, const rd_kafka_message_t *message);

struct row *partition_row(Txn *txn, const struct partition *partition);

/* The next offset that the transaction's shard has to apply. */
int64_t partition_position(Txn *txn, const struct partition *partition);

/* False if the shard has forgotten events, or another consumer has found the partition new. */
bool partition_is_as_loaded(Txn *txn, const struct partition *partition);

/* Moves that up to `position`. It never goes back. */
void partition_advance(Txn *txn, const struct partition *partition, const Position *position);
