#include "scheduler/jobs/visits.h"

#include "scheduler/apply/events.h"
#include "scheduler/jobs/tending.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"

#include <string.h>

/* Each site or form that a page finds is written into the job, which must stay small. */
enum { BRANCHES_PER_PAGE = 16, STEP_COST = 10 };

/* Whether the job looks after more than series. */
static bool tidies(const struct tour *tour)
{
    return tour->job->kind == JOB_KIND_SWEEP || tour->job->kind == JOB_KIND_PURGE;
}

/* The table's next page. If more follow, the visit goes back on the way. */
static struct page next_page(struct tour *tour, Visit *visit, const char *table, unsigned count)
{
    struct page page = txn_scan(tour->txn, table, visit->cursor, count);
    visit->cursor = page.cursor;
    if (page.cursor)
        ARENA_APPEND(txn_arena(tour->txn), tour->job, visits, visit);
    tour->budget -= (unsigned)MIN(tour->budget, page.count);
    return page;
}

static void visit_sites(struct tour *tour, Visit *visit)
{
    if (tour->job->mirror && !visit->cursor)
        tend_shard_mirror(tour);
    struct page page = next_page(tour, visit, kind_word(KIND_SITE), BRANCHES_PER_PAGE);
    for (size_t i = 0; i < page.count; i++)
        job_push_visit(tour->txn, tour->job, PLACE_SITE, page.fields[i], "", "");
}

static void visit_site(struct tour *tour, const Visit *visit)
{
    if (tour->job->mirror)
        txn_mirror(tour->txn, txn_row(tour->txn, KIND_SITE, visit->site));
    if (tidies(tour))
        job_push_visit(tour->txn, tour->job, PLACE_VERDICTS, visit->site, "", "");
    job_push_visit(tour->txn, tour->job, PLACE_FORMS, visit->site, "", visit->feed);
}

static void visit_forms(struct tour *tour, Visit *visit)
{
    const char *table = arena_join(txn_arena(tour->txn), "form/", visit->site);
    struct page page = next_page(tour, visit, table, BRANCHES_PER_PAGE);
    for (size_t i = 0; i < page.count; i++)
        job_push_visit(tour->txn, tour->job, PLACE_FORM, visit->site, page.fields[i], visit->feed);
}

static void visit_form(struct tour *tour, const Visit *visit)
{
    const Form *form = txn_get(tour->txn, txn_row(tour->txn, KIND_FORM, visit->site, visit->form));
    if (!form)
        return;
    if (tidies(tour))
        job_push_visit(tour->txn, tour->job, PLACE_FORM_END, visit->site, visit->form, "");
    if (tidies(tour) || (form->deleted_ms && tour->job->kind == JOB_KIND_FOLLOW))
        job_push_visit(tour->txn, tour->job, PLACE_PARENTS, visit->site, visit->form, "");
    for (size_t i = 0; i < form->n_feeds; i++) {
        const Feed *feed = form->feeds[i]->feed;
        if (feed && (!visit->feed[0] || strcmp(visit->feed, feed->feed) == 0))
            job_push_visit(tour->txn, tour->job, PLACE_SERIES, visit->site, visit->form,
                           feed->feed);
    }
}

static void visit_series(struct tour *tour, Visit *visit)
{
    Arena *arena = txn_arena(tour->txn);
    const char *table =
        arena_join(arena, "series/", visit->site, "/", visit->form, "/", visit->feed);
    size_t weight = series_weight(tour->txn, visit->site, visit->form);
    struct page page = next_page(tour, visit, table, MAX(tour->budget / (unsigned)weight, 1));
    tour->budget -= (unsigned)MIN(tour->budget, page.count * (weight - 1));
    struct name *names = ARENA_ARRAY(arena, struct name, page.count);
    for (size_t i = 0; i < page.count; i++)
        names[i] = name_of(arena, visit->site, visit->form, visit->feed, page.fields[i]);
    tend_series(tour, names, page.count);
}

static void visit_parents(struct tour *tour, Visit *visit)
{
    /* Values can be large, and each entry brings its series' rows along. */
    const char *table = arena_join(txn_arena(tour->txn), "parent/", visit->site, "/", visit->form);
    struct page page = next_page(tour, visit, table, MAX(tour->budget / 8, 1));
    tour->budget -= (unsigned)MIN(tour->budget, page.count * 3);
    tend_parents(tour, visit, page.fields, page.count);
}

static void visit_verdicts(struct tour *tour, Visit *visit)
{
    const char *table = arena_join(txn_arena(tour->txn), "verdict/", visit->site);
    struct page page = next_page(tour, visit, table, MAX(tour->budget / 4, 1));
    tend_verdicts(tour, visit->site, page.fields, page.count);
}

static void visit_names(struct tour *tour, Visit *visit)
{
    const Event *event = tour->job->event;
    size_t most = MAX(tour->budget / series_weight(tour->txn, visit->site, visit->form), 1);
    tour->budget = 0;
    if (!tour->verdict || event->body_case != EVENT__BODY_ACTION)
        return;
    size_t end = MIN(visit->cursor + most, event->action->n_entries);
    event_act_on_names(tour->txn, event, visit->cursor, end, tour->verdict);
    visit->cursor = end;
    if (end < event->action->n_entries)
        ARENA_APPEND(txn_arena(tour->txn), tour->job, visits, visit);
}

void tour_step(struct tour *tour)
{
    Visit *visit = tour->job->visits[--tour->job->n_visits];
    switch (visit->place) {
    case PLACE_SITES:
        visit_sites(tour, visit);
        break;
    case PLACE_SITE:
        visit_site(tour, visit);
        break;
    case PLACE_FORMS:
        visit_forms(tour, visit);
        break;
    case PLACE_FORM:
        visit_form(tour, visit);
        break;
    case PLACE_SERIES:
        visit_series(tour, visit);
        break;
    case PLACE_PARENTS:
        visit_parents(tour, visit);
        break;
    case PLACE_FORM_END:
        tend_form(tour, visit);
        break;
    case PLACE_VERDICTS:
        visit_verdicts(tour, visit);
        break;
    default:
        visit_names(tour, visit);
    }
    tour->budget -= MIN(tour->budget, STEP_COST);
}
