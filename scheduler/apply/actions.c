#include "scheduler/apply/actions.h"

#include "scheduler/apply/entries.h"
#include "scheduler/apply/marks.h"
#include "scheduler/apply/quota.h"
#include "scheduler/series/action.h"
#include "scheduler/series/form.h"
#include "scheduler/series/start.h"
#include "scheduler/store/context.h"

enum { REFUSALS_LISTED = 1000, SUCCESSES_LISTED = 100, VERDICT_MAX_BYTES = 512 * 1024 };

static enum surroundings surroundings_for(const Action *action)
{
    bool reads_values = action->kind == ACTION_KIND_START || action->kind == ACTION_KIND_APPLY ||
                        action->kind == ACTION_KIND_RESCHEDULE;
    return reads_values ? WITH_ALL : WITH_FORM;
}

void action_want(Txn *txn, const Event *event, const struct name *name)
{
    context_want(txn, name, surroundings_for(event->action));
    if (event->action->kind == ACTION_KIND_START)
        marks_row(txn, name);
}

/* Stores a start's values. This precedes the put of the new series, so that only the entry's other
 * series keep a snapshot of the old values. */
static void take_values(Txn *txn, const Event *event, const struct series_context *context)
{
    const Action *action = event->action;
    if (!context->parent || !context->parent->submitted_ms) {
        entry_store(txn, &context->name, VALUES_OF(action), context->now_ms);
    } else if (action->n_values || *action->document) {
        entry_edit(txn, &context->name, VALUES_OF(action),
                   MAX(event->time, MIN(context->parent->edited_ms, context->now_ms)), NULL);
    }
    txn_delete(txn, snapshot_row(txn, &context->name));
}

/* After a loss of data, a shard has no watermark until it has read the old events again. A job may
 * come to its series later than that. */
static bool is_read_again(Txn *txn, const Event *event)
{
    int64_t doubt_ms = txn_doubt_ms(txn);
    return doubt_ms && (event->time <= doubt_ms || !txn_early_count(txn)->watermark_ms);
}

static void act(Txn *txn, const Event *event, struct series_context *context, Effect *effect)
{
    g_autoptr(GError) error = NULL;
    bool submits =
        event->action->kind == ACTION_KIND_RUN || event->action->kind == ACTION_KIND_RETRY;
    context->is_read_again = submits && is_read_again(txn, event);
    effect->old_target = series_target_ms(context->series);
    const Action *action = event->action;
    struct values values = VALUES_OF(action);
    bool has_values = action->n_values || *action->document;
    Series *before = quota_begin(txn, context);
    if ((has_values && !entry_has_room(txn, &context->name, values, &error)) ||
        !series_act(context, event, &error) || !quota_admit(txn, context, before, &error)) {
        effect->refusal = arena_strdup(context->arena, error->message);
        effect->past_quota = error_is(error, ERROR_QUOTA);
    } else if (action->kind == ACTION_KIND_START && context->changed) {
        take_values(txn, event, context);
    } else if (action->settings && !context->series->has_snapshot) {
        txn_delete(txn, snapshot_row(txn, &context->name));
    }
    context_write(txn, context);

    const Series *series = context->series;
    if (!series)
        return;
    effect->timezone = series->feed->schedule->timezone;
    effect->target = series_target_ms(series);
    effect->status = series->status;
    effect->resume = series->status == STATUS_PAUSED ? series->resume_ms : 0;
    const SavedFeed *feed = form_feed(context->form, context->name.feed);
    if (!error && feed && event->action->kind == ACTION_KIND_APPLY)
        effect->n_left = series_settings_left(context->arena, series, feed->feed, &effect->left);

    if (!error && submits && series->pending)
        effect->occurrence = series->pending->id;
}

Effect *action_do(Txn *txn, const Event *event, const struct name *name)
{
    const Filter *filter = event->action->filter;
    Effect *effect = ARENA_NEW(txn_arena(txn), Effect, EFFECT__INIT);
    effect->series = name->text;
    if (event->action->kind == ACTION_KIND_START)
        marks_bring_back(txn, name);

    g_autoptr(GError) error = NULL;
    struct series_context context;
    if (!context_read(txn, name, surroundings_for(event->action), &context, &error)) {
        effect->refusal = arena_strdup(txn_arena(txn), error->message);
        return effect;
    }
    /* The job that passes a feed's change on to its series may not have reached this one. */
    if (context.series)
        series_follow(&context);
    context_write(txn, &context);
    if (filter && (!context.series || !series_is_chosen(context.series, event)))
        return NULL;
    act(txn, event, &context, effect);
    return effect;
}

void verdict_add(Arena *arena, Verdict *verdict, Effect *effect)
{
    bool listed = effect->refusal[0] ? verdict->refused++ < REFUSALS_LISTED
                                     : verdict->done++ < SUCCESSES_LISTED;
    /* A verdict must fit in a Kafka record, however long the names are. */
    if (listed && verdict->n_effects * effect__get_packed_size(effect) < VERDICT_MAX_BYTES)
        ARENA_APPEND(arena, verdict, effects, effect);
}
