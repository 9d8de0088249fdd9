#include "admin/admin.h"

#include "admin/routes.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"
#include "runtime/text.h"

#include <string.h>

enum { BODY_MAX_BYTES = 8 * 1024 * 1024, RETRY_MS = 1000 };

static const char *_Atomic url;

struct admin {
    Lanes *lanes;
    const char *description;
    struct server_tls tls;
};

/* The console's files, which the build embeds from admin/console/. They are all text. */
static const struct file {
    const char *path, *text;
} files[] = {
#include "admin/console.inc"
    {NULL},
};

static const char *media_type_of(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(path, types[i][0]))
            return types[i][1];
    return MEDIA_TEXT;
}

static bool console_answer(struct exchange *exchange)
{
    const char *path = strcmp(exchange->path, "/") == 0 ? "/index.html" : exchange->path;
    const struct file *file = files;
    while (file->path && strcmp(file->path, path) != 0)
        file++;
    if (file->path)
        exchange_answer_text(exchange, 200, media_type_of(path), file->text);
    return file->path;
}

static bool answer_static(const struct admin *admin, struct exchange *exchange)
{
    if (strcmp(exchange->path, "/openapi.json") == 0)
        exchange_answer_text(exchange, 200, MEDIA_JSON, admin->description);
    else if (!console_answer(exchange))
        return false;
    if (strcmp(exchange->method, "GET") != 0)
        exchange_allow(exchange, "GET");
    return true;
}

static void handle(struct exchange *exchange, void *data)
{
    const struct admin *admin = data;
    const struct route *route = answer_static(admin, exchange) ? NULL : route_find(exchange);
    if (!route || !lanes_submit(admin->lanes, route, exchange))
        server_reply(exchange);
}

/* NULL without an error if a stop came first. */
static Server *start_listening(const struct settings *settings, struct admin *admin, GError **error)
{
    for (bool first = true; first || stop_sleep(RETRY_MS); first = false) {
        g_autoptr(GError) failure = NULL;
        Server *server = server_new(settings->listen, admin->tls.key ? &admin->tls : NULL,
                                    BODY_MAX_BYTES, handle, admin, &failure);
        if (server)
            return server;
        if (!settings->listen_is_default || !error_is(failure, ERROR_CONFLICT)) {
            fail(error, ERROR_FAILED, "%s%s", failure->message,
                 error_is(failure, ERROR_CONFLICT) ? "; choose another address with --listen" : "");
            return NULL;
        }
        if (first)
            log_warning("admin: %s is taken, so this process goes on without the API and the "
                        "console; --listen gives it an address of its own",
                        settings->listen);
        metrics_beat(ROLE_ADMIN);
    }
    return NULL;
}

bool admin_run(const struct settings *settings, GError **error)
{
    g_autoptr(Lanes) lanes = lanes_new(settings, error);
    if (!lanes)
        return false;
    g_autofree char *description = openapi_describe();
    struct admin admin = {lanes, description};
    g_autoptr(Arena) arena = arena_new();
    if (settings->tls_key_file) {
        admin.tls.certificates = text_read_file(arena, settings->tls_cert_file, error);
        admin.tls.key =
            admin.tls.certificates ? text_read_file(arena, settings->tls_key_file, error) : NULL;
        if (!admin.tls.key)
            return false;
    }
    g_autoptr(Server) server = start_listening(settings, &admin, error);
    if (!server)
        return !*error;
    url = server_url(server);
    log_info("admin: the API and the console are at %s", url);
    while (!stop_requested()) {
        server_step(server);
        metrics_beat(ROLE_ADMIN);
    }
    return true;
}

const char *admin_url(void)
{
    return url;
}

bool admin_can_listen(const char *wanted)
{
    g_autoptr(Server) trial = server_new(wanted, NULL, 0, NULL, NULL, NULL);
    return trial;
}
