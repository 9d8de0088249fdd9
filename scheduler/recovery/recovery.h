/* Opens shards: a new one, and one whose Redis restarted, was promoted or was flushed. Until then
 * every script on it fails with ERROR_REBUILDING. */
#pragma once

#include "scheduler/store/keys.h"

struct recovery {
    bool from_start; /* reads all of the state topic again, for open shards too */
    bool hold_sites; /* holds every site before anything can be sent */
    /* May be NULL. Called now and then with the records read so far, and those expected. */
    void (*progress)(void *context, unsigned shard, int64_t read, int64_t expected);
    void *context;
};

/* Checks each shard that needs it against the state topic, and restores what Redis has lost.
 * ERROR_REBUILDING if another process is at work on one. ERROR_REFUSED if another Redis is in use
 * with these topics. Kafka is asked only if a shard needs it. */
bool recovery_run(Store *store, const struct recovery *how, GError **error);
