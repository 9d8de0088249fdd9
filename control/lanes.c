#include "control/lanes.h"

/* Past this many members in all, looking each one up costs more than walking the sets. */
enum { NARROW_MAX_MEMBERS = 20000 };

/* Of struct group. A site's groups are adjacent. */
static GArray *groups_of_feeds(Store *store, Arena *arena, struct names sites,
                               const SeriesQuery *query, GError **error)
{
    g_autoptr(GArray) forms = survey_forms(store, arena, sites, query->form, error);
    if (!forms)
        return NULL;
    GArray *groups = g_array_new(false, false, sizeof(struct group));
    for (size_t i = 0; i < forms->len; i++) {
        const struct stored *stored = &g_array_index(forms, struct stored, i);
        const Form *form = stored->message;
        for (size_t k = 0; k < form->n_feeds; k++) {
            const Feed *feed = form->feeds[k]->feed;
            if (feed && (!*query->feed || strcmp(query->feed, feed->feed) == 0))
                g_array_append_vals(groups, &(struct group){stored->site, stored->id, feed->feed},
                                    1);
        }
    }
    return groups;
}

static GArray *groups_of_issues(struct names sites)
{
    GArray *groups = g_array_new(false, false, sizeof(struct group));
    for (size_t i = 0; i < sites.count; i++)
        g_array_append_vals(groups, &(struct group){sites.items[i]}, 1);
    return groups;
}

/* How many groups from `first` on are of its site, and the sum of their sizes. */
static size_t site_run(const GArray *groups, size_t first, size_t *size)
{
    const struct group *all = (const struct group *)groups->data;
    size_t end = first;
    for (*size = 0; end < groups->len && all[end].site == all[first].site; end++)
        *size += all[end].size;
    return end - first;
}

/* Lists the groups that fit. The others leave `groups`, and their sites become whole lanes. */
static bool list_modest_groups(Store *store, Arena *arena, GArray *groups, GArray *lanes,
                               GError **error)
{
    struct group *all = (struct group *)groups->data;
    if (!queue_size_groups(store, all, groups->len, error))
        return false;
    size_t room = NARROW_MAX_MEMBERS, kept = 0;
    for (size_t first = 0, count, size; first < groups->len; first += count) {
        count = site_run(groups, first, &size);
        if (size > room) {
            g_array_append_vals(lanes, &(struct queue_source){all[first].site}, 1);
        } else if (size > 0) {
            memmove(all + kept, all + first, count * sizeof *all);
            kept += count;
            room -= size;
        }
    }
    g_array_set_size(groups, kept);
    if (!queue_list_groups(store, arena, all, kept, error))
        return false;
    for (size_t i = 0; i < kept; i++)
        all[i].size = all[i].members.count;
    return true;
}

static void list_parent(Arena *arena, GArray *groups, const char *parent)
{
    for (size_t i = 0; i < groups->len; i++) {
        struct group *group = &g_array_index(groups, struct group, i);
        char *member = arena_printf(arena, "%s/%s/%s", group->form, group->feed, parent);
        group->members = (struct names){ARENA_COPY(arena, &member), 1};
        group->size = 1;
    }
}

static void add_narrow_lanes(Arena *arena, const GArray *groups, GArray *lanes)
{
    const struct group *all = (const struct group *)groups->data;
    for (size_t first = 0, count, size; first < groups->len; first += count) {
        count = site_run(groups, first, &size);
        struct queue_source lane = {all[first].site, true, {ARENA_ARRAY(arena, char *, size)}};
        for (size_t i = first; i < first + count; i++)
            for (size_t k = 0; k < all[i].members.count; k++)
                lane.members.items[lane.members.count++] = all[i].members.items[k];
        g_array_append_val(lanes, lane);
    }
}

GArray *lanes_choose(Store *store, Arena *arena, struct names sites, const SeriesQuery *query,
                     GError **error)
{
    g_autoptr(GArray) lanes = g_array_new(false, false, sizeof(struct queue_source));
    if (!*query->parent && !query->open_issue && !*query->form && !*query->feed) {
        for (size_t i = 0; i < sites.count; i++)
            g_array_append_vals(lanes, &(struct queue_source){sites.items[i]}, 1);
        return g_steal_pointer(&lanes);
    }
    g_autoptr(GArray) groups = query->open_issue && !*query->parent
                                   ? groups_of_issues(sites)
                                   : groups_of_feeds(store, arena, sites, query, error);
    if (!groups)
        return NULL;
    if (*query->parent)
        list_parent(arena, groups, query->parent);
    else if (!list_modest_groups(store, arena, groups, lanes, error))
        return NULL;
    add_narrow_lanes(arena, groups, lanes);
    return g_steal_pointer(&lanes);
}
