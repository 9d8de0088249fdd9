/* A worker thread: claims what is due, sends it, and records the outcome. It shares nothing with
 * other workers but Redis. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

/* Returns once a stop is requested and its requests in flight are recorded. */
bool worker_run(const struct settings *settings, GError **error);
