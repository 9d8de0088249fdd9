#include "cli/service.h"

#include "admin/admin.h"
#include "consumer/consumer.h"
#include "control/parents.h"
#include "ledger/ledger.h"
#include "runtime/kafka.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"
#include "runtime/text.h"
#include "scheduler/jobs/keeper.h"
#include "scheduler/jobs/notifier.h"
#include "scheduler/recovery/relay.h"
#include "scheduler/recovery/watermark.h"
#include "scheduler/store/shard.h"
#include "scheduler/store/stats.h"
#include "scheduler/worker/worker.h"
#include "sinks/sinks.h"

#include <inttypes.h>
#include <sys/resource.h>

enum { KAFKA_RETRY_MS = 500 };

struct role_row {
    const char *name;
    /* Loops until a stop is requested, and fails only when waiting would not help. */
    bool (*run)(const struct settings *settings, GError **error);
    enum role heartbeat; /* what /readyz watches; ROLE_COUNT for nothing */
    bool by_choice;      /* --roles names it; the others run in every process */
    bool needs_workers;  /* it calls sites, which perhaps only workers can reach */
    bool before_kafka;   /* it starts while the others still wait for the topics */
    unsigned (*count_threads)(const struct settings *settings); /* NULL for one */
};

static unsigned count_workers(const struct settings *settings)
{
    return settings->worker_threads;
}

static const struct role_row roles[] = {
    {"consumer", consumer_run, ROLE_CONSUMER, .by_choice = true},
    {"worker", worker_run, ROLE_WORKER, .by_choice = true, .count_threads = count_workers},
    {"admin", admin_run, ROLE_ADMIN, .by_choice = true, .before_kafka = true},
    {"ledger", ledger_run, ROLE_LEDGER, .by_choice = true},
    {"metrics", monitor_run, ROLE_COUNT, .before_kafka = true},
    {"relay", relay_run, ROLE_RELAY},
    {"keeper", keeper_run, ROLE_KEEPER},
    {"patrol", patrol_run, ROLE_COUNT, .needs_workers = true},
    {"notifier", notifier_run, ROLE_COUNT, .needs_workers = true},
    {"watermark", watermark_run, ROLE_COUNT},
    {"presence", presence_run, ROLE_COUNT},
};

enum { ROW_COUNT = G_N_ELEMENTS(roles) };

struct role_thread {
    const struct role_row *role;
    const struct settings *settings;
    GThread *thread;
    GError *error;
};

struct service {
    const struct settings *settings;
    bool chosen[ROW_COUNT];
    bool has_topics;
    GPtrArray *threads; /* of struct role_thread */
    uint64_t summarized[COUNTER_COUNT];
};

static bool choose_role(Service *service, const char *word, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(ROW_COUNT, NULL, true);
    for (size_t i = 0; i < ROW_COUNT; i++) {
        if (!roles[i].by_choice)
            continue;
        if (g_ascii_strcasecmp(roles[i].name, word) == 0)
            return service->chosen[i] = true;
        g_ptr_array_add(names, (void *)roles[i].name);
    }
    g_autofree char *all = g_strjoinv(", ", (char **)names->pdata);
    g_autofree char *hint = text_suggest(word, (const char *const *)names->pdata, names->len);
    return fail(error, ERROR_USAGE, "--roles: \"%s\" is not one of %s%s", word, all, hint);
}

static bool choose_roles(Service *service, const char *list, GError **error)
{
    for (size_t i = 0; i < ROW_COUNT; i++)
        service->chosen[i] = !roles[i].by_choice ||
                             (!list && (roles[i].run != ledger_run || service->settings->ledger));
    if (!list)
        return true;
    if (!*list)
        return choose_role(service, list, error);
    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    for (char **word = words; *word; word++)
        if (!choose_role(service, g_strstrip(*word), error))
            return false;
    return true;
}

static bool check_ledger(const Service *service, GError **error)
{
    for (size_t i = 0; i < ROW_COUNT; i++)
        if (roles[i].run == ledger_run && (service->chosen[i] || service->settings->ledger))
            return ledger_check_settings(service->settings, error);
    return true;
}

static void announce(const Service *service)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < ROW_COUNT; i++) {
        if (service->chosen[i] && roles[i].heartbeat != ROLE_COUNT)
            metrics_expect(roles[i].heartbeat);
        if (service->chosen[i] && roles[i].by_choice)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", roles[i].name);
    }
    log_info("rondo " RONDO_VERSION " starts as %s, with Kafka at %s and the prefix %s", names->str,
             service->settings->kafka, service->settings->prefix);
}

/* Each request in flight holds a socket, and the usual soft limit is 1,024. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void *run_role(void *data)
{
    struct role_thread *self = data;
    if (!self->role->run(self->settings, &self->error)) {
        g_prefix_error(&self->error, "%s: ", self->role->name);
        stop_request();
    }
    return NULL;
}

static bool has_workers(const Service *service)
{
    for (size_t i = 0; i < ROW_COUNT; i++)
        if (roles[i].run == worker_run)
            return service->chosen[i];
    return false;
}

static void start_roles(Service *service, bool before_kafka)
{
    for (size_t i = 0; i < ROW_COUNT; i++) {
        const struct role_row *role = &roles[i];
        if (!service->chosen[i] || role->before_kafka != before_kafka ||
            (role->needs_workers && !has_workers(service)))
            continue;
        unsigned count = role->count_threads ? role->count_threads(service->settings) : 1;
        for (; count > 0; count--) {
            struct role_thread *started = g_new(struct role_thread, 1);
            *started = (struct role_thread){role, service->settings};
            started->thread = g_thread_new(role->name, run_role, started);
            g_ptr_array_add(service->threads, started);
        }
    }
}

static bool await_topics(Service *service, GError **error)
{
    struct trouble trouble = {.subject = "the start"};
    do {
        g_autoptr(GError) cause = NULL;
        service->has_topics = kafka_ensure_topics(service->settings, &cause);
        if (service->has_topics) {
            log_trouble_over(&trouble);
            break;
        }
        if (!error_is_passing(cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        log_trouble(&trouble, cause);
    } while (stop_sleep(KAFKA_RETRY_MS));
    return true;
}

Service *service_start(const struct settings *settings, const char *role_list, GError **error)
{
    g_autofree Service *service = g_new0(Service, 1);
    service->settings = settings;
    if (!choose_roles(service, role_list, error) || !sinks_check_settings(settings, error) ||
        !check_ledger(service, error))
        return NULL;
    raise_file_limit();
    redis_doubt_servers();
    announce(service);

    service->threads = g_ptr_array_new_with_free_func(g_free);
    start_roles(service, true);
    if (!await_topics(service, error)) {
        service_finish(g_steal_pointer(&service), NULL);
        return NULL;
    }
    if (service->has_topics)
        start_roles(service, false);
    return g_steal_pointer(&service);
}

void service_summarize(Service *service)
{
    uint64_t news[COUNTER_COUNT];
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        news[counter] = metrics_read(counter) - service->summarized[counter];
        service->summarized[counter] += news[counter];
    }
    if (news[COUNTER_EVENTS_APPLIED] || news[COUNTER_EVENTS_REJECTED])
        log_info("events: %" PRIu64 " applied, %" PRIu64 " rejected; %" PRIu64 " series started",
                 news[COUNTER_EVENTS_APPLIED], news[COUNTER_EVENTS_REJECTED],
                 news[COUNTER_SERIES_STARTED]);
    uint64_t skipped = news[COUNTER_ATTEMPTS_SKIPPED_CONDITION] +
                       news[COUNTER_ATTEMPTS_SKIPPED_MISSED] +
                       news[COUNTER_ATTEMPTS_SKIPPED_ACTION];
    if (news[COUNTER_ATTEMPTS_SUCCESS] || news[COUNTER_ATTEMPTS_FAILURE] || skipped)
        log_info("attempts: %" PRIu64 " succeeded, %" PRIu64 " failed, %" PRIu64 " skipped",
                 news[COUNTER_ATTEMPTS_SUCCESS], news[COUNTER_ATTEMPTS_FAILURE], skipped);
}

/* The keeper usually writes the statistics, but it stops before the workers do. */
static void flush_stats(const struct settings *settings)
{
    g_autoptr(Store) store = store_new(settings, NULL);
    if (store)
        stats_flush(store, NULL);
}

bool service_finish(Service *service, GError **error)
{
    stop_request();
    log_info("stopping: requests in flight may finish, unless a second signal comes");
    GError *failure = NULL;
    for (guint i = 0; i < service->threads->len; i++) {
        struct role_thread *ended = service->threads->pdata[i];
        g_thread_join(ended->thread);
        error_keep_first(&failure, ended->error);
    }
    if (service->has_topics && !failure)
        relay_drain(service->settings);
    flush_stats(service->settings);
    service_summarize(service);
    log_info("stopped");
    g_ptr_array_unref(service->threads);
    g_free(service);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}
