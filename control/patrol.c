/* The calls that Rondo makes to Gravity Forms sites by itself. A visit to a site makes one request
 * at a time, and then goes to the end of the line, so a slow site holds up no other. */
#include "control/parents.h"

#include "control/access.h"
#include "control/intake.h"
#include "runtime/log.h"
#include "runtime/stop.h"
#include "scheduler/series/health.h"
#include "scheduler/store/context.h"
#include "sinks/gravity_forms/client.h"

enum {
    DRAIN_EVERY_MS = 5 * 60 * 1000,
    PLAN_EVERY_MS = 1000,
    PAUSE_MS = 100, /* also the least time between a visit's requests */
    IN_FLIGHT_MAX = 64,
    PAGE = 200,
};

struct patrol {
    Control *control;
    Store *store;
    Http *http;
    GQueue waiting;     /* visits */
    GHashTable *visits; /* all that are waiting or in flight, by their key */
    int64_t plan_us;
    int64_t drains[SHARD_COUNT], sweeps[SHARD_COUNT]; /* the last round of each that it has seen */
};

struct visit {
    struct patrol *patrol;
    char *key, *site;
    Endpoint *endpoint;
    int64_t gap_us, next_us;
    Arena *arena; /* of the present page */

    /* The rest is for a look at parents. */
    Status status; /* STATUS_UNSPECIFIED for a drain */
    char *cursor;
    GArray *parents; /* of struct name: what is left of the page. The last is being asked for */
};

static void visit_free(void *pointer)
{
    struct visit *visit = pointer;
    endpoint_unref(visit->endpoint);
    arena_free(visit->arena);
    g_array_unref(visit->parents);
    g_free(visit->key);
    g_free(visit->site);
    g_free(visit->cursor);
    g_free(visit);
}

static void visit_end(struct visit *visit)
{
    g_hash_table_remove(visit->patrol->visits, visit->key);
}

static void visit_add(struct patrol *patrol, const char *name, const Site *site, Status status)
{
    g_autofree char *key = g_strdup_printf("%d/%s", status, name);
    Endpoint *endpoint =
        g_hash_table_contains(patrol->visits, key)
            ? NULL
            : endpoint_open(patrol->store->settings, name, site->destination, NULL);
    if (!endpoint)
        return;
    struct visit *visit = g_new(struct visit, 1);
    *visit = (struct visit){.patrol = patrol,
                            .key = g_steal_pointer(&key),
                            .site = g_strdup(name),
                            .endpoint = endpoint,
                            .gap_us = MAX(PAUSE_MS * G_TIME_SPAN_MILLISECOND,
                                          site->rate ? G_USEC_PER_SEC / site->rate : 0),
                            .arena = arena_new(),
                            .status = status,
                            .cursor = g_strdup(""),
                            .parents = g_array_new(false, false, sizeof(struct name))};
    g_hash_table_insert(patrol->visits, visit->key, visit);
    g_queue_push_tail(&patrol->waiting, visit);
}

/* Whether the round is new, and no other process has begun it. Its number is the duty's token. */
static bool begins_round(Store *store, unsigned shard, enum duty duty, int64_t round,
                         int64_t *known)
{
    g_autofree char *token = g_strdup_printf("%" G_GINT64_FORMAT, round);
    bool was_begun = false;
    if (round == *known || !shard_take(store, shard, duty, token, 1, &was_begun, NULL))
        return false;
    *known = round;
    return !was_begun;
}

static void plan(struct patrol *patrol)
{
    Store *store = patrol->store;
    g_autoptr(Arena) arena = arena_new();
    struct shard shards[SHARD_COUNT];
    bool drains[SHARD_COUNT] = {0}, looks[SHARD_COUNT] = {0}, any = false;
    shards_read(store, shards, NULL);
    for (unsigned i = 0; i < SHARD_COUNT; i++) {
        if (!shards[i].open)
            continue;
        int64_t round = store_now_ms(store, i) / DRAIN_EVERY_MS;
        looks[i] = begins_round(store, i, DUTY_PARENTS, shards[i].sweep_ms, &patrol->sweeps[i]);
        drains[i] = begins_round(store, i, DUTY_DRAIN, round, &patrol->drains[i]) || looks[i];
        any |= drains[i];
    }
    g_autoptr(GArray) sites = any ? survey_sites(store, arena, NULL) : NULL;
    for (guint i = 0; sites && i < sites->len; i++) {
        const struct stored *stored = &g_array_index(sites, struct stored, i);
        const Site *site = stored->message;
        if (!site_is_gravity_forms(site) || site->held_ms || site->purging || site_is_down(site))
            continue;
        if (site->companion && drains[shard_of(stored->site)])
            visit_add(patrol, stored->site, site, STATUS_UNSPECIFIED);
        if (looks[shard_of(stored->site)])
            visit_add(patrol, stored->site, site, STATUS_PAUSED);
    }
}

/* Takes the parents that still have values from the next page of series. The statuses from paused
 * to canceled are all but active. */
static bool read_page(struct visit *visit, GError **error)
{
    arena_free(visit->arena);
    visit->arena = arena_new();
    struct caller caller = {.control = visit->patrol->control, .arena = visit->arena};
    SeriesQuery query = SERIES_QUERY__INIT;
    query.site = visit->site;
    query.status = visit->status;
    query.limit = PAGE;
    query.cursor = visit->cursor;
    const SeriesPage *page = listing_read(&caller, &query, error);
    if (!page)
        return false;
    g_free(visit->cursor);
    visit->cursor = g_strdup(page->cursor);
    visit->status += !*page->cursor;

    g_autoptr(Txn) txn = txn_new(visit->patrol->store, shard_of(visit->site), TXN_PLAIN);
    struct name *names = ARENA_ARRAY(visit->arena, struct name, page->n_series);
    for (size_t i = 0; i < page->n_series; i++) {
        if (!name_parse(visit->arena, page->series[i]->series, &names[i], error))
            return false;
        parent_row(txn, &names[i]);
    }
    for (size_t i = 0; i < page->n_series; i++) {
        const Parent *parent = txn_get(txn, parent_row(txn, &names[i]));
        if (parent && parent->n_values)
            g_array_append_val(visit->parents, names[i]);
    }
    return txn_fetch(txn, error);
}

static const struct name *last_parent(const struct visit *visit)
{
    return &g_array_index(visit->parents, struct name, visit->parents->len - 1);
}

static bool publish_deletion(struct visit *visit, GError **error)
{
    const struct name *name = last_parent(visit);
    EntryDeleted deleted = ENTRY_DELETED__INIT;
    deleted.entry = name->entry;
    Event event = EVENT__INIT;
    event.site = name->site;
    event.form = name->form;
    event.body_case = EVENT__BODY_ENTRY_DELETED;
    event.entry_deleted = &deleted;
    Publisher *publisher = control_publisher(visit->patrol->control, error);
    return publisher && intake_submit(visit->arena, publisher, &event, error);
}

static void give_up(struct visit *visit, const char *why)
{
    log_warning("the sweep stopped looking for deleted parents on site %s: %s", visit->site, why);
    visit_end(visit);
}

static void on_parent(void *owner, const struct reply *reply)
{
    struct visit *visit = owner;
    g_autoptr(GError) error = NULL;
    if (api_entry_is_gone(reply) && !publish_deletion(visit, &error)) {
        give_up(visit, error->message);
    } else if (!reply->response->status || reply->response->status == 401 ||
               reply->response->status == 429 || reply->response->status > 500) {
        give_up(visit, reply->answer.reason);
    } else {
        g_array_set_size(visit->parents, visit->parents->len - 1);
        visit->next_us = g_get_monotonic_time() + visit->gap_us;
        g_queue_push_tail(&visit->patrol->waiting, visit);
    }
}

/* The site's administrators see a notice if its outbox is stuck. */
static void on_drained(void *visit, G_GNUC_UNUSED const struct reply *reply)
{
    visit_end(visit);
}

static void step(struct visit *visit)
{
    struct api_request call = {.http = visit->patrol->http,
                               .endpoint = visit->endpoint,
                               .arena = visit->arena,
                               .owner = visit};
    g_autoptr(GError) error = NULL;
    if (visit->status == STATUS_UNSPECIFIED) {
        call.route = COMPANION_ROUTE;
        call.content_type = "application/json";
        call.body = "";
        call.done = on_drained;
        api_start(&call);
    } else if (visit->parents->len > 0) {
        call.route = arena_printf(call.arena, "entries/%s?_field_ids=id",
                                  api_escape(call.arena, last_parent(visit)->entry));
        call.done = on_parent;
        api_start(&call);
    } else if (visit->status > STATUS_CANCELED) {
        visit_end(visit);
    } else if (read_page(visit, &error)) {
        g_queue_push_tail(&visit->patrol->waiting, visit);
    } else {
        give_up(visit, error->message);
    }
}

static guint in_flight(struct patrol *patrol)
{
    return g_hash_table_size(patrol->visits) - patrol->waiting.length;
}

static void go_round(struct patrol *patrol)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us >= patrol->plan_us) {
        patrol->plan_us = now_us + PLAN_EVERY_MS * G_TIME_SPAN_MILLISECOND;
        plan(patrol);
    }
    for (guint left = patrol->waiting.length; left > 0 && in_flight(patrol) < IN_FLIGHT_MAX;
         left--) {
        struct visit *visit = g_queue_pop_head(&patrol->waiting);
        if (visit->next_us <= now_us)
            step(visit);
        else
            g_queue_push_tail(&patrol->waiting, visit);
    }
    http_wait(patrol->http, PAUSE_MS * G_TIME_SPAN_MILLISECOND);
}

bool patrol_run(const struct settings *settings, GError **error)
{
    g_autoptr(Control) control = control_new(settings, error);
    Http *http = control ? http_new(settings->request_timeout_ms, IN_FLIGHT_MAX, error) : NULL;
    if (!http)
        return false;
    g_autoptr(GHashTable) visits = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, visit_free);
    struct patrol patrol = {control, control_store(control), http, .visits = visits};
    while (!stop_requested())
        go_round(&patrol);
    while (in_flight(&patrol) > 0)
        http_wait(http, G_USEC_PER_SEC);
    g_queue_clear(&patrol.waiting);
    http_free(http);
    return true;
}
