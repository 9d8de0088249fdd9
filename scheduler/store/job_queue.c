#include "scheduler/store/job_queue.h"

#include <string.h>

/* A job's id is STAMP, then + if it does an event's work and : if not, then the site. */
enum { STAMP_DIGITS = 16 };

const char *job_site(const char *id)
{
    return strlen(id) > STAMP_DIGITS ? id + STAMP_DIGITS + 1 : "";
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

Job *job_add(Txn *txn, JobKind kind, const char *site, const char *form, const char *feed)
{
    Arena *arena = txn_arena(txn);
    Job *job = ARENA_NEW(arena, Job, JOB__INIT);
    job->kind = kind;
    job->created_ms = txn_now_ms(txn);
    job->site = arena_strdup(arena, site);
    Place first = form[0] ? PLACE_FORM : site[0] ? PLACE_SITE : PLACE_SITES;
    job_push_visit(txn, job, first, site, form, feed);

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
        if (strcmp(job_site(ids.fields[i]), site) == 0 && ids.fields[i][STAMP_DIGITS] == '+')
            return true;
    return false;
}
