/* Turns a shard's records of format 1, which release 0.1.0 wrote, into format 2. Nothing else knows
 * format 1: a rebuild copies such records from the state topic as they are, and then migrates. */
#pragma once

#include "scheduler/store/keys.h"

/* Whether the state topic's record with this path needs the migration. */
bool migration_is_needed(const char *path, ProtobufCBinaryData record);

/* For the holder of the shard's recovery lease, which `keep_lease` renews between pages. After an
 * interruption it is simply run again. */
typedef bool lease_fn(void *context, GError **error);
bool migration_run(Store *store, unsigned shard, const char *token, lease_fn *keep_lease,
                   void *context, GError **error);
