#include "scheduler/series/series.h"

#include "scheduler/series/child.h"
#include "scheduler/series/form.h"
#include "scheduler/series/steps.h"

#include <string.h>

bool context_open(struct series_context *context, GError **error)
{
    const Series *series = context->series;
    if (!series)
        return true;
    bool whole =
        series->feed && series->feed->schedule && (!series->pending || series->pending->slot);
    for (size_t i = 0; i < series->n_failed; i++)
        whole = whole && series->failed[i]->slot;
    if (!whole)
        return fail(error, ERROR_MALFORMED, "the stored record is incomplete");
    context->calendar = calendar_new(context->arena, series->feed->schedule, context->site, error);
    return context->calendar != NULL;
}

bool series_has_ended(const Series *series)
{
    return series->status == STATUS_COMPLETED || series->status == STATUS_CANCELED;
}

bool series_has_open_issue(const Series *series)
{
    /* Nothing can be done about a canceled series' issue. */
    return series->issue && series->status != STATUS_CANCELED;
}

bool series_is_at_limit(const Series *series)
{
    unsigned limit = series->feed->schedule->max_successes;
    return limit && series->successes >= limit;
}

int64_t series_target_ms(const Series *series)
{
    return series && series->target ? series->target->target_ms : 0;
}

int64_t series_due_ms(const Series *series)
{
    if (series->pending)
        return series->pending->next_try_ms;
    return series->target ? series->target->target_ms : series->resume_ms;
}

static void suspend(struct series_context *context, Status status, Cause cause)
{
    step_pin(context);
    step_become(context, status, cause);
    step_unpin(context);
    step_note(context, cause);
}

void series_cancel(struct series_context *context, Cause cause)
{
    if (!series_has_ended(context->series))
        suspend(context, STATUS_CANCELED, cause);
}

void series_erase(struct series_context *context, Cause cause)
{
    Series *series = context->series;
    if (series->erased)
        return;
    series_cancel(context, cause);
    series->erased = true;
    series->label = "";
    series->n_failed = 0;
    if (series->issue)
        series->issue->detail = "";
    if (series->pending)
        series->pending->detail = "";
    step_unpin(context);
    context->changed = true;
}

/* The time that was paused is skipped. What came due since `as_of_ms` is merely late. */
static void resume(struct series_context *context, Cause cause, int64_t as_of_ms)
{
    step_reopen(context, cause, MIN(as_of_ms, context->now_ms));
    step_note(context, context->series->cause);
}

void series_follow(struct series_context *context)
{
    const Series *series = context->series;
    const SavedFeed *feed = form_feed(context->form, context->name.feed);

    if (context->form && context->form->deleted_ms)
        series_erase(context, CAUSE_FORM_DELETED);
    else if (context->parent && context->parent->deleted_ms)
        series_erase(context, CAUSE_ENTRY_DELETED);
    if (!feed || feed->generation != series->feed_generation) {
        series_cancel(context, CAUSE_FEED_DELETED);
        return;
    }
    if (series->resume_ms && series->resume_ms <= context->now_ms)
        resume(context, CAUSE_PAUSE_ENDED, series->resume_ms - 1);
    if (series->status == STATUS_PAUSED && series->cause == CAUSE_FEED_OFF && feed->active)
        resume(context, CAUSE_FEED_ON, feed->toggled_ms);
    if (series->status == STATUS_ACTIVE && !feed->active)
        suspend(context, STATUS_PAUSED, CAUSE_FEED_OFF);
}

/* A target that keeps its date, and whose instant follows its local time. */
static Slot retime(const struct series_context *context, const Slot *target)
{
    Slot retimed = *target;
    /* A move may have chosen the second reading of a repeated time. */
    if (calendar_clock_s(context->calendar, target->target_ms) != target->clock_s)
        retimed.target_ms = calendar_instant_ms(context->calendar, target->clock_s);
    return retimed;
}

void series_correct(struct series_context *context)
{
    Series *series = context->series;
    const Slot *target = series->target;
    /* The target's own attempt ends by taking a new one. */
    if (!target || (series->pending ? step_is_current(series, series->pending)
                                    : context->is_claimed && target->target_ms <= context->now_ms))
        return;

    Slot revised = retime(context, target);
    bool ahead = !series->moved && target->target_ms > context->now_ms;
    if (ahead && !calendar_revise(context->calendar, series_anchor(series), context->now_ms,
                                  series->used, target, &revised)) {
        suspend(context, STATUS_COMPLETED, CAUSE_END_DATE);
    } else if (revised.target_ms != target->target_ms) {
        series->target = ARENA_COPY(context->arena, &revised);
        step_note(context, CAUSE_CALENDAR_CHANGED);
    }
}

void series_relabel(struct series_context *context)
{
    Series *series = context->series;
    if (!series->feed->label[0] || series->erased)
        return;
    struct values values = {context->parent->values, context->parent->n_values};
    char *label = child_label(context->arena, &context->name, series, values);
    context->changed |= strcmp(label, series->label) != 0;
    series->label = label;
}

void series_sweep(struct series_context *context, int64_t grace_ms)
{
    Series *series = context->series;
    if (!series->target || series->target->target_ms <= context->now_ms || series->pending ||
        context->is_claimed || !series->n_failed)
        return;
    Occurrence *failed = series->failed[series->n_failed - 1];
    bool missed = series->feed->schedule->missed == MISSED_SKIP &&
                  context->now_ms - failed->slot->target_ms > grace_ms;
    if (!failed->sweepable || missed)
        return;
    failed->sweepable = false;
    step_repeat(context, failed, TRIGGER_SWEEP);
}
