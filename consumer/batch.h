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

bool batch_is_empty(const Batch *batch);
bool batch_is_full(const Batch *batch);

/* Applies the records, and with `all_shards` moves the idle shards' positions along too.
 * ERROR_REBUILDING if a shard has less than it once had: the partitions must be loaded again.
 * After any other error it may be called again. */
bool batch_apply(Batch *batch, Store *store, struct partition *const *partitions, size_t count,
                 bool all_shards, GError **error);

void batch_clear(Batch *batch);
