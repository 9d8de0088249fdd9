#include "control/rehearsal.h"

#include "control/access.h"
#include "control/intake.h"
#include "control/listing.h"
#include "control/reading.h"
#include "proto/codec.h"
#include "scheduler/apply/actions.h"
#include "scheduler/series/form.h"

enum { DRY_RUN_PAGE = 500 };

/* A series, and the event that would act on it. */
struct trial {
    struct name name;
    const Event *event;
};

static bool try_out(const struct caller *caller, const struct trial *trials, size_t count,
                    Report *report, GError **error)
{
    g_auto(Reading) reading = {caller_store(caller)};
    for (size_t i = 0; i < count; i++)
        action_want(reading_txn(&reading, trials[i].name.site), trials[i].event, &trials[i].name);
    for (size_t i = 0; i < count; i++) {
        const struct name *name = &trials[i].name;
        Txn *txn = reading_txn(&reading, name->site);
        const Effect *effect = action_do(txn, trials[i].event, name);
        if (!effect)
            continue;
        report->effects[report->n_effects++] = codec_copy(caller->arena, effect);
        *(*effect->refusal ? &report->refused : &report->done) += 1;
        const SavedFeed *feed =
            form_feed(txn_get(txn, txn_row(txn, KIND_FORM, name->site, name->form)), name->feed);
        if (feed && trials[i].event->action->kind == ACTION_KIND_APPLY)
            report->feeds_as_of = MAX(report->feeds_as_of, feed->changed_ms);
    }
    return reading_fetch(&reading, error);
}

static Report *rehearse(const struct caller *caller, const GArray *trials, GError **error)
{
    Report *report = ARENA_NEW(caller->arena, Report, REPORT__INIT);
    report->stage = STAGE_FINISHED;
    report->effects = ARENA_ARRAY(caller->arena, Effect *, trials->len);
    for (size_t first = 0; first < trials->len; first += DRY_RUN_PAGE)
        if (!try_out(caller, &g_array_index(trials, struct trial, first),
                     MIN(trials->len - first, DRY_RUN_PAGE), report, error))
            return NULL;
    return report;
}

Report *rehearsal_of_names(const struct caller *caller, const GPtrArray *events, GError **error)
{
    g_autoptr(GArray) trials = g_array_new(false, false, sizeof(struct trial));
    for (size_t i = 0; i < events->len; i++) {
        Event *event = events->pdata[i];
        const Action *action = event->action;
        if (!intake_prepare(caller->arena, event, &(ProtobufCBinaryData){0}, error) ||
            !caller_require_open(caller, (int)shard_of(event->site), error))
            return NULL;
        for (size_t k = 0; k < action->n_entries; k++) {
            struct trial trial = {
                name_of(caller->arena, event->site, event->form, action->feed, action->entries[k]),
                event};
            g_array_append_val(trials, trial);
        }
    }
    return rehearse(caller, trials, error);
}

Report *rehearsal_of_filter(const struct caller *caller, const ActionRequest *request,
                            const Event *model, GError **error)
{
    SeriesQuery query = listing_query(request->filter);
    query.limit = DRY_RUN_PAGE;
    query.cursor = request->cursor;
    const SeriesPage *page = listing_read(caller, &query, error);
    if (!page)
        return NULL;
    g_autoptr(GArray) trials = g_array_new(false, false, sizeof(struct trial));
    for (size_t i = 0; i < page->n_series; i++) {
        struct trial trial = {0};
        if (!name_parse(caller->arena, page->series[i]->series, &trial.name, error))
            return NULL;
        Event *event = ARENA_COPY(caller->arena, model);
        event->site = trial.name.site;
        trial.event = event;
        g_array_append_val(trials, trial);
    }
    Report *report = rehearse(caller, trials, error);
    if (report)
        report->cursor = page->cursor;
    return report;
}
