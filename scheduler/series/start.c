#include "scheduler/series/start.h"

#include "proto/instant.h"
#include "runtime/hash.h"
#include "scheduler/series/child.h"

#include <string.h>

/* How far the platform's clock may be from Redis's. */
enum { CLOCK_TOLERANCE_MS = 5 * 60 * 1000 };

/* A schedule with its calendar. Only here do two of them meet, each with a clock of its own. */
struct own_schedule {
    const Schedule *schedule;
    const struct calendar *calendar;
};

/* The one value of a field, trimmed. */
static char *field_text(Arena *arena, struct values values, const char *name)
{
    const Field *field = values_find(values, name);
    const char *text = "";
    if (field && field->value_case == FIELD__VALUE_TEXT)
        text = field->text;
    else if (field && field->value_case == FIELD__VALUE_LIST && field->list->n_items == 1)
        text = field->list->items[0];
    return g_strstrip(arena_strdup(arena, text));
}

static bool read_limit(Arena *arena, Schedule *schedule, struct values values, GError **error)
{
    char *text = field_text(arena, values, schedule->max_successes_field);
    /* A number field may hold 12 as 12.00. But 1.000 is a thousand to some. */
    char *point = strchr(text, '.');
    if (point && strspn(point + 1, "0") == strlen(point + 1) && strlen(point + 1) != 3)
        *point = '\0';
    guint64 limit = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT32, &limit, NULL))
        return fail(error, ERROR_INVALID,
                    "field %s sets the limit, but holds no whole number above zero",
                    schedule->max_successes_field);
    schedule->max_successes = (uint32_t)limit;
    return true;
}

/* The feed's schedule with all that depends on the site or the parent filled in. `old` is the
 * schedule that it replaces, if any: a limit that was read from a field is read only once. */
static bool own_timing(const struct series_context *context, const Feed *feed, struct values values,
                       const Schedule *old, struct own_schedule *timing, GError **error)
{
    Schedule *schedule = ARENA_COPY(context->arena, feed->schedule);
    timing->schedule = schedule;
    timing->calendar = calendar_new(context->arena, schedule, context->site, error);
    if (!timing->calendar)
        return false;
    schedule->timezone = arena_strdup(context->arena, zone_name(calendar_zone(timing->calendar)));
    if (!schedule->max_successes_field[0])
        return true;
    if (!old || strcmp(old->max_successes_field, schedule->max_successes_field) != 0)
        return read_limit(context->arena, schedule, values, error);
    schedule->max_successes = old->max_successes;
    return true;
}

static bool choose_anchor(Arena *arena, struct own_schedule timing, const struct start *start,
                          struct anchor *anchor, GError **error)
{
    const char *field = timing.schedule->anchor_field;
    const char *text = start->anchor;
    if (text[0] || !field[0])
        return calendar_anchor_parse(timing.calendar, text, start->submitted_ms, anchor, error);
    if (calendar_anchor_parse(timing.calendar, field_text(arena, start->values, field),
                              start->submitted_ms, anchor, error))
        return true;
    g_prefix_error(error, "field %s sets the anchor: ", field);
    return false;
}

bool series_start(struct series_context *context, const SavedFeed *feed, const struct start *start,
                  GError **error)
{
    struct own_schedule timing;
    struct anchor anchor = {0};
    if (!own_timing(context, feed->feed, start->values, NULL, &timing, error) ||
        !choose_anchor(context->arena, timing, start, &anchor, error))
        return false;

    Series *series = ARENA_NEW(context->arena, Series, SERIES__INIT);
    series->anchor_s = anchor.clock_s;
    series->anchor_is_slot = anchor.is_slot;
    series->from_s = anchor.from_s;
    series->feed = ARENA_COPY(context->arena, feed->feed);
    series->feed->feed = "";
    series->feed->start_condition = NULL;
    series->feed->schedule = (Schedule *)timing.schedule;
    series->feed_generation = feed->generation;
    series->status = STATUS_ACTIVE;
    series->origin = hash_text(start->event_id);
    series->started_ms = context->now_ms;
    series->successes = start->successes;
    series->history_length = context->series ? context->series->history_length : 0;
    if (series->feed->label[0])
        series->label = child_label(context->arena, &context->name, series, start->values);

    context->series = series;
    context->calendar = timing.calendar;
    series_advance(context, start->after_ms);
    return true;
}

bool series_submit(struct series_context *context, const SavedFeed *feed, const Event *event,
                   int64_t published_ms, int64_t grace_ms, GError **error)
{
    const Entry *entry = event->entry_submitted;
    struct start start = {
        .event_id = event->id,
        .values = {entry->values, entry->n_values},
        .submitted_ms = event->time,
        .after_ms = MAX(event->time, published_ms - grace_ms - 1),
        .anchor = "",
    };
    if (context->series || !feed->active ||
        !condition_holds(feed->feed->start_condition, start.values))
        return true;
    if (!series_start(context, feed, &start, error))
        return false;
    context->series->first_target_ms = series_target_ms(context->series);
    series_note(context, CAUSE_SUBMITTED)->event = event->id;
    if (series_has_ended(context->series))
        series_note(context, context->series->cause);
    return true;
}

static int64_t applied_anchor_s(const struct series_context *context, struct own_schedule old,
                                struct own_schedule new)
{
    const Series *series = context->series;
    int64_t local_s = calendar_to_local_s(old.calendar, series->anchor_s);
    if (!new.schedule->at[0] && !old.schedule->at[0])
        return calendar_is_elapsed(old.calendar) && calendar_is_elapsed(new.calendar)
                   ? series->anchor_s
                   : calendar_from_local_s(new.calendar, local_s);
    int64_t submitted_ms = context->parent && context->parent->submitted_ms
                               ? context->parent->submitted_ms
                               : series->started_ms;
    int64_t time_s =
        calendar_to_local_s(new.calendar, calendar_anchor_s(new.calendar, submitted_ms)) % DAY_S;
    return calendar_from_local_s(new.calendar, local_s / DAY_S * DAY_S + time_s);
}

/* A used slot on the new clock. For days and longer it takes up its whole date, and the date that
 * it was moved back from, so that the new schedule cannot bill either again. */
static Slot *applied_used(Arena *arena, const Slot *used, struct own_schedule old,
                          struct own_schedule new)
{
    Slot *slot = ARENA_NEW(arena, Slot, SLOT__INIT);
    int64_t last_day =
        calendar_to_local_s(old.calendar, used->clock_s) / DAY_S - MIN(used->moved_days, 0);
    slot->clock_s =
        calendar_is_elapsed(new.calendar) ? used->target_ms / 1000 : (last_day + 1) * DAY_S - 1;
    slot->target_ms = used->target_ms;
    return slot;
}

bool series_apply(struct series_context *context, const SavedFeed *feed, GError **error)
{
    Series *series = context->series;
    struct values values = {0};
    if (context->parent)
        values = (struct values){context->parent->values, context->parent->n_values};
    struct own_schedule old = {series->feed->schedule, context->calendar};
    struct own_schedule new;
    if (!own_timing(context, feed->feed, values, old.schedule, &new, error))
        return false;

    bool overdue = series->target && series->target->target_ms <= context->now_ms;
    if (overdue) {
        /* Pinned, it keeps its id and its instant whatever the new clock makes of its slot. */
        if (!series->pending)
            series->pending = occurrence_new(context, series->target, TRIGGER_SCHEDULE);
        series_use_slot(context, series->target);
        /* Behind another occurrence nothing has been sent for it, so it moves to the new clock. */
        if (!occurrence_is_current(series, series->pending))
            series->target->clock_s = calendar_clock_s(new.calendar, series->target->target_ms);
    }
    series->anchor_s = applied_anchor_s(context, old, new);
    if (series->used)
        series->used = applied_used(context->arena, series->used, old, new);
    series->feed->schedule = (Schedule *)new.schedule;
    context->calendar = new.calendar;

    if (overdue && !series_is_at_limit(series) &&
        !calendar_ended(new.calendar, series->target->target_ms))
        return true;
    series_advance(context, context->now_ms);
    if (series->status != STATUS_ACTIVE)
        series->target = NULL;
    return true;
}

void series_relabel(struct series_context *context)
{
    Series *series = context->series;
    if (!series->feed->label[0] || series->erased)
        return;
    struct values values = {context->parent->values, context->parent->n_values};
    char *label = child_label(context->arena, &context->name, series, values);
    context->changed |= strcmp(label, series->label) != 0;
    series->label = label;
}

bool child_mark_fits(const ChildMark *mark, int64_t submitted_ms)
{
    return mark && submitted_ms >= mark->started_ms - CLOCK_TOLERANCE_MS &&
           submitted_ms <= mark->started_ms + mark->duration_ms + CLOCK_TOLERANCE_MS;
}
