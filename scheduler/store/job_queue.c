#include "scheduler/store/job_queue.h"

#include "scheduler/store/row.h"

#include <string.h>

/* A job's id is STAMP, one of these marks, and the site. claim.lua relies on the marks' order. The
 * stamp is a time in milliseconds, and below that a sequence number. */
enum { STAMP_DIGITS = 16, SEQUENCE_BITS = 20 };
enum mark { MARK_START = '*', MARK_OTHER_EVENT = '+', MARK_NO_EVENT = ':' };

const char *job_site(const char *id)
{
    return strlen(id) > STAMP_DIGITS ? id + STAMP_DIGITS + 1 : "";
}

const char *job_member(Arena *arena, const char *id)
{
    const char *site = job_site(id);
    return *site ? arena_printf(arena, "%s/%c%.*s", site, id[STAMP_DIGITS], STAMP_DIGITS, id)
                 : NULL;
}

void job_push_visit(Txn *txn, Job *job, Place place, const char *site, const char *form,
                    const char *feed)
{
    Arena *arena = txn_arena(txn);
    Visit *visit = ARENA_NEW(arena, Visit, VISIT__INIT);
    visit->place = place;
    visit->site = arena_strdup(arena, site);
    visit->form = arena_strdup(arena, form);
    visit->feed = arena_strdup(arena, feed);
    ARENA_APPEND(arena, job, visits, visit);
}

static Job *add(Txn *txn, JobKind kind, enum mark mark, struct job_order order, const char *site,
                const char *form, const char *feed)
{
    Arena *arena = txn_arena(txn);
    Job *job = ARENA_NEW(arena, Job, JOB__INIT);
    job->kind = kind;
    job->created_ms = txn_now_ms(txn);
    job->site = arena_strdup(arena, site);
    Place first = form[0] ? PLACE_FORM : site[0] ? PLACE_SITE : PLACE_SITES;
    job_push_visit(txn, job, first, site, form, feed);

    guint64 stamp =
        (guint64)order.time_ms << SEQUENCE_BITS | (guint64)order.sequence % (1U << SEQUENCE_BITS);
    char *id = NULL;
    do /* another process may have used the stamp */
        id =
            arena_printf(arena, "%0*" G_GINT64_MODIFIER "x%c%s", STAMP_DIGITS, stamp++, mark, site);
    while (txn_size(txn, txn_row(txn, KIND_JOB, id)));
    txn_put(txn, txn_row(txn, KIND_JOB, id), job);
    txn_site(txn, site, strlen(site))->jobs.all++;
    return job;
}

Job *job_add(Txn *txn, JobKind kind, const char *site, const char *form, const char *feed)
{
    int64_t stamp_us = txn_stamp_us(txn);
    return add(txn, kind, MARK_NO_EVENT, (struct job_order){stamp_us / 1000, stamp_us % 1000}, site,
               form, feed);
}

static size_t queue_count(Txn *txn, const char *site, enum mark first, enum mark last)
{
    size_t index = store_command(txn->store, txn->shard, "ZLEXCOUNT", "site_jobs", NULL);
    redis_text(txn->store->redis, arena_printf(txn->arena, "[%s/%c", site, first));
    redis_text(txn->store->redis, arena_printf(txn->arena, "(%s/%c", site, last + 1));
    return index;
}

static struct site_jobs *count_jobs(Txn *txn, const char *name)
{
    struct site_change *site = txn_site(txn, name, strlen(name));
    if (site->knows_jobs)
        return &site->jobs;
    site->knows_jobs = true;
    size_t all = queue_count(txn, name, MARK_START, MARK_NO_EVENT);
    size_t for_events = queue_count(txn, name, MARK_START, MARK_OTHER_EVENT);
    size_t starts = queue_count(txn, name, MARK_START, MARK_START);
    GError *error = NULL;
    if (redis_run(txn->store->redis, &error))
        site->jobs =
            (struct site_jobs){reply_number(redis_reply(txn->store->redis, all, NULL)),
                               reply_number(redis_reply(txn->store->redis, for_events, NULL)),
                               reply_number(redis_reply(txn->store->redis, starts, NULL))};
    else
        txn_fail(txn, error);
    return &site->jobs;
}

struct site_jobs site_jobs(Txn *txn, const char *site)
{
    return *count_jobs(txn, site);
}

Job *job_add_for_event(Txn *txn, Event *event, struct job_order order)
{
    const Action *action = event->body_case == EVENT__BODY_ACTION ? event->action : NULL;
    bool starts = action && action->kind == ACTION_KIND_START;
    struct site_jobs *counts = count_jobs(txn, event->site);
    counts->for_events++;
    counts->starts += starts;
    Job *job =
        add(txn, action ? JOB_KIND_ACTION : JOB_KIND_PURGE, starts ? MARK_START : MARK_OTHER_EVENT,
            order, event->site, event->form, action ? action->feed : "");
    job->event = event;
    if (action && !action->filter)
        job->visits[0]->place = PLACE_NAMES;
    return job;
}
