/* The two listeners: the admin role, with the API and the console; and the metrics. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

/* Runs until a stop is requested. If the default address is taken, most likely by another copy of
 * Rondo, it says so and waits for it to come free. */
bool admin_run(const struct settings *settings, GError **error);

/* The URL at which this process's role listens, or NULL if it does not yet. */
const char *admin_url(void);

bool admin_can_listen(const char *wanted);

/* Serves /metrics, /healthz and /readyz until a stop is requested; none of them waits for a server.
 * Without a metrics address it returns at once. */
bool monitor_run(const struct settings *settings, GError **error);
