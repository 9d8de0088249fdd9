#include "scheduler/jobs.h"

#include "runtime/log.h"
#include "scheduler/events.h"
#include "scheduler/lives.h"
#include "scheduler/store/scan.h"
#include "scheduler/visits.h"

#include <string.h>

/* A page of this size keeps the commit script to a few milliseconds. */
enum { PAGE_RECORDS = 400, TURN_US = 100 * 1000 };

/* A job's id is STAMP, then + if it does an event's work and : if not, then the site. */
enum { STAMP_DIGITS = 16 };

static const char *site_of(const char *id)
{
    return strlen(id) > STAMP_DIGITS ? id + STAMP_DIGITS + 1 : "";
}

Job *job_add(Txn *txn, JobKind kind, const char *site, const char *form, const char *feed)
{
    Arena *arena = txn_arena(txn);
    Job *job = ARENA_NEW(arena, Job, JOB__INIT);
    job->kind = kind;
    job->created_ms = txn_now_ms(txn);
    job->site = arena_strdup(arena, site);
    Place first = form[0] ? PLACE_FORM : site[0] ? PLACE_SITE : PLACE_SITES;
    tour_push(&(struct tour){txn, job}, first, site, form, feed);

    bool has_event = kind == JOB_KIND_ACTION || kind == JOB_KIND_PURGE;
    char *id = NULL;
    do /* another process may have used the stamp */
        id = arena_printf(arena, "%0*" G_GINT64_MODIFIER "x%c%s", STAMP_DIGITS,
                          (guint64)txn_stamp_us(txn), has_event ? '+' : ':', site);
    while (txn_size(txn, txn_row(txn, KIND_JOB, id)));
    txn_put(txn, txn_row(txn, KIND_JOB, id), job);
    if (has_event) {
        struct page *ids = txn_jobs(txn);
        ids->fields = arena_extend(arena, ids->fields, ids->count);
        ids->fields[ids->count++] = id;
    }
    return job;
}

bool job_has_event(Txn *txn, const char *site)
{
    struct page ids = *txn_jobs(txn);
    for (size_t i = 0; i < ids.count; i++)
        if (strcmp(site_of(ids.fields[i]), site) == 0 && ids.fields[i][STAMP_DIGITS] == '+')
            return true;
    return false;
}

static void finish(const struct tour *tour)
{
    const Job *job = tour->job;
    if (job->kind == JOB_KIND_PURGE) {
        Site *site = site_read(tour->txn, job->site);
        site->purging = false;
        txn_put(tour->txn, txn_row(tour->txn, KIND_SITE, job->site), site);
    }
    if (!tour->verdict)
        return;
    char *key = arena_join(txn_arena(tour->txn), job->site, "/", job->event->form);
    struct arrival arrival = {job->event, job->partition, job->offset,
                              .key = {strlen(key), (uint8_t *)key}};
    event_finish(tour->txn, &arrival, tour->verdict);
}

static Verdict *open_verdict(Txn *txn, const Job *job)
{
    struct row *row = txn_row(txn, KIND_VERDICT, job->site, job->event->id);
    Verdict *verdict = txn_get(txn, row);
    if (!verdict) {
        verdict = ARENA_NEW(txn_arena(txn), Verdict, VERDICT__INIT);
        verdict->time = job->created_ms;
    }
    txn_put(txn, row, verdict);
    return verdict;
}

static bool is_whole(const Job *job)
{
    if (job->kind == JOB_KIND_ACTION)
        return job->event && job->event->body_case == EVENT__BODY_ACTION;
    return job->kind != JOB_KIND_PURGE || job->event;
}

/* On another server a cursor would skip records. A second visit to one does no harm. */
static void check_cursors(Txn *txn, Job *job)
{
    const char *server = txn_server(txn);
    if (strcmp(job->server, server) == 0)
        return;
    job->server = (char *)server;
    for (size_t i = 0; i < job->n_visits; i++)
        if (job->visits[i]->place != PLACE_NAMES)
            job->visits[i]->cursor = 0;
}

struct paging {
    const char *id;
    unsigned budget;
    struct backlog *backlog;
    bool waits, finished;
};

static bool do_page(Txn *txn, void *context, GError **error)
{
    struct paging *paging = context;
    struct row *row = txn_row(txn, KIND_JOB, paging->id);
    struct tour tour = {txn, txn_get(txn, row), NULL, paging->budget};
    /* Should workers get in between, a smaller page has a better chance. */
    paging->budget = MAX(paging->budget / 2, 1);
    if (!tour.job || !is_whole(tour.job)) {
        if (txn_size(txn, row))
            log_error("job %s is damaged, and is dropped", paging->id);
        txn_delete(txn, row);
        paging->finished = true;
        return true;
    }
    paging->waits = tour.job->kind == JOB_KIND_PURGE &&
                    !backlog_is_past(paging->backlog, txn_store(txn), txn_shard(txn),
                                     tour.job->created_ms, error);
    if (paging->waits)
        return !*error;
    check_cursors(txn, tour.job);
    if (tour.job->event)
        tour.verdict = open_verdict(txn, tour.job);
    while (tour.budget && tour.job->n_visits)
        tour_step(&tour);
    paging->finished = !tour.job->n_visits;
    if (paging->finished)
        finish(&tour);
    txn_put(txn, row, paging->finished ? NULL : tour.job);
    return true;
}

/* Gives each site a line of its jobs' ids, and puts the lines in `turns`, oldest first. */
static GHashTable *line_up(const struct page *ids, GQueue *turns)
{
    GHashTable *lines =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_queue_free);
    for (size_t i = 0; i < ids->count; i++) {
        const char *site = site_of(ids->fields[i]);
        GQueue *line = g_hash_table_lookup(lines, site);
        if (!line) {
            line = g_queue_new();
            g_hash_table_insert(lines, (char *)site, line);
            g_queue_push_tail(turns, line);
        }
        g_queue_push_tail(line, ids->fields[i]);
    }
    return lines;
}

bool jobs_work(Store *store, unsigned shard, struct workshop *workshop, GError **error)
{
    g_autoptr(Txn) listing = txn_new(store, shard, TXN_PLAIN);
    g_autoptr(GQueue) turns = g_queue_new();
    const struct page *ids = txn_jobs(listing);
    g_autoptr(GHashTable) lines = line_up(ids, turns);
    workshop->for_sites = g_hash_table_size(lines) > (unsigned)g_hash_table_contains(lines, "");
    workshop->worked = false;
    if (!txn_fetch(listing, error))
        return false;
    /* As many pages as jobs, so that a long list is not read again for every page. */
    int64_t until_us = g_get_monotonic_time() + TURN_US;
    for (size_t i = 0; i < ids->count && turns->length && g_get_monotonic_time() < until_us; i++) {
        GQueue *line = g_queue_pop_head(turns);
        struct paging paging = {g_queue_peek_head(line), PAGE_RECORDS, &workshop->backlog};
        if (!txn_run(store, shard, TXN_PACED, do_page, &paging, error))
            return false;
        workshop->worked |= !paging.waits;
        if (paging.finished)
            g_queue_pop_head(line);
        if (line->length && !paging.waits)
            g_queue_push_tail(turns, line);
    }
    return true;
}
