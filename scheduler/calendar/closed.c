#include "scheduler/calendar/closed.h"

#include "runtime/text.h"
#include "scheduler/calendar/days.h"

#include <stdlib.h>
#include <string.h>

enum { ENTRY_MAX_BYTES = 64 };

/* Whether an entry of `except` names a list: a letter, then letters, digits, - and _. */
static bool is_list_name(const char *entry)
{
    return g_ascii_isalpha(entry[0]) && strlen(entry) <= ENTRY_MAX_BYTES &&
           entry[strspn(entry, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")] == '\0';
}

static bool range_parse(const char *text, struct day_range *range, GError **error)
{
    const char *dots = strstr(text, "..");
    if (!dots) {
        if (!day_parse(text, &range->first, error))
            return false;
        range->last = range->first;
        return true;
    }
    g_autofree char *first = g_strndup(text, dots - text);
    if (!day_parse(first, &range->first, error) || !day_parse(dots + 2, &range->last, error))
        return false;
    return range->first <= range->last ||
           fail(error, ERROR_INVALID, "the range ends before it starts");
}

static bool entry_parse(const char *text, struct day_range *range, GError **error)
{
    if (range_parse(text, range, error))
        return true;
    g_autofree char *shown = text_excerpt(text);
    g_prefix_error(error, "closed date \"%s\": ", shown);
    return false;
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
    struct day_range range;
    for (size_t i = 0; i < list->n_dates; i++)
        if (!entry_parse(list->dates[i], &range, error))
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

static bool ranges_add(GArray *ranges, char *const *entries, size_t count, GError **error)
{
    size_t start = ranges->len;
    if (start + count > CLOSED_TOTAL_MAX)
        return fail(error, ERROR_TOO_LARGE,
                    "a schedule has at most %d closed dates and ranges, with its lists",
                    CLOSED_TOTAL_MAX);
    g_array_set_size(ranges, start + count);
    for (size_t i = 0; i < count; i++)
        if (!entry_parse(entries[i], &g_array_index(ranges, struct day_range, start + i), error))
            return false;
    return true;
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
    for (size_t i = 0; i < schedule->n_except; i++) {
        const ClosedList *list = &(ClosedList){.n_dates = 1, .dates = &schedule->except[i]};
        if (is_list_name(schedule->except[i]))
            list = list_find(site, schedule->except[i], error);
        if (!list || !ranges_add(ranges, list->dates, list->n_dates, error))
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
        while (!(closed->open_weekdays >> weekday_of(day) & 1U))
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
