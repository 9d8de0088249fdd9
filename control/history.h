/* A series' story: its start, attempts, actions and changes of status. */
#pragma once

#include "control/control.h"

/* The latest entries, which Redis keeps. With `all`, also what the topics still hold, even of a
 * series that has expired; that reads one partition of each from its start. */
History *history_read(const struct caller *caller, const char *series, bool all, GError **error);
