/* Records on their way from the events topic to their shards. */
#pragma once

#include "consumer/partition.h"

typedef struct batch Batch;

Batch *batch_new(void);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

/* Decodes and checks the record that the partition has just passed, and takes it over. */
void batch_add(Batch *batch, struct partition *partition, rd_kafka_message_t *message);

/* Reports that the records from `reached` up to `offset` expired before they were applied. */
void batch_add_loss(Batch *batch, struct partition *partition, int64_t offset);

bool batch_is_full(const Batch *batch);

/* Applies one shard's records, and moves its positions up to where the partitions have been read.
 * ERROR_REBUILDING if the shard has less than it once had. After any error the partitions must be
 * loaded again before that shard is given more. */
bool batch_apply(Batch *batch, Store *store, unsigned shard, const GPtrArray *partitions,
                 GError **error);
bool batch_has_records(const Batch *batch, unsigned shard);

void batch_clear(Batch *batch);
