#include "scheduler/jobs/jobs.h"

#include "runtime/log.h"
#include "scheduler/apply/entries.h"
#include "scheduler/jobs/visits.h"
#include "scheduler/series/form.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"

#include <string.h>

/* A page of this size keeps the commit script to a few milliseconds. */
enum { PAGE_RECORDS = 400, PAGE_BYTES = 4 * 1024 * 1024, ROUND_US = 100 * 1000 };
enum { EARLY_PAGE_ENTRIES = 200, EARLY_PAGE_BYTES = 512 * 1024 };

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
    struct arrival arrival = job_arrival(job);
    event_finish(page->txn, &arrival, page->verdict);
}

static Verdict *open_verdict(Txn *txn, const Job *job)
{
    struct row *row = txn_row(txn, KIND_VERDICT, job->site, job->event->id);
    Verdict *verdict = txn_get(txn, row);
    if (!verdict) {
        verdict = ARENA_NEW(txn_arena(txn), Verdict, VERDICT__INIT);
        verdict->time = job->created_ms;
        verdict->open_parts = 1;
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
    const struct shard *shard;
    bool waits, finished;
};

/* After an outage of Kafka, producers deliver what they have held back, one before another. So for
 * a moment the watermark does not show that all that was sent before it has come. */
static int64_t settled_ms(const struct shard *shard)
{
    return shard->watermark_ms >= shard->resumed_ms + EARLY_WAIT_MS ? shard->watermark_ms : 0;
}

bool jobs_early_are_due(const struct shard *shard)
{
    return shard->early_ms && shard->early_ms <= settled_ms(shard);
}

/* Events of other partitions may have been published earlier, and a filter or purge covers what
 * they start. A time ahead is from before the clock was set back. */
static bool waits_for_events(Txn *txn, const Job *job, const struct shard *shard)
{
    const Action *action = job->kind == JOB_KIND_ACTION ? job->event->action : NULL;
    /* After an outage or a rebuild, an entry that was published before the action can arrive after
     * it. So the job waits for every early event that had arrived when the job could begin. */
    int64_t come_ms = MAX(job->created_ms, shard->resumed_ms + EARLY_WAIT_MS);
    bool all_applied = job->created_ms <= settled_ms(shard) &&
                       (!shard->early_ms || shard->early_ms > come_ms + EARLY_WAIT_MS);
    if (!job->event || (action && !action->filter) || all_applied ||
        job->created_ms > txn_now_ms(txn) + WATERMARK_SLACK_MS)
        return false;
    /* A feed that does not exist has no series on their way either. */
    return !action || !action->feed[0] || !job->event->form[0] ||
           form_feed(txn_get(txn, txn_row(txn, KIND_FORM, job->site, job->event->form)),
                     action->feed);
}

static bool do_page(Txn *txn, void *context, G_GNUC_UNUSED GError **error)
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
    paging->waits = waits_for_events(txn, page.job, paging->shard);
    if (paging->waits)
        return true;
    check_cursors(txn, page.job);
    if (page.job->event)
        page.verdict = open_verdict(txn, page.job);
    while (page.budget && page.job->n_visits && arena_used(txn_arena(txn)) < PAGE_BYTES)
        visit_next(&page);
    paging->finished = !page.job->n_visits;
    if (paging->finished)
        finish(&page);
    txn_put(txn, row, paging->finished ? NULL : page.job);
    return true;
}

static bool apply_early_page(Txn *txn, void *shard, G_GNUC_UNUSED GError **error)
{
    int64_t through_ms = ((const struct shard *)shard)->watermark_ms;
    struct page due = txn_due(txn, "early", through_ms, EARLY_PAGE_ENTRIES);
    struct name *entries = ARENA_ARRAY(txn_arena(txn), struct name, due.count);
    for (size_t i = 0; i < due.count; i++) {
        char *rest = due.fields[i];
        const char *site = strsep(&rest, "/"), *form = rest ? strsep(&rest, "/") : "";
        entries[i] = entry_name(site, form, rest ?: "");
        txn_row(txn, KIND_SITE, site);
        txn_row(txn, KIND_FORM, site, form);
        parent_row(txn, &entries[i]);
    }
    /* An entry may start a series under each feed of its form, with a copy of that feed. */
    size_t count = 0;
    for (size_t bytes = 0;
         count < due.count && bytes < EARLY_PAGE_BYTES && txn_row_count(txn) < 4 * PAGE_RECORDS;
         count++) {
        const struct name *entry = &entries[count];
        bytes += txn_size(txn, parent_row(txn, entry)) +
                 txn_size(txn, txn_row(txn, KIND_FORM, entry->site, entry->form));
        entry_want(txn, entry);
    }
    for (size_t i = 0; i < count; i++) {
        event_apply_early(txn, &entries[i], through_ms);
        txn_place(txn, parent_row(txn, &entries[i])); /* a damaged one too leaves the set */
    }
    return true;
}

bool jobs_apply_early(Store *store, unsigned index, const struct shard *shard, GError **error)
{
    return txn_run(store, index, TXN_PACED, apply_early_page, (void *)shard, error);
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

bool jobs_work(Store *store, unsigned index, const struct shard *shard, bool *worked,
               GError **error)
{
    g_autoptr(Txn) listing = txn_new(store, index, TXN_PLAIN);
    g_autoptr(GQueue) sites = g_queue_new();
    struct page ids = txn_list(listing, kind_word(KIND_JOB));
    g_autoptr(GHashTable) queues = queue_by_site(&ids, sites);
    if (!txn_fetch(listing, error))
        return false;
    /* Several pages for each listing, because reading a long list of jobs is slow. */
    int64_t until_us = g_get_monotonic_time() + ROUND_US;
    for (size_t i = 0; i < ids.count && sites->length && g_get_monotonic_time() < until_us; i++) {
        GQueue *queue = g_queue_pop_head(sites);
        struct paging paging = {g_queue_peek_head(queue), PAGE_RECORDS, shard};
        if (!txn_run(store, index, TXN_PACED, do_page, &paging, error))
            return false;
        *worked |= !paging.waits;
        if (paging.finished)
            g_queue_pop_head(queue);
        if (queue->length && !paging.waits)
            g_queue_push_tail(sites, queue);
    }
    return true;
}
