/* Reads the events topic in a group, and applies each event once. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

/* Returns once a stop is requested. */
bool consumer_run(const struct settings *settings, GError **error);
