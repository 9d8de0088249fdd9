/* The metrics of the whole deployment. Threads sample Redis and Kafka in the background, so every
 * process reports the same figures, a few seconds old. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

typedef struct gauges Gauges;

Gauges *gauges_new(const struct settings *settings, GError **error);

/* Samples until a stop is requested, which gauges_free then waits for. */
void gauges_start(Gauges *gauges);
void gauges_free(Gauges *gauges);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gauges, gauges_free)

/* Appends the latest samples. Those of a server that does not answer are left out. */
void gauges_write(Gauges *gauges, GString *out);
