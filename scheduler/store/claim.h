/* Claims due series under a lease, and prolongs leases. */
#pragma once

#include "proto/name.h"
#include "scheduler/store/survey.h"

struct lease {
    struct name name;
    const char *pool;      /* the one whose permit it took, or "" */
    int64_t end_ms;        /* also its token */
    int64_t lost_claim_ms; /* when it was claimed by a worker that never reported; or 0 */
};

/* The permits that the worker can spare in a pool. */
struct offer {
    const char *pool;
    unsigned permits;
    bool is_set; /* by the operator */
};

/* What a worker thread has in flight. */
struct load {
    size_t runs;
    size_t bytes; /* that they take beyond RUN_USUAL_BYTES each */
};

enum { RUN_USUAL_BYTES = 4 * LARGE_RECORD_BYTES, LOAD_MAX_BYTES = 32 * 1024 * 1024 };

struct claim {
    unsigned shard;
    unsigned limit; /* 0 claims nothing, but still counts as a heartbeat */
    struct load load;
    struct offer *offers;
    size_t offer_count;

    bool is_open;    /* the shard's records are whole, even if nothing may be sent yet */
    GError *error;   /* the caller's to free; with it, the fields below are unset */
    int64_t wait_us; /* until a site's next turn, which may be past; INT64_MAX if none has one */
    int64_t missed_before_ms;
    int64_t doubt_ms;
    int64_t outbox_since_ms;
    unsigned tz_newest;
    struct names waiting; /* the pools that sites of this shard wait for */
    struct lease *leases;
    size_t count;
};

/* Makes all the claims in one exchange. The leases live in `arena`. */
void claims_make(Store *store, Arena *arena, struct claim *claims, size_t count);

/* Prolongs each lease, or sets its end to 0 if it is lost. */
bool leases_renew(Store *store, unsigned shard, struct lease *const *leases, size_t count,
                  GError **error);
