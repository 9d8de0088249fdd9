#include "scheduler/series/series.h"

#include "scheduler/series/child.h"
#include "scheduler/series/form.h"
#include "scheduler/series/steps.h"

#include <string.h>

bool life_open(struct life *life, GError **error)
{
    const Series *series = life->series;
    if (!series)
        return true;
    bool whole =
        series->feed && series->feed->schedule && (!series->pending || series->pending->slot);
    for (size_t i = 0; i < series->n_failed; i++)
        whole = whole && series->failed[i]->slot;
    if (!whole)
        return fail(error, ERROR_MALFORMED, "the stored record is incomplete");
    life->calendar = calendar_new(life->arena, series->feed->schedule, life->site, error);
    return life->calendar != NULL;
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

static void suspend(struct life *life, Status status, Cause cause)
{
    step_pin(life);
    step_become(life, status, cause);
    step_unpin(life);
    step_note(life, cause);
}

void series_cancel(struct life *life, Cause cause)
{
    if (!series_has_ended(life->series))
        suspend(life, STATUS_CANCELED, cause);
}

void series_erase(struct life *life, Cause cause)
{
    Series *series = life->series;
    if (series->erased)
        return;
    series_cancel(life, cause);
    series->erased = true;
    series->label = "";
    series->n_failed = 0;
    if (series->issue)
        series->issue->detail = "";
    if (series->pending)
        series->pending->detail = "";
    step_unpin(life);
    life->changed = true;
}

/* The time that was paused is skipped. What came due since `as_of_ms` is merely late. */
static void resume(struct life *life, Cause cause, int64_t as_of_ms)
{
    step_reopen(life, cause, MIN(as_of_ms, life->now_ms));
    step_note(life, life->series->cause);
}

void series_follow(struct life *life)
{
    const Series *series = life->series;
    const SavedFeed *feed = form_feed(life->form, life->name.feed);

    if (life->form && life->form->deleted_ms)
        series_erase(life, CAUSE_FORM_DELETED);
    else if (life->parent && life->parent->deleted_ms)
        series_erase(life, CAUSE_ENTRY_DELETED);
    if (!feed || feed->generation != series->feed_generation) {
        series_cancel(life, CAUSE_FEED_DELETED);
        return;
    }
    if (series->resume_ms && series->resume_ms <= life->now_ms)
        resume(life, CAUSE_PAUSE_ENDED, series->resume_ms - 1);
    if (series->status == STATUS_PAUSED && series->cause == CAUSE_FEED_OFF && feed->active)
        resume(life, CAUSE_FEED_ON, feed->toggled_ms);
    if (series->status == STATUS_ACTIVE && !feed->active)
        suspend(life, STATUS_PAUSED, CAUSE_FEED_OFF);
}

/* A target that keeps its date, and whose instant follows its local time. */
static Slot retime(const struct life *life, const Slot *target)
{
    Slot retimed = *target;
    /* A move may have chosen the second reading of a repeated time. */
    if (calendar_clock_s(life->calendar, target->target_ms) != target->clock_s)
        retimed.target_ms = calendar_instant_ms(life->calendar, target->clock_s);
    return retimed;
}

void series_correct(struct life *life)
{
    Series *series = life->series;
    const Slot *target = series->target;
    /* The target's own attempt ends by taking a new one. */
    if (!target || (series->pending ? step_is_current(series, series->pending)
                                    : life->in_flight && target->target_ms <= life->now_ms))
        return;

    Slot revised = retime(life, target);
    bool ahead = !series->moved && target->target_ms > life->now_ms;
    if (ahead && !calendar_revise(life->calendar, series_anchor(series), life->now_ms, series->used,
                                  target, &revised)) {
        suspend(life, STATUS_COMPLETED, CAUSE_END_DATE);
    } else if (revised.target_ms != target->target_ms) {
        series->target = ARENA_COPY(life->arena, &revised);
        step_note(life, CAUSE_CALENDAR_CHANGED);
    }
}

void series_relabel(struct life *life)
{
    Series *series = life->series;
    if (!series->feed->label[0] || series->erased)
        return;
    struct values values = {life->parent->values, life->parent->n_values};
    char *label = child_label(life->arena, &life->name, series, values);
    life->changed |= strcmp(label, series->label) != 0;
    series->label = label;
}

void series_sweep(struct life *life, int64_t grace_ms)
{
    Series *series = life->series;
    if (!series->target || series->target->target_ms <= life->now_ms || series->pending ||
        life->in_flight || !series->n_failed)
        return;
    Occurrence *failed = series->failed[series->n_failed - 1];
    bool missed = series->feed->schedule->missed == MISSED_SKIP &&
                  life->now_ms - failed->slot->target_ms > grace_ms;
    if (!failed->sweepable || missed)
        return;
    failed->sweepable = false;
    step_repeat(life, failed, TRIGGER_SWEEP);
}
