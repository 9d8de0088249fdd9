/* A series' schedule has three layers: the feed's, then the parent's answers, then the parts that
 * `reschedule` made its own. This file lays them, and carries the series over when they change. */
#include "scheduler/series/start.h"

#include "proto/codec.h"
#include "proto/walk.h"
#include "runtime/hash.h"
#include "runtime/text.h"
#include "scheduler/calendar/days.h"
#include "scheduler/series/child.h"

#include <string.h>

/* The parts that an entry can give, in the order in which they are laid. */
enum answer { TIMEZONE, INTERVAL, EVERY, UNIT, ON, WEEKDAYS, AT, END_DATE, RRULE, ANSWER_COUNT };

static const struct {
    const char *name;
    size_t offset;
    const char *wanted;
} answers[ANSWER_COUNT] = {
    {"timezone", offsetof(FromFields, timezone), "time zone such as America/New_York"},
    {"interval", offsetof(FromFields, interval), "interval such as Weekly or Every 3 months"},
    {"every", offsetof(FromFields, every), "whole number from 1 to 1000"},
    {"unit", offsetof(FromFields, unit), "unit such as weeks"},
    {"on", offsetof(FromFields, on),
     "days that fit the interval, such as Mon for weeks or 15 for months"},
    {"weekdays", offsetof(FromFields, weekdays), "weekdays"},
    {"at", offsetof(FromFields, at), "time of day that fits the schedule, such as 14:30"},
    {"end_date", offsetof(FromFields, end_date), "date that can be read in only one way"},
    {"rrule", offsetof(FromFields, rrule), "RRULE that Rondo can follow"},
};

static const char *field_of(const Schedule *schedule, enum answer answer)
{
    return schedule->from_fields
               ? G_STRUCT_MEMBER(char *, schedule->from_fields, answers[answer].offset)
               : "";
}

static char *answer_text(Lookup *parent, const Schedule *schedule, enum answer answer)
{
    const char *field = field_of(schedule, answer);
    return *field ? lookup_answer(parent, field) : "";
}

static uint32_t parts_of(enum answer answer)
{
    return answer == INTERVAL ? schedule_part("every") | schedule_part("unit")
                              : schedule_part(answers[answer].name);
}

/* 0 unless it is a whole number however the site may write numbers: 12 or 12.00, but not 1.000. */
static uint32_t whole_number(const struct series_context *context, const char *text)
{
    struct amount amount;
    guint64 number = 0;
    if (amount_parse(context->arena, text, context->site->decimal, &amount) != AMOUNT_FOUND ||
        *amount.currency)
        return 0;
    char *point = strchr(amount.plain, '.');
    if (point && !point[1 + strspn(point + 1, "0")])
        *point = '\0';
    g_ascii_string_to_unsigned(amount.plain, 10, 1, G_MAXUINT32, &number, NULL);
    return (uint32_t)number;
}

/* Kept as YYYY-MM-DD, so that it stays the same date if the site's date order changes. */
static bool read_end_date(const struct series_context *context, const char *text, Schedule *change)
{
    struct moment moment;
    if (!moment_parse_answer(text, context->site->date_order, &moment, NULL))
        return false;
    g_autoptr(GString) date = g_string_new(NULL);
    day_append(date, day_of(moment.clock_ms / 1000));
    change->end_date = arena_strdup(context->arena, date->str);
    return true;
}

static bool read_answer(const struct series_context *context, enum answer answer, char *text,
                        Schedule *change)
{
    struct interval interval = {0};
    switch (answer) {
    case INTERVAL:
    case UNIT:
        if (!interval_parse(text, &interval, NULL))
            return false;
        change->every = interval.every;
        change->unit = interval.unit;
        return answer == INTERVAL || interval.every == 1;
    case EVERY:
        return (change->every = whole_number(context, text)) > 0;
    case ON: /* ODK's forms put spaces between ticked choices */
        change->on = text[strspn(text, G_CSET_DIGITS " ")] ? text : g_strdelimit(text, " ", ',');
        return true;
    case WEEKDAYS:
        return schedule_set_weekdays(context->arena, change, text, NULL);
    case AT: /* and the device's offset after a time */
        if (g_regex_match_simple("^[\\d:.]{8,}(Z|[+-][\\d:]+)$", text, 0, 0))
            text[strcspn(text, "Z+-")] = '\0';
        change->at = text;
        return true;
    case END_DATE:
        return read_end_date(context, text, change);
    default:
        *(answer == RRULE ? &change->rrule : &change->timezone) = text;
        return true;
    }
}

/* The calendar's own errors would quote the answer, which is a form value. */
static bool is_usable(const struct series_context *context, const Schedule *schedule, bool is_rule)
{
    g_autoptr(Arena) arena = arena_new();
    Schedule bare = *schedule;
    bare.n_except = 0;
    const struct calendar *calendar = calendar_new(arena, &bare, context->site, NULL);
    return calendar && (!is_rule || calendar_can_run(calendar, NULL));
}

/* Adds the parts that it changes to `*parts`. */
static Schedule *lay_answers(const struct series_context *context, const Schedule *base,
                             Lookup *parent, uint32_t *parts, GError **error)
{
    Schedule *schedule = ARENA_COPY(context->arena, base);
    schedule->from_fields = NULL;
    for (enum answer answer = 0; base->from_fields && answer < ANSWER_COUNT; answer++) {
        char *text = answer_text(parent, base, answer);
        if (!*text)
            continue;
        Schedule change = SCHEDULE__INIT;
        bool readable = read_answer(context, answer, text, &change);
        schedule = schedule_change(context->arena, schedule, &change, parts_of(answer));
        *parts |= parts_of(answer);
        if (!readable || !is_usable(context, schedule, answer == RRULE)) {
            g_autofree char *field = text_excerpt(field_of(base, answer));
            fail(error, ERROR_INVALID, "field %s sets %s, but holds no %s", field,
                 answers[answer].name, answers[answer].wanted);
            return NULL;
        }
    }
    return lookup_check(parent, error) ? schedule : NULL;
}

/* A limit that comes from a field is read only once, so `old` may give it. */
static bool read_limit(const struct series_context *context, Schedule *schedule, Lookup *parent,
                       const Schedule *old, GError **error)
{
    const char *field = schedule->max_successes_field;
    if (!*field)
        return true;
    if (old && strcmp(old->max_successes_field, field) == 0) {
        schedule->max_successes = old->max_successes;
        return true;
    }
    const char *text = lookup_answer(parent, field);
    schedule->max_successes = whole_number(context, text);
    g_autofree char *shown = text_excerpt(field);
    return !*text || schedule->max_successes ||
           fail(error, ERROR_INVALID,
                "field %s sets the limit, but holds no whole number above zero", shown);
}

/* Fills in the zone and the limit. */
static const struct calendar *complete(const struct series_context *context, Schedule *schedule,
                                       Lookup *parent, const Schedule *old, GError **error)
{
    const struct calendar *calendar = calendar_new(context->arena, schedule, context->site, error);
    if (!calendar || !read_limit(context, schedule, parent, old, error))
        return NULL;
    schedule->timezone = arena_strdup(context->arena, zone_name(calendar_zone(calendar)));
    return calendar;
}

static void set_schedule(struct series_context *context, Schedule *schedule,
                         const struct calendar *calendar)
{
    Series *series = context->series;
    series->feed->schedule = schedule;
    context->calendar = calendar;
    /* The multiplication scatters the hashes of names that differ only in their last digit. */
    uint64_t hash = *schedule->spread ? hash_text(context->name.text) : 0;
    series->spread_seed = (uint32_t)((hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/* A snapshot's answers never change, so they are simply its own. Any other series must be able to
 * go back to the feed's value when an answer is emptied. */
static void keep_feed_schedule(const struct series_context *context, const Schedule *base,
                               uint32_t answered)
{
    Series *series = context->series;
    series->feed_schedule = NULL;
    if (series->feed->snapshot) {
        series->own_parts |= answered;
    } else if (base->from_fields) {
        series->feed_schedule = ARENA_COPY(context->arena, base);
        if (!*base->timezone)
            series->feed_schedule->timezone = context->site->timezone;
    }
}

bool series_take_schedule(struct series_context *context, Lookup *parent, GError **error)
{
    const Schedule *base = context->series->feed->schedule;
    uint32_t answered = 0;
    Schedule *schedule = lay_answers(context, base, parent, &answered, error);
    const struct calendar *calendar =
        schedule ? complete(context, schedule, parent, NULL, error) : NULL;
    if (!calendar)
        return false;
    set_schedule(context, schedule, calendar);
    keep_feed_schedule(context, base, answered);
    return true;
}

static struct values parent_values(const struct series_context *context)
{
    return context->parent ? VALUES_OF(context->parent) : (struct values){0};
}

static int64_t submitted_ms(const struct series_context *context)
{
    return context->parent && context->parent->submitted_ms ? context->parent->submitted_ms
                                                            : context->series->started_ms;
}

/* The anchor keeps its local date, and its time too unless that is to be `retimed`. */
static int64_t carried_anchor_s(const struct series_context *context, const struct calendar *old,
                                const struct calendar *new, bool retimed)
{
    int64_t anchor_s = context->series->anchor_s;
    if (!retimed && calendar_is_elapsed(old) && calendar_is_elapsed(new))
        return anchor_s;
    int64_t local_s = calendar_to_local_s(old, anchor_s);
    int64_t time_s =
        retimed ? calendar_to_local_s(new, calendar_anchor_s(new, submitted_ms(context))) : local_s;
    return calendar_from_local_s(new, day_of(local_s) * DAY_S + time_of_day_s(time_s));
}

void series_carry_skips(struct series_context *context, struct timing old)
{
    Series *series = context->series;
    struct timing new = {context->calendar, series_anchor(series)};
    int64_t *carried_s = ARENA_ARRAY(context->arena, int64_t, series->n_skipped_s);
    for (size_t i = 0; i < series->n_skipped_s; i++)
        carried_s[i] = calendar_carry_skip_s(old, series->skipped_s[i], new);
    series->skipped_s = carried_s;
}

/* An overdue target keeps its id and its instant, whatever the new clock makes of its slot. */
static void pin_overdue_target(struct series_context *context, const struct calendar *new)
{
    Series *series = context->series;
    if (!series->pending)
        series->pending = occurrence_new(context, series->target, TRIGGER_SCHEDULE);
    series_use_slot(context, series->target);
    /* Behind another occurrence nothing has been sent for it, so it moves to the new clock. */
    if (!occurrence_is_current(series, series->pending))
        series->target->clock_s = calendar_clock_s(new, series->target->target_ms);
}

static void change_schedule(struct series_context *context, Schedule *schedule,
                            const struct calendar *calendar, bool retimed)
{
    Series *series = context->series;
    struct timing old = {context->calendar, series_anchor(series)};
    int64_t anchor_s = carried_anchor_s(context, old.calendar, calendar, retimed);
    context->changed = true;
    if (anchor_s == series->anchor_s && codec_equal(schedule, series->feed->schedule))
        return;
    Slot *target = series->target;
    bool overdue = target && target->target_ms <= context->now_ms;
    if (overdue)
        pin_overdue_target(context, calendar);
    series->anchor_s = anchor_s;
    set_schedule(context, schedule, calendar);

    struct timing new = {calendar, series_anchor(series)};
    const Slot *taken = target && target->moved_once ? target : series->used;
    new.anchor.from_s = series->from_s =
        calendar_carry_from_s(old, taken, new, submitted_ms(context));
    if (series->used) {
        Slot used = calendar_carry_used(old, series->used, new);
        series->used = ARENA_COPY(context->arena, &used);
    }
    series_carry_skips(context, old);

    bool may_stay =
        target && !series_is_at_limit(series) && !calendar_ended(calendar, target->target_ms);
    if (may_stay && overdue)
        return;
    bool is_being_run = target && series->pending && occurrence_is_current(series, series->pending);
    if (may_stay && !is_being_run &&
        (target->moved_once ||
         calendar_would_drop(old, target, new, context->now_ms, series->used))) {
        /* It keeps its instant, and its run will use up the new schedule's slot on that date. */
        int64_t clock_s = calendar_carry_used(old, target, new).clock_s;
        bool same_clock = calendar_is_elapsed(old.calendar) == calendar_is_elapsed(calendar);
        bool is_used_up = series->used && series->used->clock_s >= clock_s;
        if (!same_clock || (clock_s > target->clock_s && !is_used_up))
            target->clock_s = clock_s;
        series->moved = target->moved_once = true;
        return;
    }
    series_advance(context, context->now_ms);
    if (series->status != STATUS_ACTIVE)
        series->target = NULL;
}

/* Lays all three layers anew, with `own_parts` of the present schedule on top. */
static bool lay_again(struct series_context *context, const Schedule *base, uint32_t own_parts,
                      bool is_apply, GError **error)
{
    Series *series = context->series;
    const Schedule *old = series->feed->schedule;
    g_auto(Lookup) parent = {context->arena, parent_values(context)};
    /* A snapshot takes no answers from the parent as it is now. */
    Lookup nothing = {context->arena};
    Lookup *source = series->has_snapshot ? &nothing : &parent;
    uint32_t answered = 0;
    Schedule *schedule = lay_answers(context, base, source, &answered, error);
    lookup_clear(&nothing);
    if (!schedule)
        return false;
    schedule = schedule_change(context->arena, schedule, old, own_parts);
    const struct calendar *calendar = complete(context, schedule, &parent, old, error);
    if (!calendar)
        return false;
    bool retimed = strcmp(old->at, schedule->at) != 0 || (is_apply && *old->at);
    series->own_parts = own_parts;
    change_schedule(context, schedule, calendar, retimed);
    keep_feed_schedule(context, base, answered);
    return true;
}

static void relabel(struct series_context *context)
{
    Series *series = context->series;
    char *label = *series->feed->label
                      ? child_label(context->arena, &context->name, series, parent_values(context))
                      : "";
    context->changed |= strcmp(label, series->label) != 0;
    series->label = label;
}

/* What a series holds of its feed besides the schedule. */
static const char *const settings[] = {"name", "label",     "run_condition",    "snapshot",
                                       "omit", "overrides", "failure_threshold"};

static const ProtobufCFieldDescriptor *setting_field(size_t index)
{
    return protobuf_c_message_descriptor_get_field_by_name(&feed__descriptor, settings[index]);
}

size_t series_settings_left(Arena *arena, const Series *series, const Feed *feed, char ***names)
{
    *names = ARENA_ARRAY(arena, char *, G_N_ELEMENTS(settings));
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        Feed ours = FEED__INIT, theirs = FEED__INIT;
        field_copy(&ours, series->feed, setting_field(i));
        field_copy(&theirs, feed, setting_field(i));
        if (!codec_equal(&ours, &theirs))
            (*names)[count++] = (char *)settings[i];
    }
    return count;
}

bool series_apply(struct series_context *context, const SavedFeed *feed, bool with_settings,
                  GError **error)
{
    Series *series = context->series;
    Series before = *series;
    series->feed = ARENA_COPY(context->arena, before.feed);
    for (size_t i = 0; with_settings && i < G_N_ELEMENTS(settings); i++)
        field_copy(series->feed, feed->feed, setting_field(i));
    series->has_snapshot &= series->feed->snapshot;
    if (!lay_again(context, feed->feed->schedule, series->own_parts, true, error)) {
        *series = before;
        return false;
    }
    if (with_settings &&
        (!series->has_snapshot || strcmp(before.feed->label, series->feed->label) != 0))
        relabel(context);
    return true;
}

bool series_reschedule(struct series_context *context, const Schedule *change, uint32_t parts,
                       GError **error)
{
    const Schedule *old = context->series->feed->schedule;
    if (parts & schedule_part("max_successes"))
        parts |= schedule_part("max_successes_field");
    Schedule *schedule = schedule_change(context->arena, old, change, parts);
    g_auto(Lookup) parent = {context->arena, parent_values(context)};
    const struct calendar *calendar = complete(context, schedule, &parent, old, error);
    if (!calendar || !calendar_can_run(calendar, error) ||
        !calendar_can_run_after(calendar, context->now_ms, error))
        return false;
    context->series->own_parts |= parts;
    change_schedule(context, schedule, calendar, parts & schedule_part("at"));
    return true;
}

/* The parts whose answers differ. A new interval or rule replaces the whole rhythm. */
static uint32_t edited_parts(const struct series_context *context, struct values before)
{
    const Schedule *base = context->series->feed_schedule;
    g_auto(Lookup) old = {context->arena, before};
    g_auto(Lookup) new = {context->arena, parent_values(context)};
    uint32_t parts = 0;
    for (enum answer answer = 0; answer < ANSWER_COUNT; answer++)
        if (strcmp(answer_text(&old, base, answer), answer_text(&new, base, answer)) != 0)
            parts |= parts_of(answer);
    uint32_t rhythm = parts_of(INTERVAL) | parts_of(RRULE) | schedule_part("cron");
    return parts & rhythm ? parts | rhythm | parts_of(ON) : parts;
}

bool series_follow_edit(struct series_context *context, struct values before, GError **error)
{
    Series *series = context->series;
    if (series->erased)
        return true;
    relabel(context);
    uint32_t edited =
        series->feed_schedule && !series_has_ended(series) ? edited_parts(context, before) : 0;
    if (!edited)
        return true;
    series_before_change(context);
    bool changed =
        lay_again(context, series->feed_schedule, series->own_parts & ~edited, false, error);
    series_after_change(context);
    if (changed)
        series_note(context, CAUSE_ANSWERS_EDITED);
    if (series_has_ended(series))
        series_note(context, series->cause);
    return changed;
}
