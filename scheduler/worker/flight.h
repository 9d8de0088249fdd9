/* A claimed series on its way through the sinks: look-up, parent, send and notes. */
#pragma once

#include "scheduler/series/attempt.h"
#include "scheduler/store/claim.h"
#include "scheduler/store/txn.h"
#include "sinks/sinks.h"

/* What a flight brings back for its series. */
enum cargo {
    CARGO_EFFORT,
    CARGO_NOTHING,     /* it was not to be sent: the series has only to follow its surroundings */
    CARGO_PARENT_GONE, /* the destination says that the parent is deleted for good */
    CARGO_UNUSABLE,    /* its records cannot be used by this process */
};

struct flight;

/* What the flights of one worker share. */
struct airfield {
    Store *store;
    Sinks *sinks;
    bool child_ids_repeat[SHARD_COUNT]; /* at the last commit a child's id was not a new one */
    /* Called once for each flight, which then waits to be committed. */
    void (*landed)(struct flight *flight);
};

struct flight {
    GList link; /* the worker's */
    struct airfield *airfield;
    Arena *arena; /* holds the flight itself */
    unsigned shard;
    size_t weight; /* the bytes that it was read with */
    struct lease lease;
    bool may_correct; /* this process has the newest tz data */

    struct shared_site *site;
    struct series_context context;
    struct effort effort;
    struct sink_request request;
    int64_t request_started_us;
    enum cargo cargo;
};

/* Reads the claim's series, and appends a flight for each. */
bool flights_board(struct airfield *airfield, const struct claim *claim, GPtrArray *flights,
                   GError **error);

/* It may land before this returns. */
void flight_start(struct flight *flight);

void flight_free(struct flight *flight);
