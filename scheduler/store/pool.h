/* Pools limit the requests to many sites together, over all workers.
 *
 * A site is in the pool that it names, or else in its server's, whose name is HOST:PORT. The sites
 * of a pool lie in any shard, so one shard keeps the count. Workers lease permits from it in
 * blocks, and bring them to their claims. */
#pragma once

#include "scheduler/store/keys.h"

enum {
    POOL_SHARD = 0,
    POOL_DEFAULT_CONCURRENCY = 1024,
    /* A server's pool that the operator has not set is counted in three parts. Sites that hang can
     * fill the main one, NAME, but leave some room in these two:
     *   NAME/first  for sites with nothing in flight
     *   NAME/quick  for sites that have lately given a quick answer */
    POOL_PART_CONCURRENCY = 128,
    /* A worker leases no permits for such a pool until it has this many requests in it. Most
     * servers have one site, and so cost nothing. */
    POOL_UNCOUNTED = 16,
};

/* HOST:PORT in lower case; "" for NULL or for what is no URL. */
char *pool_of_url(Arena *arena, const char *url);

/* The pool of a site. "" if it has none, and NULL if it is that of the deployment's webhook. */
const char *pool_of_site(Arena *arena, const Site *site);

bool pool_is_servers(const char *name);

struct permits {
    const char *pool;
    unsigned concurrency, rate;
    unsigned used;   /* the worker's requests in flight */
    unsigned wanted; /* 0 gives all back */
    int64_t lease_ms;

    unsigned granted; /* how many it may have in flight, until the lease ends */
    unsigned starts;  /* with a rate, how many it may start now, */
    int64_t wait_us;  /* and when there will be more */
};

/* Fills in what is granted. It replaces what the worker held before. */
bool permits_lease(Store *store, const char *worker, struct permits *const *permits, size_t count,
                   GError **error);
