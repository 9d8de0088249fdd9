#include "scheduler/jobs/jobs.h"

#include "runtime/log.h"
#include "scheduler/apply/events.h"
#include "scheduler/jobs/visits.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"

#include <string.h>

/* A page of this size keeps the commit script to a few milliseconds. */
enum { PAGE_RECORDS = 400, TURN_US = 100 * 1000 };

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
        const char *site = job_site(ids->fields[i]);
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
