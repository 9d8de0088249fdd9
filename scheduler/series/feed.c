#include "scheduler/series/feed.h"

#include "proto/codec.h"
#include "runtime/text.h"
#include "scheduler/calendar/calendar.h"
#include "scheduler/calendar/closed.h"
#include "scheduler/series/condition.h"
#include "scheduler/series/template.h"

/* A site that has a zone, and an empty list for each name that the schedule uses. */
static const Site *stand_in_site(Arena *arena, const Schedule *schedule)
{
    Site *site = ARENA_NEW(arena, Site, SITE__INIT);
    site->timezone = "+00:00";
    site->closed_lists = ARENA_ARRAY(arena, ClosedList *, schedule->n_except);
    for (; site->n_closed_lists < MIN(schedule->n_except, CLOSED_LIST_MAX);
         site->n_closed_lists++) {
        ClosedList *list = ARENA_NEW(arena, ClosedList, CLOSED_LIST__INIT);
        list->name = schedule->except[site->n_closed_lists];
        site->closed_lists[site->n_closed_lists] = list;
    }
    return site;
}

static bool schedule_validate(const Schedule *schedule, const Site *site, GError **error)
{
    if (schedule->max_successes > 0 && *schedule->max_successes_field)
        return fail(error, ERROR_INVALID, "give max_successes or max_successes_field, not both");
    g_autoptr(Arena) arena = arena_new();
    const struct calendar *calendar =
        calendar_new(arena, schedule, site ? site : stand_in_site(arena, schedule), error);
    return calendar && calendar_can_run(calendar, error);
}

static bool override_validate(const Field *override, GHashTable *omitted, GHashTable *overridden,
                              GError **error)
{
    if (*override->name == '\0')
        return fail(error, ERROR_INVALID, "the field's name is missing");
    if (g_hash_table_contains(omitted, override->name))
        return fail(error, ERROR_INVALID, "the field is also in omit");
    if (!g_hash_table_add(overridden, override->name))
        return fail(error, ERROR_INVALID, "the field is overridden twice");
    struct texts templates = field_texts(override);
    for (size_t i = 0; i < templates.count; i++)
        if (!template_validate(templates.items[i], false, error))
            return false;
    return true;
}

static bool changes_validate(const Feed *feed, GError **error)
{
    if (feed->n_omit > EVENT_MAX_FIELDS || feed->n_overrides > EVENT_MAX_FIELDS)
        return fail(error, ERROR_TOO_LARGE, "omit and overrides each name at most %d fields",
                    EVENT_MAX_FIELDS);
    g_autoptr(GHashTable) omitted = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) overridden = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < feed->n_omit; i++) {
        if (*feed->omit[i] == '\0')
            return fail(error, ERROR_INVALID, "omit: a field's name is empty");
        g_hash_table_add(omitted, feed->omit[i]);
    }
    for (size_t i = 0; i < feed->n_overrides; i++) {
        if (!override_validate(feed->overrides[i], omitted, overridden, error)) {
            g_autofree char *shown = text_excerpt(feed->overrides[i]->name);
            g_prefix_error(error, "override of \"%s\": ", shown);
            return false;
        }
    }
    return true;
}

bool feed_validate(const Feed *feed, const Site *site, GError **error)
{
    if (!feed->schedule)
        return fail(error, ERROR_INVALID, "the feed has no schedule");
    return (schedule_validate(feed->schedule, site, error) || blame("schedule", error)) &&
           (condition_validate(feed->start_condition, error) || blame("start_condition", error)) &&
           (condition_validate(feed->run_condition, error) || blame("run_condition", error)) &&
           (template_validate(feed->label, true, error) || blame("label", error)) &&
           changes_validate(feed, error);
}
