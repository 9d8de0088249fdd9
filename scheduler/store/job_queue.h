/* The jobs that wait in a shard. scheduler/jobs/ works on them. */
#pragma once

#include "scheduler/store/txn.h"

/* Adds a job over a site, one of its forms, or one feed. "" means all; for the site, all of the
 * shard's. The caller may fill in more of it until the commit. */
Job *job_add(Txn *txn, JobKind kind, const char *site, const char *form, const char *feed);

/* A site's jobs are done in this order. */
struct job_order {
    int64_t time_ms, sequence;
};

/* The same for the job that does the work of an action or a purge. Until it is done, nothing of the
 * site is claimed. The event must last until the commit. */
Job *job_add_for_event(Txn *txn, Event *event, struct job_order order);

/* How many of a site's jobs wait, those that this transaction adds included. */
struct site_jobs {
    int64_t all, for_events;
    int64_t starts; /* of those, the ones that start series */
};
struct site_jobs site_jobs(Txn *txn, const char *site);

/* The job's member of the set `site_jobs`, or NULL for a job over the whole shard. */
const char *job_member(Arena *arena, const char *id);

/* The site in a job's id, or "" for a job over the whole shard. */
const char *job_site(const char *id);

/* Adds a place that the job has yet to visit. The last one added is visited first. */
void job_push_visit(Txn *txn, Job *job, Place place, const char *site, const char *form,
                    const char *feed);
