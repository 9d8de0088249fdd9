/* A slot has a nominal date, which the rhythm gives, and rolls to the nearest open day. Rolling
 * keeps slots in order, so the next one is found by arithmetic instead of by counting. */
#include "scheduler/calendar/schedule.h"

bool calendar_is_elapsed(const struct calendar *calendar)
{
    return calendar->rhythm.seconds != 0;
}

/* Times come from events and records. Within these bounds no sum overflows. */
static int64_t bounded_s(int64_t seconds)
{
    return CLAMP(seconds, (int64_t)-2 * DAY_S, (int64_t)(LAST_DAY + 3) * DAY_S);
}

static int64_t bounded_ms(int64_t instant_ms)
{
    return bounded_s(floor_divide(instant_ms, 1000)) * 1000;
}

static int64_t nominal_s(const Slot *slot)
{
    return bounded_s(bounded_s(slot->clock_s) - (int64_t)slot->moved_days * DAY_S);
}

const struct zone *calendar_zone(const struct calendar *calendar)
{
    return calendar->zone;
}

int64_t calendar_clock_s(const struct calendar *calendar, int64_t instant_ms)
{
    return calendar_is_elapsed(calendar) ? floor_divide(instant_ms, 1000)
                                         : zone_clock_s(calendar->zone, instant_ms);
}

int64_t calendar_instant_ms(const struct calendar *calendar, int64_t clock_s)
{
    clock_s = bounded_s(clock_s);
    return calendar_is_elapsed(calendar) ? clock_s * 1000
                                         : zone_instant_ms(calendar->zone, clock_s);
}

int64_t calendar_to_local_s(const struct calendar *calendar, int64_t clock_s)
{
    return calendar_is_elapsed(calendar) ? zone_clock_s(calendar->zone, clock_s * 1000) : clock_s;
}

int64_t calendar_from_local_s(const struct calendar *calendar, int64_t local_s)
{
    return calendar_is_elapsed(calendar) ? zone_instant_ms(calendar->zone, local_s) / 1000
                                         : local_s;
}

int64_t calendar_anchor_s(const struct calendar *calendar, int64_t submitted_ms)
{
    if (calendar->at_s == AT_PARENTS_TIME)
        return calendar_clock_s(calendar, submitted_ms);
    int64_t day = day_of(zone_clock_s(calendar->zone, bounded_ms(submitted_ms)));
    return calendar_from_local_s(calendar, day * DAY_S + calendar->at_s);
}

bool calendar_anchor_parse(const struct calendar *calendar, const char *text, int64_t submitted_ms,
                           struct anchor *anchor, GError **error)
{
    struct moment moment;
    if (!moment_parse(text, &moment, error))
        return false;
    int64_t local_s = moment.clock_ms / 1000;
    if (moment.has_time && moment.has_offset)
        local_s = zone_clock_s(calendar->zone, (local_s - moment.offset_s) * 1000);
    int64_t submitted_s = zone_clock_s(calendar->zone, submitted_ms);
    int64_t time_s = calendar->at_s;
    if (time_s == AT_PARENTS_TIME)
        time_s = time_of_day_s(moment.has_time ? local_s : submitted_s);
    anchor->clock_s = calendar_from_local_s(calendar, day_of(local_s) * DAY_S + time_s);
    anchor->is_slot = calendar_instant_ms(calendar, anchor->clock_s) > submitted_ms;
    return true;
}

bool calendar_ended(const struct calendar *calendar, int64_t instant_ms)
{
    return day_of(zone_clock_s(calendar->zone, instant_ms)) > calendar->end_day;
}

static void slot_set(const struct calendar *calendar, int64_t clock_s, int64_t moved_days,
                     Slot *slot)
{
    *slot = (Slot)SLOT__INIT;
    slot->clock_s = clock_s;
    slot->moved_days = (int32_t)moved_days;
    slot->target_ms = calendar_instant_ms(calendar, clock_s);
}

static bool next_elapsed(const struct calendar *calendar, struct anchor anchor, int64_t after_ms,
                         Slot *next)
{
    for (int64_t from_s = after_ms / 1000 + 1;;) {
        int64_t slot_s = anchor.is_slot && anchor.clock_s >= from_s
                             ? anchor.clock_s
                             : rhythm_next_s(&calendar->rhythm, anchor.clock_s, from_s);
        int64_t local_s = zone_clock_s(calendar->zone, slot_s * 1000);
        int64_t open_day = closed_next_open(&calendar->closed, day_of(local_s));
        if (day_of(local_s) > calendar->end_day)
            return false;
        if (open_day == day_of(local_s)) {
            slot_set(calendar, slot_s, 0, next);
            return true;
        }
        /* Skip to the open day's start, but stop at a clock change, which shifts that start. */
        int64_t change_s = zone_next_change_ms(calendar->zone, slot_s * 1000) / 1000;
        from_s = MIN(slot_s + (open_day * DAY_S - local_s), change_s);
    }
}

/* The first day on which the anchor's time of day is later than `clock_s`. */
static int64_t day_after(struct anchor anchor, int64_t clock_s)
{
    return day_of(clock_s - time_of_day_s(anchor.clock_s)) + 1;
}

/* The first day on which a slot would be after `after_ms` and after `used`. */
static int64_t first_day_ahead(const struct calendar *calendar, struct anchor anchor,
                               int64_t after_ms, const Slot *used)
{
    int64_t day = day_after(anchor, zone_clock_s(calendar->zone, after_ms));
    /* In a repeated hour, a local time that seems ahead may have come once already. */
    while (zone_instant_ms(calendar->zone, day * DAY_S + time_of_day_s(anchor.clock_s)) <= after_ms)
        day++;
    int64_t unused_day = used ? day_after(anchor, bounded_s(used->clock_s)) : day;
    return MAX(day, unused_day);
}

static int64_t rolled_day(const struct calendar *calendar, int64_t nominal_day)
{
    return calendar->rolls_back ? closed_previous_open(&calendar->closed, nominal_day)
                                : closed_next_open(&calendar->closed, nominal_day);
}

static bool slot_on_day(const struct calendar *calendar, struct anchor anchor, int64_t nominal_day,
                        int64_t day, Slot *slot)
{
    if (day > calendar->end_day)
        return false;
    slot_set(calendar, day * DAY_S + time_of_day_s(anchor.clock_s), day - nominal_day, slot);
    return true;
}

/* The first slot that has not been used, and runs on `first_day` or later. */
static bool next_dated(const struct calendar *calendar, struct anchor anchor, int64_t first_day,
                       const Slot *used, Slot *next)
{
    int64_t anchor_day = day_of(anchor.clock_s);
    if (!anchor.is_slot) /* nothing rolls back to before the parent */
        first_day = MAX(first_day, anchor_day + (calendar->at_s == AT_PARENTS_TIME));
    int64_t from_day = calendar->rolls_back
                           ? closed_next_open(&calendar->closed, first_day)
                           : closed_previous_open(&calendar->closed, first_day - 1) + 1;
    if (used) {
        /* The closed days may have changed since, so nominal dates decide what is used up. */
        int64_t unused_day = day_after(anchor, MAX(bounded_s(used->clock_s), nominal_s(used)));
        from_day = MAX(from_day, unused_day);
    }
    int64_t nominal_day = anchor.is_slot && anchor_day >= from_day
                              ? anchor_day
                              : rhythm_next_day(&calendar->rhythm, anchor_day, from_day);
    return slot_on_day(calendar, anchor, nominal_day, rolled_day(calendar, nominal_day), next);
}

static int64_t later_ms(int64_t after_ms, const Slot *used)
{
    return bounded_ms(used ? MAX(after_ms, used->target_ms) : after_ms);
}

bool calendar_next(const struct calendar *calendar, struct anchor anchor, int64_t after_ms,
                   const Slot *used, Slot *next)
{
    anchor.clock_s = bounded_s(anchor.clock_s);
    after_ms = later_ms(after_ms, used);
    if (calendar_is_elapsed(calendar))
        return next_elapsed(calendar, anchor, after_ms, next);
    return next_dated(calendar, anchor, first_day_ahead(calendar, anchor, after_ms, used), used,
                      next);
}

/* The day to which the target's slot now rolls. If that day is past, the target stays where it is,
 * unless its own day has closed or a later slot would run before it. */
static int64_t revised_day(const struct calendar *calendar, int64_t first_day, const Slot *target,
                           const Slot *next)
{
    int64_t old_day = day_of(bounded_s(target->clock_s));
    int64_t day = rolled_day(calendar, day_of(nominal_s(target)));
    if (day >= first_day)
        return day;
    bool stays = closed_next_open(&calendar->closed, old_day) == old_day &&
                 (!next || day_of(next->clock_s) > old_day);
    return stays ? old_day : closed_next_open(&calendar->closed, first_day);
}

bool calendar_revise(const struct calendar *calendar, struct anchor anchor, int64_t now_ms,
                     const Slot *used, const Slot *target, Slot *revised)
{
    Slot next, own;
    bool has_next = calendar_next(calendar, anchor, now_ms, used, &next);
    bool has_own = false;
    if (!calendar_is_elapsed(calendar)) {
        anchor.clock_s = bounded_s(anchor.clock_s);
        int64_t first_day = first_day_ahead(calendar, anchor, later_ms(now_ms, used), used);
        int64_t day = revised_day(calendar, first_day, target, has_next ? &next : NULL);
        has_own = slot_on_day(calendar, anchor, day_of(nominal_s(target)), day, &own);
    }
    if (has_own && (!has_next || own.clock_s < next.clock_s ||
                    (own.clock_s == next.clock_s && own.moved_days > next.moved_days))) {
        /* If new zone rules put its time in the past, it runs at once rather than as missed. */
        own.target_ms = MAX(own.target_ms, bounded_ms(now_ms) + 1000);
        *revised = own;
        return true;
    }
    if (has_next)
        *revised = next;
    return has_next;
}
