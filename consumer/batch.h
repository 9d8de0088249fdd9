/* Records on their way from the events topic to their shards. */
#pragma once

#include "consumer/partition.h"

typedef struct batch Batch;

Batch *batch_new(void);
void batch_free(Batch *batch);

/* Decodes and checks the record that the partition has just passed, and takes it over. */
void batch_add(Batch *batch, struct partition *partition, rd_kafka_message_t *message);

/* Reports that the records from `reached` up to `offset` expired before they were applied. */
void batch_add_loss(Batch *batch, struct partition *partition, int64_t offset);

bool batch_is_full(const Batch *batch);

/* The shards that it has records for, a bit for each. */
unsigned batch_shards(const Batch *batch);

/* Ends the batch, and notes how far these partitions have been read. */
void batch_close(Batch *batch, const GPtrArray *partitions);

/* Applies one shard's records of a closed batch, and moves its positions up to the batch's end.
 * ERROR_REBUILDING if the shard has less than it once had. After any error the partitions must be
 * loaded again before that shard is given more. Other threads may apply other shards meanwhile.
 *
 * A submitted entry is assumed to be new, which saves reading it. After a conflict,
 * `*careful_commits` counts down the commits that assume nothing. The caller keeps it for the
 * shard, from 0 on. */
bool batch_apply(const Batch *batch, Store *store, unsigned shard, unsigned *careful_commits,
                 GError **error);
