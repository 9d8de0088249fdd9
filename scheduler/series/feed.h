/* Whether a feed can be saved. */
#pragma once

#include "proto/state.pb-c.h"
#include "runtime/error.h"

/* Checks the schedule, conditions and templates. `site` gives the default zone and the named
 * lists. With NULL, what only the site can tell is let through, for the consumer to decide. */
bool feed_validate(const Feed *feed, const Site *site, GError **error);
