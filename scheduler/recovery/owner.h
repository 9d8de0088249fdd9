/* Only one Redis may work from a set of topics: two would both send every run.
 *
 * A deployment that runs says so on the state topic every second. A Redis that is new to the topics
 * is opened only if no other has said so for a while, which tells a replacement from a rival. A
 * deployment that was silent for that long looks whether it has been replaced before it goes on. */
#pragma once

#include "runtime/reader.h"
#include "scheduler/store/shard.h"
#include "sinks/publisher.h"

/* Before a recovery; it may listen for some seconds. ERROR_REFUSED if another Redis is in use.
 * Otherwise `*offset` is the `owner_offset` for the shards that are then opened. */
bool owner_take_over(Store *store, Reader *state, const struct shard *shards, int64_t *offset,
                     GError **error);

/* To be called several times a second. Returns whether runs may be sent. If another Redis has taken
 * over, it closes the shards, so that a recovery decides. */
bool owner_announce(Store *store, Publisher *publisher, GError **error);

/* Whether that has ever succeeded in this process. */
bool owner_has_announced(void);
