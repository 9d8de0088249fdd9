/* Reads one shard's records from the state topic back into Redis. */
#pragma once

#include "runtime/reader.h"
#include "scheduler/recovery/recovery.h"
#include "scheduler/store/shard.h"

struct replay {
    Store *store;
    Reader *reader;
    const struct recovery *how;
    const char *token;
    unsigned shard;
    int64_t from, end; /* offsets */

    int64_t renew_us;
    int64_t records; /* that were read by replay_records */
};

/* Takes the shard's recovery, which closes the shard. */
bool replay_take(struct replay *replay, GError **error);

/* Prolongs it now and then. False once it has been lost, or a stop is requested. */
bool replay_hold_on(struct replay *replay, GError **error);

/* Whether the topic has heard of an outbox entry after `last`, which Redis has therefore lost. */
bool replay_find_loss(struct replay *replay, struct outbox_id last, bool *lost, GError **error);

/* Restores each record that is newer than Redis's. With `mirror` it is also published again, to
 * follow the older ones that the outbox still holds. */
bool replay_records(struct replay *replay, bool mirror, GError **error);
