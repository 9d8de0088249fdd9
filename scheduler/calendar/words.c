#include "scheduler/calendar/words.h"

#include "proto/codec.h"
#include "scheduler/calendar/schedule.h"

#include <string.h>

enum { CLOSED_SHOWN = 4 };

static void append_ordinal(GString *out, int number)
{
    static const char *const endings[] = {"th", "st", "nd", "rd"};
    bool irregular = number % 10 < 4 && number / 10 != 1;
    g_string_append_printf(out, "the %d%s", number, endings[irregular ? number % 10 : 0]);
}

static void append_every(GString *out, const Schedule *schedule)
{
    const char *unit = codec_enum_word(&unit__descriptor, schedule->unit);
    if (schedule->every == 1)
        g_string_append_printf(out, "every %s", unit);
    else
        g_string_append_printf(out, "every %u %ss", schedule->every, unit);
}

/* `anchor_day` is 0 if it is not known. */
static void append_day_of_month(GString *out, const struct rhythm *rhythm, int anchor_day)
{
    int day = rhythm->on_day ? rhythm->on_day : anchor_day;
    if (!day && !rhythm->on_week)
        return;
    g_string_append(out, " on ");
    if (rhythm->on_week == LAST_WEEK || day == ON_LAST_DAY)
        g_string_append(out, "the last");
    else
        append_ordinal(out, rhythm->on_week ? rhythm->on_week : day);
    if (rhythm->on_week)
        g_string_append_printf(out, " %s", weekday_names[rhythm->on_weekday]);
    else if (day == ON_LAST_DAY)
        g_string_append(out, " day");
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

static void append_anchored(GString *out, const Schedule *schedule, const struct calendar *calendar,
                            int64_t anchor_s)
{
    if (calendar->rhythm.seconds) {
        g_autofree char *start =
            zone_format(calendar->zone, calendar_instant_ms(calendar, anchor_s));
        g_string_append_printf(out, " from %s", start);
        return;
    }
    struct date date = date_from_days(day_of(anchor_s));
    if (schedule->unit == UNIT_WEEK)
        g_string_append_printf(out, " on %s", weekday_names[weekday_of(day_of(anchor_s))]);
    if (calendar->rhythm.months)
        append_day_of_month(out, &calendar->rhythm, date.day);
    if (schedule->unit == UNIT_YEAR)
        g_string_append_printf(out, " of %s", month_names[date.month - 1]);
    g_string_append(out, " at ");
    time_append(out, anchor_s);
    append_zone(out, calendar->zone);
}

static void append_unanchored(GString *out, const Schedule *schedule,
                              const struct calendar *calendar)
{
    append_day_of_month(out, &calendar->rhythm, 0);
    if (calendar->at_s == AT_PARENTS_TIME) {
        g_string_append(out, " in");
    } else {
        g_string_append(out, calendar->rhythm.seconds ? " from " : " at ");
        time_append(out, calendar->at_s);
    }
    append_zone(out, calendar->zone);
    if (*schedule->anchor_field)
        g_string_append_printf(out, ", counted from the date in field %s", schedule->anchor_field);
    else
        g_string_append(out, ", counted from the submission");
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
    if (calendar->rhythm.seconds)
        g_string_append(out, "; drops runs on closed days");
    else
        g_string_append_printf(out, "; moves %s from closed days",
                               calendar->rolls_back ? "back" : "forward");
}

static void append_end(GString *out, const Schedule *schedule, const struct calendar *calendar)
{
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
    append_every(out, schedule);
    if (anchor)
        append_anchored(out, schedule, calendar, anchor->clock_s);
    else
        append_unanchored(out, schedule, calendar);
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

static void remark_on_date(GString *out, const struct rhythm *rhythm, struct anchor anchor,
                           const Slot *slot)
{
    int64_t anchor_day = day_of(anchor.clock_s);
    int64_t day = day_of(slot->clock_s);
    /* If the day has a slot of its own, other slots that rolled to it are not mentioned. */
    int64_t nominal_day =
        rhythm_next_day(rhythm, anchor_day, day) == day ? day : day - slot->moved_days;
    int wanted = rhythm->on_day ? rhythm->on_day : date_from_days(anchor_day).day;
    if (rhythm->months && !rhythm->on_week && wanted != ON_LAST_DAY && nominal_day != anchor_day &&
        date_from_days(nominal_day).day < wanted) {
        append_ordinal(out, wanted);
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
    if (!calendar->rhythm.seconds) {
        remark_on_date(out, &calendar->rhythm, anchor, slot);
        remark_on_time(out, calendar->zone, slot->clock_s);
    }
    return arena_strdup(arena, out->str);
}
