/* Claims due series under a lease, and prolongs leases. */
#pragma once

#include "proto/name.h"
#include "scheduler/store/keys.h"

struct lease {
    struct name name;
    int64_t end_ms;        /* also its token */
    int64_t lost_claim_ms; /* when it was claimed by a worker that never reported; or 0 */
};

struct claim {
    unsigned shard;
    unsigned limit; /* 0 claims nothing, but still counts as a heartbeat */

    GError *error;   /* the caller's to free; with it, the rest is unset */
    int64_t wait_us; /* until a site's next turn; INT64_MAX if none has one */
    int64_t missed_before_ms;
    int64_t doubt_ms;
    unsigned tz_newest;
    struct lease *leases;
    size_t count;
};

/* Makes all the claims in one exchange. The leases live in `arena`. */
void claims_make(Store *store, Arena *arena, struct claim *claims, size_t count);

/* Prolongs each lease, or sets its end to 0 if it is lost. */
bool leases_renew(Store *store, unsigned shard, struct lease *const *leases, size_t count,
                  GError **error);
