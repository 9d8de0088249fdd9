#include "scheduler/jobs/tending.h"

#include "runtime/log.h"
#include "scheduler/apply/actions.h"
#include "scheduler/apply/entries.h"
#include "scheduler/store/context.h"

/* Kafka's default retention: the longest that an event, or its repeat, may take to come. */
static const int64_t EVENT_DELAY_MS = INT64_C(7) * 24 * 60 * 60 * 1000;

static bool is_older(const struct tour *tour, int64_t time_ms, int64_t age_ms)
{
    return txn_now_ms(tour->txn) - time_ms > age_ms;
}

static int64_t keep_ms(const struct tour *tour)
{
    return txn_store(tour->txn)->settings->keep_ended_ms;
}

static void keep(struct tour *tour, struct row *row)
{
    if (tour->job->mirror)
        txn_mirror(tour->txn, row);
}

static void act_on(struct tour *tour, const struct name *name)
{
    const Series *series = txn_get(tour->txn, series_row(tour->txn, name));
    if (series && !series->last_action && series->started_ms > tour->job->created_ms)
        return;
    Effect *effect = action_do(tour->txn, tour->job->event, name);
    if (effect)
        verdict_add(txn_arena(tour->txn), tour->verdict, effect);
}

static void purge(struct tour *tour, const struct name *name)
{
    struct series_context context;
    if (context_read(tour->txn, name, WITH_SITE, &context, NULL) && context.series) {
        series_cancel(&context, CAUSE_PURGED);
        context_write(tour->txn, &context);
    }
    context_remove(tour->txn, name);
    tour->verdict->done++;
}

static void sweep(struct tour *tour, struct series_context *context)
{
    Txn *txn = tour->txn;
    const Series *series = context->series;
    if (series_has_ended(series) && !series->pending && !context->is_claimed &&
        is_older(tour, MAX(series->changed_ms, series->started_ms), keep_ms(tour))) {
        context_remove(txn, &context->name);
        return;
    }
    series_sweep(context, txn_store(txn)->settings->missed_grace_ms);
    context_write(txn, context);
    txn_place(txn, series_row(txn, &context->name));
    keep(tour, series_row(txn, &context->name));
    if (series->has_snapshot && tour->job->mirror)
        keep(tour, snapshot_row(txn, &context->name));
}

static void follow(struct tour *tour, const struct name *name)
{
    g_autoptr(GError) error = NULL;
    struct series_context context;
    if (!context_read(tour->txn, name, WITH_FORM, &context, &error))
        log_error("series %s is left as it is: %s", name->text, error->message);
    if (error || !context.series)
        return;
    series_follow(&context);
    series_correct(&context);
    context_write(tour->txn, &context);
    if (tour->job->kind == JOB_KIND_SWEEP)
        sweep(tour, &context);
}

void tend_series(struct tour *tour, const struct name *names, size_t count)
{
    JobKind kind = tour->job->kind;
    for (size_t i = 0; i < count; i++) {
        if (kind == JOB_KIND_ACTION)
            action_want(tour->txn, tour->job->event, &names[i]);
        else
            context_want(tour->txn, &names[i], WITH_FORM);
    }
    for (size_t i = 0; i < count; i++)
        (kind == JOB_KIND_ACTION  ? act_on
         : kind == JOB_KIND_PURGE ? purge
                                  : follow)(tour, &names[i]);
}

static bool parent_has_expired(struct tour *tour, const struct name *entry, const Parent *parent)
{
    if (parent->deleted_ms)
        return is_older(tour, parent->deleted_ms, keep_ms(tour));
    if (parent->submitted_ms)
        return !entry_has_series(tour->txn, entry);
    return !parent->child || is_older(tour, parent->child->started_ms,
                                      parent->child->seen ? keep_ms(tour) : EVENT_DELAY_MS);
}

void tend_parents(struct tour *tour, const Visit *visit, char **entries, size_t count)
{
    Txn *txn = tour->txn;
    const Form *form = txn_get(txn, txn_row(txn, KIND_FORM, visit->site, visit->form));
    bool erases = tour->job->kind == JOB_KIND_PURGE || (form && form->deleted_ms);
    for (size_t i = 0; i < count; i++) {
        struct name entry = entry_name(visit->site, visit->form, entries[i]);
        entry_want(txn, &entry);
    }
    for (size_t i = 0; i < count; i++) {
        struct name entry = entry_name(visit->site, visit->form, entries[i]);
        struct row *row = parent_row(txn, &entry);
        const Parent *parent = txn_get(txn, row);
        if (erases || (form && parent && parent_has_expired(tour, &entry, parent)))
            txn_delete(txn, row);
        else
            keep(tour, row);
    }
}

static bool feed_has_expired(struct tour *tour, const Visit *visit, const SavedFeed *saved)
{
    return saved->feed && saved->deleted_ms && is_older(tour, saved->deleted_ms, keep_ms(tour)) &&
           !txn_table_exists(tour->txn, arena_join(txn_arena(tour->txn), "series/", visit->site,
                                                   "/", visit->form, "/", saved->feed->feed));
}

void tend_form(struct tour *tour, const Visit *visit)
{
    Txn *txn = tour->txn;
    struct row *row = txn_row(txn, KIND_FORM, visit->site, visit->form);
    Form *form = txn_get(txn, row);
    if (!form)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < form->n_feeds; i++)
        if (!feed_has_expired(tour, visit, form->feeds[i]))
            form->feeds[kept++] = form->feeds[i];
    bool changed = kept < form->n_feeds;
    form->n_feeds = kept;

    bool expired = !kept && form->deleted_ms && is_older(tour, form->deleted_ms, keep_ms(tour));
    if (expired || tour->job->kind == JOB_KIND_PURGE)
        txn_delete(txn, row);
    else if (changed)
        txn_put(txn, row, form);
    else
        keep(tour, row);
}

void tend_verdicts(struct tour *tour, const char *site, char **events, size_t count)
{
    Txn *txn = tour->txn;
    for (size_t i = 0; i < count; i++)
        txn_row(txn, KIND_VERDICT, site, events[i]);
    for (size_t i = 0; i < count; i++) {
        struct row *row = txn_row(txn, KIND_VERDICT, site, events[i]);
        const Verdict *verdict = txn_get(txn, row);
        bool expired =
            !verdict || (verdict->finished && (tour->job->kind == JOB_KIND_PURGE ||
                                               is_older(tour, verdict->time, EVENT_DELAY_MS)));
        if (expired)
            txn_delete(txn, row);
        else
            keep(tour, row);
    }
}

void tend_shard_mirror(struct tour *tour)
{
    static const enum kind kinds[] = {KIND_TOKEN, KIND_POSITION};
    for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
        struct page page = txn_list(tour->txn, kind_word(kinds[k]));
        for (size_t i = 0; i < page.count; i++)
            keep(tour, txn_row(tour->txn, kinds[k], page.fields[i]));
    }
}
