#include "scheduler/series/steps.h"

struct anchor series_anchor(const Series *series)
{
    return (struct anchor){series->anchor_s, series->anchor_is_slot};
}

bool schedule_is_elapsed(const Schedule *schedule)
{
    return schedule->unit == UNIT_HOUR || schedule->unit == UNIT_MINUTE;
}

static HistoryEntry *add_entry(struct life *life)
{
    HistoryEntry *entry = ARENA_NEW(life->arena, HistoryEntry, HISTORY_ENTRY__INIT);
    ARENA_APPEND(life->arena, life, entries, entry);
    life->changed = true;
    return entry;
}

Change *step_note(struct life *life, Cause cause)
{
    Change *change = ARENA_NEW(life->arena, Change, CHANGE__INIT);
    change->series = life->name.text;
    change->site = life->name.site;
    change->time = life->now_ms;
    change->cause = cause;
    change->status = life->series->status;
    change->target = series_target_ms(life->series);

    HistoryEntry *entry = add_entry(life);
    entry->entry_case = HISTORY_ENTRY__ENTRY_CHANGE;
    entry->change = change;
    return change;
}

void step_become(struct life *life, Status status, Cause cause)
{
    Series *series = life->series;
    series->status = status;
    series->cause = cause;
    series->changed_ms = life->now_ms;
    series->resume_ms = 0;
    if (status != STATUS_ACTIVE) {
        series->target = NULL;
        series->moved = false;
    }
    life->changed = true;
}

void step_advance(struct life *life, int64_t after_ms)
{
    Series *series = life->series;
    Slot next = SLOT__INIT;
    series->moved = false;
    life->changed = true;
    if (series_is_at_limit(series))
        step_become(life, STATUS_COMPLETED, CAUSE_LIMIT_REACHED);
    else if (calendar_next(life->calendar, series_anchor(series), after_ms, series->used, &next))
        series->target = ARENA_COPY(life->arena, &next);
    else
        step_become(life, STATUS_COMPLETED, CAUSE_END_DATE);
}

void step_reopen(struct life *life, Cause cause, int64_t as_of_ms)
{
    life->series->consecutive_failures = 0;
    step_become(life, STATUS_ACTIVE, cause);
    step_advance(life, as_of_ms);
}

void step_use(struct life *life, const Slot *slot)
{
    Series *series = life->series;
    if (!series->used || series->used->target_ms < slot->target_ms)
        series->used = ARENA_COPY(life->arena, slot);
}

/* A UUID of version 8, from what neither a rollback nor a tz update can change. */
static char *occurrence_id(const struct life *life, const Slot *slot)
{
    const uint64_t numbers[] = {GUINT64_TO_BE(life->series->origin),
                                GUINT64_TO_BE((uint64_t)slot->clock_s)};
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)numbers, sizeof numbers);
    g_checksum_update(checksum, (const guchar *)life->name.text, -1);
    /* An apply may swap the local clock for UTC, on which the same reading is another slot. */
    if (schedule_is_elapsed(life->series->feed->schedule))
        g_checksum_update(checksum, (const guchar *)"/UTC", -1);
    const char *digit = g_checksum_get_string(checksum);

    char *id = arena_strdup(life->arena, "xxxxxxxx-xxxx-8xxx-axxx-xxxxxxxxxxxx");
    for (char *place = id; *place; place++)
        if (*place == 'x')
            *place = *digit++;
    return id;
}

Occurrence *step_occurrence(const struct life *life, const Slot *slot, Trigger trigger)
{
    Occurrence *occurrence = ARENA_NEW(life->arena, Occurrence, OCCURRENCE__INIT);
    occurrence->id = occurrence_id(life, slot);
    occurrence->origin = life->series->origin;
    occurrence->slot = ARENA_COPY(life->arena, slot);
    occurrence->trigger = trigger;
    occurrence->due_ms = trigger == TRIGGER_SCHEDULE ? slot->target_ms : life->now_ms;
    occurrence->next_try_ms = occurrence->due_ms;
    return occurrence;
}

void step_repeat(struct life *life, const Occurrence *failed, Trigger trigger)
{
    Occurrence *again = ARENA_COPY(life->arena, failed);
    again->trigger = trigger;
    again->due_ms = again->next_try_ms = life->now_ms;
    life->series->pending = again;
    life->changed = true;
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
static bool has_left(const struct life *life)
{
    const Occurrence *pending = life->series->pending;
    return pending && (life->in_flight || pending->tries || pending->possibly_sent);
}

void step_pin(struct life *life)
{
    Series *series = life->series;
    if (!series->target || series->target->target_ms > life->now_ms)
        return;
    if (life->in_flight && !series->pending)
        series->pending = step_occurrence(life, series->target, TRIGGER_SCHEDULE);
    if (has_left(life) && step_is_current(series, series->pending))
        step_use(life, series->target);
}

void step_unpin(struct life *life)
{
    Series *series = life->series;
    if (series->pending && !has_left(life) && !step_may_send(series, series->pending))
        series->pending = NULL;
}

Attempt *step_open_attempt(struct life *life, const Occurrence *occurrence, Outcome outcome)
{
    Attempt *attempt = ARENA_NEW(life->arena, Attempt, ATTEMPT__INIT);
    attempt->id = occurrence->attempts
                      ? arena_printf(life->arena, "%s-%u", occurrence->id, occurrence->attempts + 1)
                      : occurrence->id;
    attempt->occurrence = occurrence->id;
    attempt->series = life->name.text;
    attempt->site = life->name.site;
    attempt->outcome = outcome;
    attempt->trigger = occurrence->trigger;
    attempt->target_ms = occurrence->slot->target_ms;
    attempt->started_ms = occurrence->started_ms ? occurrence->started_ms : life->now_ms;
    attempt->lateness_ms = MAX(0, attempt->started_ms - occurrence->due_ms);
    attempt->duration_ms = MAX(0, life->now_ms - attempt->started_ms);
    attempt->tries = occurrence->tries;

    HistoryEntry *entry = add_entry(life);
    entry->entry_case = HISTORY_ENTRY__ENTRY_ATTEMPT;
    entry->attempt = attempt;
    return attempt;
}

void step_close_attempt(const struct life *life, Attempt *attempt)
{
    attempt->status = life->series->status;
    attempt->next_target_ms = series_target_ms(life->series);
    attempt->successes = life->series->successes;
}
