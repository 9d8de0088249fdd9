/* Sites. They are written directly, not as events, and reach Kafka through the relay. */
#pragma once

#include "control/control.h"

SitePage *sites_list(const struct caller *caller, const SiteQuery *query, GError **error);
SiteView *sites_show(const struct caller *caller, const char *site, GError **error);

/* Creates the site if need be. A confined caller may set only the zone and the closed lists. */
SiteView *sites_set(const struct caller *caller, const char *site, const SiteChange *change,
                    GError **error);

/* The operator's hold. Releasing also ends a hold for being down. */
SiteView *sites_hold(const struct caller *caller, const char *site, bool held, GError **error);

/* Seals every secret anew under the first of the secret keys. */
Resealed *sites_reseal(const struct caller *caller, GError **error);
