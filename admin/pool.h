/* The threads that answer calls to the API, lane by lane. Each has its own connections. */
#pragma once

#include "admin/routes.h"

typedef struct pool Pool;

Pool *pool_new(const struct settings *settings, GError **error);

/* Every call must have had its reply. */
void pool_free(Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pool, pool_free)

/* A thread answers the call and replies. False, with 503 as the answer, if its lane is full. */
bool pool_submit(Pool *pool, const struct route *route, struct exchange *exchange);
