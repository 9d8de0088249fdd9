/* Threads that apply the consumer's batches, so that Rondo reads and judges events while Redis
 * stores earlier ones. Each shard belongs to one thread, which keeps its events in order. */
#pragma once

#include "consumer/batch.h"

typedef struct appliers Appliers;

Appliers *appliers_new(const struct settings *settings, GError **error);

/* Waits for the batches that are under way. */
void appliers_free(Appliers *appliers);

/* Takes the batch over, and has it applied to these shards, a bit for each. It returns when at most
 * one batch is under way. Until appliers_finish, the partitions may only be read further. */
void appliers_add(Appliers *appliers, Batch *batch, unsigned shards);

/* Waits for every batch. Returns the shards that have failed since the last call, with one of their
 * errors. Nothing was applied to a shard after its failure. */
unsigned appliers_finish(Appliers *appliers, GError **error);
