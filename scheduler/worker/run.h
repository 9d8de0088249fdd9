/* A worker's run of one claimed series: it loads the records, carries out what the state machine
 * asks for, and commits the result. */
#pragma once

#include "scheduler/series/machine.h"
#include "scheduler/store/claim.h"
#include "scheduler/store/txn.h"
#include "sinks/sinks.h"

struct run;

/* What the runs of one worker share. */
struct runner {
    Store *store;
    Sinks *sinks;
    bool child_ids_repeat[SHARD_COUNT]; /* at the last commit a child's id was not a new one */
    /* Called once for each run, which then waits to be committed. */
    void (*finished)(struct run *run);
};

/* Once it is started it owns all that it needs, so that it can outlast the other runs of its claim.
 */
struct run {
    GList link; /* for the worker's queues */
    struct runner *runner;
    Arena *arena; /* holds the run itself */
    unsigned shard;
    size_t bytes;      /* what the worker counts it as, */
    struct pool *pool; /* and in which pool */
    struct lease lease;
    struct shared_site *site;
    bool is_unusable; /* this process cannot use its records */

    struct machine machine;
    struct sink_request request;
    int64_t request_started_us;
};

/* Reads the claim's series, and appends a run for each. After an error they are still appended,
 * and only give their claims back. Start them before `txn` is freed: what only the first request
 * needs stays in it, which halves the memory of a run that waits for its answer. */
bool runs_load(struct runner *runner, Txn *txn, const struct claim *claim, GPtrArray *runs,
               GError **error);

/* It may finish before this returns. */
void run_start(struct run *run);

/* One commit for all, which must be of one shard. A run whose lease has ended changes nothing.
 * After an error it may be called again with the same runs. */
bool runs_commit(struct run *const *runs, size_t count, GError **error);

void run_free(struct run *run);
