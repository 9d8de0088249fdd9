/* The one paged job: fan-out, corrections, bulk actions, the sweep and the purge.
 *
 * A job is a record, and each page commits with its cursor, so any process carries on after a
 * crash. A site's jobs run in the order in which they were added. */
#pragma once

#include "scheduler/recovery/backlog.h"
#include "scheduler/store/txn.h"

/* What a keeper knows of one shard's jobs. Start from zeros. */
struct job_round {
    struct backlog backlog; /* what its purges wait for */
    bool for_sites;         /* the last round found a job that events or the operator asked for */
    bool worked;            /* and it did a page of some job */
};

/* Does a page of each site's oldest job, round and round, for up to a tenth of a second. */
bool jobs_work(Store *store, unsigned shard, struct job_round *round, GError **error);
