/* Work on a Gravity Forms site's parents outside of any attempt. */
#pragma once

#include "control/control.h"

/* Gives `start` events the values that their entries have on the site now, one event for each
 * entry. An entry that cannot be started goes into `refused->effects` instead. Events of other
 * kinds or sites, and those that bring values, stay as they are. */
bool parents_read(const struct caller *caller, GPtrArray *events, Report *refused, GError **error);

/* Loops until a stop. Every few minutes it asks each site that has the companion plugin to drain
 * its outbox. At each sweep it looks for the parents of series that are not active, which no
 * attempt reads, and publishes the deletion of those that are gone. */
bool patrol_run(const struct settings *settings, GError **error);
