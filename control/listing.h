/* The queue: series in the order in which they are due, filtered and paged. */
#pragma once

#include "control/control.h"

enum { LISTING_MAX_LIMIT = 5000 };

/* A series that keeps its place is on exactly one page. The work for a page is bounded, so a
 * filter that few series pass gives short pages. */
SeriesPage *listing_read(const struct caller *caller, const SeriesQuery *query, GError **error);

/* The query for the series that an action's filter chooses. */
SeriesQuery listing_query(const Selection *selection);
