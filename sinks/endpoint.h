/* A destination made ready for requests: its URL parsed and its secret in working form. It is
 * reference-counted, so that a running request keeps the one it began with when the site changes.
 */
#pragma once

#include "proto/state.pb-c.h"
#include "runtime/settings.h"
#include "sinks/http.h"
#include "sinks/signer.h"

typedef struct endpoint {
    DestinationKind kind; /* never the default */
    CURLU *url;
    struct http_server server;
    Signer *signer;      /* a webhook's, or NULL if it goes unsigned */
    char *authorization; /* Gravity Forms' header line */
} Endpoint;

/* The deployment's webhook or, without one, the topic. */
Endpoint *endpoint_open_default(const struct settings *settings, GError **error);

/* A site's own destination, whose secret it unseals. */
Endpoint *endpoint_open(const struct settings *settings, const char *site,
                        const Destination *destination, GError **error);

/* Where a site's notifications go or, with a NULL `site`, those of sites without their own URL.
 * They are signed with the first there is of their own secret, the site's webhook's and the
 * default's. */
Endpoint *endpoint_open_notify(const struct settings *settings, const char *name, const Site *site,
                               GError **error);

Endpoint *endpoint_ref(Endpoint *endpoint);
void endpoint_unref(Endpoint *endpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Endpoint, endpoint_unref)
