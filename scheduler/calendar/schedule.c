#include "scheduler/calendar/schedule.h"

static bool read_times(const Schedule *schedule, struct calendar *calendar, GError **error)
{
    calendar->at_s = AT_PARENTS_TIME;
    if (*schedule->at && !time_parse(schedule->at, &calendar->at_s))
        return fail(error, ERROR_INVALID, "at must be a time of day from 00:00 to 23:59");
    calendar->end_day = LAST_DAY;
    if (*schedule->end_date && !day_parse(schedule->end_date, &calendar->end_day, error)) {
        g_prefix_error(error, "end_date: ");
        return false;
    }
    return true;
}

static bool read_options(const Schedule *schedule, struct calendar *calendar, GError **error)
{
    if (schedule->roll != ROLL_FORWARD && schedule->roll != ROLL_BACK)
        return fail(error, ERROR_INVALID, "roll must be forward or back");
    if (schedule->missed != MISSED_RUN_ONE && schedule->missed != MISSED_SKIP)
        return fail(error, ERROR_INVALID, "missed must be run_one or skip");
    calendar->rolls_back = schedule->roll == ROLL_BACK;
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
    bool valid = rhythm_read(schedule, &calendar->rhythm, error) &&
                 read_zone(schedule, site, calendar, error) &&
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

bool calendar_can_run(const struct calendar *calendar, GError **error)
{
    return has_open_day(calendar, 0, error);
}

bool calendar_can_run_after(const struct calendar *calendar, int64_t now_ms, GError **error)
{
    return has_open_day(calendar, day_of(zone_clock_s(calendar->zone, now_ms)) + 1, error);
}
