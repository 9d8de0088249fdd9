/* What a job does at each place: from sites to their forms, and on to series, entries and
 * verdicts. */
#pragma once

#include "scheduler/apply/events.h"

/* The part of a job that one transaction does. */
struct job_page {
    Txn *txn;
    Job *job;
    Verdict *verdict; /* of the job's event; NULL without one */
    unsigned budget;  /* the records that this page may still take */
};

/* The job's event, and where it was read. */
struct arrival job_arrival(const Job *job);

/* Does the job's last visit, or a part of it, and pushes the visits that it leads to. */
void visit_next(struct job_page *page);
