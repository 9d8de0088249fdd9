/* /metrics, /healthz and /readyz, for a process of any role. None of them waits for a server. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

/* Runs until a stop is requested. Without a metrics address it returns at once. */
bool monitor_run(const struct settings *settings, GError **error);
