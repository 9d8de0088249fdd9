/* One worker thread's permits in the pools of scheduler/store/pool.h. Times are monotonic. */
#pragma once

#include "scheduler/store/claim.h"

typedef struct pools Pools;
struct pool;

/* Freeing gives every permit back. */
Pools *pools_new(Store *store);
void pools_free(Pools *pools);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pools, pools_free)

/* Reads what the operator has set, at most once a second, and only if `poll`, a claim in
 * POOL_SHARD, found that shard open. */
bool pools_read(Pools *pools, const struct claim *poll, GError **error);

/* A worker claims nothing before it has read the pools, or it would pass their limits. But it does
 * not wait for a POOL_SHARD that is away, since the sites of other Cluster nodes must go on. */
bool pools_are_awaited(const Pools *pools);

/* Leases permits where that is due. Without `has_room` the worker asks for no more than it uses. */
bool pools_renew(Pools *pools, bool has_room, GError **error);
int64_t pools_next_renewal_us(const Pools *pools);

/* A bit for each shard in which sites wait for a pool that has a permit to spare. */
unsigned pools_ready_shards(const Pools *pools);

/* Before a claim, adds the spare permits to it. After it, notes which pools its shard waits for. */
void pools_offer(const Pools *pools, Arena *arena, struct claim *claim);
void pools_note_waiting(Pools *pools, const struct claim *claim);

/* Counts a request from its lease to its end. A lease without a pool gives NULL, which may be
 * passed on. */
struct pool *pools_enter(Pools *pools, const struct lease *lease);
void pools_leave(Pools *pools, struct pool *pool);
