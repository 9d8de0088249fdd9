#include "sinks/endpoint.h"

#include "runtime/text.h"
#include "sinks/seal.h"

static bool prepare_webhook(Endpoint *endpoint, const char *secret, GError **error)
{
    if (secret) {
        endpoint->signer = signer_new(secret, error);
        return endpoint->signer != NULL;
    }
    /* Whoever can reach a receiver that takes unsigned requests can make it bill. */
    return url_is_loopback(endpoint->url) ||
           fail(error, ERROR_USAGE,
                "a webhook that is not on this machine needs a secret; make one with "
                "`echo whsec_$(openssl rand -base64 32)`");
}

static bool prepare_gravity_forms(Endpoint *endpoint, const char *secret, GError **error)
{
    if (!url_is_https(endpoint->url))
        return fail(error, ERROR_USAGE,
                    "a Gravity Forms site needs an https:// URL: its key never travels over plain "
                    "HTTP, where the plugin would ignore it");
    if (url_has(endpoint->url, CURLUPART_QUERY) || url_has(endpoint->url, CURLUPART_FRAGMENT))
        return fail(error, ERROR_USAGE, "give the WordPress site's address, without ? or #");
    const char *colon = secret ? strchr(secret, ':') : NULL;
    if (!colon || colon == secret || !colon[1] || strpbrk(secret, "\r\n"))
        return fail(error, ERROR_USAGE,
                    "a Gravity Forms site needs a secret file with one line, key:secret");
    g_autofree char *base64 = g_base64_encode((const guchar *)secret, strlen(secret));
    endpoint->authorization = g_strconcat("Authorization: Basic ", base64, NULL);
    return true;
}

static bool prepare(Endpoint *endpoint, const char *url, const char *secret, GError **error)
{
    if (endpoint->kind == DESTINATION_KIND_TOPIC)
        return true;
    endpoint->url = url_parse(url, error);
    if (!endpoint->url)
        return false;
    g_autofree char *host = url_part(endpoint->url, CURLUPART_HOST);
    endpoint->server.hash = g_str_hash(host);
    endpoint->server.direct = url_is_loopback(endpoint->url);
    if (endpoint->kind == DESTINATION_KIND_WEBHOOK)
        return prepare_webhook(endpoint, secret, error);
    if (endpoint->kind == DESTINATION_KIND_GRAVITY_FORMS)
        return prepare_gravity_forms(endpoint, secret, error);
    return fail(error, ERROR_FAILED, "this release does not know the site's kind of destination");
}

/* Checks all that can be checked without a request. `secret` is in the clear, or NULL. */
static Endpoint *endpoint_new(DestinationKind kind, const char *url, const char *secret,
                              const char *ca, GError **error)
{
    g_autoptr(Endpoint) endpoint = g_rc_box_new0(Endpoint);
    endpoint->kind = kind;
    endpoint->server.ca = g_strdup(ca);
    return prepare(endpoint, url, secret, error) ? g_steal_pointer(&endpoint) : NULL;
}

Endpoint *endpoint_open_default(const struct settings *settings, GError **error)
{
    if (!settings->webhook || !*settings->webhook)
        return endpoint_new(DESTINATION_KIND_TOPIC, "", NULL, "", error);
    const char *secret = settings->webhook_secret;
    Endpoint *endpoint = endpoint_new(DESTINATION_KIND_WEBHOOK, settings->webhook,
                                      secret && *secret ? secret : NULL, "", error);
    if (!endpoint)
        g_prefix_error(error, "RONDO_WEBHOOK and RONDO_WEBHOOK_SECRET: ");
    return endpoint;
}

Endpoint *endpoint_open(const struct settings *settings, const char *site,
                        const Destination *destination, GError **error)
{
    g_autofree char *secret = NULL;
    if (destination->secret.len > 0) {
        secret = seal_open(settings->secret_key, site, destination->secret, error);
        if (!secret)
            return NULL;
    }
    return endpoint_new(destination->kind, destination->url, secret, destination->ca, error);
}

Endpoint *endpoint_open_notify(const struct settings *settings, const char *name, const Site *site,
                               GError **error)
{
    const Destination *own = site ? site->notify : NULL, *signing = own;
    if (signing && !signing->secret.len)
        signing = site->destination;
    bool is_sealed = signing && signing->kind == DESTINATION_KIND_WEBHOOK && signing->secret.len;
    g_autofree char *secret = is_sealed
                                  ? seal_open(settings->secret_key, name, signing->secret, error)
                                  : g_strdup(settings->webhook_secret);
    if (is_sealed && !secret)
        return NULL;
    Endpoint *endpoint =
        endpoint_new(DESTINATION_KIND_WEBHOOK, own ? own->url : or_empty(settings->notify),
                     secret && *secret ? secret : NULL, "", error);
    if (!endpoint)
        g_prefix_error(error, own ? "the URL for notifications, and their secret: "
                                  : "RONDO_NOTIFY and RONDO_WEBHOOK_SECRET: ");
    return endpoint;
}

Endpoint *endpoint_ref(Endpoint *endpoint)
{
    return g_rc_box_acquire(endpoint);
}

static void endpoint_clear(void *pointer)
{
    Endpoint *endpoint = pointer;
    curl_url_cleanup(endpoint->url);
    g_free(endpoint->server.ca);
    g_clear_pointer(&endpoint->signer, signer_free);
    g_free(endpoint->authorization);
}

void endpoint_unref(Endpoint *endpoint)
{
    g_rc_box_release_full(endpoint, endpoint_clear);
}
