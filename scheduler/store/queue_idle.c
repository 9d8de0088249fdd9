/* The series that are not active. Their indexes are plain sets, which have no order of their own:
 * a modest one is read whole and sorted, and a large one is scanned in small, sorted batches. */
#include "scheduler/store/queue.h"

#include "proto/codec.h"

enum { SORTED_MAX_MEMBERS = 20000, SCAN_COUNT = 100, MEMBERS_AT_ONCE = 1000 };

struct set {
    const struct queue_source *source;
    size_t size;
    struct place after; /* without a site unless the cursor is in this set */
    size_t reply;
};

struct reading {
    Store *store;
    Arena *arena;
    const struct stretch *stretch;
    GArray *places;
};

static size_t ask(const struct reading *it, const char *verb, const struct set *set)
{
    const char *name = codec_enum_word(&status__descriptor, (int)it->stretch->status);
    return store_command(it->store, shard_of(set->source->site), verb, name, set->source->site);
}

static bool is_full(const struct reading *it)
{
    return it->places->len >= it->stretch->count;
}

/* Adds the members whose names follow `after`, each with the rest of `place`. */
static void add_sorted(struct reading *it, struct place place, struct names members,
                       const char *after)
{
    names_sort(members);
    for (size_t i = 0; i < members.count && !is_full(it); i++) {
        place.member = members.items[i];
        if (strcmp(place.member, after) > 0)
            g_array_append_val(it->places, place);
    }
}

/* Sorting and scanning give different orders, so a listing that began a set by sorting keeps to
 * that until the set is twice the limit. */
static bool needs_scan(const struct set *set)
{
    size_t most = set->after.site ? 2 * SORTED_MAX_MEMBERS : SORTED_MAX_MEMBERS;
    return set->after.score || (!set->source->narrowed && set->size > most);
}

static bool scan(struct reading *it, const struct set *set, GError **error)
{
    struct place place = {MAX(set->after.score, 1), set->source->site};
    do {
        size_t index = ask(it, "SSCAN", set);
        redis_number(it->store->redis, place.score - 1);
        redis_text(it->store->redis, "COUNT");
        redis_number(it->store->redis, SCAN_COUNT);
        const redisReply *reply = store_call(it->store, index, error);
        if (!reply)
            return false;
        place.batch_end = reply_number(reply->element[0]);
        /* If the batch ends at another cursor than before, the set has changed. The whole batch
         * is then listed, since a repeated series does less harm than a missing one. */
        bool resumes = place.score == set->after.score && place.batch_end == set->after.batch_end;
        add_sorted(it, place, names_of_reply(it->arena, reply->element[1]),
                   resumes ? set->after.member : "");
        place.score = place.batch_end + 1;
    } while (place.batch_end && !is_full(it));
    return true;
}

static void ask_members(const struct reading *it, struct set *set)
{
    struct names wanted = set->source->members;
    if (!set->source->narrowed)
        set->reply = ask(it, "SMEMBERS", set);
    for (size_t i = 0; i < wanted.count; i++) {
        if (i % MEMBERS_AT_ONCE == 0)
            set->reply = ask(it, "SMISMEMBER", set) - i / MEMBERS_AT_ONCE;
        redis_text(it->store->redis, wanted.items[i]);
    }
}

static struct names take_members(const struct reading *it, const struct set *set)
{
    Redis *redis = it->store->redis;
    if (!set->source->narrowed)
        return names_of_reply(it->arena, redis_reply(redis, set->reply, NULL));
    struct names wanted = set->source->members;
    struct names found = {ARENA_ARRAY(it->arena, char *, wanted.count)};
    for (size_t i = 0; i < wanted.count; i++) {
        const redisReply *reply = redis_reply(redis, set->reply + i / MEMBERS_AT_ONCE, NULL);
        if (reply_number(reply->element[i % MEMBERS_AT_ONCE]))
            found.items[found.count++] = wanted.items[i];
    }
    return found;
}

/* Reads as many of the first sets as may be needed, in one exchange. Returns how many, or 0. */
static size_t read_whole(struct reading *it, struct set *sets, size_t count, GError **error)
{
    size_t taken = 0, expected = it->places->len;
    for (; taken < count && expected < it->stretch->count && !needs_scan(&sets[taken]); taken++) {
        ask_members(it, &sets[taken]);
        expected += sets[taken].source->narrowed ? 0 : sets[taken].size;
    }
    if (!redis_run(it->store->redis, error))
        return 0;
    for (size_t i = 0; i < taken && !is_full(it); i++)
        add_sorted(it, (struct place){0, sets[i].source->site}, take_members(it, &sets[i]),
                   sets[i].after.site ? sets[i].after.member : "");
    return taken;
}

static int compare_sets(const void *a, const void *b)
{
    return strcmp(((const struct set *)a)->source->site, ((const struct set *)b)->source->site);
}

/* Finds the sets that are not empty, from the cursor's site on, sorted by site. */
static bool find_sets(const struct reading *it, const GArray *sources, GArray *sets, GError **error)
{
    const struct place *after = &it->stretch->after;
    for (size_t i = 0; i < sources->len; i++) {
        struct set set = {&g_array_index(sources, struct queue_source, i)};
        int side = after->site ? strcmp(set.source->site, after->site) : 1;
        if (side < 0)
            continue;
        if (side == 0)
            set.after = *after;
        ask(it, "SCARD", &set);
        g_array_append_val(sets, set);
    }
    if (!redis_run(it->store->redis, error))
        return false;
    struct set *all = (struct set *)sets->data;
    unsigned kept = 0;
    for (size_t i = 0; i < sets->len; i++)
        if ((all[i].size = reply_number(redis_reply(it->store->redis, i, NULL))))
            all[kept++] = all[i];
    g_array_sort(g_array_set_size(sets, kept), compare_sets);
    return true;
}

GArray *queue_read_idle(Store *store, Arena *arena, const GArray *sources,
                        const struct stretch *stretch, GError **error)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(struct place));
    g_autoptr(GArray) sets = g_array_new(false, false, sizeof(struct set));
    struct reading it = {store, arena, stretch, places};
    if (!find_sets(&it, sources, sets, error))
        return NULL;
    for (size_t first = 0, taken; first < sets->len && !is_full(&it); first += taken) {
        struct set *set = &g_array_index(sets, struct set, first);
        taken = needs_scan(set) ? scan(&it, set, error)
                                : read_whole(&it, set, sets->len - first, error);
        if (!taken)
            return NULL;
    }
    return g_steal_pointer(&places);
}
