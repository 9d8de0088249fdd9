/* One series, as people see it. */
#pragma once

#include "control/control.h"

/* With up to `targets` coming targets, and why it waits. */
SeriesView *details_read(const struct caller *caller, const char *series, unsigned targets,
                         GError **error);
