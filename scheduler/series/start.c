#include "scheduler/series/start.h"

#include "runtime/hash.h"
#include "runtime/text.h"
#include "scheduler/calendar/days.h"
#include "scheduler/series/child.h"

/* How far the platform's clock may be from Redis's. */
enum { CLOCK_TOLERANCE_MS = 5 * 60 * 1000 };

static bool choose_anchor(const struct series_context *context, const Schedule *schedule,
                          const struct start *start, Lookup *parent, struct anchor *anchor,
                          GError **error)
{
    const char *field = start->anchor[0] ? "" : schedule->anchor_field;
    const char *text = field[0] ? lookup_answer(parent, field) : start->anchor;
    if (!text[0] && start->next_run)
        text = start->next_run;
    if (calendar_anchor_parse(context->calendar, text, start->submitted_ms, anchor, error))
        return true;
    g_autofree char *shown = text_excerpt(field);
    if (field[0])
        g_prefix_error(error, "field %s sets the anchor: ", shown);
    return false;
}

/* If the schedule has a slot on that date, the run takes its place; otherwise it is an extra one.
 */
static bool set_next_run(struct series_context *context, const char *text, GError **error)
{
    const struct calendar *calendar = context->calendar;
    const struct zone *zone = calendar_zone(calendar);
    Series *series = context->series;
    struct moment moment;
    int64_t run_ms = 0;
    if (!moment_parse(text, &moment, error) || !zone_parse_time(zone, text, &run_ms, error))
        return blame("next_run", error);
    if (calendar_ended(calendar, run_ms))
        return fail(error, ERROR_REFUSED, "the next run is after the end date");

    int64_t day = day_of(zone_clock_s(zone, run_ms));
    struct anchor anchor = series_anchor(series);
    anchor.from_s = 0;
    Slot slot;
    bool is_slot =
        (calendar_next(calendar, anchor, run_ms - 1, NULL, &slot) &&
         day_of(zone_clock_s(zone, slot.target_ms)) == day) ||
        (!calendar_is_elapsed(calendar) &&
         calendar_next(calendar, anchor, zone_instant_ms(zone, day * DAY_S) - 1, NULL, &slot) &&
         day_of(slot.clock_s) == day);
    int64_t time_s = time_of_day_s(calendar_to_local_s(calendar, series->anchor_s));
    if (!is_slot)
        slot = calendar_slot_at(calendar, anchor,
                                moment.has_time
                                    ? calendar_clock_s(calendar, run_ms)
                                    : calendar_from_local_s(calendar, day * DAY_S + time_s));
    series->moved = slot.moved_once = !is_slot || (moment.has_time && slot.target_ms != run_ms);
    slot.target_ms = moment.has_time ? run_ms : slot.target_ms;
    series->from_s = slot.clock_s - MAX(slot.moved_days, 0) * (int64_t)DAY_S;
    series->anchor_is_slot &= series->anchor_s >= series->from_s;
    series->target = ARENA_COPY(context->arena, &slot);
    context->changed = true;
    return true;
}

bool series_start(struct series_context *context, const SavedFeed *feed, const struct start *start,
                  GError **error)
{
    Series *series = ARENA_NEW(context->arena, Series, SERIES__INIT);
    series->feed = ARENA_COPY(context->arena, feed->feed);
    series->feed->feed = "";
    series->feed->start_condition = NULL;
    series->feed_generation = feed->generation;
    series->status = STATUS_ACTIVE;
    series->origin = hash_text(start->event_id);
    series->started_ms = context->now_ms;
    series->successes = start->successes;
    if (context->series) {
        series->history = context->series->history;
        series->history_length = context->series->history_length;
    }

    /* A refusal must leave the caller's context as it was. */
    struct series_context started = *context;
    started.series = series;
    g_auto(Lookup) parent = {context->arena, start->values};
    struct anchor anchor;
    if (!series_take_schedule(&started, &parent, error) ||
        !choose_anchor(&started, series->feed->schedule, start, &parent, &anchor, error))
        return false;
    series->anchor_s = anchor.clock_s;
    series->anchor_is_slot = anchor.is_slot;
    series->from_s = anchor.from_s;
    if (series->feed->label[0])
        series->label = child_label(context->arena, &context->name, series, start->values);
    if (!start->next_run || !start->next_run[0] || series_is_at_limit(series))
        series_advance(&started, start->after_ms);
    else if (!set_next_run(&started, start->next_run, error))
        return false;
    *context = started;
    context->series = series;
    return true;
}

bool series_submit(struct series_context *context, const SavedFeed *feed, const Event *event,
                   int64_t published_ms, int64_t grace_ms, GError **error)
{
    const Entry *entry = event->entry_submitted;
    struct start start = {
        .event_id = event->id,
        .values = VALUES_OF(entry),
        .submitted_ms = event->time,
        .after_ms = MAX(event->time, published_ms - grace_ms - 1),
        .anchor = "",
    };
    if (context->series || !feed->active)
        return true;
    g_autoptr(GError) doubt = NULL;
    if (!condition_holds(feed->feed->start_condition, start.values, context->site, context->steps,
                         &doubt))
        return !doubt || fail(error, doubt->code, "its start condition: %s", doubt->message);
    if (!series_start(context, feed, &start, error))
        return false;
    context->series->first_target_ms = series_target_ms(context->series);
    series_note(context, CAUSE_SUBMITTED)->event = event->id;
    if (series_has_ended(context->series))
        series_note(context, context->series->cause);
    return true;
}

int64_t child_mark_end_ms(const ChildMark *mark)
{
    return mark->started_ms + mark->duration_ms + CLOCK_TOLERANCE_MS;
}

bool child_mark_fits(const ChildMark *mark, int64_t submitted_ms)
{
    return mark && submitted_ms >= mark->started_ms - CLOCK_TOLERANCE_MS &&
           submitted_ms <= child_mark_end_ms(mark);
}
