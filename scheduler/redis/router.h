/* Finds the master that holds each shard: the one server, the one that the Sentinels name, or the
 * owner of the shard's Cluster slot. It looks again every second, and sooner after trouble. */
#pragma once

#include "runtime/settings.h"
#include "scheduler/redis/link.h"

typedef struct router Router;

Router *router_new(const struct settings *settings, GError **error);
void router_free(Router *router);

/* The checked link to the shard's master. Links last as long as the router. */
Link *router_find(Router *router, unsigned shard, GError **error);

/* Notes that the server no longer holds what it did. The next find looks again, asking it first. */
void router_doubt(Router *router, Link *link);
