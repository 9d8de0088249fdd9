#include "sinks/destination.h"

#include "runtime/text.h"
#include "sinks/endpoint.h"
#include "sinks/seal.h"

#include <openssl/err.h>
#include <openssl/pem.h>

enum { SECRET_MAX_BYTES = 4096, CA_MAX_BYTES = 64 * 1024 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)

static char *trimmed(Arena *arena, const char *text)
{
    size_t mark = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return g_strstrip(arena_strdup(arena, text + mark));
}

static bool has_url(DestinationKind kind)
{
    return kind == DESTINATION_KIND_WEBHOOK || kind == DESTINATION_KIND_GRAVITY_FORMS;
}

static bool set_url(Arena *arena, Destination *destination, const char *text, GError **error)
{
    destination->url = trimmed(arena, text);
    g_autoptr(CURLU) url = url_parse(destination->url, error);
    if (!url)
        return false;
    if (url_has(url, CURLUPART_USER))
        return fail(error, ERROR_USAGE,
                    "the URL holds a user or password, which would be stored unsealed");
    return true;
}

/* Keeps the certificates alone, so that a private key in the same file is never stored. */
static bool set_ca(Arena *arena, Destination *destination, const char *text, GError **error)
{
    destination->ca = "";
    if (!*text)
        return true;
    if (strlen(text) > CA_MAX_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the CA file is over 64 KiB: give the site's CA alone");
    g_autoptr(BIO) input = BIO_new_mem_buf(trimmed(arena, text), -1);
    g_autoptr(BIO) output = BIO_new(BIO_s_mem());
    for (X509 *one; (one = PEM_read_bio_X509(input, NULL, NULL, "")); X509_free(one))
        PEM_write_bio_X509(output, one);
    bool ended = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    char *pem = NULL;
    long size = BIO_get_mem_data(output, &pem);
    if (!ended || size == 0)
        return fail(error, ERROR_USAGE, "the CA file must hold whole certificates in PEM form");
    destination->ca = arena_strndup(arena, pem, size);
    return true;
}

static bool set_secret(Arena *arena, const struct settings *settings, const char *site,
                       Destination *destination, const char *text, GError **error)
{
    if (strlen(text) > SECRET_MAX_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the secret file is over %d bytes", SECRET_MAX_BYTES);
    if (!g_utf8_validate(text, -1, NULL))
        return fail(error, ERROR_USAGE, "the secret file is not UTF-8 text");
    return seal_secret(arena, settings->secret_key, site, trimmed(arena, text),
                       &destination->secret, error);
}

Destination *destination_build(Arena *arena, const struct settings *settings, const char *site,
                               const Destination *old, const struct destination_change *change,
                               GError **error)
{
    Destination *destination = ARENA_NEW(arena, Destination, DESTINATION__INIT);
    if (old && (!change->has_kind || change->kind == old->kind))
        *destination = *old;
    if (change->has_kind)
        destination->kind = change->kind;
    if (!has_url(destination->kind)) {
        if (!change->url && !change->secret && !change->ca)
            return destination;
        fail(error, ERROR_USAGE, "a secret or a CA needs --webhook or --gravity-forms");
        return NULL;
    }
    bool built = (!change->url || set_url(arena, destination, change->url, error)) &&
                 (!change->ca || set_ca(arena, destination, change->ca, error)) &&
                 (!change->secret ||
                  set_secret(arena, settings, site, destination, change->secret, error)) &&
                 destination_check(settings, site, destination, error);
    return built ? destination : NULL;
}

bool destination_set_notify(Arena *arena, const struct settings *settings, const char *name,
                            Site *site, const char *url, const char *secret, GError **error)
{
    if (url ? !*url : !site->notify) {
        site->notify = NULL;
        return !secret || fail(error, ERROR_USAGE, "a secret for notifications needs their URL");
    }
    if (!site->notify)
        site->notify = ARENA_NEW(arena, Destination, DESTINATION__INIT);
    site->notify->kind = DESTINATION_KIND_WEBHOOK;
    if ((url && !set_url(arena, site->notify, url, error)) ||
        (secret && !set_secret(arena, settings, name, site->notify, secret, error)))
        return false;
    g_autoptr(Endpoint) endpoint = endpoint_open_notify(settings, name, site, error);
    return endpoint != NULL;
}

char *destination_describe_notify(Arena *arena, const Site *site)
{
    g_autoptr(CURLU) url = site->notify ? url_parse(site->notify->url, NULL) : NULL;
    if (!url)
        return "";
    g_autofree char *scheme = url_part(url, CURLUPART_SCHEME);
    g_autofree char *host = url_part(url, CURLUPART_HOST);
    return arena_join(arena, scheme, "://", host, "/...");
}

bool destination_check(const struct settings *settings, const char *site,
                       const Destination *destination, GError **error)
{
    g_autoptr(Endpoint) endpoint = destination && destination->kind != DESTINATION_KIND_DEFAULT
                                       ? endpoint_open(settings, site, destination, error)
                                       : endpoint_open_default(settings, error);
    return endpoint != NULL;
}

static char *describe_url(Arena *arena, const char *kind, const char *text)
{
    g_autoptr(CURLU) url = url_parse(text, NULL);
    if (!url)
        return arena_printf(arena, "%s with a URL that is not valid", kind);
    const CURLUPart hidden[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
                                CURLUPART_FRAGMENT};
    for (size_t i = 0; i < G_N_ELEMENTS(hidden); i++)
        curl_url_set(url, hidden[i], NULL, 0);
    g_autofree char *shown = url_part(url, CURLUPART_URL);
    return arena_printf(arena, "%s %s", kind, shown);
}

char *destination_describe(Arena *arena, const struct settings *settings,
                           const Destination *destination)
{
    DestinationKind kind = destination ? destination->kind : DESTINATION_KIND_DEFAULT;
    if (kind == DESTINATION_KIND_WEBHOOK)
        return describe_url(arena, "webhook", destination->url);
    if (kind == DESTINATION_KIND_GRAVITY_FORMS)
        return describe_url(arena, "Gravity Forms", destination->url);
    if (kind == DESTINATION_KIND_DEFAULT && settings->webhook && *settings->webhook)
        return describe_url(arena, "default webhook", settings->webhook);
    return arena_printf(arena, "topic %s.submissions", settings->prefix);
}
