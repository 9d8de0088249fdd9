/* The outcome table: what a resolved attempt does to its series. */
#include "scheduler/series/attempt.h"
#include "scheduler/series/steps.h"

#include <string.h>

enum { DEFAULT_FAILURE_THRESHOLD = 3, MAX_FAILED_KEPT = 30 };

static void forget_failed(Series *series, size_t index)
{
    series->n_failed--;
    memmove(&series->failed[index], &series->failed[index + 1],
            (series->n_failed - index) * sizeof(Occurrence *));
}

/* Its place among the failed occurrences, or their count. */
static size_t find_failed(const Series *series, const Occurrence *occurrence)
{
    size_t index = 0;
    while (index < series->n_failed && strcmp(series->failed[index]->id, occurrence->id) != 0)
        index++;
    return index;
}

/* Keeps what a later attempt at the occurrence needs. */
static void remember_failed(struct series_context *context, const struct effort *effort)
{
    Series *series = context->series;
    const Occurrence *occurrence = effort->occurrence;
    size_t index = find_failed(series, occurrence);
    bool is_new = index == series->n_failed;

    Occurrence *failed = ARENA_NEW(context->arena, Occurrence, OCCURRENCE__INIT);
    failed->id = occurrence->id;
    failed->origin = occurrence->origin;
    failed->slot = occurrence->slot;
    failed->attempts = occurrence->attempts + 1;
    failed->possibly_sent = occurrence->possibly_sent;
    failed->first_try_ms = occurrence->first_try_ms;
    failed->sweepable = effort->may_sweep && (is_new || series->failed[index]->sweepable);
    if (is_new)
        ARENA_APPEND(context->arena, series, failed, failed);
    else
        series->failed[index] = failed;
    if (series->n_failed > MAX_FAILED_KEPT)
        forget_failed(series, 0);
}

static void open_issue(struct series_context *context, const Occurrence *occurrence)
{
    Series *series = context->series;
    Issue *issue = ARENA_NEW(context->arena, Issue, ISSUE__INIT);
    issue->opened = series->issue ? series->issue->opened : context->now_ms;
    issue->occurrence = occurrence->id;
    issue->reason = occurrence->reason;
    issue->detail = series->erased ? "" : occurrence->detail;
    series->issue = issue;
}

static void count(struct series_context *context, const struct effort *effort)
{
    Series *series = context->series;
    const Occurrence *occurrence = effort->occurrence;
    size_t index = find_failed(series, occurrence);
    bool failed_before = index < series->n_failed;

    if (!failed_before && series->n_failed)
        series->failed[series->n_failed - 1]->sweepable = false; /* no longer the latest */
    if (effort->outcome == OUTCOME_SUCCESS) {
        series->successes++;
        series->consecutive_failures = 0;
        series->issue = NULL;
        if (failed_before)
            forget_failed(series, index);
    } else if (effort->outcome == OUTCOME_FAILURE) {
        series->consecutive_failures += occurrence->trigger != TRIGGER_SWEEP;
        open_issue(context, occurrence);
        remember_failed(context, effort);
    } else if (failed_before) {
        series->failed[index]->attempts++;
    }
}

unsigned series_failure_threshold(const Series *series)
{
    const Feed *feed = series->feed;
    return feed->threshold_case == FEED__THRESHOLD_FAILURE_THRESHOLD ? feed->failure_threshold
                                                                     : DEFAULT_FAILURE_THRESHOLD;
}

static bool is_at_threshold(const Series *series)
{
    unsigned threshold = series_failure_threshold(series);
    return threshold && series->consecutive_failures >= threshold;
}

/* If an action has replaced the target meanwhile, the action stands. */
static void move_on(struct series_context *context, const struct effort *effort)
{
    Series *series = context->series;
    if (step_is_current(series, effort->occurrence)) {
        step_use(context, series->target);
        step_advance(context, context->now_ms);
        if (series->status == STATUS_ACTIVE && effort->outcome == OUTCOME_FAILURE &&
            is_at_threshold(series))
            step_become(context, STATUS_STOPPED, CAUSE_FAILURE_THRESHOLD);
    } else if (series_is_at_limit(series) && !series_has_ended(series)) {
        step_become(context, STATUS_COMPLETED, CAUSE_LIMIT_REACHED);
    }
}

static void record(struct series_context *context, const struct effort *effort)
{
    Status before = context->series->status;
    Attempt *attempt = step_open_attempt(context, effort->occurrence, effort->outcome);
    attempt->step = effort->step;
    attempt->reason = effort->occurrence->reason;
    attempt->child_entry = (char *)effort->child_entry;
    count(context, effort);
    move_on(context, effort);
    step_close_attempt(context, attempt);
    if (context->series->status != before)
        step_note(context, context->series->cause);
}

void series_settle(struct series_context *context, const struct effort *effort)
{
    Series *series = context->series;
    series->pending = NULL;
    context->changed = true;
    if (effort->resolution == RESOLUTION_OUTCOME) {
        record(context, effort);
    } else if (effort->resolution == RESOLUTION_LATER) {
        series->pending = ARENA_COPY(context->arena, effort->occurrence);
        if (series->erased)
            series->pending->detail = "";
        step_unpin(context);
    }
}
