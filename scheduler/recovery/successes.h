/* A relay publishes attempts before their series' records. If it dies between the two, and Redis is
 * then lost, only the attempts topic knows of those successes. So a rebuild reads that topic's end.
 */
#pragma once

#include "scheduler/store/keys.h"

typedef struct successes Successes;

/* The successes among the latest attempts, of all shards. NULL while Kafka is away. */
Successes *successes_read(const struct settings *settings, GError **error);
void successes_free(Successes *successes);

/* Notes those that the shard's restored series lack (see forgotten.h). `token` is the recovery's.
 */
bool successes_note_forgotten(const Successes *successes, Store *store, unsigned shard,
                              const char *token, GError **error);
