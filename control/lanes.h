/* Chooses the cheapest way to the series that a query can match. */
#pragma once

#include "control/access.h"
#include "scheduler/store/queue.h"

/* Of struct queue_source: one for each site that may hold a match. A parent, or a modest number of
 * open issues or of a feed's series, narrows a lane to those. */
GArray *lanes_choose(Store *store, Arena *arena, struct names sites, const SeriesQuery *query,
                     GError **error);
