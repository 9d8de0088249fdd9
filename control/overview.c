#include "control/overview.h"

#include "control/view.h"
#include "proto/instant.h"
#include "runtime/reader.h"
#include "scheduler/series/health.h"
#include "scheduler/store/queue.h"

enum { LOAD_DAYS = 14, HELD_SHOWN = 100, REJECTIONS_SHOWN = 50, DATE_LENGTH = 10 };

static bool add_shards(const struct caller *caller, const char *scope, Overview *overview,
                       GError **error)
{
    struct shard shards[SHARD_COUNT] = {0};
    if (!shards_read(caller_store(caller), shards, error))
        return false;
    overview->time = store_now_ms(caller_store(caller), 0);
    overview->heartbeat = INT64_MAX;
    for (unsigned i = 0; i < SHARD_COUNT; i++) {
        if (*scope && i != shard_of(scope))
            continue;
        overview->heartbeat = MIN(overview->heartbeat, shards[i].heartbeat_ms);
        overview->shards_rebuilding += !shards[i].open;
        overview->events_wait_ms = MAX(overview->events_wait_ms, shards[i].events_wait_ms);
        overview->jobs += *scope ? 0 : shards[i].jobs;
        if (shards[i].outbox_since_ms)
            overview->outbox_age_ms =
                MAX(overview->outbox_age_ms, overview->time - shards[i].outbox_since_ms);
    }
    return true;
}

static bool add_deployment(const struct caller *caller, Overview *overview, GError **error)
{
    Arena *arena = caller->arena;
    int64_t today = overview->time / 1000 / DAY_S;
    uint32_t load[LOAD_DAYS] = {0};
    overview->counts = ARENA_NEW(arena, Counts, COUNTS__INIT);
    if (!survey_totals(caller_store(caller), overview->counts, today, load, LOAD_DAYS, error))
        return false;
    for (int i = 0; i < LOAD_DAYS; i++) {
        DayLoad *day = ARENA_NEW(arena, DayLoad, DAY_LOAD__INIT);
        day->date = view_time(arena, "", (today + i) * DAY_S * 1000);
        day->date[DATE_LENGTH] = '\0';
        day->targets = load[i];
        ARENA_APPEND(arena, overview, load, day);
    }
    return true;
}

static int64_t earlier(int64_t a_ms, int64_t b_ms)
{
    return a_ms && b_ms ? MIN(a_ms, b_ms) : MAX(a_ms, b_ms);
}

static void add_site(const struct caller *caller, const struct stored *stored,
                     struct arrears arrears, Overview *overview)
{
    const Site *site = stored->message;
    overview->backlog += arrears.count;
    overview->oldest_due = earlier(overview->oldest_due, arrears.oldest_ms);
    overview->sites_held += site->held_ms != 0;
    overview->sites_down += site_is_down(site);
    if (!site->held_ms && !site_is_down(site))
        overview->oldest_servable = earlier(overview->oldest_servable, arrears.oldest_ms);
    else if (overview->n_held < HELD_SHOWN)
        ARENA_APPEND(caller->arena, overview, held, view_site(caller, stored->site, site));
}

static bool add_sites(const struct caller *caller, const GArray *sites, Overview *overview,
                      GError **error)
{
    Store *store = caller_store(caller);
    const struct stored *all = (const struct stored *)sites->data;
    struct names names = {ARENA_ARRAY(caller->arena, char *, sites->len), sites->len};
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = all[i].site;
    const struct arrears *arrears =
        queue_arrears(store, caller->arena, names, overview->time, error);
    g_autoptr(GArray) claimed = arrears ? queue_claimed(store, caller->arena, names, error) : NULL;
    if (!claimed)
        return false;
    overview->sites = sites->len;
    overview->in_flight = claimed->len;
    for (size_t i = 0; i < names.count; i++)
        add_site(caller, &all[i], arrears[i], overview);
    return true;
}

Overview *overview_read(const struct caller *caller, const char *site, GError **error)
{
    Arena *arena = caller->arena;
    Store *store = caller_store(caller);
    char *scope = (char *)caller_scope(caller, site, error);
    Overview *overview = ARENA_NEW(arena, Overview, OVERVIEW__INIT);
    if (!scope || (*scope && !caller_refuse_unknown(caller, scope, error)) ||
        !add_shards(caller, scope, overview, error))
        return NULL;
    g_autoptr(GArray) sites = caller_site_records(caller, scope, error);
    if (!sites || !add_sites(caller, sites, overview, error) ||
        !survey_rejections(store, arena, scope, REJECTIONS_SHOWN, overview, error) ||
        !survey_workers(store, arena, overview, error) ||
        !health_assess(caller, scope, overview, error))
        return NULL;
    if (!*scope)
        return add_deployment(caller, overview, error) ? overview : NULL;
    overview->n_workers = 0;
    overview->counts = survey_counts(store, arena, (struct names){&scope, 1}, error);
    return overview->counts ? overview : NULL;
}

/* A shard's position lags while a partition has no events for that shard. So the highest of the
 * shards' positions is taken as the consumer's. */
static bool read_positions(Store *store, int64_t *offsets, int count, GError **error)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        g_autoptr(Txn) txn = txn_new(store, shard, TXN_PLAIN);
        struct row **rows = ARENA_ARRAY(txn_arena(txn), struct row *, count);
        for (int i = 0; i < count; i++)
            rows[i] = txn_row(txn, KIND_POSITION, arena_printf(txn_arena(txn), "%d", i));
        if (!txn_fetch(txn, error))
            return false;
        for (int i = 0; i < count; i++) {
            const Position *position = txn_get(txn, rows[i]);
            offsets[i] = MAX(offsets[i], position ? position->offset : 0);
        }
    }
    return true;
}

static bool measure_lag(const struct caller *caller, int64_t *events, GError **error)
{
    g_autoptr(Reader) reader = reader_new(caller_settings(caller), TOPIC_EVENTS, error);
    if (!reader)
        return false;
    int count = reader_partition_count(reader);
    g_autofree int64_t *offsets = g_new0(int64_t, count);
    if (!read_positions(caller_store(caller), offsets, count, error))
        return false;
    for (int i = 0; i < count; i++) {
        int64_t low = 0, high = 0;
        if (!reader_bounds(reader, i, &low, &high, error))
            return false;
        /* A position past the end is of a topic that has since been re-created. */
        *events += high - (offsets[i] > high ? low : MAX(offsets[i], low));
    }
    return true;
}

Lag *overview_lag(const struct caller *caller)
{
    g_autoptr(GError) error = NULL;
    Lag *lag = ARENA_NEW(caller->arena, Lag, LAG__INIT);
    if (!caller_is_operator(caller, "see the lag", &error) ||
        !measure_lag(caller, &lag->events, &error)) {
        lag->events = 0;
        lag->problem = arena_strdup(caller->arena, error->message);
    }
    return lag;
}
