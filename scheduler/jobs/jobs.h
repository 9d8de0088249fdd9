/* The one paged job: fan-out, corrections, bulk actions, the sweep and the purge.
 *
 * A job is a record, and each page commits with its cursor, so any process carries on after a
 * crash. A site's jobs run in the order in which they were added. */
#pragma once

#include "scheduler/store/shard.h"

/* Does a page of each site's oldest job, round and round, for up to a tenth of a second. Sets
 * `*worked` if it did any. */
bool jobs_work(Store *store, unsigned index, const struct shard *shard, bool *worked,
               GError **error);

/* Whether any early event has waited long enough. */
bool jobs_early_are_due(const struct shard *shard);

/* Applies a page of the early events that have waited until the shard's watermark. */
bool jobs_apply_early(Store *store, unsigned index, const struct shard *shard, GError **error);
