#include "scheduler/series/action.h"

#include "proto/codec.h"
#include "runtime/hash.h"
#include "runtime/text.h"
#include "scheduler/calendar/days.h"
#include "scheduler/series/form.h"
#include "scheduler/series/health.h"
#include "scheduler/series/start.h"
#include "scheduler/series/unsent.h"

#include <string.h>

enum { SKIPPED_MAX = 100 };

typedef bool action_fn(struct series_context *context, const Event *event, GError **error);

static bool attempt_is_under_way(const struct series_context *context)
{
    const Occurrence *pending = context->series->pending;
    return context->is_claimed || (pending && (pending->trigger != TRIGGER_SCHEDULE ||
                                               occurrence_state(pending) != STATE_DUE));
}

static bool target_is_under_way(const struct series_context *context)
{
    const Series *series = context->series;
    return attempt_is_under_way(context) && series->pending &&
           occurrence_is_current(series, series->pending);
}

static bool require_no_attempt(const struct series_context *context, GError **error)
{
    return !attempt_is_under_way(context) ||
           fail(error, ERROR_REFUSED, "an attempt is under way; ask again when it has resolved");
}

static bool require_open_site(const struct series_context *context, GError **error)
{
    const Site *site = context->site;
    if (site->held_ms)
        return fail(error, ERROR_REFUSED, "the site is held by the operator");
    if (site_is_down(site))
        return fail(error, ERROR_REFUSED, "the site is held because it is down (%s)",
                    site->health->reason);
    return true;
}

static bool require_room(const Series *series, const Occurrence *occurrence, GError **error)
{
    if (series_is_at_limit(series))
        return fail(error, ERROR_REFUSED, "the series has reached its limit of successes");
    return series_has_room_for(series, occurrence) ||
           fail(error, ERROR_REFUSED,
                "runs whose children may exist take up the rest of its limit; retry or dismiss "
                "those first");
}

static const SavedFeed *require_feed(const struct series_context *context, bool active,
                                     GError **error)
{
    const SavedFeed *feed = form_feed(context->form, context->name.feed);
    if (!feed)
        fail(error, ERROR_NOT_FOUND, "form %s has no feed %s", context->name.form,
             context->name.feed);
    else if (active && !feed->active)
        fail(error, ERROR_REFUSED, "the feed is switched off");
    else
        return feed;
    return NULL;
}

/* What counts is that it lay ahead when it was asked for: the event may have waited in Kafka. */
static bool read_future_time(const struct series_context *context, const Event *event,
                             int64_t *instant_ms, GError **error)
{
    const struct zone *zone = calendar_zone(context->calendar);
    if (!zone_parse_time(zone, event->action->when, instant_ms, error))
        return false;
    if (*instant_ms > (event->time ? MIN(event->time, context->now_ms) : context->now_ms))
        return true;
    g_autofree char *local = zone_format(zone, *instant_ms);
    return fail(error, ERROR_REFUSED, "%s is not in the future", local);
}

static bool require_no_count(const struct series_context *context, GError **error)
{
    return !calendar_has_count(context->calendar) ||
           fail(error, ERROR_REFUSED,
                "a new anchor would start its rule's COUNT again; move the run with --once");
}

/* The target, or a later slot that was skipped during its attempt. */
static const Slot *last_slot_taken(const Series *series)
{
    return series->used && series->used->clock_s > series->target->clock_s ? series->used
                                                                           : series->target;
}

/* Where slots do not follow the anchor, the target's own must not come back beside the new run. */
static void reanchor(struct series_context *context, const Event *event, int64_t anchor_s,
                     bool is_slot)
{
    Series *series = context->series;
    struct timing old = {context->calendar, series_anchor(series)};
    if (!calendar_keeps_slots(old.calendar))
        series->from_s = 0;
    else if (!series->moved || !series->anchor_is_slot)
        series->from_s = calendar_nominal_s(old.calendar, old.anchor, last_slot_taken(series)) + 1;
    series->origin = hash_text(event->id);
    series->anchor_s = anchor_s;
    series->anchor_is_slot = is_slot;
    series->used = NULL;
    series_carry_skips(context, old);
}

/* An apply may have pinned the target's id, which the new schedule would not give it. */
static Occurrence *target_occurrence(const struct series_context *context, Trigger trigger)
{
    const Series *series = context->series;
    Occurrence *occurrence = occurrence_new(context, series->target, trigger);
    if (series->pending && occurrence_is_current(series, series->pending))
        occurrence->id = series->pending->id;
    return occurrence;
}

/* Puts on record that an unsent run is given up or, with a `child`, that it was made after all. */
static void dismiss_run(struct series_context *context, Occurrence *run, char *child)
{
    Series *series = context->series;
    Attempt *attempt = series_open_attempt(
        context, occurrence_again(context, run, TRIGGER_DISMISS, context->now_ms),
        child[0] ? OUTCOME_SUCCESS : OUTCOME_SKIPPED_ACTION);
    attempt->child_entry = child;
    attempt->reason = reason_code(child[0] ? REASON_NONE : REASON_DISMISSED);
    if (series->issue && strcmp(series->issue->occurrence, run->id) == 0) {
        series->issue = NULL;
        series->consecutive_failures = 0;
    }
    unsent_remove(series, run, child[0]);
    series->successes += child[0] != '\0';
    series_after_change(context);
    series_close_attempt(context, attempt);
}

static void dismiss_all(struct series_context *context)
{
    while (context->series->n_failed)
        dismiss_run(context, context->series->failed[context->series->n_failed - 1], "");
    context->series->unsent = 0;
}

static bool start(struct series_context *context, const Event *event, GError **error)
{
    const Action *action = event->action;
    const Parent *parent = context->parent;
    struct start how = {
        .event_id = event->id,
        .values = VALUES_OF(action),
        .submitted_ms = context->now_ms,
        .after_ms = context->now_ms,
        .anchor = action->when,
        .successes = action->successes,
        .next_run = action->next_run,
    };
    bool brings_values = action->n_values || *action->document;
    if (action->only_new && (context->series || parent_had_series(parent, context->name.feed)))
        return fail(error, ERROR_REFUSED, "the entry has had a series of this feed");
    if (context->series && !require_no_attempt(context, error))
        return false;
    if (parent && parent->deleted_ms)
        return fail(error, ERROR_REFUSED, "the entry was deleted");
    if (parent && parent->child && !parent->child->unlike_parent && !parent->submitted_ms)
        return fail(error, ERROR_REFUSED, "the entry is a child, and a child starts no series");
    if (!brings_values && !(parent && parent->submitted_ms))
        return fail(error, ERROR_REFUSED, "Rondo holds no values for this entry: bring them");
    if (!brings_values)
        how.values = VALUES_OF(parent);

    const SavedFeed *feed = require_feed(context, true, error);
    g_autoptr(GError) doubt = NULL;
    if (feed && !condition_holds(feed->feed->start_condition, how.values, context->site,
                                 context->steps, &doubt))
        return doubt ? fail(error, doubt->code, "the start condition: %s", doubt->message)
                     : fail(error, ERROR_REFUSED,
                            "the entry does not pass the feed's start condition");
    struct series_context old = *context;
    if (!feed || !series_start(context, feed, &how, error))
        return false;
    /* The new series counts from zero, so the old one's unsent runs cannot go with it. */
    if (old.series) {
        dismiss_all(&old);
        context->entries = old.entries;
        context->n_entries = old.n_entries;
    }
    return true;
}

/* The manual run stands in for the slot at the new anchor, and uses it up. */
static void restart_rhythm(struct series_context *context, const Event *event)
{
    Slot today = SLOT__INIT;
    today.target_ms = context->now_ms;
    today.clock_s = schedule_is_elapsed(context->series->feed->schedule)
                        ? calendar_clock_s(context->calendar, context->now_ms)
                        : calendar_anchor_s(context->calendar, context->now_ms);
    reanchor(context, event, today.clock_s, false);
    series_use_slot(context, &today);
    series_advance(context, context->now_ms);
}

/* During a failover the old server may have carried the event out, and gone on to send the run. */
static void doubt_if_read_again(const struct series_context *context, const Event *event)
{
    Occurrence *pending = context->series->pending;
    if (!context->is_read_again)
        return;
    pending->first_try_ms = pending->first_try_ms ?: event->time;
    occurrence_doubt(pending, 0);
}

static bool run(struct series_context *context, const Event *event, GError **error)
{
    Series *series = context->series;
    if (!require_open_site(context, error) || !require_no_attempt(context, error) ||
        !require_room(series, NULL, error) ||
        (event->action->reanchor && !require_no_count(context, error)))
        return false;
    series->pending = target_occurrence(context, TRIGGER_RUN);
    doubt_if_read_again(context, event);
    series_use_slot(context, series->target);
    if (event->action->reanchor)
        restart_rhythm(context, event);
    return true;
}

static bool takes_every_run(const Action *action)
{
    return action->unsent || (action->filter && action->filter->unsent);
}

/* The one that the action names, or else the latest. */
static Occurrence *require_unsent_run(const Series *series, const Action *action, GError **error)
{
    Occurrence *run = series->n_failed ? series->failed[series->n_failed - 1] : NULL;
    if (action->occurrence[0] && !(run = unsent_find(series, action->occurrence)))
        fail(error, ERROR_REFUSED, "%s is not among its failed occurrences", action->occurrence);
    else if (!run)
        fail(error, ERROR_REFUSED, "the series has no failed occurrence");
    return run;
}

/* Plans an attempt at each unsent run that the limit has room for, and returns the oldest. */
static Occurrence *plan_every_retry(const struct series_context *context)
{
    const Series *series = context->series;
    for (size_t i = 0; i < series->n_failed; i++) {
        series->failed[i]->trigger = TRIGGER_RETRY;
        series->failed[i]->next_try_ms =
            series_has_room_for(series, series->failed[i]) ? context->now_ms : 0;
    }
    return unsent_next_planned(series);
}

static bool retry(struct series_context *context, const Event *event, GError **error)
{
    Series *series = context->series;
    if (series->erased)
        return fail(error, ERROR_REFUSED, "the entry was deleted");
    if (series_is_at_limit(series))
        return require_room(series, NULL, error);
    if (!require_open_site(context, error) || !require_no_attempt(context, error))
        return false;
    const Occurrence *run = require_unsent_run(series, event->action, error);
    const Occurrence *oldest =
        run && takes_every_run(event->action) ? plan_every_retry(context) : NULL;
    if (!run || (!oldest && !require_room(series, run, error)))
        return false;
    series->pending =
        occurrence_again(context, oldest ? oldest : run, TRIGGER_RETRY, context->now_ms);
    doubt_if_read_again(context, event);
    return true;
}

static bool dismiss(struct series_context *context, const Event *event, GError **error)
{
    const Series *series = context->series;
    const Action *action = event->action;
    if (!require_no_attempt(context, error))
        return false;
    /* Runs that no longer fit in the list cannot be named, so they go together. */
    if (series->unsent && (takes_every_run(action) ||
                           (!series->n_failed && !action->occurrence[0] && !action->child[0]))) {
        dismiss_all(context);
        return true;
    }
    Occurrence *run = require_unsent_run(series, action, error);
    if (!run || (action->child[0] && !require_room(series, run, error)))
        return false;
    dismiss_run(context, run, action->child);
    return true;
}

/* The run keeps its slot, and so its id and its dates in templates. */
static bool move_once(struct series_context *context, int64_t target_ms, GError **error)
{
    Series *series = context->series;
    Slot slot = *series->target, next;
    slot.target_ms = context->now_ms;
    if (calendar_next(context->calendar, series_anchor(series), context->now_ms, &slot, &next) &&
        next.target_ms <= target_ms) {
        g_autofree char *local = zone_format(calendar_zone(context->calendar), next.target_ms);
        return fail(error, ERROR_REFUSED, "one run cannot move past the one after it, on %s",
                    local);
    }
    slot.target_ms = target_ms;
    series->moved = slot.moved_once = true;
    series->target = ARENA_COPY(context->arena, &slot);
    return true;
}

static bool move(struct series_context *context, const Event *event, GError **error)
{
    Slot *slot = ARENA_NEW(context->arena, Slot, SLOT__INIT);
    if ((event->action->expected_target || event->action->once) && target_is_under_way(context))
        return fail(error, ERROR_REFUSED, "the run that was to be moved is already under way");
    if (!read_future_time(context, event, &slot->target_ms, error))
        return false;
    if (calendar_ended(context->calendar, slot->target_ms))
        return fail(error, ERROR_REFUSED, "that is after the end date, %s",
                    context->series->feed->schedule->end_date);
    if (event->action->once)
        return move_once(context, slot->target_ms, error);
    if (!require_no_count(context, error))
        return false;
    const Schedule *schedule = context->series->feed->schedule;
    slot->moved_once = *schedule->rrule || *schedule->cron; /* a rule has no slot at its anchor */
    slot->clock_s = calendar_clock_s(context->calendar, slot->target_ms);
    reanchor(context, event, slot->clock_s, true);
    context->series->target = slot;
    context->series->moved = true;
    return true;
}

static bool pause_until(struct series_context *context, const Event *event, GError **error)
{

    int64_t resume_ms = 0;
    if (event->action->when[0] && !read_future_time(context, event, &resume_ms, error))
        return false;
    series_become(context, STATUS_PAUSED, CAUSE_ACTION);
    context->series->resume_ms = resume_ms;
    return true;
}

static bool resume(struct series_context *context, G_GNUC_UNUSED const Event *event, GError **error)
{
    if (!require_feed(context, true, error) || (context->series->cause == CAUSE_LIMIT_IN_DOUBT &&
                                                !require_room(context->series, NULL, error)))
        return false;
    series_reopen(context, CAUSE_ACTION, context->now_ms);
    return true;
}

static bool cancel(struct series_context *context, G_GNUC_UNUSED const Event *event,
                   G_GNUC_UNUSED GError **error)
{
    series_become(context, STATUS_CANCELED, CAUSE_ACTION);
    return true;
}

static bool apply(struct series_context *context, const Event *event, GError **error)
{
    const SavedFeed *feed = require_feed(context, false, error);
    int64_t previewed_ms = event->action->feeds_as_of;
    if (feed && previewed_ms && feed->changed_ms > previewed_ms)
        return fail(error, ERROR_REFUSED, "the feed changed after the preview");
    return feed && series_apply(context, feed, event->action->settings, error);
}

static bool reschedule(struct series_context *context, const Event *event, GError **error)
{
    const Action *action = event->action;
    uint32_t parts = action->n_parts ? 0 : schedule_parts_set(action->schedule);
    for (size_t i = 0; i < action->n_parts; i++)
        parts |= schedule_part(action->parts[i]);
    if (!parts)
        return fail(error, ERROR_INVALID, "the schedule has no part to change");
    if (parts & schedule_parts_set(action->schedule) &
        (schedule_part("anchor_field") | schedule_part("starts_after") |
         schedule_part("from_fields")))
        return fail(error, ERROR_INVALID,
                    "anchor_field, starts_after and from_fields belong to a feed; `move` gives a "
                    "series a new anchor");
    return series_reschedule(context, action->schedule, parts, error);
}

/* The target is spoken for during its own attempt, so the slot after it is the next one. */
static bool skip_slot_after_target(struct series_context *context, GError **error)
{
    struct series_context later = *context;
    later.series = ARENA_COPY(context->arena, context->series);
    unsigned passed = series_pass_target(&later);
    const Slot *slot = later.series->target;
    if (!slot)
        return fail(error, ERROR_REFUSED, "no slot is left after the one under way");
    Attempt *attempt = series_open_attempt(context, occurrence_new(context, slot, TRIGGER_SKIP),
                                           OUTCOME_SKIPPED_ACTION);
    attempt->reason = reason_code(REASON_SKIP);
    attempt->passed_slots = passed;
    series_use_slot(context, slot);
    series_close_attempt(context, attempt);
    return true;
}

/* The first coming run on that date or, if a time is given, in that minute. */
static bool find_run(const struct series_context *context, const char *when, Slot *slot,
                     GError **error)
{
    const Series *series = context->series;
    const struct calendar *calendar = context->calendar;
    const struct zone *zone = calendar_zone(calendar);
    struct moment moment;
    int64_t from_ms = 0;
    if (!moment_parse(when, &moment, error) || !zone_parse_time(zone, when, &from_ms, error))
        return false;
    int64_t end_ms =
        moment.has_time ? from_ms + 60000 : zone_instant_ms(zone, moment.clock_ms / 1000 + DAY_S);
    *slot = *series->target;
    bool found = (slot->target_ms >= from_ms && !target_is_under_way(context)) ||
                 calendar_next(calendar, series_anchor(series), MAX(from_ms - 1, context->now_ms),
                               last_slot_taken(series), slot);
    if (found && slot->target_ms < end_ms)
        return true;
    g_autofree char *local = found ? zone_format(zone, slot->target_ms) : NULL;
    return fail(error, ERROR_REFUSED, "it has no coming run then%s%s",
                found ? "; the next after that is on " : "", or_empty(local));
}

/* The skip is on record from now, and the calendar passes over the slot when it gets there. */
static bool skip_later_slot(struct series_context *context, const Event *event, const Slot *slot,
                            GError **error)
{
    Series *series = context->series;
    struct anchor anchor = series_anchor(series);
    int64_t used_s = series->used ? calendar_nominal_s(context->calendar, anchor, series->used) : 0;
    int64_t *skipped_s = ARENA_ARRAY(context->arena, int64_t, series->n_skipped_s + 1);
    size_t count = 0;
    for (size_t i = 0; i < series->n_skipped_s; i++)
        if (series->skipped_s[i] > used_s)
            skipped_s[count++] = series->skipped_s[i];
    if (count == SKIPPED_MAX)
        return fail(error, ERROR_REFUSED,
                    "at most %d coming runs can be left out; pause it instead", SKIPPED_MAX);
    skipped_s[count++] = calendar_nominal_s(context->calendar, anchor, slot);
    series->skipped_s = skipped_s;
    series->n_skipped_s = count;
    /* A change of schedule may yet give that time to another slot, so the id is not made from it.
     */
    Slot recorded = *slot;
    recorded.clock_s = (int64_t)(hash_text(event->id) | UINT64_C(1) << 63);
    Attempt *attempt = series_open_attempt(
        context, occurrence_new(context, &recorded, TRIGGER_SKIP), OUTCOME_SKIPPED_ACTION);
    attempt->reason = reason_code(REASON_SKIP);
    series_close_attempt(context, attempt);
    return true;
}

static bool skip(struct series_context *context, const Event *event, GError **error)
{
    Slot slot = *context->series->target;
    if (*event->action->when && !find_run(context, event->action->when, &slot, error))
        return false;
    if (slot.target_ms != context->series->target->target_ms)
        return skip_later_slot(context, event, &slot, error);
    if (target_is_under_way(context))
        return event->action->expected_target
                   ? fail(error, ERROR_REFUSED,
                          "the run that was to be skipped is already under way")
                   : skip_slot_after_target(context, error);
    Attempt *attempt = series_open_attempt(context, target_occurrence(context, TRIGGER_SKIP),
                                           OUTCOME_SKIPPED_ACTION);
    attempt->reason = reason_code(REASON_SKIP);
    attempt->passed_slots = series_pass_target(context);
    series_close_attempt(context, attempt);
    return true;
}

#define IN(status) (1U << STATUS_##status)
#define UNENDED (IN(ACTIVE) | IN(PAUSED) | IN(STOPPED))

static const struct {
    action_fn *act;
    unsigned statuses;
    const char *fits;
} actions[] = {
    [ACTION_KIND_START] = {start, IN(COMPLETED) | IN(CANCELED), "a new or ended series"},
    [ACTION_KIND_RUN] = {run, IN(ACTIVE), "an active series"},
    [ACTION_KIND_RETRY] = {retry, UNENDED | IN(COMPLETED), "a series that is not canceled"},
    [ACTION_KIND_MOVE] = {move, IN(ACTIVE), "an active series"},
    [ACTION_KIND_PAUSE] = {pause_until, IN(ACTIVE), "an active series"},
    [ACTION_KIND_RESUME] = {resume, IN(PAUSED) | IN(STOPPED), "a paused or stopped series"},
    [ACTION_KIND_CANCEL] = {cancel, UNENDED, "a series that has not ended"},
    [ACTION_KIND_APPLY] = {apply, UNENDED, "a series that has not ended"},
    [ACTION_KIND_SKIP] = {skip, IN(ACTIVE), "an active series"},
    [ACTION_KIND_RESCHEDULE] = {reschedule, UNENDED, "a series that has not ended"},
    [ACTION_KIND_DISMISS] = {dismiss, UNENDED | IN(COMPLETED) | IN(CANCELED), "any series"},
};

bool action_fits(ActionKind kind, const Series *series)
{
    bool halts = kind == ACTION_KIND_CANCEL || kind == ACTION_KIND_PAUSE;
    Status status = halts && series_may_still_send(series) ? STATUS_ACTIVE : series->status;

    return (unsigned)kind < G_N_ELEMENTS(actions) && (unsigned)status <= STATUS_CANCELED &&
           actions[kind].statuses & (1U << status);
}

static bool require_status(const Series *series, ActionKind kind, GError **error)
{
    if (!series)
        return kind == ACTION_KIND_START || fail(error, ERROR_NOT_FOUND, "no such series");
    if (action_fits(kind, series))
        return series->status != STATUS_ACTIVE || series->target ||
               fail(error, ERROR_MALFORMED, "the stored record is active without a target");
    return fail(error, ERROR_REFUSED, "the series is %s, and %s is for %s",
                codec_enum_word(&status__descriptor, (int)series->status),
                codec_enum_word(&action_kind__descriptor, (int)kind), actions[kind].fits);
}

/* The person decided on what they were shown, and a run or another action may have come between. */
static bool require_expected_target(const struct series_context *context, const Action *action,
                                    GError **error)
{
    int64_t target_ms = series_target_ms(context->series);
    if (!action->expected_target || action->expected_target == target_ms)
        return true;
    if (!target_ms)
        return fail(error, ERROR_REFUSED, "the series no longer has the target that was expected");
    g_autofree char *local = zone_format(calendar_zone(context->calendar), target_ms);
    return fail(error, ERROR_REFUSED, "the target is no longer the one that was expected, but %s",
                local);
}

bool series_act(struct series_context *context, const Event *event, GError **error)
{
    const Action *action = event->action;
    uint64_t mark = hash_text(event->id);
    if (action->kind == ACTION_KIND_UNSPECIFIED || action->kind >= G_N_ELEMENTS(actions))
        return fail(error, ERROR_INVALID, "this release does not know the action");
    if (context->series && context->series->last_action == mark)
        return true;
    if (!require_status(context->series, action->kind, error) ||
        !require_expected_target(context, action, error))
        return false;

    bool had_ended = context->series && series_has_ended(context->series);
    if (context->series)
        series_before_change(context);
    if (!actions[action->kind].act(context, event, error))
        return false;
    series_after_change(context);

    Series *series = context->series;
    series->last_action = mark;
    Change *change = series_note(context, CAUSE_ACTION);
    change->action = action->kind;
    change->by = action->by;
    change->event = event->id;
    if (series->status == STATUS_COMPLETED && (!had_ended || action->kind == ACTION_KIND_START))
        series_note(context, series->cause);
    return true;
}

bool series_matches(const Series *series, const Filter *filter)
{
    return (!filter->status || filter->status == series->status) &&
           (!filter->open_issue || series_has_open_issue(series)) &&
           (!filter->unsent || series->unsent);
}

bool series_is_chosen(const Series *series, const Event *event)
{
    const Action *action = event->action;
    /* A feed's ended series stay for weeks, and applying it to all its series does not mean them.
     */
    if (action->kind == ACTION_KIND_APPLY && !action->filter->status && series_has_ended(series))
        return false;
    return series->last_action != hash_text(event->id) && series_matches(series, action->filter);
}
