/* What a SiteChange makes of a site's record. */
#pragma once

#include "control/access.h"

/* It refuses a change that would leave one of the site's feeds unusable. */
bool site_change_apply(Txn *txn, const char *name, Site *site, const SiteChange *change,
                       GError **error);
