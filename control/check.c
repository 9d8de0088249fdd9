/* `rondo check`: the settings, Kafka, Redis, the sites, the feeds and the members. */
#include "control/access.h"
#include "control/overview.h"
#include "ledger/ledger.h"
#include "scheduler/series/health.h"
#include "scheduler/store/survey.h"
#include "scheduler/store/txn.h"
#include "sinks/destination.h"
#include "sinks/endpoint.h"
#include "sinks/gravity_forms/client.h"
#include "sinks/sinks.h"

enum { FINDINGS_PER_SUBJECT = 50, FEED_PAGE = 1000, SITES_AT_ONCE = 500, AUDITS_AT_ONCE = 25 };

struct checking {
    const struct caller *caller;
    const struct check_request *request;
    const char *subject;
    unsigned findings; /* on this subject */
    bool sound, kafka_answers;
};

G_GNUC_PRINTF(4, 5)
static void find(struct checking *it, Severity severity, const char *mend, const char *format, ...)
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
        it->request->found(&finding, it->request->context);
}

static bool check_settings(struct checking *it, GError **error)
{
    const struct settings *settings = caller_settings(it->caller);
    if (!sinks_check_settings(settings, error))
        return false;
    find(it, SEVERITY_OK, "", "sites without a destination use the %s",
         destination_describe(it->caller->arena, settings, NULL));
    return true;
}

static bool check_kafka(struct checking *it, GError **error)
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
    /* No topic is missing, so this creates none and only checks their configuration. */
    if (!it->findings) {
        if (!kafka_ensure_topics(settings, error) || !kafka_check_rights(settings, error))
            return false;
        g_autofree char *warning = kafka_replication_warning(client, settings);
        if (warning)
            find(it, SEVERITY_WARNING, "", "%s", warning);
    }
    find(it, SEVERITY_OK, "", "%d broker%s", brokers, brokers == 1 ? " answers" : "s answer");
    return true;
}

static bool check_server(struct checking *it, unsigned shard, const char *name, GError **error)
{
    Store *store = caller_store(it->caller);
    Arena *arena = it->caller->arena;
    const char *appends = survey_server(store, arena, shard, "aof_enabled", error);
    const char *policy =
        appends ? survey_server(store, arena, shard, "maxmemory_policy", error) : NULL;
    if (!policy)
        return false;
    if (strcmp(appends, "1") != 0)
        find(it, SEVERITY_WARNING, "set `appendonly yes` in redis.conf",
             "%s has no append-only file, so a restart means a rebuild from Kafka", name);
    if (!*policy)
        find(it, SEVERITY_WARNING, "see in the host's settings that it is not an allkeys policy",
             "%s does not show its eviction policy", name);
    return true;
}

static bool check_redis(struct checking *it, GError **error)
{
    Store *store = caller_store(it->caller);
    struct shard shards[SHARD_COUNT];
    /* The client itself refuses a server that may evict keys. */
    if (!shards_read(store, shards, error))
        return false;
    g_autoptr(GHashTable) servers = g_hash_table_new(NULL, NULL);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        const char *name = redis_server_name(store->redis, shard, error);
        if (!name ||
            (g_hash_table_add(servers, (char *)name) && !check_server(it, shard, name, error)))
            return false;
    }
    unsigned count = g_hash_table_size(servers);
    find(it, SEVERITY_OK, "", "%u server%s", count, count == 1 ? " answers" : "s answer");
    return true;
}

static bool check_health(struct checking *it, GError **error G_GNUC_UNUSED)
{
    const Overview *overview = overview_read(it->caller, it->request->site, NULL);
    if (!overview)
        return true; /* the check of Redis or of the sites says why */
    find(it, overview->severity, "", "%s", health_word(overview->severity));
    for (size_t i = 0; i < overview->n_findings; i++)
        it->request->found(overview->findings[i], it->request->context);
    return true;
}

static bool check_events(struct checking *it, GError **error G_GNUC_UNUSED)
{
    const Lag *lag = it->kafka_answers ? overview_lag(it->caller) : NULL;
    if (lag && lag->events)
        find(it, SEVERITY_WARNING, "if that stays so, start `rondo run` with the consumer role",
             "%" G_GINT64_FORMAT " yet to be applied", (gint64)lag->events);
    else if (lag && !*lag->problem)
        find(it, SEVERITY_OK, "", "none waits to be applied");
    return true;
}

static bool has_active_feed(const Form *form)
{
    for (size_t i = 0; i < form->n_feeds; i++)
        if (form->feeds[i]->active)
            return true;
    return false;
}

static bool check_gravity_forms(struct checking *it, const char *name, const Site *site,
                                GError **error)
{
    Arena *arena = it->caller->arena;
    g_autoptr(GravityFormsClient) client =
        gravity_forms_client_new(caller_settings(it->caller), name, site, false, error);
    if (!client || !gravity_forms_check(client, error))
        return false;
    if (gravity_forms_has_companion(client))
        return true;
    g_autoptr(GArray) forms =
        survey_forms(caller_store(it->caller), arena, (struct names){(char **)&name, 1}, "", error);
    for (guint i = 0; forms && i < forms->len; i++) {
        const struct stored *form = &g_array_index(forms, struct stored, i);
        const char *trouble = has_active_feed(form->message)
                                  ? gravity_forms_mail_trouble(client, arena, form->id)
                                  : NULL;
        if (trouble)
            find(it, SEVERITY_WARNING, "install Rondo's WordPress plugin on the site",
                 "site %s, form %s: %s", name, form->id, trouble);
    }
    return forms != NULL;
}

static bool check_ledger(struct checking *it, GError **error)
{
    const struct settings *settings = caller_settings(it->caller);
    if (!settings->ledger)
        return true;
    int64_t week_ago_ms = (g_get_real_time() - 7 * G_TIME_SPAN_DAY) / 1000;
    g_autoptr(GPtrArray) warnings =
        ledger_read_warnings(settings, it->caller->arena, week_ago_ms, error);
    for (guint i = 0; warnings && i < warnings->len; i++)
        find(it, SEVERITY_WARNING, "keep a process with the role ledger running; see its log", "%s",
             (char *)warnings->pdata[i]);
    if (warnings && !warnings->len)
        find(it, SEVERITY_OK, "", "PostgreSQL answers, and the ledger is up to date");
    return warnings != NULL;
}

static void check_notify(struct checking *it, const char *name, const Site *site)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Endpoint) endpoint =
        endpoint_open_notify(caller_settings(it->caller), name, site, &cause);
    if (!endpoint)
        find(it, SEVERITY_PROBLEM, "use `rondo site set --notify-secret-file`",
             "site %s gets no notifications: %s", name, cause->message);
}

static void check_site(struct checking *it, const char *name, const Site *site)
{
    const struct settings *settings = caller_settings(it->caller);
    DestinationKind kind = site->destination ? site->destination->kind : DESTINATION_KIND_DEFAULT;
    g_autoptr(GError) cause = NULL;
    if (kind != DESTINATION_KIND_DEFAULT &&
        !destination_check(settings, name, site->destination, &cause))
        find(it, SEVERITY_PROBLEM,
             "add the key that sealed it to secret_key, or use `rondo site set --secret-file`",
             "site %s: %s", name, cause->message);
    else if (kind == DESTINATION_KIND_GRAVITY_FORMS && *it->request->site &&
             !check_gravity_forms(it, name, site, &cause))
        find(it, SEVERITY_PROBLEM, "", "site %s: %s", name, cause->message);
    if (site->notify)
        check_notify(it, name, site);
    if (site->held_ms)
        find(it, SEVERITY_WARNING, "`rondo site release` ends the hold", "site %s is held", name);
    if (site_is_down(site))
        find(it, SEVERITY_WARNING, "mend the destination; Rondo probes it by itself",
             "site %s is down (%s)", name, site->health->reason);
}

static bool check_sites(struct checking *it, GError **error)
{
    const char *only = it->request->site;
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

static bool check_feeds(struct checking *it, GError **error)
{
    FeedQuery query = FEED_QUERY__INIT;
    query.site = (char *)it->request->site;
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

/* Every series with a target must have exactly one member, due or claimed. That is tested from
 * both sides, a page at a time: by walking a site's records, and then its due set. */
struct walk {
    const struct caller *caller;
    bool repair;
    GHashTable *faulty; /* series, so that none is counted twice */
    size_t series, counts[MEMBER_FAULT_COUNT];
    const char *examples[MEMBER_FAULT_COUNT];
};

static bool place_again(Txn *txn, void *context, G_GNUC_UNUSED GError **error)
{
    const struct names *series = context;
    for (size_t i = 0; i < series->count; i++)
        txn_row(txn, KIND_SERIES, series->items[i]);
    for (size_t i = 0; i < series->count; i++)
        txn_place(txn, txn_row(txn, KIND_SERIES, series->items[i]));
    return true;
}

static bool inspect(struct walk *walk, Arena *arena, const struct audit *audit, GError **error)
{
    struct names faulty = {ARENA_ARRAY(arena, char *, audit->members.count)};
    for (size_t i = 0; i < audit->members.count; i++) {
        enum member_fault fault = audit->faults[i];
        char *name = fault ? arena_join(arena, audit->site, "/", audit->members.items[i]) : NULL;
        if (!name || !g_hash_table_add(walk->faulty, g_strdup(name)))
            continue;
        faulty.items[faulty.count++] = name;
        if (walk->counts[fault]++ == 0)
            walk->examples[fault] = arena_strdup(walk->caller->arena, name);
    }
    walk->series += audit->feed ? audit->members.count : 0;
    return !walk->repair || !faulty.count ||
           caller_write(walk->caller, shard_of(audit->site), place_again, &faulty, error);
}

/* Of struct audit: each feed and each due set of these sites. */
static GArray *plan_audits(Store *store, Arena *arena, struct names sites, GError **error)
{
    g_autoptr(GArray) forms = survey_forms(store, arena, sites, "", error);
    if (!forms)
        return NULL;
    GArray *audits = g_array_new(false, false, sizeof(struct audit));
    for (size_t i = 0; i < sites.count; i++)
        g_array_append_vals(audits, &(struct audit){sites.items[i]}, 1);
    for (size_t i = 0; i < forms->len; i++) {
        const struct stored *stored = &g_array_index(forms, struct stored, i);
        const Form *form = stored->message;
        for (size_t k = 0; k < form->n_feeds; k++)
            if (form->feeds[k]->feed)
                g_array_append_vals(
                    audits, &(struct audit){stored->site, stored->id, form->feeds[k]->feed->feed},
                    1);
    }
    return audits;
}

static bool walk_sites(struct walk *walk, struct names sites, GError **error)
{
    Store *store = caller_store(walk->caller);
    g_autoptr(Arena) plans = arena_new();
    g_autoptr(GArray) audits = plan_audits(store, plans, sites, error);
    while (audits && audits->len) {
        g_autoptr(Arena) arena = arena_new();
        unsigned first = audits->len - MIN(audits->len, AUDITS_AT_ONCE), unfinished = first;
        struct audit *all = (struct audit *)audits->data;
        if (!audits_advance(store, arena, all + first, audits->len - first, error))
            return false;
        for (unsigned i = first; i < audits->len; i++) {
            if (!inspect(walk, arena, &all[i], error))
                return false;
            if (all[i].cursor)
                all[unfinished++] = all[i];
        }
        g_array_set_size(audits, unfinished);
    }
    return audits != NULL;
}

static bool check_members(struct checking *it, GError **error)
{
    static const char *const words[MEMBER_FAULT_COUNT] = {
        [MEMBER_MISSING] = "neither due nor claimed",
        [MEMBER_DOUBLE] = "both due and claimed",
        [MEMBER_MISPLACED] = "due at another time than the record says",
        [MEMBER_STRAY] = "due without a target",
        [MEMBER_DAMAGED] = "with a record that cannot be read",
    };
    g_autoptr(GHashTable) faulty = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct walk walk = {it->caller, it->request->repair, faulty};
    struct names sites;
    if (!caller_sites(it->caller, it->request->site, it->caller->arena, &sites, error))
        return false;
    for (size_t first = 0; first < sites.count; first += SITES_AT_ONCE) {
        struct names some = {sites.items + first, MIN(sites.count - first, SITES_AT_ONCE)};
        if (!walk_sites(&walk, some, error))
            return false;
    }
    bool sound = true;
    for (int fault = MEMBER_SOUND + 1; fault < MEMBER_FAULT_COUNT; fault++) {
        const char *mend =
            it->request->repair ? "they are put back; check again" : "run `rondo check --repair`";
        if (fault == MEMBER_DAMAGED)
            mend = "`rondo restore` reads the records from Kafka again";
        if (walk.counts[fault])
            find(it, SEVERITY_PROBLEM, mend, "%zu series %s, such as %s", walk.counts[fault],
                 words[fault], walk.examples[fault]);
        sound &= !walk.counts[fault];
    }
    if (sound)
        find(it, SEVERITY_OK, "", "%zu series, each in its place", walk.series);
    return true;
}

static const struct {
    const char *subject;
    bool (*check)(struct checking *it, GError **error);
    const char *mend; /* if it cannot finish */
    bool is_vital;    /* if it cannot finish, the later checks are left out */
} checks[] = {
    {"health", check_health, ""},
    {"settings", check_settings, "correct the setting"},
    {"kafka", check_kafka, "start Kafka, or correct the kafka setting and its -X properties"},
    {"ledger", check_ledger, "start PostgreSQL, or correct the ledger setting"},
    {"redis", check_redis, "start or configure Redis, or correct the redis setting", true},
    {"events", check_events, ""},
    {"sites", check_sites, "", true},
    {"feeds", check_feeds, "", true},
    {"members", check_members, ""},
};

bool check_run(const struct caller *caller, const struct check_request *request)
{
    struct checking it = {caller, request, .sound = true};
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
