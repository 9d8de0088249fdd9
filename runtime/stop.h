/* The process-wide request to stop, which every role's loop looks at. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Makes SIGTERM and SIGINT request a stop, and a second one end the process. */
void stop_on_signals(void);

void stop_request(void);
bool stop_requested(void);

/* Sleeps, but no longer than until a stop is requested. Returns whether to go on. */
bool stop_sleep(int64_t duration_ms);
