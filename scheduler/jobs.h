/* The one paged job: fan-out, corrections, bulk actions, the sweep and the purge.
 *
 * A job is a record, and each page commits with its cursor, so any process carries on after a
 * crash. A site's jobs run in the order in which they were added. */
#pragma once

#include "scheduler/store/txn.h"

/* Adds a job over a site, one of its forms, or one feed. "" means all; for the site, all of the
 * shard's. The caller may fill in more of it until the commit. */
Job *job_add(Txn *txn, JobKind kind, const char *site, const char *form, const char *feed);

/* Whether a job for that site, and not for the whole shard, is waiting. */
bool job_is_waiting(Txn *txn, const char *site);

struct job_turn {
    unsigned waiting;           /* all jobs */
    unsigned waiting_for_sites; /* those that events or the operator asked for */
};

/* Does one page of the oldest job of each of some sites. It counts the jobs that it found. */
bool jobs_work(Store *store, unsigned shard, struct job_turn *turn, GError **error);
