#include "scheduler/series/action.h"

#include "proto/codec.h"
#include "runtime/hash.h"
#include "scheduler/series/form.h"
#include "scheduler/series/health.h"
#include "scheduler/series/start.h"
#include "scheduler/series/steps.h"

#include <string.h>

typedef bool action_fn(struct life *life, const Event *event, GError **error);

static bool attempt_is_under_way(const struct life *life)
{
    const Occurrence *pending = life->series->pending;
    return life->in_flight || (pending && (pending->trigger != TRIGGER_SCHEDULE || pending->tries ||
                                           pending->possibly_sent));
}

static bool require_no_attempt(const struct life *life, GError **error)
{
    return !attempt_is_under_way(life) ||
           fail(error, ERROR_REFUSED, "an attempt is under way; ask again when it has resolved");
}

static bool require_open_site(const struct life *life, GError **error)
{
    const Site *site = life->site;
    if (site->held_ms)
        return fail(error, ERROR_REFUSED, "the site is held by the operator");
    if (site_is_down(site))
        return fail(error, ERROR_REFUSED, "the site is held because it is down (%s)",
                    site->health->reason);
    return true;
}

static const SavedFeed *require_feed(const struct life *life, bool active, GError **error)
{
    const SavedFeed *feed = form_feed(life->form, life->name.feed);
    if (!feed)
        fail(error, ERROR_NOT_FOUND, "form %s has no feed %s", life->name.form, life->name.feed);
    else if (active && !feed->active)
        fail(error, ERROR_REFUSED, "the feed is switched off");
    else
        return feed;
    return NULL;
}

static bool read_future_time(const struct life *life, const char *text, int64_t *instant_ms,
                             GError **error)
{
    const struct zone *zone = calendar_zone(life->calendar);
    if (!zone_parse_time(zone, text, instant_ms, error))
        return false;
    if (*instant_ms > life->now_ms)
        return true;
    g_autofree char *local = zone_format(zone, *instant_ms);
    return fail(error, ERROR_REFUSED, "%s is not in the future", local);
}

static void reanchor(struct life *life, const Event *event, int64_t anchor_s, bool is_slot)
{
    Series *series = life->series;
    series->origin = hash_text(event->id);
    series->anchor_s = anchor_s;
    series->anchor_is_slot = is_slot;
    series->used = NULL;
}

/* An apply may have pinned the target's id, which the new schedule would not give it. */
static Occurrence *target_occurrence(const struct life *life, Trigger trigger)
{
    const Series *series = life->series;
    Occurrence *occurrence = step_occurrence(life, series->target, trigger);
    if (series->pending && step_is_current(series, series->pending))
        occurrence->id = series->pending->id;
    return occurrence;
}

static bool start(struct life *life, const Event *event, GError **error)
{
    const Action *action = event->action;
    const Parent *parent = life->parent;
    struct start how = {
        .event_id = event->id,
        .values = {action->values, action->n_values},
        .submitted_ms = life->now_ms,
        .after_ms = life->now_ms,
        .anchor = action->when,
        .successes = action->successes,
    };
    if (life->series && action->only_new)
        return fail(error, ERROR_REFUSED, "the entry has had a series of this feed");
    if (life->series && !require_no_attempt(life, error))
        return false;
    if (parent && parent->deleted_ms)
        return fail(error, ERROR_REFUSED, "the entry was deleted");
    if (parent && parent->child && !parent->submitted_ms)
        return fail(error, ERROR_REFUSED, "the entry is a child, and a child starts no series");
    if (!action->n_values && !(parent && parent->submitted_ms))
        return fail(error, ERROR_REFUSED, "Rondo holds no values for this entry: bring them");
    if (!action->n_values)
        how.values = (struct values){parent->values, parent->n_values};

    const SavedFeed *feed = require_feed(life, true, error);
    if (feed && !condition_holds(feed->feed->start_condition, how.values))
        return fail(error, ERROR_REFUSED, "the entry does not pass the feed's start condition");
    return feed && series_start(life, feed, &how, error);
}

/* The manual run stands in for the slot at the new anchor, and uses it up. */
static void restart_rhythm(struct life *life, const Event *event)
{
    Slot today = SLOT__INIT;
    today.target_ms = life->now_ms;
    today.clock_s = schedule_is_elapsed(life->series->feed->schedule)
                        ? calendar_clock_s(life->calendar, life->now_ms)
                        : calendar_anchor_s(life->calendar, life->now_ms);
    reanchor(life, event, today.clock_s, false);
    step_use(life, &today);
    step_advance(life, life->now_ms);
}

static bool run(struct life *life, const Event *event, GError **error)
{
    Series *series = life->series;
    if (!require_open_site(life, error) || !require_no_attempt(life, error))
        return false;
    series->pending = target_occurrence(life, TRIGGER_RUN);
    step_use(life, series->target);
    if (event->action->reanchor)
        restart_rhythm(life, event);
    return true;
}

static bool retry(struct life *life, const Event *event, GError **error)
{
    Series *series = life->series;
    const char *wanted = event->action->occurrence;
    if (series->erased)
        return fail(error, ERROR_REFUSED, "the entry was deleted");
    if (series_is_at_limit(series))
        return fail(error, ERROR_REFUSED, "the series has reached its limit of successes");
    if (!require_open_site(life, error) || !require_no_attempt(life, error))
        return false;
    for (size_t i = series->n_failed; i-- > 0;) {
        if (wanted[0] && strcmp(wanted, series->failed[i]->id) != 0)
            continue;
        step_repeat(life, series->failed[i], TRIGGER_RETRY);
        return true;
    }
    if (wanted[0])
        return fail(error, ERROR_REFUSED, "%s is not among its failed occurrences", wanted);
    return fail(error, ERROR_REFUSED, "the series has no failed occurrence");
}

static bool move(struct life *life, const Event *event, GError **error)
{
    Slot *slot = ARENA_NEW(life->arena, Slot, SLOT__INIT);
    if (!read_future_time(life, event->action->when, &slot->target_ms, error))
        return false;
    if (calendar_ended(life->calendar, slot->target_ms))
        return fail(error, ERROR_REFUSED, "that is after the end date, %s",
                    life->series->feed->schedule->end_date);
    slot->clock_s = calendar_clock_s(life->calendar, slot->target_ms);
    reanchor(life, event, slot->clock_s, true);
    life->series->target = slot;
    life->series->moved = true;
    return true;
}

static bool pause_until(struct life *life, const Event *event, GError **error)
{
    const char *until = event->action->when;
    int64_t resume_ms = 0;
    if (until[0] && !read_future_time(life, until, &resume_ms, error))
        return false;
    step_become(life, STATUS_PAUSED, CAUSE_ACTION);
    life->series->resume_ms = resume_ms;
    return true;
}

static bool resume(struct life *life, G_GNUC_UNUSED const Event *event, GError **error)
{
    if (!require_feed(life, true, error))
        return false;
    step_reopen(life, CAUSE_ACTION, life->now_ms);
    return true;
}

static bool cancel(struct life *life, G_GNUC_UNUSED const Event *event,
                   G_GNUC_UNUSED GError **error)
{
    step_become(life, STATUS_CANCELED, CAUSE_ACTION);
    return true;
}

static bool apply(struct life *life, const Event *event, GError **error)
{
    const SavedFeed *feed = require_feed(life, false, error);
    int64_t previewed_ms = event->action->feeds_as_of;
    if (feed && previewed_ms && feed->changed_ms > previewed_ms)
        return fail(error, ERROR_REFUSED, "the feed changed after the preview");
    return feed && series_apply(life, feed, error);
}

static bool skip(struct life *life, G_GNUC_UNUSED const Event *event, GError **error)
{
    Series *series = life->series;
    Slot slot = *series->target;
    /* The target is spoken for during its own attempt, so the slot after it is the next one. */
    bool busy =
        attempt_is_under_way(life) && series->pending && step_is_current(series, series->pending);
    if (busy) {
        step_use(life, series->target);
        if (!calendar_next(life->calendar, series_anchor(series), life->now_ms, series->used,
                           &slot))
            return fail(error, ERROR_REFUSED, "no slot is left after the one under way");
    }
    const Occurrence *skipped =
        busy ? step_occurrence(life, &slot, TRIGGER_SKIP) : target_occurrence(life, TRIGGER_SKIP);
    Attempt *attempt = step_open_attempt(life, skipped, OUTCOME_SKIPPED_ACTION);
    attempt->reason = "skip";
    step_use(life, &slot);
    if (!busy)
        step_advance(life, life->now_ms);
    step_close_attempt(life, attempt);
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
};

static bool require_status(const Series *series, ActionKind kind, GError **error)
{
    if (!series)
        return kind == ACTION_KIND_START || fail(error, ERROR_NOT_FOUND, "no such series");
    if ((unsigned)series->status <= STATUS_CANCELED &&
        actions[kind].statuses & (1U << series->status))
        return series->status != STATUS_ACTIVE || series->target ||
               fail(error, ERROR_MALFORMED, "the stored record is active without a target");
    return fail(error, ERROR_REFUSED, "the series is %s, and %s is for %s",
                codec_enum_word(&status__descriptor, (int)series->status),
                codec_enum_word(&action_kind__descriptor, (int)kind), actions[kind].fits);
}

bool series_act(struct life *life, const Event *event, GError **error)
{
    const Action *action = event->action;
    uint64_t mark = hash_text(event->id);
    if (action->kind == ACTION_KIND_UNSPECIFIED || action->kind >= G_N_ELEMENTS(actions))
        return fail(error, ERROR_INVALID, "this release does not know the action");
    if (life->series && life->series->last_action == mark)
        return true;
    if (!require_status(life->series, action->kind, error))
        return false;

    bool had_ended = life->series && series_has_ended(life->series);
    if (life->series)
        step_pin(life);
    if (!actions[action->kind].act(life, event, error))
        return false;
    step_unpin(life);

    Series *series = life->series;
    series->last_action = mark;
    Change *change = step_note(life, CAUSE_ACTION);
    change->action = action->kind;
    change->by = action->by;
    change->event = event->id;
    if (series->status == STATUS_COMPLETED && (!had_ended || action->kind == ACTION_KIND_START))
        step_note(life, series->cause);
    return true;
}

bool series_matches(const Series *series, const Filter *filter)
{
    return (!filter->status || filter->status == series->status) &&
           (!filter->open_issue || series_has_open_issue(series));
}

bool series_is_chosen(const Series *series, const Event *event)
{
    return series->last_action != hash_text(event->id) &&
           series_matches(series, event->action->filter);
}
