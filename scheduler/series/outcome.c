/* What the result of a claim does to its series. */
#include "scheduler/series/health.h"
#include "scheduler/series/machine.h"
#include "scheduler/series/unsent.h"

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
    Occurrence *earlier = unsent_find(series, occurrence->id);

    /* A new occurrence ends the automatic retries of those before it. */
    for (size_t i = 0; !earlier && i < series->n_failed; i++)
        if (occurrence_is_auto_retry(series->failed[i]))
            series->failed[i]->next_try_ms = 0;
    if (machine->outcome == OUTCOME_SUCCESS) {
        if (earlier)
            unsent_remove(series, earlier, true);
        series->successes++;
        series->consecutive_failures = 0;
        series->issue = NULL;
    } else if (machine->outcome == OUTCOME_FAILURE) {
        series->consecutive_failures += !occurrence_is_auto_retry(occurrence);
        open_issue(context, occurrence);
        if (!series->erased)
            unsent_keep(context->arena, series, occurrence);
    } else if (earlier) {
        earlier->attempts++;
        earlier->next_try_ms = 0;
    }
}

static bool is_at_threshold(const Series *series)
{
    unsigned threshold = series_failure_threshold(series);
    return threshold && series->consecutive_failures >= threshold;
}

/* Returns how many slots have passed. If an action has replaced the target, the action stands. */
static unsigned move_on(struct series_context *context, const struct machine *machine)
{
    Series *series = context->series;
    if (!occurrence_is_current(series, machine->occurrence))
        return 0;
    unsigned passed = series_pass_target(context);
    if (series->status == STATUS_ACTIVE && machine->outcome == OUTCOME_FAILURE &&
        is_at_threshold(series))
        series_become(context, STATUS_STOPPED, CAUSE_FAILURE_THRESHOLD);
    return passed;
}

/* Errors earn the occurrence an automatic retry, unless an action has taken it away, or a person's
 * retry came after the automatic ones had ended. */
static bool earns_retry(const struct machine *machine, const Series *series)
{
    const Occurrence *earlier = unsent_find(series, machine->occurrence->id);
    return machine->may_retry && occurrence_may_be_sent(series, machine->occurrence) &&
           (!earlier || (earlier->next_try_ms && occurrence_is_auto_retry(earlier)));
}

static void plan_retry(const struct series_context *context, const struct machine *machine)
{
    Occurrence *unsent = unsent_find(context->series, machine->occurrence->id);
    const int64_t *wait_ms = machine->circumstances.retry_waits_ms;
    for (unsigned i = 0; i < unsent->auto_retries && *wait_ms; i++)
        wait_ms++;
    if (*wait_ms && machine_may_retry_at(machine, context->series, context->now_ms + *wait_ms)) {
        unsent->trigger = TRIGGER_AUTO_RETRY;
        unsent->next_try_ms = context->now_ms + *wait_ms;
    }
}

/* If Redis lost two runs of a series at once, the rebuild would repeat the first and pass over the
 * second, whose child would be on no record. So a run waits until Kafka has the one before it. */
static void keep_runs_apart(struct series_context *context, const struct machine *machine)
{
    Series *series = context->series;
    int64_t earliest_ms = context->now_ms + machine->circumstances.publishing_ms;
    if (!series->target || series->target->target_ms >= earliest_ms || unsent_next_planned(series))
        return;
    series->pending = occurrence_new(context, series->target, TRIGGER_SCHEDULE);
    series->pending->next_try_ms = earliest_ms;
}

static void record(struct series_context *context, const struct machine *machine)
{
    Status before = context->series->status;
    bool retries = earns_retry(machine, context->series);
    Attempt *attempt = series_open_attempt(context, machine->occurrence, machine->outcome);
    attempt->step = machine->step;
    attempt->reason = machine->occurrence->reason;
    attempt->child_entry = (char *)machine->child_entry;
    count(context, machine);
    attempt->passed_slots = move_on(context, machine);
    if (retries)
        plan_retry(context, machine);
    series_after_change(context);
    keep_runs_apart(context, machine);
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
    if (lost && series_has_room_for(context->series, lost)) {
        occurrence_doubt(lost, 1);
        context->series->pending = lost;
        context->changed = true;
    }
    machine_update_series(machine, context);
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
    } else if (machine->state == STATE_DROPPED) {
        Occurrence *unsent = unsent_find(series, machine->occurrence->id);
        if (unsent)
            unsent->next_try_ms = 0;
    } else {
        series->pending = ARENA_COPY(context->arena, machine->occurrence);
        if (series->erased)
            series->pending->detail = "";
        series_after_change(context);
    }
    return site && machine->has_heard &&
           site_hear(site, context, &machine->heard, machine->is_probe,
                     machine->circumstances.grace_ms);
}
