/* Moves the shards' outboxes to Kafka. Every process runs a relay; for each shard, one at a time
 * holds the lease. */
#pragma once

#include "scheduler/store/keys.h"

/* Returns once a stop is requested. */
bool relay_run(const struct settings *settings, GError **error);

/* Has all of a shard's records published again, because the state topic was re-created. */
bool relay_fill_new_topic(Store *store, unsigned shard, GError **error);

/* Relays what is in the outboxes now, for a few seconds at most. Whatever is left stays in Redis
 * for the next relay. Returns whether all of it went. */
bool relay_drain(const struct settings *settings);
