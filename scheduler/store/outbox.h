/* The relay's side of a shard's outbox. */
#pragma once

#include "scheduler/store/shard.h"

/* A bit for each shard whose outbox holds something. False if any could not be asked. */
bool outboxes_find(Store *store, unsigned *shards, GError **error);

/* Appends the Outgoing records of the next entries after `*last`, and moves that on. They live in
 * `arena`. `*more` says whether there may be further ones. */
bool outbox_read(Store *store, unsigned shard, Arena *arena, struct outbox_id *last,
                 GPtrArray *records, bool *more, GError **error);

/* Ends the relay's turn, and drops the entries up to `last`, unless that is NULL. ERROR_CONFLICT if
 * the turn was lost. `*is_new_topic` says that the state topic has begun anew. */
bool outbox_trim(Store *store, unsigned shard, const char *token, const struct outbox_id *last,
                 int64_t state_offset, bool *is_new_topic, GError **error);
