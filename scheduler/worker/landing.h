/* Records what flights have brought back, and gives their claims up. */
#pragma once

#include "scheduler/worker/flight.h"

/* One commit for all, which must be of one shard. A flight whose lease has run out changes
 * nothing. After an error it may be called again with the same flights. */
bool flights_commit(struct flight *const *flights, size_t count, GError **error);
