/* /metrics, /healthz and /readyz. Threads sample Redis and Kafka in the background for the gauges
 * of the whole deployment, so every process reports the same figures, a few seconds old. */
#include "admin/admin.h"

#include "admin/server.h"
#include "control/overview.h"
#include "runtime/metrics.h"
#include "runtime/reader.h"
#include "runtime/stop.h"

enum {
    BODY_MAX_BYTES = 1024,
    SAMPLE_EVERY_MS = 5000,
    RETRY_MS = 1000,
    STALE_US = 20 * G_USEC_PER_SEC
};

static void put(GString *out, const char *name, double value, const char *help)
{
    metrics_write_family(out, name, "gauge", help);
    g_string_append_printf(out, "%s %.15g\n", name, value);
}

static void put_labelled(GString *out, const char *name, const char *label, const char *word,
                         unsigned value)
{
    g_string_append_printf(out, "%s{%s=\"%s\"} %u\n", name, label, word, value);
}

static double age_s(const Overview *overview, int64_t instant_ms)
{
    return instant_ms ? (double)MAX(overview->time - instant_ms, 0) / 1000 : 0;
}

static void put_counts(GString *out, const Overview *overview)
{
    const Counts *counts = overview->counts;
    metrics_write_family(out, "rondo_series", "gauge", "Stored series, by status.");
    put_labelled(out, "rondo_series", "status", "active", counts->active);
    put_labelled(out, "rondo_series", "status", "paused", counts->paused);
    put_labelled(out, "rondo_series", "status", "stopped", counts->stopped);
    put_labelled(out, "rondo_series", "status", "completed", counts->completed);
    put_labelled(out, "rondo_series", "status", "canceled", counts->canceled);
    put(out, "rondo_open_issues", counts->open_issues, "Series with an open issue.");
    put(out, "rondo_unsent_series", counts->unsent,
        "Series with failed runs that nobody has settled.");
    put(out, "rondo_sites", overview->sites, "Sites.");
    metrics_write_family(out, "rondo_sites_held", "gauge", "Sites that get nothing, by cause.");
    put_labelled(out, "rondo_sites_held", "cause", "operator", overview->sites_held);
    put_labelled(out, "rondo_sites_held", "cause", "down", overview->sites_down);
}

static void put_work(GString *out, const Overview *overview, const struct settings *settings)
{
    put(out, "rondo_backlog", overview->backlog, "Series that are due and not yet claimed.");
    put(out, "rondo_in_flight", overview->in_flight, "Series that workers have claimed.");
    put(out, "rondo_oldest_due_age_seconds", age_s(overview, overview->oldest_servable),
        "How long the oldest due target has waited, held sites aside.");
    put(out, "rondo_outbox_age_seconds", (double)overview->outbox_age_ms / 1000,
        "The age of the oldest record that has yet to reach Kafka.");
    put(out, "rondo_heartbeat_timestamp_seconds", (double)overview->heartbeat / 1000,
        "When workers had last passed every shard; 0 for never.");
    put(out, "rondo_worker_interval_seconds", (double)settings->worker_interval_ms / 1000,
        "Workers must pass every shard at least this often.");
    put(out, "rondo_jobs", overview->jobs, "Bulk actions and other paged jobs under way.");
    put(out, "rondo_events_wait_seconds", (double)overview->events_wait_ms / 1000,
        "How long runs have waited for events to be applied.");
    put(out, "rondo_shards_rebuilding", overview->shards_rebuilding,
        "Shards that are being checked against Kafka.");
}

static bool sample_redis(const struct caller *caller, GString *out)
{
    const Overview *overview = overview_read(caller, "", NULL);
    if (overview) {
        put_counts(out, overview);
        put_work(out, overview, control_store(caller->control)->settings);
    }
    return overview;
}

static bool sample_kafka(const struct caller *caller, GString *out)
{
    const Lag *lag = overview_lag(caller);
    if (*lag->problem) {
        /* Reading the lag also fails when Redis is down, so ask Kafka alone. */
        const struct settings *settings = control_store(caller->control)->settings;
        g_autoptr(Reader) reader =
            stop_requested() ? NULL : reader_new(settings, TOPIC_EVENTS, NULL);
        return reader;
    }
    put(out, "rondo_consumer_lag_events", (double)lag->events,
        "Events that the consumers have yet to apply.");
    return true;
}

static const struct source {
    const char *name;
    bool (*sample)(const struct caller *caller, GString *out);
} sources[] = {{"redis", sample_redis}, {"kafka", sample_kafka}};

enum { SOURCE_COUNT = G_N_ELEMENTS(sources) };

struct sampler {
    const struct source *source;
    Control *control;
    GThread *thread;
    GMutex lock;
    char *text; /* NULL after a failure */
    int64_t sampled_us;
};

typedef struct {
    struct sampler samplers[SOURCE_COUNT];
} Gauges;

static bool sample(struct sampler *sampler)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) text = g_string_new(NULL);
    bool answered = sampler->source->sample(&(struct caller){sampler->control, arena}, text);
    g_mutex_lock(&sampler->lock);
    g_free(sampler->text);
    sampler->text = answered ? g_strdup(text->str) : NULL;
    sampler->sampled_us = g_get_monotonic_time();
    g_mutex_unlock(&sampler->lock);
    return answered;
}

static void *run_sampler(void *sampler)
{
    while (stop_sleep(sample(sampler) ? SAMPLE_EVERY_MS : RETRY_MS))
        continue;
    return NULL;
}

static void gauges_free(Gauges *gauges)
{
    for (size_t i = 0; i < SOURCE_COUNT && gauges->samplers[i].control; i++) {
        struct sampler *sampler = &gauges->samplers[i];
        if (sampler->thread)
            g_thread_join(sampler->thread);
        control_free(sampler->control);
        g_mutex_clear(&sampler->lock);
        g_free(sampler->text);
    }
    g_free(gauges);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gauges, gauges_free)

static Gauges *gauges_new(const struct settings *settings, GError **error)
{
    g_autoptr(Gauges) gauges = g_new0(Gauges, 1);
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        struct sampler *sampler = &gauges->samplers[i];
        sampler->control = control_new(settings, error);
        if (!sampler->control)
            return NULL;
        sampler->source = &sources[i];
        g_mutex_init(&sampler->lock);
    }
    return g_steal_pointer(&gauges);
}

static void gauges_start(Gauges *gauges)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        gauges->samplers[i].thread = g_thread_new("gauges", run_sampler, &gauges->samplers[i]);
}

/* The samples of a server that does not answer are left out. */
static void gauges_write(Gauges *gauges, GString *out)
{
    bool fresh[SOURCE_COUNT];
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        struct sampler *sampler = &gauges->samplers[i];
        g_mutex_lock(&sampler->lock);
        fresh[i] = sampler->text && g_get_monotonic_time() - sampler->sampled_us < STALE_US;
        if (fresh[i])
            g_string_append(out, sampler->text);
        g_mutex_unlock(&sampler->lock);
    }
    metrics_write_family(out, "rondo_server_up", "gauge",
                         "Whether this process got its last figures from the server.");
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        put_labelled(out, "rondo_server_up", "server", sources[i].name, fresh[i]);
}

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
        gauges ? server_new(settings->metrics_listen, NULL, BODY_MAX_BYTES, handle, gauges, error)
               : NULL;
    if (!server)
        return false;
    gauges_start(gauges);
    while (!stop_requested())
        server_step(server);
    return true;
}
