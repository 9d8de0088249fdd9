/* Attempts and their lateness over time, summed over all processes, for the console's charts.
 *
 * They are expiring counters in shard 0, fed from each process's metrics, so an attempt pays
 * nothing for them. They are not rebuilt with Redis, and a crash loses its last second. */
#pragma once

#include "proto/admin.pb-c.h"
#include "runtime/arena.h"
#include "scheduler/store/keys.h"

enum { STATS_MAX_HOURS = 168 };

/* Adds what this process has counted since the last call. One thread at a time may call it. */
bool stats_flush(Store *store, GError **error);

Activity *stats_read(Store *store, Arena *arena, unsigned hours, GError **error);
