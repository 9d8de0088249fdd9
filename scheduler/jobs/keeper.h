/* Looks after the shards: opens them after a recovery, starts sweeps and corrections when they are
 * due, and works on jobs. Every process runs a keeper; they share the work by leases. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

/* Returns once a stop is requested, or with an error that waiting will not mend. */
bool keeper_run(const struct settings *settings, GError **error);
