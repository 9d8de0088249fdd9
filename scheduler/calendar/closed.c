#include "scheduler/calendar/closed.h"

#include "runtime/text.h"
#include "scheduler/calendar/pattern.h"
#include "scheduler/calendar/scan.h"

#include <stdlib.h>
#include <string.h>

enum { ENTRY_MAX_BYTES = 64, LEAP_YEAR = 2000, LEAP_YEAR_DAYS = 366 };

/* Dates that recur are kept as those of a leap year. Such a range may wrap round the new year. */
struct entry {
    struct day_range range;
    bool recurs;
};

/* Whether an entry of `except` names a list: a letter, then letters, digits, - and _. */
static bool is_list_name(const char *entry)
{
    return g_ascii_isalpha(entry[0]) && strlen(entry) <= ENTRY_MAX_BYTES &&
           entry[strspn(entry, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")] == '\0';
}

static int day_in_leap_year(struct date date)
{
    return (int)(date_to_days((struct date){LEAP_YEAR, date.month, date.day}) -
                 date_to_days((struct date){LEAP_YEAR, 1, 1}));
}

static bool entry_day_parse(const char *text, int64_t *day, bool *recurs, GError **error)
{
    const char *rest = text;
    struct date date = {LEAP_YEAR};
    scan_spaces(&rest);
    *recurs = scan_number(&rest, 99, &date.month) && scan_char(&rest, '-') &&
              scan_number(&rest, 99, &date.day) && rest[strspn(rest, " ")] == '\0';
    if (!*recurs)
        return day_parse(text, day, error);
    if (date.month < 1 || date.month > 12 || date_from_days(date_to_days(date)).day != date.day)
        return fail(error, ERROR_INVALID, "a date of every year is a month and a day, as in 12-25");
    *day = day_in_leap_year(date);
    return true;
}

static bool range_parse(const char *text, struct entry *entry, GError **error)
{
    struct day_range *range = &entry->range;
    const char *dots = strstr(text, "..");
    g_autofree char *first = dots ? g_strndup(text, dots - text) : NULL;
    if (!entry_day_parse(first ?: text, &range->first, &entry->recurs, error))
        return false;
    range->last = range->first;
    bool last_recurs = entry->recurs;
    if (dots && !entry_day_parse(dots + 2, &range->last, &last_recurs, error))
        return false;
    if (last_recurs != entry->recurs)
        return fail(error, ERROR_INVALID, "give both ends with a year, or both without");
    return entry->recurs || range->first <= range->last ||
           fail(error, ERROR_INVALID, "the range ends before it starts");
}

static bool entry_parse(const char *text, struct entry *entry, GError **error)
{
    if (range_parse(text, entry, error))
        return true;
    g_autofree char *shown = text_excerpt(text);
    g_prefix_error(error, "closed date \"%s\": ", shown);
    return false;
}

bool closed_date_validate(const char *text, GError **error)
{
    return entry_parse(text, &(struct entry){0}, error);
}

bool closed_list_validate(const ClosedList *list, GError **error)
{
    if (!is_list_name(list->name))
        return fail(error, ERROR_INVALID,
                    "a list's name is a letter and then letters, digits, - or _, up to %d in all",
                    ENTRY_MAX_BYTES);
    if (list->n_dates > CLOSED_LIST_MAX)
        return fail(error, ERROR_TOO_LARGE, "a list holds at most %d dates and ranges",
                    CLOSED_LIST_MAX);
    for (size_t i = 0; i < list->n_dates; i++)
        if (!closed_date_validate(list->dates[i], error))
            return false;
    return true;
}

static const ClosedList *list_find(const Site *site, const char *name, GError **error)
{
    size_t count = site ? site->n_closed_lists : 0;
    for (size_t i = 0; i < count; i++)
        if (g_ascii_strcasecmp(site->closed_lists[i]->name, name) == 0)
            return site->closed_lists[i];

    g_autofree const char **names = g_new(const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = site->closed_lists[i]->name;
    g_autofree char *hint = text_suggest(name, names, count);
    fail(error, ERROR_INVALID, "\"%s\" is neither a date nor one of the site's closed lists%s",
         name, hint);
    return NULL;
}

static bool add_list(Arena *arena, const ClosedList *list, GArray *ranges, struct closed *closed,
                     GError **error)
{
    for (size_t i = 0; i < list->n_dates; i++) {
        struct entry entry;
        if (!entry_parse(list->dates[i], &entry, error))
            return false;
        if (!entry.recurs) {
            g_array_append_val(ranges, entry.range);
            continue;
        }
        int64_t length = floor_modulo(entry.range.last - entry.range.first, LEAP_YEAR_DAYS) + 1;
        closed->yearly = closed->yearly ?: ARENA_NEW(arena, struct set, {0});
        for (int64_t day = entry.range.first; length-- > 0; day++)
            set_add(closed->yearly, (int)(day % LEAP_YEAR_DAYS));
    }
    return !closed->yearly || closed->yearly->count < LEAP_YEAR_DAYS ||
           fail(error, ERROR_INVALID, "the closed dates leave no day of the year open");
}

static int range_compare(const void *a, const void *b)
{
    return (int)(((const struct day_range *)a)->first - ((const struct day_range *)b)->first);
}

static void ranges_merge(Arena *arena, GArray *ranges, struct closed *closed)
{
    g_array_sort(ranges, range_compare);
    closed->ranges = ARENA_ARRAY(arena, struct day_range, ranges->len);
    struct day_range *previous = NULL;
    for (size_t i = 0; i < ranges->len; i++) {
        struct day_range range = g_array_index(ranges, struct day_range, i);
        if (previous && range.first <= previous->last + 1) {
            previous->last = MAX(previous->last, range.last);
        } else {
            previous = &closed->ranges[closed->range_count++];
            *previous = range;
        }
    }
}

static bool read_dates(Arena *arena, const Schedule *schedule, const Site *site,
                       struct closed *closed, GError **error)
{
    if (schedule->n_except > CLOSED_LIST_MAX)
        return fail(error, ERROR_TOO_LARGE, "except holds at most %d entries", CLOSED_LIST_MAX);
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct day_range));
    size_t total = 0;
    for (size_t i = 0; i < schedule->n_except; i++) {
        const ClosedList *list = &(ClosedList){.n_dates = 1, .dates = &schedule->except[i]};
        if (is_list_name(schedule->except[i]))
            list = list_find(site, schedule->except[i], error);
        if (list && (total += list->n_dates) > CLOSED_TOTAL_MAX)
            return fail(error, ERROR_TOO_LARGE,
                        "a schedule has at most %d closed dates and ranges, with its lists",
                        CLOSED_TOTAL_MAX);
        if (!list || !add_list(arena, list, ranges, closed, error))
            return false;
    }
    ranges_merge(arena, ranges, closed);
    return true;
}

bool closed_read(Arena *arena, const Schedule *schedule, const Site *site, struct closed *closed,
                 GError **error)
{
    *closed = (struct closed){.open_weekdays = schedule->n_weekdays == 0 ? EVERY_WEEKDAY : 0};
    for (size_t i = 0; i < schedule->n_weekdays; i++) {
        Weekday weekday = schedule->weekdays[i];
        if (weekday < WEEKDAY_MON || weekday > WEEKDAY_SUN)
            return fail(error, ERROR_INVALID, "weekdays must each be one of mon to sun");
        closed->open_weekdays |= 1U << (weekday - WEEKDAY_MON);
    }
    return schedule->n_except == 0 || read_dates(arena, schedule, site, closed, error);
}

static int range_locate(const void *key, const void *element)
{
    int64_t day = *(const int64_t *)key;
    const struct day_range *range = element;
    return (day > range->last) - (day < range->first);
}

/* A closed range is passed in one step, however long it is. */
static int64_t nearest_open(const struct closed *closed, int64_t day, int step)
{
    for (;;) {
        while (!(closed->open_weekdays >> weekday_of(day) & 1U) ||
               (closed->yearly && set_has(closed->yearly, day_in_leap_year(date_from_days(day)))))
            day += step;
        if (closed->range_count == 0)
            return day;
        const struct day_range *range =
            bsearch(&day, closed->ranges, closed->range_count, sizeof *range, range_locate);
        if (!range)
            return day;
        day = (step > 0 ? range->last : range->first) + step;
    }
}

int64_t closed_next_open(const struct closed *closed, int64_t day)
{
    return nearest_open(closed, day, 1);
}

int64_t closed_previous_open(const struct closed *closed, int64_t day)
{
    return nearest_open(closed, day, -1);
}
