#include "control/checkup.h"

#include "control/feeds.h"
#include "control/inspection.h"
#include "control/overview.h"
#include "scheduler/series/health.h"
#include "sinks/destination.h"
#include "sinks/gravity_forms/client.h"
#include "sinks/sinks.h"

enum { FINDINGS_PER_SUBJECT = 50, FEED_PAGE = 1000 };

struct examination {
    const struct caller *caller;
    const struct checkup *checkup;
    const char *subject;
    unsigned findings; /* on this subject */
    bool sound, kafka_answers;
};

G_GNUC_PRINTF(4, 5)
static void find(struct examination *it, Severity severity, const char *mend, const char *format,
                 ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Finding finding = FINDING__INIT;
    finding.severity = severity;
    finding.subject = (char *)it->subject;
    finding.text = text;
    finding.mend = (char *)mend;
    it->sound &= severity != SEVERITY_PROBLEM;
    /* A flood of warnings must not hide a problem. */
    if (severity != SEVERITY_WARNING || ++it->findings <= FINDINGS_PER_SUBJECT)
        it->checkup->found(&finding, it->checkup->context);
}

static bool check_settings(struct examination *it, GError **error)
{
    const struct settings *settings = caller_settings(it->caller);
    if (!sinks_check_settings(settings, error))
        return false;
    find(it, SEVERITY_OK, "", "sites without a destination use the %s",
         destination_describe(it->caller->arena, settings, NULL));
    return true;
}

static bool check_kafka(struct examination *it, GError **error)
{
    const struct settings *settings = caller_settings(it->caller);
    g_autoptr(KafkaClient) client =
        kafka_open(RD_KAFKA_CONSUMER, kafka_configure(settings, NULL, error), error);
    if (!client)
        return false;
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, NULL, &metadata, KAFKA_TIMEOUT_MS);
    if (code)
        return fail(error, ERROR_UNAVAILABLE, "no broker answers at %s: %s", settings->kafka,
                    rd_kafka_err2str(code));
    it->kafka_answers = true;
    int brokers = metadata->broker_cnt;
    rd_kafka_metadata_destroy(metadata);

    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++) {
        g_autofree char *name = kafka_topic_name(settings, topic);
        g_autoptr(GError) cause = NULL;
        if (!kafka_partition_count(client, name, &cause))
            find(it, error_is_passing(cause) ? SEVERITY_WARNING : SEVERITY_PROBLEM, "", "%s",
                 cause->message);
    }
    /* With none missing, this only looks at how they are configured. */
    if (!it->findings && !kafka_ensure_topics(settings, error))
        return false;
    find(it, SEVERITY_OK, "", "%d broker%s", brokers, brokers == 1 ? " answers" : "s answer");
    return true;
}

static bool check_redis(struct examination *it, GError **error)
{
    Store *store = caller_store(it->caller);
    struct shard shards[SHARD_COUNT];
    /* The client itself refuses a server that may evict keys. */
    if (!shards_read(store, it->caller->arena, shards, error))
        return false;
    g_autoptr(GHashTable) servers = g_hash_table_new(NULL, NULL);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        const char *id = redis_replication_id(store->redis, shard, error);
        if (id && !g_hash_table_add(servers, (char *)id))
            continue;
        const char *appends =
            id ? survey_server(store, it->caller->arena, shard, "aof_enabled", error) : NULL;
        if (!appends)
            return false;
        if (strcmp(appends, "1") != 0)
            find(it, SEVERITY_WARNING, "set `appendonly yes` in redis.conf",
                 "the server of shard %u has no append-only file, so a restart means a rebuild "
                 "from Kafka",
                 shard);
    }
    unsigned count = g_hash_table_size(servers);
    find(it, SEVERITY_OK, "", "%u server%s, and no key can be evicted", count,
         count == 1 ? " answers" : "s answer");
    return true;
}

static bool check_workers(struct examination *it, GError **error)
{
    const Overview *overview = overview_read(it->caller, "", error);
    if (!overview)
        return false;
    /* Before the first start nothing is wrong yet. */
    for (size_t i = 0; i < overview->n_problems; i++)
        find(it, overview->heartbeat ? SEVERITY_PROBLEM : SEVERITY_WARNING,
             "start `rondo run`, or read its log", "%s", overview->problems[i]);
    if (overview->healthy && !overview->n_workers)
        find(it, SEVERITY_WARNING, "start `rondo run` with the worker role",
             "no worker is running, though one was a while ago");
    else if (overview->healthy)
        find(it, SEVERITY_OK, "", "the heartbeat is fresh");
    return true;
}

static bool check_events(struct examination *it, GError **error G_GNUC_UNUSED)
{
    const Lag *lag = it->kafka_answers ? overview_lag(it->caller) : NULL;
    if (lag && lag->events)
        find(it, SEVERITY_WARNING, "if that stays so, start `rondo run` with the consumer role",
             "%" G_GINT64_FORMAT " yet to be applied", (gint64)lag->events);
    else if (lag && !*lag->problem)
        find(it, SEVERITY_OK, "", "none waits to be applied");
    return true;
}

static void check_site(struct examination *it, const char *name, const Site *site)
{
    const struct settings *settings = caller_settings(it->caller);
    DestinationKind kind = site->destination ? site->destination->kind : DESTINATION_KIND_DEFAULT;
    g_autoptr(GError) cause = NULL;
    if (kind != DESTINATION_KIND_DEFAULT &&
        !destination_check(settings, name, site->destination, &cause))
        find(it, SEVERITY_PROBLEM,
             "add the key that sealed it to secret_key, or use `rondo site set --secret-file`",
             "site %s: %s", name, cause->message);
    else if (kind == DESTINATION_KIND_GRAVITY_FORMS && *it->checkup->site &&
             !gravity_forms_check(settings, name, site, &cause))
        find(it, SEVERITY_PROBLEM, "", "site %s: %s", name, cause->message);
    if (site->held_ms)
        find(it, SEVERITY_WARNING, "`rondo site release` ends the hold", "site %s is held", name);
    if (site_is_down(site))
        find(it, SEVERITY_WARNING, "mend the destination; Rondo probes it by itself",
             "site %s is down (%s)", name, site->health->reason);
}

static bool check_sites(struct examination *it, GError **error)
{
    const char *only = it->checkup->site;
    g_autoptr(GArray) sites = caller_site_records(it->caller, only, error);
    if (!sites)
        return false;
    if (*only && !sites->len)
        return fail(error, ERROR_NOT_FOUND, "there is no site %s", only);
    for (size_t i = 0; i < sites->len; i++) {
        const struct stored *stored = &g_array_index(sites, struct stored, i);
        check_site(it, stored->site, stored->message);
    }
    find(it, SEVERITY_OK, "", "looked at %u", sites->len);
    return true;
}

static bool check_feeds(struct examination *it, GError **error)
{
    FeedQuery query = FEED_QUERY__INIT;
    query.site = (char *)it->checkup->site;
    query.limit = FEED_PAGE;
    size_t count = 0;
    do {
        g_autoptr(Arena) arena = arena_new();
        const FeedPage *page =
            feeds_list(&(struct caller){it->caller->control, arena}, &query, error);
        if (!page)
            return false;
        for (size_t i = 0; i < page->n_feeds; i++) {
            const FeedView *view = page->feeds[i];
            for (size_t k = 0; k < view->n_warnings; k++)
                find(it, *view->schedule ? SEVERITY_WARNING : SEVERITY_PROBLEM,
                     "save it with a zone such as America/New_York, then `rondo series apply`",
                     "feed %s/%s/%s: %s", view->site, view->form, view->feed->feed,
                     view->warnings[k]);
        }
        count += page->n_feeds;
        query.cursor = arena_strdup(it->caller->arena, page->cursor);
    } while (*query.cursor);
    find(it, SEVERITY_OK, "", "looked at %zu", count);
    return true;
}

static bool check_members(struct examination *it, GError **error)
{
    static const char *const words[MEMBER_FAULT_COUNT] = {
        [MEMBER_MISSING] = "neither due nor claimed",
        [MEMBER_DOUBLE] = "both due and claimed",
        [MEMBER_MISPLACED] = "due at another time than the record says",
        [MEMBER_STRAY] = "due without a target",
        [MEMBER_DAMAGED] = "with a record that cannot be read",
    };
    struct inspection result = {0};
    if (!inspection_run(it->caller, it->checkup->site, it->checkup->repair, &result, error))
        return false;
    bool sound = true;
    for (int fault = MEMBER_SOUND + 1; fault < MEMBER_FAULT_COUNT; fault++) {
        const char *mend =
            it->checkup->repair ? "they are put back; check again" : "run `rondo check --repair`";
        if (fault == MEMBER_DAMAGED)
            mend = "`rondo restore` reads the records from Kafka again";
        if (result.counts[fault])
            find(it, SEVERITY_PROBLEM, mend, "%zu series %s, such as %s", result.counts[fault],
                 words[fault], result.examples[fault]);
        sound &= !result.counts[fault];
    }
    if (sound)
        find(it, SEVERITY_OK, "", "%zu series, each in its place", result.series);
    return true;
}

static const struct {
    const char *subject;
    bool (*check)(struct examination *it, GError **error);
    const char *mend; /* if it cannot finish */
    bool is_vital;    /* those after it need it */
} checks[] = {
    {"settings", check_settings, "correct the setting"},
    {"kafka", check_kafka, "start Kafka, or correct the kafka setting and its -X properties"},
    {"redis", check_redis, "start or configure Redis, or correct the redis setting", true},
    {"workers", check_workers, "", true},
    {"events", check_events, ""},
    {"sites", check_sites, "", true},
    {"feeds", check_feeds, "", true},
    {"members", check_members, ""},
};

bool checkup_run(const struct caller *caller, const struct checkup *checkup)
{
    struct examination it = {caller, checkup, .sound = true};
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        g_autoptr(GError) error = NULL;
        it.subject = checks[i].subject;
        it.findings = 0;
        bool finished = checks[i].check(&it, &error);
        unsigned findings = it.findings;
        it.findings = 0;
        if (findings > FINDINGS_PER_SUBJECT)
            find(&it, SEVERITY_WARNING, "", "and %u more warnings",
                 findings - FINDINGS_PER_SUBJECT);
        if (!finished)
            find(&it, error_is(error, ERROR_REBUILDING) ? SEVERITY_WARNING : SEVERITY_PROBLEM,
                 checks[i].mend, "%s", error->message);
        if (!finished && checks[i].is_vital)
            break;
    }
    return it.sound;
}
