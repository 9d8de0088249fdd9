#include "scheduler/jobs/visits.h"

#include "runtime/log.h"
#include "scheduler/apply/actions.h"
#include "scheduler/apply/entries.h"
#include "scheduler/apply/marks.h"
#include "scheduler/series/health.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"

#include <string.h>

/* Each site or form that a page finds is written into the job, which must stay small. */
enum { BRANCHES_PER_PAGE = 16, VISIT_COST = 10 };

/* Kafka's default retention: the longest that an event, or its repeat, may take to come. */
static const int64_t EVENT_DELAY_MS = INT64_C(7) * 24 * 60 * 60 * 1000;

struct arrival job_arrival(const Job *job)
{
    return (struct arrival){job->event, job->partition, job->offset,
                            job->published_ms ?: job->created_ms, .is_stored = true};
}

static bool is_older(const struct job_page *page, int64_t time_ms, int64_t age_ms)
{
    return txn_now_ms(page->txn) - time_ms > age_ms;
}

static bool is_past_keep_ended(const struct job_page *page, int64_t time_ms)
{
    return is_older(page, time_ms, txn_store(page->txn)->settings->keep_ended_ms);
}

static bool purges(const struct job_page *page)
{
    return page->job->kind == JOB_KIND_PURGE;
}

/* Whether the job also removes old entries, verdicts and forms. */
static bool removes_records(const struct job_page *page)
{
    return page->job->kind == JOB_KIND_SWEEP || purges(page);
}

/* A job that fills a new state topic publishes every record that it leaves in place. */
static void keep(struct job_page *page, struct row *row)
{
    if (page->job->mirror)
        txn_mirror(page->txn, row);
}

static void spend(struct job_page *page, size_t records)
{
    page->budget -= (unsigned)MIN(page->budget, records);
}

static void push(struct job_page *page, Place place, const char *site, const char *form,
                 const char *feed)
{
    job_push_visit(page->txn, page->job, place, site, form, feed);
}

/* The table's next fields. If more follow, the visit is pushed again. */
static struct page scan(struct job_page *page, Visit *visit, const char *table, size_t count)
{
    struct page found = txn_scan(page->txn, table, visit->cursor, (unsigned)MAX(count, 1));
    visit->cursor = found.cursor;
    if (found.cursor)
        ARENA_APPEND(txn_arena(page->txn), page->job, visits, visit);
    spend(page, found.count);
    return found;
}

static void keep_table(struct job_page *page, enum kind kind)
{
    struct page all = txn_list(page->txn, kind_word(kind));
    for (size_t i = 0; i < all.count; i++)
        keep(page, txn_row(page->txn, kind, all.fields[i]));
}

static void visit_sites(struct job_page *page, Visit *visit)
{
    if (page->job->mirror && !visit->cursor) {
        keep_table(page, KIND_TOKEN);
        keep_table(page, KIND_POOL);
        keep_table(page, KIND_POSITION);
    }
    if (page->job->kind == JOB_KIND_SWEEP && !visit->cursor)
        push(page, PLACE_VERDICTS, "", "", "");
    struct page sites = scan(page, visit, kind_word(KIND_SITE), BRANCHES_PER_PAGE);
    for (size_t i = 0; i < sites.count; i++)
        push(page, PLACE_SITE, sites.fields[i], "", "");
}

static void correct_site(Txn *txn, const char *name)
{
    struct row *row = txn_row(txn, KIND_SITE, name);
    Site *site = txn_get(txn, row);
    if (site &&
        site_correct_times(site, txn_now_ms(txn), txn_store(txn)->settings->missed_grace_ms))
        txn_put(txn, row, site);
}

static void visit_site(struct job_page *page, Visit *visit)
{
    if (page->job->kind == JOB_KIND_FOLLOW && !page->job->site[0])
        correct_site(page->txn, visit->site);
    if (page->job->kind == JOB_KIND_SWEEP)
        txn_place(page->txn, txn_row(page->txn, KIND_SITE, visit->site));
    if (page->job->mirror) {
        keep(page, txn_row(page->txn, KIND_SITE, visit->site));
        keep(page, txn_row(page->txn, KIND_REJECTIONS, visit->site));
    }
    if (removes_records(page))
        push(page, PLACE_VERDICTS, visit->site, "", "");
    push(page, PLACE_FORMS, visit->site, "", visit->feed);
}

static void visit_forms(struct job_page *page, Visit *visit)
{
    const char *table = arena_join(txn_arena(page->txn), "form/", visit->site);
    struct page forms = scan(page, visit, table, BRANCHES_PER_PAGE);
    for (size_t i = 0; i < forms.count; i++)
        push(page, PLACE_FORM, visit->site, forms.fields[i], visit->feed);
}

static void visit_form(struct job_page *page, Visit *visit)
{
    const Form *form = txn_get(page->txn, txn_row(page->txn, KIND_FORM, visit->site, visit->form));
    if (!form)
        return;
    if (removes_records(page))
        push(page, PLACE_FORM_END, visit->site, visit->form, "");
    if (removes_records(page) || (form->deleted_ms && page->job->kind == JOB_KIND_FOLLOW)) {
        push(page, PLACE_CHILDREN, visit->site, visit->form, "");
        push(page, PLACE_PARENTS, visit->site, visit->form, "");
    }
    for (size_t i = 0; i < form->n_feeds; i++) {
        const Feed *feed = form->feeds[i]->feed;
        if (feed && (!visit->feed[0] || strcmp(visit->feed, feed->feed) == 0))
            push(page, PLACE_SERIES, visit->site, visit->form, feed->feed);
    }
}

/* Whether the series started so recently that its entry may have been sent after the job's event.
 */
static bool may_be_later(const Job *job, const Series *series)
{
    return !series->last_action && series->started_ms >= job_arrival(job).published_ms;
}

/* Partitions overtake each other, so the records' times say which came first. Within a millisecond
 * the order of arrival decides, if both are of one form. */
static bool is_later(struct job_page *page, const struct name *name, const Series *series)
{
    const Job *job = page->job;
    const Parent *parent = txn_get(page->txn, parent_row(page->txn, name));
    int64_t lead_ms =
        parent ? parent->submitted_ms + parent->delay_ms - job_arrival(job).published_ms : 0;
    return lead_ms ? lead_ms > 0 : job->event->form[0] && series->started_ms > job->created_ms;
}

static void act_on_series(struct job_page *page, const struct name *name)
{
    /* A filter does not choose the series that were submitted after its event. */
    const Series *series = txn_get(page->txn, series_row(page->txn, name));
    if (series && may_be_later(page->job, series) && is_later(page, name, series))
        return;
    Effect *effect = action_do(page->txn, page->job->event, name);
    if (effect)
        verdict_add(txn_arena(page->txn), page->verdict, effect);
}

static void purge_series(struct job_page *page, const struct name *name)
{
    struct series_context context;
    if (context_read(page->txn, name, WITH_SITE, &context, NULL) && context.series) {
        series_cancel(&context, CAUSE_PURGED);
        context_write(page->txn, &context);
    }
    context_remove(page->txn, name);
    page->verdict->done++;
}

static bool has_expired(const struct job_page *page, const Series *series)
{
    return page->job->kind == JOB_KIND_SWEEP && series_has_ended(series) &&
           is_past_keep_ended(page, MAX(series->changed_ms, series->started_ms));
}

static void sweep_series(struct job_page *page, struct series_context *context)
{
    Txn *txn = page->txn;
    const Series *series = context->series;
    if (has_expired(page, series) && !series_due_ms(series) && !context->is_claimed) {
        if (context->form && !context->form->deleted_ms)
            entry_note_ended(txn, &context->name);
        context_remove(txn, &context->name);
        return;
    }
    txn_place(txn, series_row(txn, &context->name));
    keep(page, series_row(txn, &context->name));
    if (series->has_snapshot && page->job->mirror)
        keep(page, snapshot_row(txn, &context->name));
}

static void update_series(struct job_page *page, const struct name *name)
{
    g_autoptr(GError) error = NULL;
    struct series_context context;
    if (!context_read(page->txn, name, WITH_FORM, &context, &error))
        log_error("series %s is left as it is: %s", name->text, error->message);
    if (error || !context.series)
        return;
    series_follow(&context);
    series_correct(&context);
    context_write(page->txn, &context);
    if (page->job->kind == JOB_KIND_SWEEP)
        sweep_series(page, &context);
}

static const char *series_table(Txn *txn, const Visit *visit, const char *feed)
{
    return arena_join(txn_arena(txn), "series/", visit->site, "/", visit->form, "/", feed);
}

static void visit_series(struct job_page *page, Visit *visit)
{
    Txn *txn = page->txn;
    bool acts = page->job->kind == JOB_KIND_ACTION;
    size_t weight = series_weight(txn, visit->site, visit->form);
    struct page entries =
        scan(page, visit, series_table(txn, visit, visit->feed), page->budget / weight);
    spend(page, entries.count * (weight - 1));
    struct name *names = ARENA_ARRAY(txn_arena(txn), struct name, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        names[i] =
            name_of(txn_arena(txn), visit->site, visit->form, visit->feed, entries.fields[i]);
        if (acts)
            action_want(txn, page->job->event, &names[i]);
        else
            context_want(txn, &names[i], WITH_FORM);
    }
    for (size_t i = 0; i < entries.count; i++) {
        const Series *series = txn_get(txn, series_row(txn, &names[i]));
        if (series && (acts ? may_be_later(page->job, series) : has_expired(page, series)))
            parent_row(txn, &names[i]);
    }
    for (size_t i = 0; i < entries.count; i++)
        (acts ? act_on_series : purges(page) ? purge_series : update_series)(page, &names[i]);
}

static bool mark_has_expired(const struct job_page *page, const ChildMark *mark)
{
    return mark->seen ? is_past_keep_ended(page, mark->started_ms)
                      : is_older(page, mark->started_ms, EVENT_DELAY_MS);
}

static bool parent_has_expired(struct job_page *page, const struct name *entry,
                               const Parent *parent)
{
    if (parent->deleted_ms)
        return is_past_keep_ended(page, parent->deleted_ms);
    if (parent->submitted_ms)
        return !entry_has_series(page->txn, entry);
    return parent->child && mark_has_expired(page, parent->child);
}

static bool erases_entries(const struct job_page *page, const Form *form)
{
    return purges(page) || (form && form->deleted_ms);
}

static void visit_parents(struct job_page *page, Visit *visit)
{
    Txn *txn = page->txn;
    /* Values can be large, and each entry brings its series' rows along. */
    const char *table = arena_join(txn_arena(txn), "parent/", visit->site, "/", visit->form);
    size_t weight = series_weight(txn, visit->site, visit->form);
    const Form *form = txn_get(txn, txn_row(txn, KIND_FORM, visit->site, visit->form));
    weight += 3 + (form ? form->n_feeds : 0);
    struct page entries = scan(page, visit, table, page->budget / MAX(weight, 8));
    spend(page, entries.count * (weight - 1));
    bool erases = erases_entries(page, form);
    for (size_t i = 0; i < entries.count; i++) {
        struct name entry = entry_name(visit->site, visit->form, entries.fields[i]);
        entry_want(txn, &entry);
    }
    for (size_t i = 0; i < entries.count && !erases; i++) {
        struct name entry = entry_name(visit->site, visit->form, entries.fields[i]);
        if (marks_can_take(txn, &entry))
            marks_row(txn, &entry);
    }
    for (size_t i = 0; i < entries.count; i++) {
        struct name entry = entry_name(visit->site, visit->form, entries.fields[i]);
        struct row *row = parent_row(txn, &entry);
        const Parent *parent = txn_get(txn, row);
        if (erases) {
            event_apply_early(txn, &entry, INT64_MAX); /* which finishes their verdicts */
            txn_delete(txn, row);
        } else if (form && parent && parent_has_expired(page, &entry, parent)) {
            entry_forget(txn, &entry);
        } else if (marks_can_take(txn, &entry)) {
            marks_take(txn, &entry);
        } else {
            keep(page, row);
        }
    }
}

static void drop_expired_marks(struct job_page *page, struct row *row, Children *children)
{
    size_t kept = 0;
    for (size_t i = 0; i < children->n_marks; i++)
        if (!mark_has_expired(page, children->marks[i]))
            children->marks[kept++] = children->marks[i];
    bool changed = kept < children->n_marks;
    children->n_marks = kept;
    if (changed)
        txn_put(page->txn, row, kept ? children : NULL);
    else
        keep(page, row);
}

static void visit_children(struct job_page *page, Visit *visit)
{
    Txn *txn = page->txn;
    const char *table = arena_join(txn_arena(txn), "children/", visit->site, "/", visit->form);
    const Form *form = txn_get(txn, txn_row(txn, KIND_FORM, visit->site, visit->form));
    struct page found = scan(page, visit, table, page->budget / 2);
    for (size_t i = 0; i < found.count; i++)
        txn_row(txn, KIND_CHILDREN, visit->site, visit->form, found.fields[i]);
    for (size_t i = 0; i < found.count; i++) {
        struct row *row = txn_row(txn, KIND_CHILDREN, visit->site, visit->form, found.fields[i]);
        if (erases_entries(page, form))
            txn_delete(txn, row);
        else if (txn_get(txn, row))
            drop_expired_marks(page, row, txn_get(txn, row));
    }
}

static bool feed_has_expired(struct job_page *page, const Visit *visit, const SavedFeed *saved)
{
    return saved->feed && saved->deleted_ms && is_past_keep_ended(page, saved->deleted_ms) &&
           !txn_table_exists(page->txn, series_table(page->txn, visit, saved->feed->feed));
}

/* The form's own record comes last, because its series and entries are found through it. */
static void visit_form_end(struct job_page *page, Visit *visit)
{
    struct row *row = txn_row(page->txn, KIND_FORM, visit->site, visit->form);
    Form *form = txn_get(page->txn, row);
    if (!form)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < form->n_feeds; i++)
        if (!feed_has_expired(page, visit, form->feeds[i]))
            form->feeds[kept++] = form->feeds[i];
    bool changed = kept < form->n_feeds;
    form->n_feeds = kept;

    if (purges(page) || (!kept && form->deleted_ms && is_past_keep_ended(page, form->deleted_ms)))
        txn_delete(page->txn, row);
    else if (changed)
        txn_put(page->txn, row, form);
    else
        keep(page, row);
}

/* The old verdicts of sites that have no record, as SITE/EVENT. */
static struct page find_stray_verdicts(struct job_page *page, Visit *visit, unsigned count)
{
    int64_t until_ms = txn_now_ms(page->txn) - EVENT_DELAY_MS - 1;
    struct page found = txn_due(page->txn, "verdicts", until_ms, count);
    if (found.count == count) {
        ARENA_APPEND(txn_arena(page->txn), page->job, visits, visit);
        page->budget = 0; /* the same ones are found until this page has been committed */
    }
    return found;
}

static void visit_verdicts(struct job_page *page, Visit *visit)
{
    Txn *txn = page->txn;
    unsigned count = MAX(page->budget / 16, 1); /* a verdict can be as large as an event */
    const char *table =
        visit->site[0] ? arena_join(txn_arena(txn), "verdict/", visit->site) : "verdict";
    struct page found =
        visit->site[0] ? scan(page, visit, table, count) : find_stray_verdicts(page, visit, count);
    struct row **rows = ARENA_ARRAY(txn_arena(txn), struct row *, found.count);
    for (size_t i = 0; i < found.count; i++)
        rows[i] = txn_row_at(txn, arena_join(txn_arena(txn), table, "/", found.fields[i]));
    for (size_t i = 0; i < found.count; i++) {
        const Verdict *verdict = txn_get(txn, rows[i]);
        if (!verdict || !visit->site[0] ||
            (verdict->finished && (purges(page) || is_older(page, verdict->time, EVENT_DELAY_MS))))
            txn_put(txn, rows[i], NULL);
        else
            keep(page, rows[i]);
    }
}

static void visit_names(struct job_page *page, Visit *visit)
{
    const Event *event = page->job->event;
    size_t most = MAX(page->budget / series_weight(page->txn, visit->site, visit->form), 1);
    page->budget = 0;
    if (!page->verdict || event->body_case != EVENT__BODY_ACTION)
        return;
    size_t end = MIN(visit->cursor + most, event->action->n_entries);
    struct arrival arrival = job_arrival(page->job);
    event_act_on_names(page->txn, &arrival, visit->cursor, end, page->verdict);
    visit->cursor = end;
    if (end < event->action->n_entries)
        ARENA_APPEND(txn_arena(page->txn), page->job, visits, visit);
}

void visit_next(struct job_page *page)
{
    static void (*const visitors[])(struct job_page *, Visit *) = {
        [PLACE_SITES] = visit_sites,       [PLACE_SITE] = visit_site,
        [PLACE_FORMS] = visit_forms,       [PLACE_FORM] = visit_form,
        [PLACE_SERIES] = visit_series,     [PLACE_PARENTS] = visit_parents,
        [PLACE_FORM_END] = visit_form_end, [PLACE_VERDICTS] = visit_verdicts,
        [PLACE_NAMES] = visit_names,       [PLACE_CHILDREN] = visit_children,
    };
    Visit *visit = page->job->visits[--page->job->n_visits];
    if ((size_t)visit->place < G_N_ELEMENTS(visitors))
        visitors[visit->place](page, visit);
    spend(page, VISIT_COST);
}
