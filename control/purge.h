/* Removes all that Rondo has of a site. Children stay. */
#pragma once

#include "control/control.h"

/* `site` is "" for every site. Its feeds, values and series go by an event. Once that has finished,
 * its settings and tokens go too; if the wait ends sooner, they stay until the next call. */
Report *purge_sites(const struct caller *caller, const char *site, GError **error);
