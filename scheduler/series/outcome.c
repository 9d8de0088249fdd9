/* What the result of a claim does to its series. */
#include "scheduler/series/health.h"
#include "scheduler/series/machine.h"

#include <string.h>

enum { MAX_FAILED_KEPT = 30 };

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
static void remember_failed(struct series_context *context, const struct machine *machine)
{
    Series *series = context->series;
    const Occurrence *occurrence = machine->occurrence;
    size_t index = find_failed(series, occurrence);
    bool is_new = index == series->n_failed;

    Occurrence *failed = ARENA_NEW(context->arena, Occurrence, OCCURRENCE__INIT);
    failed->id = occurrence->id;
    failed->origin = occurrence->origin;
    failed->slot = occurrence->slot;
    failed->attempts = occurrence->attempts + 1;
    failed->possibly_sent = occurrence->possibly_sent;
    failed->first_try_ms = occurrence->first_try_ms;
    failed->sweepable = machine->may_sweep && (is_new || series->failed[index]->sweepable);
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

static void count(struct series_context *context, const struct machine *machine)
{
    Series *series = context->series;
    const Occurrence *occurrence = machine->occurrence;
    size_t index = find_failed(series, occurrence);
    bool failed_before = index < series->n_failed;

    if (!failed_before && series->n_failed)
        series->failed[series->n_failed - 1]->sweepable = false; /* no longer the latest */
    if (machine->outcome == OUTCOME_SUCCESS) {
        series->successes++;
        series->consecutive_failures = 0;
        series->issue = NULL;
        if (failed_before)
            forget_failed(series, index);
    } else if (machine->outcome == OUTCOME_FAILURE) {
        series->consecutive_failures += occurrence->trigger != TRIGGER_SWEEP;
        open_issue(context, occurrence);
        remember_failed(context, machine);
    } else if (failed_before) {
        series->failed[index]->attempts++;
    }
}

static bool is_at_threshold(const Series *series)
{
    unsigned threshold = series_failure_threshold(series);
    return threshold && series->consecutive_failures >= threshold;
}

/* If an action has replaced the target meanwhile, the action stands. */
static void move_on(struct series_context *context, const struct machine *machine)
{
    Series *series = context->series;
    if (occurrence_is_current(series, machine->occurrence)) {
        series_use_slot(context, series->target);
        series_advance(context, context->now_ms);
        if (series->status == STATUS_ACTIVE && machine->outcome == OUTCOME_FAILURE &&
            is_at_threshold(series))
            series_become(context, STATUS_STOPPED, CAUSE_FAILURE_THRESHOLD);
    } else if (series_is_at_limit(series) && !series_has_ended(series)) {
        series_become(context, STATUS_COMPLETED, CAUSE_LIMIT_REACHED);
    }
}

static void record(struct series_context *context, const struct machine *machine)
{
    Status before = context->series->status;
    Attempt *attempt = series_open_attempt(context, machine->occurrence, machine->outcome);
    attempt->step = machine->step;
    attempt->reason = machine->occurrence->reason;
    attempt->child_entry = (char *)machine->child_entry;
    count(context, machine);
    move_on(context, machine);
    series_close_attempt(context, attempt);
    if (context->series->status != before)
        series_note(context, context->series->cause);
}

bool machine_has_result(const struct machine *machine)
{
    return machine->state >= STATE_DUE && machine->state != STATE_PARENT_GONE;
}

/* The claim is given back, and the series only follows its surroundings. */
static void record_no_result(struct series_context *context, const struct machine *machine)
{
    Occurrence *lost = machine->circumstances.lost_claim_ms ? series_due_occurrence(context) : NULL;
    /* The next claim will not know that a worker died with this occurrence. */
    if (lost) {
        occurrence_doubt(lost, 1);
        context->series->pending = lost;
        context->changed = true;
    }
    series_follow(context);
    if (machine->circumstances.has_newest_tz)
        series_correct(context);
}

bool machine_record(const struct machine *machine, struct series_context *context, Site *site)
{
    Series *series = context->series;
    context->is_claimed = false;
    if (machine->state < STATE_DUE) {
        record_no_result(context, machine);
        return false;
    }
    series->pending = NULL;
    context->changed = true;
    if (machine->state == STATE_PARENT_GONE) {
        series_erase(context, CAUSE_ENTRY_DELETED);
    } else if (machine->state == STATE_RESOLVED) {
        record(context, machine);
    } else if (machine->state != STATE_DROPPED) {
        series->pending = ARENA_COPY(context->arena, machine->occurrence);
        if (series->erased)
            series->pending->detail = "";
        series_after_change(context);
    }
    return site && machine->has_heard &&
           site_hear(site, context, &machine->heard, machine->is_probe,
                     machine->circumstances.grace_ms);
}
