#include "scheduler/jobs/jobs.h"

#include "runtime/log.h"
#include "scheduler/apply/events.h"
#include "scheduler/jobs/visits.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"

#include <string.h>

/* A page of this size keeps the commit script to a few milliseconds. */
enum { PAGE_RECORDS = 400, ROUND_US = 100 * 1000 };

static void finish(const struct job_page *page)
{
    const Job *job = page->job;
    if (job->kind == JOB_KIND_PURGE) {
        Site *site = site_read(page->txn, job->site);
        site->purging = false;
        txn_put(page->txn, txn_row(page->txn, KIND_SITE, job->site), site);
    }
    if (!page->verdict)
        return;
    char *key = arena_join(txn_arena(page->txn), job->site, "/", job->event->form);
    struct arrival arrival = {job->event, job->partition, job->offset,
                              .key = {strlen(key), (uint8_t *)key}};
    event_finish(page->txn, &arrival, page->verdict);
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

static bool is_intact(const Job *job)
{
    if (job->kind == JOB_KIND_ACTION)
        return job->event && job->event->body_case == EVENT__BODY_ACTION;
    return job->kind != JOB_KIND_PURGE || job->event;
}

/* A cursor from another Redis server would skip records, so the scans start again. Visiting a
 * record twice does no harm. */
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
    struct job_page page = {txn, txn_get(txn, row), NULL, paging->budget};
    /* After a conflict with a worker this runs again, and a smaller page conflicts less. */
    paging->budget = MAX(paging->budget / 2, 1);
    if (!page.job || !is_intact(page.job)) {
        if (txn_size(txn, row))
            log_error("job %s is damaged, and is dropped", paging->id);
        txn_delete(txn, row);
        paging->finished = true;
        return true;
    }
    paging->waits = page.job->kind == JOB_KIND_PURGE &&
                    !backlog_is_past(paging->backlog, txn_store(txn), txn_shard(txn),
                                     page.job->created_ms, error);
    if (paging->waits)
        return !*error;
    check_cursors(txn, page.job);
    if (page.job->event)
        page.verdict = open_verdict(txn, page.job);
    while (page.budget && page.job->n_visits)
        visit_next(&page);
    paging->finished = !page.job->n_visits;
    if (paging->finished)
        finish(&page);
    txn_put(txn, row, paging->finished ? NULL : page.job);
    return true;
}

/* Gives each site a queue of its jobs' ids, and puts the queues in `sites`, oldest first. */
static GHashTable *queue_by_site(const struct page *ids, GQueue *sites)
{
    GHashTable *queues =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_queue_free);
    for (size_t i = 0; i < ids->count; i++) {
        const char *site = job_site(ids->fields[i]);
        GQueue *queue = g_hash_table_lookup(queues, site);
        if (!queue) {
            queue = g_queue_new();
            g_hash_table_insert(queues, (char *)site, queue);
            g_queue_push_tail(sites, queue);
        }
        g_queue_push_tail(queue, ids->fields[i]);
    }
    return queues;
}

bool jobs_work(Store *store, unsigned shard, struct job_round *round, GError **error)
{
    g_autoptr(Txn) listing = txn_new(store, shard, TXN_PLAIN);
    g_autoptr(GQueue) sites = g_queue_new();
    const struct page *ids = txn_jobs(listing);
    g_autoptr(GHashTable) queues = queue_by_site(ids, sites);
    round->for_sites = g_hash_table_size(queues) > (unsigned)g_hash_table_contains(queues, "");
    round->worked = false;
    if (!txn_fetch(listing, error))
        return false;
    /* Several pages for each listing, because reading a long list of jobs is slow. */
    int64_t until_us = g_get_monotonic_time() + ROUND_US;
    for (size_t i = 0; i < ids->count && sites->length && g_get_monotonic_time() < until_us; i++) {
        GQueue *queue = g_queue_pop_head(sites);
        struct paging paging = {g_queue_peek_head(queue), PAGE_RECORDS, &round->backlog};
        if (!txn_run(store, shard, TXN_PACED, do_page, &paging, error))
            return false;
        round->worked |= !paging.waits;
        if (paging.finished)
            g_queue_pop_head(queue);
        if (queue->length && !paging.waits)
            g_queue_push_tail(sites, queue);
    }
    return true;
}
