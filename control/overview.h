/* How the whole deployment, or one site, is doing. */
#pragma once

#include "control/control.h"

/* `site` is "" for all that the caller may see. Shards that are being rebuilt are a finding in the
 * result, not an error. */
Overview *overview_read(const struct caller *caller, const char *site, GError **error);

/* Asks Kafka too, which takes some tens of milliseconds, or seconds if it is away. Never NULL. */
Lag *overview_lag(const struct caller *caller);

/* Adds the findings and the severity to an overview that has all its figures. */
bool health_assess(const struct caller *caller, const char *site, Overview *overview,
                   GError **error);

/* "healthy", "needs attention" or "unhealthy". */
const char *health_word(Severity severity);
