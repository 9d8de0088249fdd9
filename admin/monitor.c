#include "admin/monitor.h"

#include "admin/gauges.h"
#include "admin/server.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"

#include <string.h>

enum { BODY_MAX_BYTES = 1024 };

static void answer_metrics(struct exchange *exchange, Gauges *gauges)
{
    exchange_answer_text(exchange, 200, "text/plain; version=0.0.4; charset=utf-8", "");
    metrics_write(exchange->answer);
    gauges_write(gauges, exchange->answer);
}

static void answer_readiness(struct exchange *exchange)
{
    const char *stalled = metrics_stalled_role();
    g_autofree char *text =
        stalled ? g_strdup_printf("the %s is stalled\n", stalled) : g_strdup("ready\n");
    exchange_answer_text(exchange, stalled ? 503 : 200, MEDIA_TEXT, text);
}

static void handle(struct exchange *exchange, void *gauges)
{
    if (strcmp(exchange->method, "GET") != 0)
        exchange_allow(exchange, "GET");
    else if (strcmp(exchange->path, "/metrics") == 0)
        answer_metrics(exchange, gauges);
    else if (strcmp(exchange->path, "/healthz") == 0)
        exchange_answer_text(exchange, 200, MEDIA_TEXT, "alive\n");
    else if (strcmp(exchange->path, "/readyz") == 0)
        answer_readiness(exchange);
    else
        exchange_refuse(exchange, 404, "this address has /metrics, /healthz and /readyz");
    server_reply(exchange);
}

bool monitor_run(const struct settings *settings, GError **error)
{
    if (!settings->metrics_listen)
        return true;
    g_autoptr(Gauges) gauges = gauges_new(settings, error);
    g_autoptr(Server) server =
        gauges ? server_new(settings->metrics_listen, BODY_MAX_BYTES, handle, gauges, error) : NULL;
    if (!server)
        return false;
    gauges_start(gauges);
    while (!stop_requested())
        server_turn(server);
    return true;
}
