/* How the whole deployment, or one site, is doing. */
#pragma once

#include "control/control.h"

/* From Redis alone. `site` is "" for all that the caller may see. Shards that are being rebuilt
 * are a problem in the result, not an error. */
Overview *overview_read(const struct caller *caller, const char *site, GError **error);

/* Asks Kafka too, which takes some tens of milliseconds, or seconds if it is away. Never NULL. */
Lag *overview_lag(const struct caller *caller);
