/* Reads a schedule into a calendar, and changes one schedule by parts of another. */
#include "scheduler/calendar/schedule.h"

#include "proto/walk.h"
#include "runtime/text.h"

/* It is filled at its first use, so that a run takes less memory while its request is out. */
struct anchored {
    Arena *arena;
    struct pattern *pattern;
};

static bool read_spread(const char *text, int *spread_s, GError **error)
{
    struct interval window;
    if (!interval_parse(text, &window, error))
        return false;
    int64_t minutes = window.every * (window.unit == UNIT_HOUR ? INT64_C(60) : 1);
    if (!unit_is_short(window.unit) || minutes > DAY_MINUTES)
        return fail(error, ERROR_INVALID, "give up to 24 hours, such as 30m or 2h");
    *spread_s = (int)minutes * 60;
    return true;
}

static bool read_delay(const char *text, struct interval *delay, GError **error)
{
    return interval_parse(text, delay, error) &&
           ((delay->unit && delay->every >= 1 && delay->every <= EVERY_MAX) ||
            fail(error, ERROR_INVALID, "give 1 to %d of a unit, such as \"14 days\"", EVERY_MAX));
}

static bool read_times(const Schedule *schedule, struct calendar *calendar, GError **error)
{
    if (*schedule->end_date && !day_parse(schedule->end_date, &calendar->end_day, error))
        return blame("end_date", error);
    if (*schedule->spread && !read_spread(schedule->spread, &calendar->spread_s, error))
        return blame("spread", error);
    if (*schedule->starts_after &&
        !read_delay(schedule->starts_after, &calendar->starts_after, error))
        return blame("starts_after", error);
    int64_t lead_ms = 0;
    if (*schedule->remind && !lead_time_parse(schedule->remind, &lead_ms, error))
        return blame("remind", error);
    return true;
}

static bool read_options(const Schedule *schedule, struct calendar *calendar, GError **error)
{
    if ((unsigned)schedule->roll > ROLL_MODIFIED)
        return fail(error, ERROR_INVALID, "roll must be forward, back or modified");
    if (schedule->missed != MISSED_RUN_ONE && schedule->missed != MISSED_SKIP)
        return fail(error, ERROR_INVALID, "missed must be run_one or skip");
    if (schedule->first != FIRST_INTERVAL && schedule->first != FIRST_NEXT)
        return fail(error, ERROR_INVALID, "first must be interval or next");
    calendar->roll = schedule->roll;
    calendar->is_rule = *schedule->rrule || *schedule->cron;
    calendar->takes_next = calendar->is_rule || schedule->first == FIRST_NEXT;
    if (unit_is_short(schedule->unit))
        calendar->step_s = schedule->every * (schedule->unit == UNIT_HOUR ? INT64_C(3600) : 60);
    return true;
}

static bool read_zone(const Schedule *schedule, const Site *site, struct calendar *calendar,
                      GError **error)
{
    const char *name = *schedule->timezone || !site ? schedule->timezone : site->timezone;
    if (*name == '\0')
        return fail(error, ERROR_INVALID, "the schedule has no timezone, and neither has its site");
    calendar->zone = zone_find(name, error);
    return calendar->zone != NULL;
}

const struct calendar *calendar_new(Arena *arena, const Schedule *schedule, const Site *site,
                                    GError **error)
{
    if (!schedule) {
        fail(error, ERROR_INVALID, "the schedule is missing");
        return NULL;
    }
    struct calendar *calendar = ARENA_ARRAY(arena, struct calendar, 1);
    *calendar = (struct calendar){.date_order = site ? site->date_order : DATE_ORDER_UNSPECIFIED,
                                  .anchored = ARENA_NEW(arena, struct anchored, {arena}),
                                  .end_day = LAST_DAY};
    bool valid =
        read_zone(schedule, site, calendar, error) &&
        pattern_read(arena, schedule, calendar->zone, &calendar->pattern, &calendar->at_s, error) &&
        read_times(schedule, calendar, error) && read_options(schedule, calendar, error) &&
        closed_read(arena, schedule, site, &calendar->closed, error);
    return valid ? calendar : NULL;
}

static bool has_open_day(const struct calendar *calendar, int64_t from_day, GError **error)
{
    /* An end date that is past, or a weekend away, is no fault: such a series simply completes. */
    if (calendar->end_day - from_day < 6 ||
        closed_next_open(&calendar->closed, from_day) <= calendar->end_day)
        return true;
    g_autoptr(GString) days = g_string_new(NULL);
    day_append(days, from_day);
    g_string_append(days, " to ");
    day_append(days, calendar->end_day);
    return fail(error, ERROR_REFUSED, "the schedule can never land: every day from %s is closed",
                days->str);
}

/* A rule such as the 30th of February. What a rule takes from its anchor is left open. */
static bool rule_can_match(const struct calendar *calendar)
{
    struct pattern pattern = calendar->pattern;
    if (!calendar->is_rule || !pattern_names_days(&pattern))
        return true;
    pattern.every = 1;
    pattern.count = 0;
    pattern.last_s = INT64_MAX;
    pattern_anchor(&pattern, 0);
    return pattern_next_day(&pattern, 0, LAST_DAY) <= LAST_DAY;
}

bool calendar_can_run(const struct calendar *calendar, GError **error)
{
    return has_open_day(calendar, 0, error) &&
           (rule_can_match(calendar) ||
            fail(error, ERROR_REFUSED, "the schedule can never land: no day fits its rule"));
}

bool calendar_can_run_after(const struct calendar *calendar, int64_t now_ms, GError **error)
{
    return has_open_day(calendar, day_of(zone_clock_s(calendar->zone, now_ms)) + 1, error);
}

const struct pattern *calendar_pattern(const struct calendar *calendar, int64_t anchor_s)
{
    struct anchored *cache = calendar->anchored;
    if (!cache->pattern || cache->pattern->anchor_s != anchor_s) {
        cache->pattern = cache->pattern ?: ARENA_ARRAY(cache->arena, struct pattern, 1);
        *cache->pattern = calendar->pattern;
        pattern_anchor(cache->pattern, anchor_s);
    }
    return cache->pattern;
}

uint32_t schedule_part(const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(&schedule__descriptor, name);
    return field ? 1U << field->id : 0;
}

size_t schedule_part_names(Arena *arena, uint32_t parts, char ***names)
{
    size_t count = 0;
    *names = ARENA_ARRAY(arena, char *, __builtin_popcount(parts));
    for (unsigned i = 0; i < schedule__descriptor.n_fields; i++)
        if (parts >> schedule__descriptor.fields[i].id & 1U)
            (*names)[count++] = (char *)schedule__descriptor.fields[i].name;
    return count;
}

uint32_t schedule_parts_set(const Schedule *schedule)
{
    uint32_t parts = 0;
    for (unsigned i = 0; i < schedule__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &schedule__descriptor.fields[i];
        struct field_values values = field_values_of(schedule, field);
        bool is_set = values.count > 0;
        if (!field_is_list(field) && field->type == PROTOBUF_C_TYPE_STRING)
            is_set = **(char *const *)values.first != '\0';
        else if (!field_is_list(field) && field->type != PROTOBUF_C_TYPE_MESSAGE)
            is_set = *(const uint32_t *)values.first != 0;
        parts |= (uint32_t)is_set << field->id;
    }
    return parts;
}

static bool counts_months(Unit unit)
{
    return unit == UNIT_MONTH || unit == UNIT_YEAR;
}

/* Clears the parts of `schedule` that the new ones replace. */
static void make_way(Schedule *schedule, const Schedule *change, uint32_t parts)
{
    parts &= schedule_parts_set(change);
    bool is_rule = parts & (schedule_part("rrule") | schedule_part("cron"));
    bool has_unit = parts & schedule_part("unit");
    if (is_rule || has_unit) {
        schedule->rrule = schedule->cron = "";
        schedule->every = is_rule ? 0 : MAX(schedule->every, 1);
        if (is_rule || (change->unit != schedule->unit &&
                        !(counts_months(change->unit) && counts_months(schedule->unit))))
            schedule->on = "";
        schedule->unit = UNIT_UNSPECIFIED;
    }
    if (parts & schedule_part("cron"))
        schedule->at = "";
    if (parts & schedule_part("max_successes"))
        schedule->max_successes_field = "";
}

Schedule *schedule_change(Arena *arena, const Schedule *base, const Schedule *change,
                          uint32_t parts)
{
    Schedule *schedule = ARENA_COPY(arena, base);
    if (parts)
        make_way(schedule, change, parts);
    for (unsigned i = 0; parts && i < schedule__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &schedule__descriptor.fields[i];
        if (parts >> field->id & 1U)
            field_copy(schedule, change, field);
    }
    return schedule;
}

bool schedule_set_weekdays(Arena *arena, Schedule *schedule, const char *text, GError **error)
{
    unsigned open = 0;
    if (!weekdays_parse(text, &open, error))
        return false;
    schedule->weekdays = ARENA_ARRAY(arena, Weekday, 7);
    schedule->n_weekdays = 0;
    for (int day = 0; day < 7; day++)
        if (open >> day & 1U)
            schedule->weekdays[schedule->n_weekdays++] = WEEKDAY_MON + day;
    return true;
}
