/* Start and run conditions. */
#pragma once

#include "scheduler/series/values.h"

/* Both take NULL as a condition without rules. */
bool condition_validate(const Condition *condition, GError **error);

/* False with an error if it cannot be told: the outcome hangs on values that have no order, or the
 * work is past its limit. `site` says how numbers and dates are written. The work is added to
 * `*steps`, so that several conditions can share the limit. Either may be NULL. */
bool condition_holds(const Condition *condition, struct values values, const Site *site,
                     size_t *steps, GError **error);
