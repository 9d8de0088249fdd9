/* Finds a pattern's next slot. Periods are numbered, so the search starts at the present however
 * old the anchor is. */
#include "scheduler/calendar/pattern.h"

/* A rule that no day fits must not cost a search to the year 2399. Fifty years of days that count
 * are enough for the rarest that does fit, a 29 February on a given weekday. */
enum { SEARCHED_DAYS = 50 * 366 };

bool set_has(const struct set *set, int number)
{
    unsigned bit = (unsigned)(number - SET_LOW);
    return bit < SET_END - SET_LOW && set->bits[bit / 64] >> bit % 64 & 1U;
}

void set_add(struct set *set, int number)
{
    unsigned bit = (unsigned)(number - SET_LOW);
    set->count += !set_has(set, number);
    set->bits[bit / 64] |= UINT64_C(1) << bit % 64;
}

int set_next(const struct set *set, int from)
{
    for (int bit = from - SET_LOW; bit < SET_END - SET_LOW; bit += 64 - bit % 64) {
        uint64_t rest = set->bits[bit / 64] >> bit % 64;
        if (rest)
            return SET_LOW + bit + __builtin_ctzll(rest);
    }
    return SET_END;
}

/* Whether the set has the item with this index from 0, among `total` items. */
static bool has_place(const struct set *set, int64_t index, int64_t total)
{
    return set_has(set, (int)index + 1) || set_has(set, (int)(index - total));
}

/* Days and weeks are numbered from 1970, months and years from the year 0. */
static int64_t period_number(Unit unit, int week_start, int64_t day)
{
    if (unit == UNIT_WEEK)
        return floor_divide(day + weekday_of(0) - week_start, 7);
    if (unit == UNIT_MONTH)
        return month_of(date_from_days(day));
    return unit == UNIT_YEAR ? date_from_days(day).year : day;
}

static int64_t period_first_day(Unit unit, int week_start, int64_t number)
{
    if (unit == UNIT_WEEK)
        return number * 7 - weekday_of(0) + week_start;
    if (unit == UNIT_MONTH)
        return month_first_day(number);
    return unit == UNIT_YEAR ? month_first_day(number * 12) : number;
}

struct day_range period_around(Unit unit, int week_start, int64_t day, int64_t later)
{
    int64_t number = period_number(unit, week_start, day) + later;
    return (struct day_range){period_first_day(unit, week_start, number),
                              period_first_day(unit, week_start, number + 1) - 1};
}

/* The first period that counts and is not over by `day`. */
static struct day_range next_period(const struct pattern *pattern, int64_t day)
{
    Unit unit = pattern->unit;
    int64_t behind = period_number(unit, pattern->week_start, day_of(pattern->anchor_s)) -
                     period_number(unit, pattern->week_start, day);
    return period_around(unit, pattern->week_start, day, floor_modulo(behind, pattern->every));
}

/* A week belongs to the year that has its fourth day. */
static bool fits_weeks(const struct pattern *pattern, int64_t day)
{
    int64_t fourth = period_around(UNIT_WEEK, pattern->week_start, day, 0).first + 3;
    struct day_range year = period_around(UNIT_YEAR, 0, fourth, 0);
    int64_t before = (fourth - year.first) / 7;
    return has_place(pattern->weeks, before, before + 1 + (year.last - fourth) / 7);
}

static bool fits_month_days(const struct pattern *pattern, int64_t day, struct day_range month)
{
    const struct set *days = &pattern->month_days;
    int length = (int)(month.last - month.first) + 1;
    return has_place(days, day - month.first, length) ||
           (pattern->clamps && ((day == month.last && set_next(days, length) < SET_END) ||
                                (day == month.first && set_next(days, SET_LOW) < -length)));
}

static bool fits_weekdays(const struct pattern *pattern, int64_t day, struct day_range within)
{
    int weekday = weekday_of(day);
    return set_has(&pattern->weekdays, weekday_member(0, weekday)) ||
           set_has(&pattern->weekdays,
                   weekday_member((int)(day - within.first) / 7 + 1, weekday)) ||
           set_has(&pattern->weekdays, weekday_member((int)(day - within.last) / 7 - 1, weekday));
}

static bool day_fits(const struct pattern *pattern, int64_t day, struct day_range month,
                     struct day_range year)
{
    bool places_in_year = pattern->unit == UNIT_YEAR && !pattern->months.count;
    int given = (pattern->month_days.count > 0) + (pattern->weekdays.count > 0);
    int fitting =
        (pattern->month_days.count && fits_month_days(pattern, day, month)) +
        (pattern->weekdays.count && fits_weekdays(pattern, day, places_in_year ? year : month));
    return fitting >= (pattern->either_day ? MIN(given, 1) : given) &&
           (!pattern->year_days->count ||
            has_place(pattern->year_days, day - year.first, year.last - year.first + 1)) &&
           (!pattern->weeks->count || fits_weeks(pattern, day));
}

/* The first day from `day` to `last_day` that is in the sets, or a day after `last_day`. */
static int64_t next_fitting_day(const struct pattern *pattern, int64_t day, int64_t last_day)
{
    if (!pattern->months.count && !pattern_names_days(pattern))
        return day;
    while (day <= last_day) {
        struct day_range month = period_around(UNIT_MONTH, 0, day, 0);
        if (!pattern->months.count || set_has(&pattern->months, date_from_days(day).month)) {
            struct day_range year = period_around(UNIT_YEAR, 0, day, 0);
            for (; day <= MIN(month.last, last_day); day++)
                if (day_fits(pattern, day, month, year))
                    return day;
        }
        day = month.last + 1;
    }
    return day;
}

static int count_fitting_days(const struct pattern *pattern, int64_t day, int64_t last_day)
{
    int count = 0;
    for (; (day = next_fitting_day(pattern, day, last_day)) <= last_day; day++)
        count++;
    return count;
}

/* The first of a day's minutes, from `from`, that `positions` picks. The day is the one with that
 * `index` among the period's `days`. */
static int picked_minute(const struct pattern *pattern, int index, int days, int from)
{
    int total = days * pattern->times.count;
    int place = index * pattern->times.count;
    if (place > -SET_LOW && total - place - pattern->times.count > -SET_LOW)
        return SET_END;
    FOR_EACH_MEMBER (minute, &pattern->times)
        if (has_place(pattern->positions, place++, total) && minute >= from)
            return minute;
    return SET_END;
}

static int64_t next_picked_day(const struct pattern *pattern, struct day_range period,
                               int64_t from_day)
{
    int days = count_fitting_days(pattern, period.first, period.last);
    int64_t day = period.first;
    for (int index = 0; index < days; index++, day++) {
        day = next_fitting_day(pattern, day, period.last);
        if (day >= from_day && picked_minute(pattern, index, days, 0) < SET_END)
            return day;
    }
    return period.last + 1;
}

static int unit_minutes(const struct pattern *pattern)
{
    return pattern->unit == UNIT_HOUR ? 60 : 1;
}

/* How many hours or minutes after this one the next comes that counts. */
static int periods_to_wait(const struct pattern *pattern, int64_t day, int minute)
{
    int length = unit_minutes(pattern);
    int64_t behind = floor_divide(pattern->anchor_s, length * INT64_C(60)) -
                     floor_divide(day * DAY_MINUTES + minute, length);
    return (int)floor_modulo(behind, pattern->every);
}

static int next_counting_minute(const struct pattern *pattern, int64_t day, int minute)
{
    int length = unit_minutes(pattern);
    while ((minute = set_next(&pattern->times, minute)) < SET_END) {
        int wait = periods_to_wait(pattern, day, minute);
        if (wait == 0)
            break;
        minute = (minute / length + wait) * length;
    }
    return minute;
}

/* Days that begin with the same wait have the same times, so each wait is tried only once. */
static int64_t next_day_with_times(const struct pattern *pattern, int64_t day, int64_t last_day)
{
    struct set fruitless = {0};
    for (; (day = next_fitting_day(pattern, day, last_day)) <= last_day; day++) {
        int wait = periods_to_wait(pattern, day, 0);
        if (!set_has(&fruitless, wait) && next_counting_minute(pattern, day, 0) < SET_END)
            break;
        set_add(&fruitless, wait);
    }
    return day;
}

int64_t pattern_next_day(const struct pattern *pattern, int64_t from_day, int64_t last_day)
{
    int64_t searched = (int64_t)SEARCHED_DAYS * (unit_is_short(pattern->unit) ? 1 : pattern->every);
    int64_t end_day = MIN(MIN(last_day, from_day + searched), day_of(pattern->last_s));
    for (int64_t day = from_day; day <= end_day;) {
        struct day_range period = {day, end_day};
        if (unit_is_short(pattern->unit)) {
            day = next_day_with_times(pattern, day, end_day);
        } else {
            period = next_period(pattern, day);
            day = pattern->positions->count
                      ? next_picked_day(pattern, period, day)
                      : next_fitting_day(pattern, MAX(day, period.first), period.last);
        }
        if (day <= MIN(period.last, end_day))
            return day;
        day = period.last + 1;
    }
    return last_day + 1;
}

int pattern_next_time(const struct pattern *pattern, int64_t day, int from_s)
{
    int minute = (from_s - pattern->second + 59) / 60;
    if (unit_is_short(pattern->unit)) {
        minute = next_counting_minute(pattern, day, minute);
    } else if (pattern->positions->count) {
        struct day_range period = next_period(pattern, day);
        minute = picked_minute(pattern, count_fitting_days(pattern, period.first, day - 1),
                               count_fitting_days(pattern, period.first, period.last), minute);
    } else {
        minute = set_next(&pattern->times, minute);
    }
    int time_s = minute * 60 + pattern->second;
    return minute < SET_END && day * DAY_S + time_s <= pattern->last_s ? time_s : NO_TIME;
}

bool pattern_names_days(const struct pattern *pattern)
{
    return pattern->month_days.count || pattern->weekdays.count || pattern->year_days->count ||
           pattern->weeks->count;
}

Unit pattern_cycle(const struct pattern *pattern)
{
    const struct set *weekdays = &pattern->weekdays;
    if (pattern->unit != UNIT_DAY)
        return unit_is_short(pattern->unit) ? UNIT_DAY : pattern->unit;
    if (pattern->month_days.count || set_next(weekdays, SET_LOW) < 0 ||
        set_next(weekdays, 7) < SET_END)
        return UNIT_MONTH;
    return weekdays->count ? UNIT_WEEK : UNIT_DAY;
}

static void anchor_days(struct pattern *pattern, int64_t day)
{
    struct date date = date_from_days(day);
    bool named = pattern_names_days(pattern);
    /* In Rondo's own fields, `on` chooses a day within the anchor's month. */
    if (pattern->unit == UNIT_YEAR && !pattern->months.count && (!named || pattern->clamps))
        set_add(&pattern->months, date.month);
    if (!named && pattern->unit == UNIT_WEEK)
        set_add(&pattern->weekdays, weekday_of(day));
    else if (!named && (pattern->unit == UNIT_MONTH || pattern->unit == UNIT_YEAR))
        set_add(&pattern->month_days, date.day);
}

/* An hour's slots are always the same minutes, so `positions` can pick among them once for all. */
static uint64_t picked_minutes(const struct pattern *pattern, uint64_t minutes)
{
    bool hourly = pattern->unit == UNIT_HOUR;
    int total = hourly ? __builtin_popcountll(minutes) : 1;
    uint64_t picked = 0;
    for (int index = 0; minutes; minutes &= minutes - 1, index += hourly)
        if (has_place(pattern->positions, index, total))
            picked |= minutes & -minutes;
    return picked;
}

static void anchor_times(struct pattern *pattern, int time_s)
{
    const uint64_t one = 1;
    bool is_short = unit_is_short(pattern->unit);
    uint64_t hours = pattern->hours ?: is_short ? (one << 24) - 1 : one << time_s / 3600;
    uint64_t minutes = pattern->minutes
                           ?: pattern->unit == UNIT_MINUTE ? (one << 60) - 1
                                                           : one << time_s / 60 % 60;
    if (is_short && pattern->positions->count)
        minutes = picked_minutes(pattern, minutes);
    for (; hours; hours &= hours - 1)
        for (uint64_t rest = minutes; rest; rest &= rest - 1)
            set_add(&pattern->times, __builtin_ctzll(hours) * 60 + __builtin_ctzll(rest));
}

/* Turns `count` into the time of the last slot. */
static void count_out(struct pattern *pattern)
{
    int64_t day = day_of(pattern->anchor_s);
    int left = pattern->count;
    for (; (day = pattern_next_day(pattern, day, LAST_DAY)) <= LAST_DAY; day++) {
        int time_s = (int)MAX(pattern->anchor_s - day * DAY_S, 0);
        for (; (time_s = pattern_next_time(pattern, day, time_s)) != NO_TIME; time_s++) {
            if (--left == 0) {
                pattern->last_s = day * DAY_S + time_s;
                return;
            }
        }
    }
}

void pattern_anchor(struct pattern *pattern, int64_t anchor_s)
{
    pattern->anchor_s = anchor_s;
    anchor_days(pattern, day_of(anchor_s));
    if (!pattern->times.count)
        anchor_times(pattern, (int)time_of_day_s(anchor_s));
    if (pattern->second < 0)
        pattern->second = (int)(time_of_day_s(anchor_s) % 60);
    if (pattern->count)
        count_out(pattern);
}
