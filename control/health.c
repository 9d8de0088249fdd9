/* Judges whether runs go out as they should. `status`, `check` and the console all show this one
 * judgement. It reads Redis, and asks Kafka only to name the cause of a stall. */
#include "control/overview.h"
#include "control/view.h"
#include "runtime/kafka.h"

enum {
    NEARLY_FULL_PERCENT = 90,
    EVENTS_STALL_MS = 5000,
    KAFKA_PROBE_MS = 1500,
    KAFKA_PROBE_EVERY_US = 3 * G_USEC_PER_SEC,
    SITES_NAMED = 3,
};

struct assessment {
    const struct caller *caller;
    const char *site; /* "" for the deployment */
    Overview *overview;
};

/* Problems are listed before warnings. Only the operator is told how to mend one. */
G_GNUC_PRINTF(5, 6)
static void find(const struct assessment *it, Severity severity, const char *subject,
                 const char *mend, const char *format, ...)
{
    Arena *arena = it->caller->arena;
    Overview *overview = it->overview;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Finding *finding = ARENA_NEW(arena, Finding, FINDING__INIT);
    finding->severity = severity;
    finding->subject = (char *)subject;
    finding->text = arena_strdup(arena, text);
    finding->mend = it->caller->site ? "" : (char *)mend;

    ARENA_APPEND(arena, overview, findings, finding);
    size_t place = overview->n_findings - 1;
    for (; place > 0 && overview->findings[place - 1]->severity < severity; place--)
        overview->findings[place] = overview->findings[place - 1];
    overview->findings[place] = finding;
}

static const char *utc(const struct assessment *it, int64_t instant_ms)
{
    return view_time(it->caller->arena, "UTC", instant_ms - instant_ms % 1000);
}

/* Of the fullest server. One that does not report a limit counts as empty. */
static bool measure_memory(const struct assessment *it, int64_t *percent, GError **error)
{
    Store *store = caller_store(it->caller);
    Arena *arena = it->caller->arena;
    g_autoptr(GHashTable) servers = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        if (*it->site && shard != shard_of(it->site))
            continue;
        const char *id = redis_replication_id(store->redis, shard, error);
        if (id && !g_hash_table_add(servers, (char *)id))
            continue;
        const char *used = id ? survey_server(store, arena, shard, "used_memory", error) : NULL;
        const char *most = used ? survey_server(store, arena, shard, "maxmemory", error) : NULL;
        if (!most)
            return false;
        int64_t limit = g_ascii_strtoll(most, NULL, 10);
        if (limit > 0)
            *percent = MAX(*percent, 100 * g_ascii_strtoll(used, NULL, 10) / limit);
    }
    return true;
}

static void assess_workers(const struct assessment *it)
{
    const Overview *overview = it->overview;
    const char *mend = "start `rondo run` with the worker role, or read its log";
    size_t running = 0;
    for (size_t i = 0; i < overview->n_workers; i++) {
        const WorkerView *worker = overview->workers[i];
        running += worker->healthy;
        if (worker->stuck)
            find(it, SEVERITY_PROBLEM, "workers", "read its log, and restart its process",
                 "%s%s has been stuck since %s", it->caller->site ? "a worker" : "worker ",
                 it->caller->site ? "" : worker->worker, utc(it, worker->last_pass));
    }
    if (running)
        return;
    if (overview->heartbeat)
        find(it, SEVERITY_PROBLEM, "workers", mend,
             "no worker is running, so nothing is sent; the last pass was at %s",
             utc(it, overview->heartbeat));
    else /* before the first start that is no fault, unless something is due */
        find(it, overview->backlog ? SEVERITY_PROBLEM : SEVERITY_WARNING, "workers", mend,
             "no worker has run yet");
}

/* The answer is shared by all threads for a moment, so that many open consoles make one probe. */
static bool kafka_answers(const struct settings *settings)
{
    static GMutex lock;
    static int64_t asked_us;
    static bool answered;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (asked_us && g_get_monotonic_time() - asked_us < KAFKA_PROBE_EVERY_US)
        return answered;
    g_autoptr(KafkaClient) client =
        kafka_open(RD_KAFKA_PRODUCER, kafka_configure(settings, NULL, NULL), NULL);
    const struct rd_kafka_metadata *metadata = NULL;
    answered = client && !rd_kafka_metadata(client, 0, NULL, &metadata, KAFKA_PROBE_MS);
    if (answered)
        rd_kafka_metadata_destroy(metadata);
    asked_us = g_get_monotonic_time();
    return answered;
}

/* Redis shows that events or records are held up, but not why. So Kafka is asked first. */
static void assess_flow(const struct assessment *it, bool has_consumer)
{
    const Overview *overview = it->overview;
    bool outbox_stalls = overview->outbox_age_ms > OUTBOX_STALL_MS;
    bool events_stall = overview->events_wait_ms > EVENTS_STALL_MS;
    if ((outbox_stalls || events_stall || !has_consumer || overview->shards_rebuilding) &&
        !kafka_answers(caller_settings(it->caller)))
        find(it, SEVERITY_PROBLEM, "kafka", "start Kafka, or correct the kafka setting",
             "Kafka does not answer, so no event is applied and nothing is sent");
    else if (outbox_stalls)
        find(it, SEVERITY_PROBLEM, "kafka", "start `rondo run`, or read its log",
             "records are not reaching Kafka, so runs wait");
    else if (!has_consumer)
        find(it, overview->heartbeat || events_stall ? SEVERITY_PROBLEM : SEVERITY_WARNING,
             "events", "start `rondo run` with the consumer role", "no consumer is running, %s",
             overview->events_wait_ms ? "and runs wait for events to be applied"
                                      : "so no new event would be applied");
    else if (overview->events_wait_ms)
        find(it, events_stall ? SEVERITY_PROBLEM : SEVERITY_WARNING, "events",
             "if that stays so, read the consumers' log, or start more of them",
             "the consumers are behind, and runs wait for events to be applied");
}

/* Among many sites one is often down, so that is a problem only where it is the only site. */
static void assess_sites(const struct assessment *it)
{
    const Overview *overview = it->overview;
    unsigned named = 0;
    for (size_t i = 0; i < overview->n_held; i++) {
        const SiteView *site = overview->held[i];
        if (site->held && *it->site)
            find(it, SEVERITY_WARNING, "sites", "`rondo site release` ends the hold",
                 "the operator has held site %s since %s, so nothing is sent to it", site->site,
                 utc(it, site->held));
        if (!site->down || named == SITES_NAMED)
            continue;
        named++;
        find(it, overview->sites == 1 ? SEVERITY_PROBLEM : SEVERITY_WARNING, "sites",
             "mend the destination; Rondo probes it by itself",
             "site %s has been down since %s: %s", site->site, utc(it, site->down),
             site->down_text);
    }
    if (overview->sites_down > named)
        find(it, SEVERITY_WARNING, "sites", "`rondo site list --held` names them",
             "%u sites in all are down", overview->sites_down);
}

bool health_assess(const struct caller *caller, const char *site, Overview *overview,
                   GError **error)
{
    const struct assessment *it = &(struct assessment){caller, site, overview};
    int64_t memory_percent = 0;
    bool has_consumer = false;
    if (!measure_memory(it, &memory_percent, error) ||
        !consumer_find(caller_store(caller), &has_consumer, error))
        return false;
    const char *grow = "raise its maxmemory, or purge what is not needed";
    if (memory_percent >= 100)
        find(it, SEVERITY_PROBLEM, "redis", grow,
             "Redis is full, so no event is applied and runs wait");
    else if (memory_percent >= NEARLY_FULL_PERCENT && !caller->site)
        find(it, SEVERITY_WARNING, "redis", grow, "Redis is over %d%% full", NEARLY_FULL_PERCENT);
    if (overview->shards_rebuilding)
        find(it, overview->heartbeat ? SEVERITY_PROBLEM : SEVERITY_WARNING, "redis",
             "`rondo run` does that by itself, if Kafka answers",
             "%u of %d shards wait to be checked against Kafka", overview->shards_rebuilding,
             SHARD_COUNT);

    /* Workers cannot report while Redis is full or closed, so their silence then means nothing. */
    if (memory_percent < 100 && !(overview->shards_rebuilding && overview->heartbeat))
        assess_workers(it);
    if (memory_percent < 100)
        assess_flow(it, has_consumer);
    assess_sites(it);

    overview->healthy = overview->n_findings == 0;
    overview->severity = overview->healthy ? SEVERITY_OK : overview->findings[0]->severity;
    for (size_t i = 0; i < overview->n_findings; i++)
        ARENA_APPEND(caller->arena, overview, problems, overview->findings[i]->text);
    return true;
}

const char *health_word(Severity severity)
{
    static const char *const words[] = {
        [SEVERITY_OK] = "healthy",
        [SEVERITY_WARNING] = "needs attention",
        [SEVERITY_PROBLEM] = "unhealthy",
    };
    return words[severity];
}
