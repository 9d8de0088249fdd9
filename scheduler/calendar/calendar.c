/* A slot has a nominal date, which the pattern gives, and rolls to the nearest open day. Rolling
 * keeps slots in order, so the next one is found by arithmetic instead of by counting. */
#include "scheduler/calendar/schedule.h"

struct anchor series_anchor(const Series *series)
{
    return (struct anchor){series->anchor_s,    series->anchor_is_slot, series->from_s,
                           series->spread_seed, series->skipped_s,      series->n_skipped_s};
}

bool calendar_is_elapsed(const struct calendar *calendar)
{
    return calendar->step_s != 0;
}

/* Times come from events and records. Within these bounds no sum overflows. */
static int64_t bounded_s(int64_t seconds)
{
    return CLAMP(seconds, (int64_t)(FIRST_DAY - 2) * DAY_S, (int64_t)(LAST_DAY + 3) * DAY_S);
}

static int64_t bounded_ms(int64_t instant_ms)
{
    return bounded_s(floor_divide(instant_ms, 1000)) * 1000;
}

static int64_t nominal_s(const Slot *slot)
{
    return bounded_s(bounded_s(slot->clock_s) - (int64_t)slot->moved_days * DAY_S);
}

static const struct pattern *pattern_of(const struct calendar *calendar, struct anchor anchor)
{
    return calendar_pattern(calendar, bounded_s(anchor.clock_s));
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
    if (calendar->at_s == NO_TIME)
        return calendar_clock_s(calendar, submitted_ms);
    int64_t day = day_of(zone_clock_s(calendar->zone, bounded_ms(submitted_ms)));
    return calendar_from_local_s(calendar, day * DAY_S + calendar->at_s);
}

/* A date field's value on the local clock. It has no time unless `*has_time` says so. */
static bool read_anchor_date(const struct calendar *calendar, const char *text, int64_t *local_s,
                             bool *has_time, GError **error)
{
    struct moment moment;
    if (!moment_parse_answer(text, calendar->date_order, &moment, error))
        return false;
    *local_s = floor_divide(moment.clock_ms, 1000);
    /* A date picker sends its date as midnight, in UTC or in the browser's zone. */
    bool is_picked = moment.has_offset && moment.clock_ms % (DAY_S * INT64_C(1000)) == 0 &&
                     !calendar_is_elapsed(calendar);
    *has_time = moment.has_time && !is_picked;
    if (moment.has_offset && !is_picked)
        *local_s = zone_clock_s(calendar->zone, (*local_s - moment.offset_s) * 1000);
    return true;
}

/* The local clock's reading `starts_after` after the submission. */
static int64_t delayed_s(const struct calendar *calendar, int64_t submitted_ms)
{
    struct interval delay = calendar->starts_after;
    if (unit_is_short(delay.unit))
        submitted_ms += delay.every * (delay.unit == UNIT_HOUR ? INT64_C(3600000) : 60000);
    int64_t local_s = zone_clock_s(calendar->zone, submitted_ms);
    return unit_is_short(delay.unit) ? local_s : interval_add(local_s, delay);
}

bool calendar_anchor_parse(const struct calendar *calendar, const char *text, int64_t submitted_ms,
                           struct anchor *anchor, GError **error)
{
    *anchor = (struct anchor){calendar_anchor_s(calendar, submitted_ms)};
    if (*text || calendar->starts_after.every) {
        int64_t local_s = delayed_s(calendar, submitted_ms);
        bool has_time = !*text && unit_is_short(calendar->starts_after.unit);
        if (*text && !read_anchor_date(calendar, text, &local_s, &has_time, error))
            return false;
        int64_t time_s = calendar->at_s;
        if (time_s == NO_TIME && has_time)
            time_s = time_of_day_s(local_s);
        else if (time_s == NO_TIME) /* a rule with hours of its own gets the whole day */
            time_s = calendar->pattern.hours
                         ? 0
                         : time_of_day_s(zone_clock_s(calendar->zone, submitted_ms));
        anchor->clock_s = calendar_from_local_s(calendar, day_of(local_s) * DAY_S + time_s);
        anchor->is_slot = true;
    }
    if (calendar->takes_next)
        anchor->is_slot = calendar_is_elapsed(calendar);
    anchor->is_slot &= calendar_instant_ms(calendar, anchor->clock_s) > submitted_ms;
    if (anchor->is_slot || calendar->takes_next)
        anchor->from_s = calendar_clock_s(calendar, submitted_ms) + 1;
    return true;
}

/* Whether a period can have more than one day with slots. */
static bool has_several_days(const struct pattern *pattern)
{
    return pattern->month_days.count + pattern->weekdays.count > 1;
}

bool calendar_keeps_slots(const struct calendar *calendar)
{
    const struct pattern *pattern = &calendar->pattern;
    if (pattern->hours || pattern->times.count > 1)
        return true;
    return calendar->takes_next ? pattern_names_days(pattern) : has_several_days(pattern);
}

bool calendar_has_count(const struct calendar *calendar)
{
    return calendar->pattern.count > 0;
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

/* Adds the series' offset. The window ends early at the next slot or at midnight, so that slots
 * keep their order and their dates. */
static void spread_slot(const struct calendar *calendar, struct anchor anchor, Slot *slot)
{
    if (!calendar->spread_s)
        return;
    int64_t local_s = calendar_to_local_s(calendar, slot->clock_s);
    int64_t window_s = MIN(calendar->spread_s, calendar->step_s ?: DAY_S);
    int end_s = DAY_S;
    if (!calendar_is_elapsed(calendar))
        end_s = pattern_next_time(pattern_of(calendar, anchor), day_of(nominal_s(slot)),
                                  (int)time_of_day_s(local_s) + 1);
    int64_t end_ms = zone_instant_ms(calendar->zone, day_of(local_s) * DAY_S + end_s);
    window_s = MIN(window_s, (end_ms - slot->target_ms) / 1000);
    slot->target_ms += anchor.spread_seed % MAX(window_s, 1) * 1000;
}

Slot calendar_slot_at(const struct calendar *calendar, struct anchor anchor, int64_t clock_s)
{
    Slot slot;
    slot_set(calendar, clock_s, 0, &slot);
    spread_slot(calendar, anchor, &slot);
    return slot;
}

Slot calendar_retime(const struct calendar *calendar, struct anchor anchor, const Slot *slot)
{
    Slot retimed = *slot;
    /* A move may have chosen the second reading of a repeated time. */
    if (!slot->moved_once && calendar_clock_s(calendar, slot->target_ms) != slot->clock_s) {
        retimed.target_ms = calendar_instant_ms(calendar, slot->clock_s);
        spread_slot(calendar, anchor, &retimed);
    }
    return retimed;
}

static bool next_elapsed(const struct calendar *calendar, struct anchor anchor, int64_t after_ms,
                         const Slot *used, Slot *next)
{
    int64_t from_s = MAX(after_ms / 1000, used ? bounded_s(used->clock_s) : 0) + 1;
    for (from_s = MAX(from_s, anchor.from_s);;) {
        int64_t steps = MAX(from_s - anchor.clock_s - 1, 0) / calendar->step_s + 1;
        int64_t slot_s = anchor.is_slot && anchor.clock_s >= from_s
                             ? anchor.clock_s
                             : anchor.clock_s + steps * calendar->step_s;
        int64_t local_s = zone_clock_s(calendar->zone, slot_s * 1000);
        int64_t open_day = closed_next_open(&calendar->closed, day_of(local_s));
        if (open_day > calendar->end_day)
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

/* Of the closed days between two open ones, the first whose slots roll forward. Those before it
 * roll back. Where the schedule's direction leads to a day that is not allowed, past the end date
 * or before the submission, the other is taken. */
static int64_t first_to_roll_forward(const struct calendar *calendar, struct anchor anchor,
                                     int64_t before, int64_t after)
{
    int64_t day = calendar->roll == ROLL_BACK ? after : before + 1;
    if (calendar->roll == ROLL_MODIFIED)
        day = MAX(day, period_around(UNIT_MONTH, 0, after, 0).first);
    if (after > calendar->end_day && calendar->end_day < LAST_DAY)
        return MAX(day, calendar->end_day + 1);
    int64_t start_day = day_of(anchor.clock_s);
    bool starts_here = start_day > before && anchor.clock_s >= anchor.from_s && anchor.from_s &&
                       before * DAY_S + time_of_day_s(anchor.clock_s) < anchor.from_s;
    return starts_here ? MIN(day, start_day) : day;
}

/* The first nominal day whose slots run on an open day or later. */
static int64_t first_to_reach(const struct calendar *calendar, struct anchor anchor,
                              int64_t open_day)
{
    if (unit_is_short(calendar->pattern.unit))
        return open_day;
    int64_t before = closed_previous_open(&calendar->closed, open_day - 1);
    return MIN(first_to_roll_forward(calendar, anchor, before, open_day), open_day);
}

static int64_t rolled_day(const struct calendar *calendar, struct anchor anchor, int64_t day)
{
    int64_t after = closed_next_open(&calendar->closed, day);
    return day >= first_to_reach(calendar, anchor, after) || unit_is_short(calendar->pattern.unit)
               ? after
               : closed_previous_open(&calendar->closed, day);
}

/* A search for the next slot on the local clock. */
struct search {
    const struct calendar *calendar;
    const struct pattern *pattern;
    struct anchor anchor;
    const Slot *used;
    bool has_slot_zero;
    int64_t from_s; /* the earliest nominal time of any other slot */
};

static struct search search_new(const struct calendar *calendar, struct anchor anchor,
                                const Slot *used)
{
    const struct pattern *pattern = pattern_of(calendar, anchor);
    struct search search = {calendar, pattern, anchor, used, anchor.is_slot && !calendar->is_rule};
    bool own_period = search.has_slot_zero ? has_several_days(pattern) : calendar->takes_next;
    int64_t first_s =
        own_period ? anchor.clock_s
                   : period_around(pattern->unit, 0, day_of(anchor.clock_s), 1).first * DAY_S;
    search.from_s = MAX(first_s, anchor.from_s);
    return search;
}

static int64_t next_nominal_day(const struct search *search, int64_t from_day, int64_t last_day)
{
    int64_t anchor_day = day_of(search->anchor.clock_s);
    if (search->has_slot_zero && anchor_day >= from_day)
        return anchor_day;
    return pattern_next_day(search->pattern, MAX(from_day, day_of(search->from_s)), last_day);
}

/* The time from which a nominal day's slots exist and are not used up. The closed days may have
 * changed since a slot was used, so its nominal time counts as well as the day on which it ran. */
static int64_t earliest_time_s(const struct search *search, int64_t day)
{
    const struct anchor *anchor = &search->anchor;
    bool is_zero = search->has_slot_zero && day == day_of(anchor->clock_s);
    int64_t from_s = search->from_s;
    if (is_zero) /* with several times, one that a move has replaced stays out */
        from_s = day_of(anchor->from_s) == day && search->pattern->times.count > 1
                     ? MAX(anchor->clock_s, anchor->from_s)
                     : anchor->clock_s;
    if (search->used) {
        int64_t used_s = bounded_s(search->used->clock_s);
        from_s = MAX(from_s, nominal_s(search->used) + 1);
        if (day <= day_of(used_s))
            from_s = MAX(from_s, day * DAY_S + time_of_day_s(used_s) + 1);
    }
    return MIN(from_s - day * DAY_S, DAY_S);
}

/* The first slot that runs on `day` at `from_s` or later, of the nominal days from `nominal_day`.
 */
static bool slot_on_day(const struct search *search, int64_t nominal_day, int64_t day, int from_s,
                        Slot *slot)
{
    const struct calendar *calendar = search->calendar;
    int64_t last_day = day;
    if (!unit_is_short(search->pattern->unit))
        last_day =
            first_to_reach(calendar, search->anchor, closed_next_open(&calendar->closed, day + 1)) -
            1;
    /* Every day has the same times, unless BYSETPOS picks among those of a week or more. Then a
     * month of days is looked at, so that a long closure costs no more than a short one. */
    const struct pattern *pattern = search->pattern;
    int days_to_try =
        pattern->positions->count && pattern->times.count > 1 && pattern->unit != UNIT_DAY ? 31 : 1;
    int best_s = NO_TIME;
    for (; nominal_day <= last_day;
         nominal_day = next_nominal_day(search, nominal_day + 1, last_day)) {
        int64_t earliest_s = earliest_time_s(search, nominal_day);
        int time_s = pattern_next_time(search->pattern, nominal_day, (int)MAX(earliest_s, from_s));
        if (time_s < best_s) {
            best_s = time_s;
            slot_set(calendar, day * DAY_S + time_s, day - nominal_day, slot);
        }
        if (earliest_s <= from_s && --days_to_try == 0)
            break;
    }
    return best_s != NO_TIME;
}

static bool next_dated(const struct calendar *calendar, struct anchor anchor, int64_t after_ms,
                       const Slot *used, Slot *next)
{
    struct search search = search_new(calendar, anchor, used);
    int64_t from_s = zone_clock_s(calendar->zone, after_ms) + 1;
    if (used)
        from_s = MAX(from_s, bounded_s(used->clock_s) + 1);
    if (!anchor.is_slot && !calendar->takes_next) /* nothing rolls back to before the parent */
        from_s = MAX(from_s, anchor.clock_s + (calendar->at_s == NO_TIME));
    for (;;) {
        int64_t day = closed_next_open(&calendar->closed, day_of(from_s));
        if (day > calendar->end_day)
            return false;
        int64_t from_day = first_to_reach(calendar, anchor, day);
        if (used)
            from_day = MAX(from_day, day_of(nominal_s(used)));
        int64_t nominal_day = next_nominal_day(&search, from_day, LAST_DAY + 7);
        int64_t run_day = rolled_day(calendar, anchor, nominal_day);
        if (nominal_day > LAST_DAY + 7)
            return false;
        if (run_day > day)
            from_s = run_day * DAY_S;
        else if (!slot_on_day(&search, nominal_day, day, (int)MAX(from_s - day * DAY_S, 0), next))
            from_s = (day + 1) * DAY_S;
        else if (next->target_ms > after_ms)
            return true;
        else /* in a repeated hour, a local time that seems ahead may have come once already */
            from_s = next->clock_s + 1;
    }
}

int64_t calendar_nominal_s(const struct calendar *calendar, struct anchor anchor, const Slot *slot)
{
    int64_t day = day_of(bounded_s(slot->clock_s));
    bool has_own = slot->moved_days > 0 && !calendar_is_elapsed(calendar) &&
                   pattern_next_day(pattern_of(calendar, anchor), day, day) == day;
    return has_own ? slot->clock_s : nominal_s(slot);
}

/* With one slot a day only the date counts, so that a change of time brings no skipped run back. */
static bool is_skipped(const struct calendar *calendar, struct anchor anchor, const Slot *slot)
{
    if (!anchor.n_skipped)
        return false;
    bool by_date =
        !unit_is_short(calendar->pattern.unit) && pattern_of(calendar, anchor)->times.count == 1;
    int64_t unit_s = by_date ? DAY_S : 1;
    int64_t nominal = calendar_nominal_s(calendar, anchor, slot) / unit_s;
    int64_t run = slot->clock_s / unit_s;
    for (size_t i = 0; i < anchor.n_skipped; i++) {
        int64_t skipped = bounded_s(anchor.skipped_s[i]) / unit_s;
        /* Slots that roll to one date are one occurrence, so skipping either skips both. */
        if (skipped == nominal || skipped == run ||
            (by_date && nominal != run && rolled_day(calendar, anchor, skipped) == run))
            return true;
    }
    return false;
}

static int64_t later_ms(int64_t after_ms, const Slot *used)
{
    return bounded_ms(used ? MAX(after_ms, used->target_ms) : after_ms);
}

static struct anchor bounded_anchor(struct anchor anchor)
{
    anchor.clock_s = bounded_s(anchor.clock_s);
    anchor.from_s = bounded_s(anchor.from_s);
    return anchor;
}

bool calendar_next(const struct calendar *calendar, struct anchor anchor, int64_t after_ms,
                   const Slot *used, Slot *next)
{
    anchor = bounded_anchor(anchor);
    after_ms = later_ms(after_ms, used);
    /* A slot whose own time has passed may still be ahead with its offset. */
    int64_t from_ms = after_ms - calendar->spread_s * INT64_C(1000);
    Slot slot;
    while ((calendar_is_elapsed(calendar) ? next_elapsed : next_dated)(calendar, anchor, from_ms,
                                                                       used, &slot)) {
        from_ms = slot.target_ms;
        spread_slot(calendar, anchor, &slot);
        if (slot.target_ms > after_ms && !is_skipped(calendar, anchor, &slot)) {
            *next = slot;
            return true;
        }
    }
    return false;
}

/* The first day on which a time of day is after `after_ms` and after `used`. */
static int64_t first_day_ahead(const struct calendar *calendar, int64_t time_s, int64_t after_ms,
                               const Slot *used)
{
    int64_t day = day_of(zone_clock_s(calendar->zone, after_ms) - time_s) + 1;
    while (zone_instant_ms(calendar->zone, day * DAY_S + time_s) <= after_ms)
        day++;
    return used ? MAX(day, day_of(bounded_s(used->clock_s) - time_s) + 1) : day;
}

/* The day to which the target's slot now rolls. If that day is past, the target stays where it is,
 * unless its own day has closed or a later slot would run before it. */
static int64_t revised_day(const struct calendar *calendar, struct anchor anchor, int64_t first_day,
                           const Slot *target, const Slot *next)
{
    int64_t old_day = day_of(bounded_s(target->clock_s));
    int64_t day = rolled_day(calendar, anchor, day_of(nominal_s(target)));
    if (day >= first_day)
        return day;
    bool stays = closed_next_open(&calendar->closed, old_day) == old_day &&
                 (!next || next->clock_s > target->clock_s);
    return stays ? old_day : closed_next_open(&calendar->closed, first_day);
}

bool calendar_revise(const struct calendar *calendar, struct anchor anchor, int64_t now_ms,
                     const Slot *used, const Slot *target, Slot *revised)
{
    Slot next, own;
    anchor = bounded_anchor(anchor);
    bool has_next = calendar_next(calendar, anchor, now_ms, used, &next);
    bool has_own = !unit_is_short(calendar->pattern.unit);
    if (has_own) {
        int64_t time_s = time_of_day_s(target->clock_s);
        int64_t first_day = first_day_ahead(calendar, time_s, later_ms(now_ms, used), used);
        int64_t day = revised_day(calendar, anchor, first_day, target, has_next ? &next : NULL);
        slot_set(calendar, day * DAY_S + time_s, day - day_of(nominal_s(target)), &own);
        has_own = day <= calendar->end_day && !is_skipped(calendar, anchor, &own);
    }
    if (has_own && (!has_next || own.clock_s < next.clock_s ||
                    (own.clock_s == next.clock_s && own.moved_days > next.moved_days))) {
        spread_slot(calendar, anchor, &own);
        /* If new zone rules put its time in the past, it runs at once rather than as missed. */
        own.target_ms = MAX(own.target_ms, bounded_ms(now_ms) + 1000);
        *revised = own;
        return true;
    }
    if (has_next)
        *revised = next;
    return has_next;
}

/* The time that has the same number among the new pattern's as `time_s` has among the old one's,
 * or else the last. */
static int counterpart_time_s(const struct pattern *old, int64_t time_s, const struct pattern *new)
{
    int minute = set_next(&new->times, 0);
    int passed = set_next(&old->times, 0);
    while ((passed = set_next(&old->times, passed + 1)) <= time_s / 60 &&
           set_next(&new->times, minute + 1) < SET_END)
        minute = set_next(&new->times, minute + 1);
    return minute * 60 + new->second;
}

static Unit shared_cycle(const struct pattern *a, const struct pattern *b)
{
    Unit shorter = MIN(pattern_cycle(a), pattern_cycle(b));
    return shorter == UNIT_WEEK && pattern_cycle(a) != pattern_cycle(b) ? UNIT_DAY : shorter;
}

static bool both_are_dated(struct timing old, struct timing new)
{
    return !unit_is_short(old.calendar->pattern.unit) && !unit_is_short(new.calendar->pattern.unit);
}

static bool find_counterpart(struct timing old, int64_t nominal_s, struct timing new,
                             int64_t *counterpart_s)
{
    if (!both_are_dated(old, new))
        return false;
    /* A copy, as both sides may share one calendar, which caches only one pattern. */
    const struct pattern copy = *pattern_of(old.calendar, old.anchor);
    const struct pattern *before = &copy;
    const struct pattern *after = pattern_of(new.calendar, new.anchor);
    int64_t old_day = day_of(bounded_s(nominal_s));
    struct day_range cycle =
        period_around(shared_cycle(before, after), after->week_start, old_day, 0);
    int64_t day = pattern_next_day(after, cycle.first, cycle.last);
    int64_t passed = pattern_next_day(before, cycle.first, old_day);
    while ((passed = pattern_next_day(before, passed + 1, old_day)) <= old_day &&
           pattern_next_day(after, day + 1, cycle.last) <= cycle.last)
        day = pattern_next_day(after, day + 1, cycle.last);
    *counterpart_s = day * DAY_S + counterpart_time_s(before, time_of_day_s(nominal_s), after);
    return day <= cycle.last;
}

int64_t calendar_carry_skip_s(struct timing old, int64_t skipped_s, struct timing new)
{
    int64_t day = day_of(bounded_s(skipped_s));
    /* One that an earlier change left without a slot must not take another's. */
    if (unit_is_short(old.calendar->pattern.unit) ||
        pattern_next_day(pattern_of(old.calendar, old.anchor), day, day) != day)
        return skipped_s;
    /* Without a week or month in common, what was left out is the date on which it would run. */
    if (shared_cycle(&old.calendar->pattern, &new.calendar->pattern) == UNIT_DAY)
        skipped_s += (rolled_day(old.calendar, bounded_anchor(old.anchor), day) - day) * DAY_S;
    int64_t counterpart_s = 0;
    return find_counterpart(old, skipped_s, new, &counterpart_s) ? counterpart_s : skipped_s;
}

Slot calendar_carry_used(struct timing old, const Slot *used, struct timing new)
{
    Slot slot = SLOT__INIT;
    slot.target_ms = used->target_ms;
    slot.moved_once = used->moved_once;
    int64_t local_s = calendar_to_local_s(old.calendar, bounded_s(used->clock_s));
    if (unit_is_short(new.calendar->pattern.unit)) {
        /* A run that was brought forward still stands for its own slot. */
        if (used->moved_once)
            slot.target_ms = MAX(used->target_ms, calendar_instant_ms(old.calendar, used->clock_s));
        slot.clock_s = calendar_clock_s(new.calendar, bounded_ms(slot.target_ms));
    } else if (unit_is_short(old.calendar->pattern.unit)) {
        slot.clock_s = (day_of(local_s) + 1) * DAY_S - 1;
    } else {
        slot.clock_s =
            day_of(local_s) * DAY_S + counterpart_time_s(pattern_of(old.calendar, old.anchor),
                                                         time_of_day_s(local_s),
                                                         pattern_of(new.calendar, new.anchor));
        slot.moved_days = used->moved_days;
    }
    return slot;
}

int64_t calendar_carry_from_s(struct timing old, const Slot *taken, struct timing new,
                              int64_t submitted_ms)
{
    int64_t from_s = 0, counterpart_s = 0;
    if (new.calendar->takes_next || new.anchor.is_slot)
        from_s = calendar_clock_s(new.calendar, submitted_ms) + 1;
    if (both_are_dated(old, new) &&
        pattern_cycle(&old.calendar->pattern) == pattern_cycle(&new.calendar->pattern))
        from_s = MAX(from_s, old.anchor.from_s);
    if (taken && find_counterpart(old, calendar_nominal_s(old.calendar, old.anchor, taken), new,
                                  &counterpart_s))
        from_s = MAX(from_s, counterpart_s + 1);
    return from_s;
}

bool calendar_would_drop(struct timing old, const Slot *target, struct timing new, int64_t now_ms,
                         const Slot *used)
{
    int64_t counterpart_s = 0;
    if (!find_counterpart(old, calendar_nominal_s(old.calendar, old.anchor, target), new,
                          &counterpart_s))
        return false;
    struct search search = search_new(new.calendar, bounded_anchor(new.anchor), used);
    int64_t day = day_of(counterpart_s);
    if (next_nominal_day(&search, day, day) != day ||
        earliest_time_s(&search, day) > time_of_day_s(counterpart_s))
        return false;
    Slot next;
    if (!calendar_next(new.calendar, new.anchor, now_ms, used, &next))
        return day <= new.calendar->end_day;
    /* Where a later slot comes as soon, keeping the target would make a run too many. */
    return nominal_s(&next) > counterpart_s && next.target_ms > target->target_ms &&
           (day_of(next.clock_s) > day_of(target->clock_s) || day_of(nominal_s(&next)) == day);
}
