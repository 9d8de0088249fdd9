#include "scheduler/series/steps.h"

struct anchor series_anchor(const Series *series)
{
    return (struct anchor){series->anchor_s, series->anchor_is_slot};
}

bool schedule_is_elapsed(const Schedule *schedule)
{
    return schedule->unit == UNIT_HOUR || schedule->unit == UNIT_MINUTE;
}

static HistoryEntry *add_entry(struct series_context *context)
{
    HistoryEntry *entry = ARENA_NEW(context->arena, HistoryEntry, HISTORY_ENTRY__INIT);
    ARENA_APPEND(context->arena, context, entries, entry);
    context->changed = true;
    return entry;
}

Change *step_note(struct series_context *context, Cause cause)
{
    Change *change = ARENA_NEW(context->arena, Change, CHANGE__INIT);
    change->series = context->name.text;
    change->site = context->name.site;
    change->time = context->now_ms;
    change->cause = cause;
    change->status = context->series->status;
    change->target = series_target_ms(context->series);

    HistoryEntry *entry = add_entry(context);
    entry->entry_case = HISTORY_ENTRY__ENTRY_CHANGE;
    entry->change = change;
    return change;
}

void step_become(struct series_context *context, Status status, Cause cause)
{
    Series *series = context->series;
    series->status = status;
    series->cause = cause;
    series->changed_ms = context->now_ms;
    series->resume_ms = 0;
    if (status != STATUS_ACTIVE) {
        series->target = NULL;
        series->moved = false;
    }
    context->changed = true;
}

void step_advance(struct series_context *context, int64_t after_ms)
{
    Series *series = context->series;
    Slot next = SLOT__INIT;
    series->moved = false;
    context->changed = true;
    if (series_is_at_limit(series))
        step_become(context, STATUS_COMPLETED, CAUSE_LIMIT_REACHED);
    else if (calendar_next(context->calendar, series_anchor(series), after_ms, series->used, &next))
        series->target = ARENA_COPY(context->arena, &next);
    else
        step_become(context, STATUS_COMPLETED, CAUSE_END_DATE);
}

void step_reopen(struct series_context *context, Cause cause, int64_t as_of_ms)
{
    context->series->consecutive_failures = 0;
    step_become(context, STATUS_ACTIVE, cause);
    step_advance(context, as_of_ms);
}

void step_use(struct series_context *context, const Slot *slot)
{
    Series *series = context->series;
    if (!series->used || series->used->target_ms < slot->target_ms)
        series->used = ARENA_COPY(context->arena, slot);
}

/* A UUID of version 8, from what neither a rollback nor a tz update can change. */
static char *occurrence_id(const struct series_context *context, const Slot *slot)
{
    const uint64_t numbers[] = {GUINT64_TO_BE(context->series->origin),
                                GUINT64_TO_BE((uint64_t)slot->clock_s)};
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)numbers, sizeof numbers);
    g_checksum_update(checksum, (const guchar *)context->name.text, -1);
    /* An apply may swap the local clock for UTC, on which the same reading is another slot. */
    if (schedule_is_elapsed(context->series->feed->schedule))
        g_checksum_update(checksum, (const guchar *)"/UTC", -1);
    const char *digit = g_checksum_get_string(checksum);

    char *id = arena_strdup(context->arena, "xxxxxxxx-xxxx-8xxx-axxx-xxxxxxxxxxxx");
    for (char *place = id; *place; place++)
        if (*place == 'x')
            *place = *digit++;
    return id;
}

Occurrence *step_occurrence(const struct series_context *context, const Slot *slot, Trigger trigger)
{
    Occurrence *occurrence = ARENA_NEW(context->arena, Occurrence, OCCURRENCE__INIT);
    occurrence->id = occurrence_id(context, slot);
    occurrence->origin = context->series->origin;
    occurrence->slot = ARENA_COPY(context->arena, slot);
    occurrence->trigger = trigger;
    occurrence->due_ms = trigger == TRIGGER_SCHEDULE ? slot->target_ms : context->now_ms;
    occurrence->next_try_ms = occurrence->due_ms;
    return occurrence;
}

void step_repeat(struct series_context *context, const Occurrence *failed, Trigger trigger)
{
    Occurrence *again = ARENA_COPY(context->arena, failed);
    again->trigger = trigger;
    again->due_ms = again->next_try_ms = context->now_ms;
    context->series->pending = again;
    context->changed = true;
}

bool step_is_current(const Series *series, const Occurrence *occurrence)
{
    return series->target && series->origin == occurrence->origin &&
           series->target->clock_s == occurrence->slot->clock_s &&
           series->target->target_ms == occurrence->slot->target_ms;
}

bool step_may_send(const Series *series, const Occurrence *occurrence)
{
    if (series->status == STATUS_CANCELED || series->erased || series_is_at_limit(series))
        return false;
    if (occurrence->trigger == TRIGGER_SCHEDULE)
        return step_is_current(series, occurrence);
    return occurrence->trigger != TRIGGER_SWEEP || series->status == STATUS_ACTIVE;
}

/* Whether there is a pending occurrence for which a request may have gone out. */
static bool has_left(const struct series_context *context)
{
    const Occurrence *pending = context->series->pending;
    return pending && (context->is_claimed || pending->tries || pending->possibly_sent);
}

void step_pin(struct series_context *context)
{
    Series *series = context->series;
    if (!series->target || series->target->target_ms > context->now_ms)
        return;
    if (context->is_claimed && !series->pending)
        series->pending = step_occurrence(context, series->target, TRIGGER_SCHEDULE);
    if (has_left(context) && step_is_current(series, series->pending))
        step_use(context, series->target);
}

void step_unpin(struct series_context *context)
{
    Series *series = context->series;
    if (series->pending && !has_left(context) && !step_may_send(series, series->pending))
        series->pending = NULL;
}

Attempt *step_open_attempt(struct series_context *context, const Occurrence *occurrence,
                           Outcome outcome)
{
    Attempt *attempt = ARENA_NEW(context->arena, Attempt, ATTEMPT__INIT);
    attempt->id = occurrence->attempts ? arena_printf(context->arena, "%s-%u", occurrence->id,
                                                      occurrence->attempts + 1)
                                       : occurrence->id;
    attempt->occurrence = occurrence->id;
    attempt->series = context->name.text;
    attempt->site = context->name.site;
    attempt->outcome = outcome;
    attempt->trigger = occurrence->trigger;
    attempt->target_ms = occurrence->slot->target_ms;
    attempt->started_ms = occurrence->started_ms ? occurrence->started_ms : context->now_ms;
    attempt->lateness_ms = MAX(0, attempt->started_ms - occurrence->due_ms);
    attempt->duration_ms = MAX(0, context->now_ms - attempt->started_ms);
    attempt->tries = occurrence->tries;

    HistoryEntry *entry = add_entry(context);
    entry->entry_case = HISTORY_ENTRY__ENTRY_ATTEMPT;
    entry->attempt = attempt;
    return attempt;
}

void step_close_attempt(const struct series_context *context, Attempt *attempt)
{
    attempt->status = context->series->status;
    attempt->next_target_ms = series_target_ms(context->series);
    attempt->successes = context->series->successes;
}
