/* The way of a job: from sites to their forms, and on to series, entries and verdicts. */
#pragma once

#include "scheduler/store/txn.h"

/* One page of a job. */
struct tour {
    Txn *txn;
    Job *job;
    Verdict *verdict; /* of the job's event; NULL without one */
    unsigned budget;  /* the records that this page may still take */
};

/* Does the job's last visit, or a part of it, and pushes the visits that it leads to. */
void tour_step(struct tour *tour);
