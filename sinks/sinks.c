#include "sinks/sinks.h"

#include "sinks/gravity_forms/sink.h"
#include "sinks/seal.h"
#include "sinks/topic.h"
#include "sinks/webhook.h"

enum { KNOWN_SITES_MAX = 16384 };

/* A site's endpoint, with the destination that it was opened from. */
struct known_site {
    Endpoint *endpoint;
    char *url;
    ProtobufCBinaryData secret;
};

struct sinks {
    const struct settings *settings;
    Http *http;
    TopicSink *topic;
    GravityForms *gravity_forms;
    Endpoint *default_endpoint;
    GHashTable *known_sites; /* by name */
    GString *scratch;
    GQueue finished; /* deliveries */
};

static void known_site_free(void *pointer)
{
    struct known_site *known = pointer;
    endpoint_unref(known->endpoint);
    g_free(known->url);
    g_free(known->secret.data);
    g_free(known);
}

static bool known_site_matches(const struct known_site *known, const Destination *destination)
{
    size_t size = destination->secret.len;
    return known->endpoint->kind == destination->kind && known->secret.len == size &&
           (size == 0 || memcmp(known->secret.data, destination->secret.data, size) == 0) &&
           strcmp(known->url, destination->url) == 0 &&
           strcmp(known->endpoint->server.ca, destination->ca) == 0;
}

static void remember_site(Sinks *sinks, const char *name, const Destination *destination,
                          Endpoint *endpoint)
{
    if (g_hash_table_size(sinks->known_sites) >= KNOWN_SITES_MAX)
        g_hash_table_remove_all(sinks->known_sites);
    ProtobufCBinaryData secret = destination->secret;
    struct known_site *known = g_new(struct known_site, 1);
    *known = (struct known_site){.endpoint = endpoint,
                                 .url = g_strdup(destination->url),
                                 .secret = {secret.len, g_memdup2(secret.data, secret.len)}};
    g_hash_table_insert(sinks->known_sites, g_strdup(name), known);
}

static DestinationKind kind_of(const Site *site)
{
    return site && site->destination ? site->destination->kind : DESTINATION_KIND_DEFAULT;
}

static Endpoint *endpoint_for(Sinks *sinks, const struct sink_request *request, GError **error)
{
    if (kind_of(request->site) == DESTINATION_KIND_DEFAULT)
        return sinks->default_endpoint;
    const char *name = request->submission->site;
    const Destination *destination = request->site->destination;
    const struct known_site *known = g_hash_table_lookup(sinks->known_sites, name);
    if (known && known_site_matches(known, destination))
        return known->endpoint;
    Endpoint *endpoint = endpoint_open(sinks->settings, name, destination, error);
    if (endpoint)
        remember_site(sinks, name, destination, endpoint);
    return endpoint;
}

bool sinks_check_settings(const struct settings *settings, GError **error)
{
    if (!http_init(error) || !seal_check_keys(settings->secret_key, error))
        return false;
    g_autoptr(Endpoint) endpoint = endpoint_open_default(settings, error);
    if (!endpoint || !settings->notify)
        return endpoint != NULL;
    g_autoptr(Endpoint) notify = endpoint_open_notify(settings, "", NULL, error);
    return notify != NULL;
}

Sinks *sinks_new(const struct settings *settings, GError **error)
{
    g_autoptr(Sinks) sinks = g_new(Sinks, 1);
    *sinks = (Sinks){.settings = settings,
                     .known_sites =
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, known_site_free),
                     .scratch = g_string_new(NULL)};
    sinks->http = http_new(settings->request_timeout_ms, settings->max_in_flight, error);
    if (!sinks->http)
        return NULL;
    sinks->gravity_forms = gravity_forms_new(sinks->http);
    sinks->topic = topic_sink_new(settings, http_poller(sinks->http), error);
    if (sinks->topic)
        sinks->default_endpoint = endpoint_open_default(settings, error);
    return sinks->default_endpoint ? g_steal_pointer(&sinks) : NULL;
}

void sinks_free(Sinks *sinks)
{
    if (!sinks)
        return;
    g_clear_pointer(&sinks->topic, topic_sink_free);
    g_clear_pointer(&sinks->gravity_forms, gravity_forms_free);
    g_clear_pointer(&sinks->http, http_free);
    g_clear_pointer(&sinks->default_endpoint, endpoint_unref);
    g_hash_table_unref(sinks->known_sites);
    g_string_free(sinks->scratch, true);
    g_free(sinks);
}

bool sinks_can(const Site *site, enum sink_request_kind kind)
{
    return kind == SINK_SEND || kind_of(site) == DESTINATION_KIND_GRAVITY_FORMS;
}

void sinks_start(Sinks *sinks, struct sink_request *request)
{
    struct delivery *delivery = ARENA_NEW(request->arena, struct delivery,
                                          {.request = request, .finished = &sinks->finished});
    g_autoptr(GError) error = NULL;
    Endpoint *endpoint = endpoint_for(sinks, request, &error);
    if (error) {
        delivery_end(delivery, REASON_BAD_DESTINATION, error->message);
        return;
    }
    delivery->endpoint = endpoint_ref(endpoint);
    if (endpoint->kind == DESTINATION_KIND_GRAVITY_FORMS)
        gravity_forms_start(sinks->gravity_forms, delivery);
    else if (request->kind != SINK_SEND)
        delivery_end(delivery, REASON_UNSUPPORTED, "the destination only takes children");
    else if (endpoint->kind == DESTINATION_KIND_WEBHOOK)
        webhook_send(sinks->http, sinks->scratch, delivery);
    else
        topic_sink_send(sinks->topic, delivery);
}

void sinks_wait(Sinks *sinks, int64_t timeout_us)
{
    int64_t until_us = g_get_monotonic_time() + timeout_us;
    do {
        http_wait(sinks->http, sinks->finished.length ? 0 : timeout_us);
        topic_sink_poll(sinks->topic);
        timeout_us = until_us - g_get_monotonic_time();
    } while (sinks->finished.length == 0 && timeout_us > 0);

    /* A request that `done` starts again, and that fails at once, waits for the next call. */
    for (guint left = sinks->finished.length; left > 0; left--) {
        struct delivery *delivery = g_queue_pop_head_link(&sinks->finished)->data;
        g_clear_pointer(&delivery->endpoint, endpoint_unref);
        delivery->request->done(delivery->request);
    }
}
