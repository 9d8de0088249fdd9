#include "scheduler/series/series.h"

#include "scheduler/series/form.h"
#include "scheduler/series/unsent.h"

#include <string.h>

enum { DEFAULT_FAILURE_THRESHOLD = 3, PASSED_SLOTS_MAX = 10000 };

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

bool series_may_still_send(const Series *series)
{
    /* A last run that failed still gets its retries, though the end date has completed the series.
     */
    const Occurrence *next = series->pending ? series->pending : unsent_next_planned(series);
    return series->status == STATUS_ACTIVE ||
           (series->status == STATUS_COMPLETED && next && occurrence_is_auto_retry(next));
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

unsigned series_failure_threshold(const Series *series)
{
    const Feed *feed = series->feed;
    return feed->threshold_case == FEED__THRESHOLD_FAILURE_THRESHOLD ? feed->failure_threshold
                                                                     : DEFAULT_FAILURE_THRESHOLD;
}

int64_t series_target_ms(const Series *series)
{
    return series && series->target ? series->target->target_ms : 0;
}

/* The attempt that comes before the target, or NULL. */
static const Occurrence *first_in_line(const Series *series)
{
    if (series->pending)
        return series->pending;
    const Occurrence *planned = unsent_next_planned(series);
    bool target_is_first =
        planned && series->target && series->target->target_ms <= planned->next_try_ms;
    return target_is_first ? NULL : planned;
}

int64_t series_due_ms(const Series *series)
{
    const Occurrence *first = first_in_line(series);
    if (first)
        return first->next_try_ms;
    return series->target ? series->target->target_ms : series->resume_ms;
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

Change *series_note(struct series_context *context, Cause cause)
{
    Change *change = ARENA_NEW(context->arena, Change, CHANGE__INIT);
    change->series = context->name.text;
    change->site = context->name.site;
    change->time = context->now_ms;
    change->cause = cause;
    change->status = context->series->status;
    change->target = series_target_ms(context->series);
    change->resume = change->status == STATUS_PAUSED ? context->series->resume_ms : 0;

    HistoryEntry *entry = add_entry(context);
    entry->entry_case = HISTORY_ENTRY__ENTRY_CHANGE;
    entry->change = change;
    return change;
}

void series_become(struct series_context *context, Status status, Cause cause)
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

void series_advance(struct series_context *context, int64_t after_ms)
{
    Series *series = context->series;
    Slot next = SLOT__INIT;
    series->moved = false;
    context->changed = true;
    if (series_is_at_limit(series))
        series_become(context, STATUS_COMPLETED, CAUSE_LIMIT_REACHED);
    else if (calendar_next(context->calendar, series_anchor(series), after_ms, series->used, &next))
        series->target = ARENA_COPY(context->arena, &next);
    else
        series_become(context, STATUS_COMPLETED, CAUSE_END_DATE);
}

unsigned series_pass_target(struct series_context *context)
{
    const Series *series = context->series;
    unsigned passed = 0;
    series_use_slot(context, series->target);
    series_advance(context, MIN(series->target->target_ms, context->now_ms));
    while (series->target && series->target->target_ms <= context->now_ms)
        series_advance(context,
                       ++passed < PASSED_SLOTS_MAX ? series->target->target_ms : context->now_ms);
    return passed;
}

void series_reopen(struct series_context *context, Cause cause, int64_t as_of_ms)
{
    context->series->consecutive_failures = 0;
    series_become(context, STATUS_ACTIVE, cause);
    series_advance(context, as_of_ms);
}

void series_use_slot(struct series_context *context, const Slot *slot)
{
    Series *series = context->series;
    if (!series->used || series->used->target_ms < slot->target_ms ||
        (slot->moved_once && series->used->clock_s < slot->clock_s))
        series->used = ARENA_COPY(context->arena, slot);
}

char *uuid_of_checksum(Arena *arena, const char *hex_digits)
{
    char *id = arena_strdup(arena, "xxxxxxxx-xxxx-8xxx-axxx-xxxxxxxxxxxx");
    for (char *place = id; *place; place++)
        if (*place == 'x')
            *place = *hex_digits++;
    return id;
}

/* It is made of what neither a rollback nor a tz update can change. */
char *occurrence_id(Arena *arena, const char *series, uint64_t origin, int64_t clock_s,
                    bool is_elapsed)
{
    const uint64_t numbers[] = {GUINT64_TO_BE(origin), GUINT64_TO_BE((uint64_t)clock_s)};
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)numbers, sizeof numbers);
    g_checksum_update(checksum, (const guchar *)series, -1);
    /* An apply may swap the local clock for UTC, on which the same reading is another slot. */
    if (is_elapsed)
        g_checksum_update(checksum, (const guchar *)"/UTC", -1);
    return uuid_of_checksum(arena, g_checksum_get_string(checksum));
}

Occurrence *occurrence_new(const struct series_context *context, const Slot *slot, Trigger trigger)
{
    Occurrence *occurrence = ARENA_NEW(context->arena, Occurrence, OCCURRENCE__INIT);
    occurrence->id =
        occurrence_id(context->arena, context->name.text, context->series->origin, slot->clock_s,
                      schedule_is_elapsed(context->series->feed->schedule));
    occurrence->origin = context->series->origin;
    occurrence->slot = ARENA_COPY(context->arena, slot);
    occurrence->trigger = trigger;
    occurrence->due_ms = trigger == TRIGGER_SCHEDULE ? slot->target_ms : context->now_ms;
    occurrence->next_try_ms = occurrence->due_ms;
    return occurrence;
}

Occurrence *occurrence_again(const struct series_context *context, const Occurrence *unsent,
                             Trigger trigger, int64_t due_ms)
{
    Occurrence *again = ARENA_COPY(context->arena, unsent);
    again->trigger = trigger;
    again->due_ms = again->next_try_ms = due_ms;
    again->auto_retries += trigger == TRIGGER_AUTO_RETRY;
    again->reason = again->detail = "";
    return again;
}

Occurrence *series_due_occurrence(const struct series_context *context)
{
    const Series *series = context->series;
    if (series_due_ms(series) > context->now_ms)
        return NULL;
    const Occurrence *first = first_in_line(series);
    if (first)
        return series->pending
                   ? ARENA_COPY(context->arena, first)
                   : occurrence_again(context, first, first->trigger, first->next_try_ms);
    return series->target ? occurrence_new(context, series->target, TRIGGER_SCHEDULE) : NULL;
}

enum occurrence_state occurrence_state(const Occurrence *occurrence)
{
    if (occurrence->possibly_sent)
        return occurrence->absent_ms ? STATE_SETTLING : STATE_IN_DOUBT;
    return occurrence->tries ? STATE_WAITING : STATE_DUE;
}

bool occurrence_is_by_hand(const Occurrence *occurrence)
{
    return occurrence->trigger == TRIGGER_RUN || occurrence->trigger == TRIGGER_RETRY;
}

bool occurrence_is_auto_retry(const Occurrence *occurrence)
{
    return occurrence->trigger == TRIGGER_AUTO_RETRY;
}

bool occurrence_has_begun(const Series *series, const Occurrence *occurrence)
{
    const Occurrence *earlier = unsent_find(series, occurrence->id);
    /* A doubt that it took over from an earlier attempt is on record already. */
    bool has_own_doubt =
        occurrence->possibly_sent && (occurrence->reason[0] || !earlier || !earlier->possibly_sent);
    return occurrence->tries || has_own_doubt;
}

bool occurrence_may_be_forgotten(const struct series_context *context, const Occurrence *occurrence)
{
    int64_t held_ms = context->site->held_ms;
    return occurrence->next_try_ms <= context->doubt_ms &&
           occurrence->absent_ms <= context->doubt_ms &&
           (!held_ms || held_ms >= occurrence->next_try_ms) &&
           series_has_room_for(context->series, occurrence);
}

void occurrence_doubt(Occurrence *occurrence, unsigned tries)
{
    occurrence->possibly_sent = true;
    occurrence->absent_ms = 0;
    occurrence->tries = MAX(occurrence->tries, tries);
    if (!occurrence->first_try_ms)
        occurrence->first_try_ms = occurrence->due_ms;
}

bool occurrence_is_current(const Series *series, const Occurrence *occurrence)
{
    return series->target && series->origin == occurrence->origin &&
           series->target->clock_s == occurrence->slot->clock_s &&
           series->target->target_ms == occurrence->slot->target_ms;
}

bool occurrence_may_be_sent(const Series *series, const Occurrence *occurrence)
{
    if (series->status == STATUS_CANCELED || series->erased ||
        !series_has_room_for(series, occurrence))
        return false;
    if (occurrence->trigger == TRIGGER_SCHEDULE)
        return occurrence_is_current(series, occurrence);
    return occurrence_is_by_hand(occurrence) || series->status == STATUS_ACTIVE ||
           series->status == STATUS_COMPLETED;
}

/* Of the pending occurrence. */
static bool may_have_been_sent(const struct series_context *context)
{
    const Occurrence *pending = context->series->pending;
    return pending && (context->is_claimed || occurrence_has_begun(context->series, pending));
}

void series_before_change(struct series_context *context)
{
    Series *series = context->series;
    Occurrence *due = series_due_occurrence(context);
    if (due && context->is_claimed) {
        series->pending = due;
    } else if (due && occurrence_may_be_forgotten(context, due)) {
        occurrence_doubt(due, 0);
        series->pending = due;
    }
    if (may_have_been_sent(context) && occurrence_is_current(series, series->pending))
        series_use_slot(context, series->target);
}

void series_after_change(struct series_context *context)
{
    Series *series = context->series;
    if (series_is_at_limit(series) && !series_has_ended(series))
        series_become(context, STATUS_COMPLETED, CAUSE_LIMIT_REACHED);
    if (series->status == STATUS_STOPPED && series->cause == CAUSE_LIMIT_IN_DOUBT &&
        series_has_room_for(series, NULL))
        series_reopen(context, CAUSE_DOUBT_SETTLED, context->now_ms);

    if (series->pending && !may_have_been_sent(context) &&
        !occurrence_may_be_sent(series, series->pending))
        series->pending = NULL;
    for (size_t i = 0; i < series->n_failed; i++)
        if (!occurrence_may_be_sent(series, series->failed[i]))
            series->failed[i]->next_try_ms = 0;
}

Attempt *series_open_attempt(struct series_context *context, const Occurrence *occurrence,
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
    attempt->in_doubt = outcome == OUTCOME_FAILURE && occurrence->possibly_sent;
    if (outcome == OUTCOME_SUCCESS || attempt->in_doubt)
        attempt->number = occurrence_number(context->series, occurrence);

    HistoryEntry *entry = add_entry(context);
    entry->entry_case = HISTORY_ENTRY__ENTRY_ATTEMPT;
    entry->attempt = attempt;
    return attempt;
}

unsigned attempt_earlier_count(const Attempt *attempt)
{
    const char *suffix = attempt->id + MIN(strlen(attempt->occurrence), strlen(attempt->id));
    return *suffix ? (unsigned)g_ascii_strtoull(suffix + 1, NULL, 10) - 1 : 0;
}

void series_close_attempt(const struct series_context *context, Attempt *attempt)
{
    attempt->status = context->series->status;
    attempt->next_target_ms = series_target_ms(context->series);
    attempt->successes = context->series->successes;
    const Occurrence *unsent = unsent_find(context->series, attempt->occurrence);
    attempt->next_retry_ms = unsent ? unsent->next_try_ms : 0;
}

static void suspend(struct series_context *context, Status status, Cause cause)
{
    series_before_change(context);
    series_become(context, status, cause);
    series_after_change(context);
    series_note(context, cause);
}

void series_cancel(struct series_context *context, Cause cause)
{
    if (!series_has_ended(context->series) || series_may_still_send(context->series))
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
    series->n_failed = series->unsent = 0;
    if (series->issue)
        series->issue->detail = "";
    if (series->pending)
        series->pending->detail = "";
    series_after_change(context);
    context->changed = true;
}

/* The time that was paused is skipped. What came due since `as_of_ms` is merely late. */
static void resume(struct series_context *context, Cause cause, int64_t as_of_ms)
{
    series_reopen(context, cause, MIN(as_of_ms, context->now_ms));
    series_note(context, context->series->cause);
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
    if (series_may_still_send(series) && !feed->active)
        suspend(context, STATUS_PAUSED, CAUSE_FEED_OFF);
}

void series_stop_without_room(struct series_context *context)
{
    const Series *series = context->series;
    if (series->target && series->target->target_ms <= context->now_ms && !first_in_line(series) &&
        !series_has_room_for(series, NULL))
        suspend(context, STATUS_STOPPED, CAUSE_LIMIT_IN_DOUBT);
}

void series_correct(struct series_context *context)
{
    Series *series = context->series;
    const Slot *target = series->target;
    /* The target's own attempt ends by taking a new one. */
    if (!target || (series->pending ? occurrence_is_current(series, series->pending)
                                    : context->is_claimed && target->target_ms <= context->now_ms))
        return;

    Slot revised = calendar_retime(context->calendar, series_anchor(series), target);
    bool ahead = !series->moved && target->target_ms > context->now_ms;
    if (ahead && !calendar_revise(context->calendar, series_anchor(series), context->now_ms,
                                  series->used, target, &revised)) {
        suspend(context, STATUS_COMPLETED, CAUSE_END_DATE);
    } else if (revised.target_ms != target->target_ms) {
        series->target = ARENA_COPY(context->arena, &revised);
        series_note(context, CAUSE_CALENDAR_CHANGED);
    }
}
