/* The jobs that wait in a shard. scheduler/jobs/ works on them. */
#pragma once

#include "scheduler/store/txn.h"

/* Adds a job over a site, one of its forms, or one feed. "" means all; for the site, all of the
 * shard's. The caller may fill in more of it until the commit. */
Job *job_add(Txn *txn, JobKind kind, const char *site, const char *form, const char *feed);

/* Whether a job that does an event's work for that site is waiting. */
bool job_has_event(Txn *txn, const char *site);

/* The site in a job's id, or "" for a job over the whole shard. */
const char *job_site(const char *id);

/* Adds a place that the job has yet to visit. The last one added is visited first. */
void job_push_visit(Txn *txn, Job *job, Place place, const char *site, const char *form,
                    const char *feed);
