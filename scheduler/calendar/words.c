#include "scheduler/calendar/words.h"

#include "proto/codec.h"
#include "scheduler/calendar/schedule.h"

#include <string.h>

enum { CLOSED_SHOWN = 4, TIMES_SHOWN = 6 };

/* Puts commas between a list's items, and "and" before the last. */
static GString *next_item(GString *out, int *index, int count)
{
    ++*index;
    return g_string_append(out, *index == 1 ? "" : *index == count ? " and " : ", ");
}

/* "the 3rd", "the last" or "the 3rd last". */
static void append_place(GString *out, int place)
{
    g_string_append(out, "the");
    if (place != -1)
        g_string_append_printf(out, " %d%s", ABS(place), ordinal_ending(ABS(place)));
    if (place < 0)
        g_string_append(out, " last");
}

/* A set's members with those that count from the end last. */
static int member_after(const struct set *set, int member)
{
    int next = set_next(set, member + 1);
    return member >= 0 && next == SET_END ? set_next(set, SET_LOW) : next;
}

static int first_member(const struct set *set)
{
    return set_has(set, 0) ? 0 : member_after(set, 0);
}

static void append_places(GString *out, const char *lead, const struct set *set, const char *tail)
{
    if (!set->count)
        return;
    g_string_append(out, lead);
    for (int index = 0, place = first_member(set); index < set->count;
         place = member_after(set, place))
        append_place(next_item(out, &index, set->count), place);
    g_string_append(out, tail);
}

static void append_days(GString *out, const struct pattern *pattern)
{
    const struct set *days = &pattern->month_days, *weekdays = &pattern->weekdays;
    append_places(out, " on ", days, set_next(days, SET_LOW) < 0 ? " day" : "");
    if (weekdays->count)
        g_string_append(out, !days->count          ? " on "
                             : pattern->either_day ? " and on "
                                                   : " if it is ");
    for (int index = 0, member = first_member(weekdays); index < weekdays->count;
         member = member_after(weekdays, member)) {
        int place = (int)floor_divide(member, 7);
        next_item(out, &index, weekdays->count);
        if (place)
            append_place(out, place);
        g_string_append_printf(out, "%s%s", place ? " " : "", weekday_names[member - place * 7]);
    }
    append_places(out, " on ", pattern->year_days, " day of the year");
    append_places(out, " in ", pattern->weeks, " week");
    if (pattern->months.count)
        g_string_append(out, days->count || weekdays->count ? " of " : " in ");
    int index = 0;
    FOR_EACH_MEMBER (month, &pattern->months)
        g_string_append(next_item(out, &index, pattern->months.count), month_names[month - 1]);
}

static void append_every(GString *out, const struct pattern *pattern)
{
    bool by_cycle = pattern->every == 1 && pattern->unit == UNIT_DAY;
    const char *unit = codec_enum_word(&unit__descriptor,
                                       (int)(by_cycle ? pattern_cycle(pattern) : pattern->unit));
    if (pattern->every == 1)
        g_string_append_printf(out, "every %s", unit);
    else
        g_string_append_printf(out, "every %d %ss", pattern->every, unit);
}

static void append_times(GString *out, const struct pattern *pattern)
{
    const struct set *times = &pattern->times;
    int index = 0;
    if (times->count <= TIMES_SHOWN && !unit_is_short(pattern->unit)) {
        g_string_append(out, " at ");
        FOR_EACH_MEMBER (minute, times)
            time_append(next_item(out, &index, times->count), minute * 60 + pattern->second);
        return;
    }
    if (unit_is_short(pattern->unit) && !pattern->hours) {
        g_string_append(out, " in");
        return;
    }
    int last = 0;
    FOR_EACH_MEMBER (minute, times)
        last = minute;
    if (!unit_is_short(pattern->unit))
        g_string_append_printf(out, " at %d times", times->count);
    time_append(g_string_append(out, " from "), set_next(times, 0) * INT64_C(60));
    time_append(g_string_append(out, " to "), last * INT64_C(60));
}

/* America/New_York is "New York time". */
static void append_zone(GString *out, const struct zone *zone)
{
    const char *name = zone_name(zone);
    const char *slash = strrchr(name, '/');
    if (!slash || g_str_has_prefix(name, "Etc/")) {
        g_string_append_printf(out, " %s%s", g_ascii_isalpha(name[0]) ? "" : "UTC", name);
        return;
    }
    g_autofree char *place = g_strdelimit(g_strdup(slash + 1), "_", ' ');
    g_string_append_printf(out, " %s time", place);
}

static void append_anchored(GString *out, const struct calendar *calendar, int64_t anchor_s)
{
    if (calendar_is_elapsed(calendar)) {
        g_autofree char *start =
            zone_format(calendar->zone, calendar_instant_ms(calendar, anchor_s));
        g_string_append_printf(out, " from %s", start);
        return;
    }
    const struct pattern *pattern = calendar_pattern(calendar, anchor_s);
    append_days(out, pattern);
    append_times(out, pattern);
    append_zone(out, calendar->zone);
}

static void append_unanchored(GString *out, const Schedule *schedule,
                              const struct calendar *calendar)
{
    const struct pattern *pattern = &calendar->pattern;
    append_days(out, pattern);
    if (calendar->at_s == NO_TIME && !(pattern->hours && pattern->minutes)) {
        g_string_append(out, " in");
    } else if (calendar_is_elapsed(calendar)) {
        time_append(g_string_append(out, " from "), calendar->at_s);
    } else {
        append_times(out, calendar_pattern(calendar, calendar->at_s % DAY_S));
    }
    append_zone(out, calendar->zone);
    struct interval delay = calendar->starts_after;
    if (*schedule->anchor_field)
        g_string_append_printf(out, ", counted from the date in field %s", schedule->anchor_field);
    else if (delay.every)
        g_string_append_printf(out, ", starting %d %s%s after the submission", delay.every,
                               codec_enum_word(&unit__descriptor, (int)delay.unit),
                               delay.every == 1 ? "" : "s");
    else
        g_string_append(out, calendar->takes_next ? ", from the first match after the submission"
                                                  : ", counted from the submission");
}

/* "; takes at from field 8 and timezone from field 9" */
static void append_from_fields(GString *out, const FromFields *fields)
{
    const char *lead = "; takes ";
    for (unsigned i = 0; fields && i < from_fields__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *part = &from_fields__descriptor.fields[i];
        const char *field = G_STRUCT_MEMBER(char *, fields, part->offset);
        if (*field) {
            g_string_append_printf(out, "%s%s from field %s", lead, part->name, field);
            lead = ", ";
        }
    }
}

/* "Mon to Wed, Fri" */
static void append_weekdays(GString *out, unsigned open)
{
    const char *separator = "";
    for (int first = 0; first < 7; first++) {
        if (!(open >> first & 1U))
            continue;
        g_string_append_printf(out, "%s%.3s", separator, weekday_names[first]);
        separator = ", ";
        int last = first;
        while (open >> (last + 1) & 1U)
            last++;
        if (last - first >= 2) {
            g_string_append_printf(out, " to %.3s", weekday_names[last]);
            first = last;
        }
    }
}

static void append_closed(GString *out, const Schedule *schedule, const struct calendar *calendar)
{
    if (calendar->closed.open_weekdays != EVERY_WEEKDAY) {
        g_string_append(out, "; only ");
        append_weekdays(out, calendar->closed.open_weekdays);
    } else if (schedule->n_except == 0) {
        return;
    }
    for (size_t i = 0; i < MIN(schedule->n_except, CLOSED_SHOWN); i++)
        g_string_append_printf(out, "%s%s", i == 0 ? "; except " : ", ", schedule->except[i]);
    if (schedule->n_except > CLOSED_SHOWN)
        g_string_append_printf(out, " and %zu more", schedule->n_except - CLOSED_SHOWN);
    if (unit_is_short(calendar->pattern.unit))
        g_string_append(out, "; drops runs on closed days");
    else
        g_string_append_printf(out, "; moves %s from closed days%s",
                               calendar->roll == ROLL_BACK ? "back" : "forward",
                               calendar->roll == ROLL_MODIFIED ? ", or back at a month's end" : "");
}

static void append_end(GString *out, const Schedule *schedule, const struct calendar *calendar)
{
    const struct pattern *pattern = &calendar->pattern;
    if (pattern->count)
        g_string_append_printf(out, "; has %d slot%s from the anchor on", pattern->count,
                               pattern->count == 1 ? "" : "s");
    if (pattern->last_s != INT64_MAX)
        day_append(g_string_append(out, "; has slots until "), day_of(pattern->last_s));
    const char *lead = "; ends";
    if (schedule->max_successes > 0)
        g_string_append_printf(out, "%s after %u success%s", lead, schedule->max_successes,
                               schedule->max_successes == 1 ? "" : "es");
    else if (*schedule->max_successes_field)
        g_string_append_printf(out, "%s after as many successes as field %s says", lead,
                               schedule->max_successes_field);
    if (schedule->max_successes > 0 || *schedule->max_successes_field)
        lead = " or";
    if (*schedule->end_date) {
        g_string_append_printf(out, "%s on ", lead);
        day_append(out, calendar->end_day);
    }
}

char *words_schedule(Arena *arena, const Schedule *schedule, const struct calendar *calendar,
                     const struct anchor *anchor)
{
    g_autoptr(GString) out = g_string_new(NULL);
    append_every(out, &calendar->pattern);
    if (anchor)
        append_anchored(out, calendar, anchor->clock_s);
    else
        append_unanchored(out, schedule, calendar);
    append_places(out, "; takes ", calendar->pattern.positions, " of each period's matches");
    append_from_fields(out, anchor ? NULL : schedule->from_fields);
    if (calendar->spread_s)
        g_string_append_printf(out, "; spread over %d minutes", calendar->spread_s / 60);
    if (*schedule->remind)
        g_string_append_printf(out, "; reminds %s before", schedule->remind);
    append_closed(out, schedule, calendar);
    append_end(out, schedule, calendar);
    g_string_append(out, schedule->missed == MISSED_SKIP ? "; skips missed runs"
                                                         : "; makes up one missed run");
    return arena_strdup(arena, out->str);
}

static GString *next_remark(GString *out)
{
    return out->len > 0 ? g_string_append(out, "; ") : out;
}

static void remark_on_date(GString *out, const struct calendar *calendar, struct anchor anchor,
                           const Slot *slot)
{
    int64_t day = day_of(slot->clock_s);
    int64_t nominal_day = day_of(calendar_nominal_s(calendar, anchor, slot));
    const struct pattern *pattern = calendar_pattern(calendar, anchor.clock_s);
    int in_month = date_from_days(nominal_day).day;
    int wanted = set_next(&pattern->month_days, in_month);
    if (pattern->clamps && wanted > in_month && wanted < SET_END &&
        date_from_days(nominal_day + 1).day == 1 && nominal_day != day_of(anchor.clock_s)) {
        append_place(out, wanted);
        g_string_append(out, ", clamped");
    }
    if (nominal_day != day) {
        g_string_append_printf(next_remark(out), "moved %s from %.3s ",
                               day < nominal_day ? "back" : "forward",
                               weekday_names[weekday_of(nominal_day)]);
        day_append(out, nominal_day);
    }
}

static void remark_on_time(GString *out, const struct zone *zone, int64_t clock_s)
{
    int64_t instant_ms = zone_instant_ms(zone, clock_s);
    int64_t change_ms = zone_next_change_ms(zone, instant_ms);
    if (zone_clock_s(zone, instant_ms) != clock_s) {
        time_append(g_string_append(next_remark(out), "the clocks skip "), clock_s);
    } else if (change_ms != INT64_MAX && zone_clock_s(zone, change_ms) <= clock_s) {
        time_append(g_string_append(next_remark(out), "the clocks repeat "), clock_s);
        g_string_append(out, ", and this is the first");
    }
}

char *words_remark(Arena *arena, const struct calendar *calendar, struct anchor anchor,
                   const Slot *slot)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (!calendar_is_elapsed(calendar)) {
        remark_on_date(out, calendar, anchor, slot);
        remark_on_time(out, calendar->zone, slot->clock_s);
    }
    return arena_strdup(arena, out->str);
}

size_t words_warnings(Arena *arena, const struct calendar *calendar, char ***warnings)
{
    const struct pattern *pattern = &calendar->pattern;
    unsigned open = calendar->closed.open_weekdays;
    char **next = *warnings = ARENA_ARRAY(arena, char *, 4);
    if (zone_is_fixed(calendar->zone))
        *next++ = arena_printf(arena,
                               "%s is a fixed offset, which cannot follow daylight saving; a name "
                               "such as America/New_York can",
                               zone_name(calendar->zone));
    if (calendar->roll != ROLL_FORWARD && unit_is_short(pattern->unit))
        *next++ = "roll has no effect on hours and minutes: slots on closed days are dropped";
    if (pattern->unit == UNIT_WEEK && !pattern_names_days(pattern) && open != EVERY_WEEKDAY &&
        __builtin_popcount(open) > 1)
        *next++ = "this runs on one day of the week, since weekdays only says which days are open; "
                  "to run on each of them, name them in on, as in --on mon,wed,fri";
    if (pattern->hours && !pattern->minutes && pattern->unit != UNIT_MINUTE &&
        calendar->at_s == NO_TIME)
        *next++ = "BYHOUR without BYMINUTE keeps the minute of the submission; for the full hour, "
                  "add BYMINUTE=0;BYSECOND=0";
    return (size_t)(next - *warnings);
}
