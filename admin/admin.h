/* The admin role: the API under /v1/, its description, and the console. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

/* Runs until a stop is requested. If the default address is taken, most likely by another copy of
 * Rondo, it says so and waits for it to come free. */
bool admin_run(const struct settings *settings, GError **error);

/* The HOST:PORT on which this process's role listens, or NULL if it does not yet. */
const char *admin_address(void);

bool admin_can_listen(const char *wanted);
