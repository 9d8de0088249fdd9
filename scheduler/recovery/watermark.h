/* Keeps each shard's watermark: the time before which every event that Kafka took has been applied.
 * Nothing is claimed while it is stale, so a cancel that waits in Kafka cannot be overtaken.
 *
 * It compares the ends of the events topic with the shards' positions. So it needs no consumer
 * while there is nothing to apply, and it counts a partition that no consumer has noticed yet. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

/* Returns once a stop is requested. */
bool watermark_run(const struct settings *settings, GError **error);
