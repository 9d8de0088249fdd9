/* The merge of the due sets asks every source for a little, and then, round after round, asks for
 * more only from those that may still hold one of the first `count` places. Each source is always
 * read in one call from the stretch's start, so members that leave meanwhile make it skip none.
 *
 * Sources join in growing waves. The early ones set a bound, by which Redis answers most of the
 * later ones with nothing, at half the cost. */
#include "scheduler/store/queue.h"

enum { SCORES_AT_ONCE = 1000, GROWTH = 4, FIRST_WAVE = 256, KEYS_AT_ONCE = 64 };

/* A command costs Redis as much as several members do. */
enum { LEAST_WANTED = 6 };

static const char seek_source[] = {
#include "scheduler/store/queue_seek.lua.inc"
};
static const struct script seek_script = {seek_source};

struct due_set {
    const struct queue_source *source;
    size_t wanted;   /* what to ask for in this round; 0 if it has given all that matters */
    int64_t most_ms; /* no later score can be among the first */
    size_t reply;
    struct place *places;
    size_t count;
};

int place_compare(const void *a, const void *b)
{
    const struct place *x = a, *y = b;
    if (x->score != y->score)
        return x->score < y->score ? -1 : 1;
    int order = x->site == y->site ? 0 : strcmp(x->site, y->site);
    return order ? order : strcmp(x->member, y->member);
}

bool stretch_holds(const struct stretch *stretch, const struct place *place)
{
    return place->score >= stretch->from_ms && place->score < stretch->before_ms &&
           (!stretch->after.site || place_compare(place, &stretch->after) > 0);
}

static size_t ask_set(Store *store, const char *verb, const char *site)
{
    return store_command(store, shard_of(site), verb, "due", site);
}

static void ask_range(Store *store, const struct stretch *stretch, struct due_set *set)
{
    const char *site = set->source->site;
    const struct place *after = &stretch->after;
    int side = after->site ? strcmp(site, after->site) : 1;
    if (side == 0 && after->score >= stretch->from_ms) {
        set->reply = redis_script(store->redis, shard_of(site), &seek_script, 1);
        store_key(store, shard_of(site), "due", site);
        redis_number(store->redis, after->score);
        redis_text(store->redis, after->member);
        redis_number(store->redis, (int64_t)set->wanted);
        return;
    }
    set->reply = ask_set(store, "ZRANGE", site);
    redis_number(store->redis, MAX(after->score + (side < 0), stretch->from_ms));
    redis_number(store->redis, set->most_ms);
    redis_text(store->redis, "BYSCORE");
    redis_text(store->redis, "LIMIT");
    redis_number(store->redis, 0);
    redis_number(store->redis, (int64_t)set->wanted);
    redis_text(store->redis, "WITHSCORES");
}

static void ask_scores(Store *store, struct due_set *set)
{
    struct names members = set->source->members;
    for (size_t i = 0; i < members.count; i++) {
        if (i % SCORES_AT_ONCE == 0)
            set->reply = ask_set(store, "ZMSCORE", set->source->site) - i / SCORES_AT_ONCE;
        redis_text(store->redis, members.items[i]);
    }
}

static void take_scores(Store *store, Arena *arena, const struct stretch *stretch,
                        struct due_set *set)
{
    struct names members = set->source->members;
    set->places = ARENA_ARRAY(arena, struct place, members.count);
    for (size_t i = 0; i < members.count; i++) {
        const redisReply *score = redis_reply(store->redis, set->reply + i / SCORES_AT_ONCE, NULL)
                                      ->element[i % SCORES_AT_ONCE];
        struct place place = {reply_number(score), set->source->site, members.items[i]};
        if (score->type != REDIS_REPLY_NIL && stretch_holds(stretch, &place))
            set->places[set->count++] = place;
    }
    set->wanted = 0;
}

static void take_range(Store *store, Arena *arena, const struct stretch *stretch,
                       struct due_set *set)
{
    const redisReply *reply = redis_reply(store->redis, set->reply, NULL);

    set->places = ARENA_ARRAY(arena, struct place, reply->elements / 2);
    set->count = 0;
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        const redisReply *member = reply->element[i];
        struct place place = {reply_number(reply->element[i + 1]), set->source->site,
                              arena_strndup(arena, member->str, member->len)};
        if (place.score < stretch->before_ms)
            set->places[set->count++] = place;
    }
    if (set->count < set->wanted || set->count >= stretch->count)
        set->wanted = 0;
}

static bool run_round(Store *store, Arena *arena, const struct stretch *stretch, GArray *sets,
                      GError **error)
{
    struct due_set *all = (struct due_set *)sets->data;
    for (size_t i = 0; i < sets->len; i++) {
        if (all[i].wanted && all[i].source->narrowed)
            ask_scores(store, &all[i]);
        else if (all[i].wanted)
            ask_range(store, stretch, &all[i]);
    }
    if (!redis_run(store->redis, error))
        return false;
    for (size_t i = 0; i < sets->len; i++)
        if (all[i].wanted)
            (all[i].source->narrowed ? take_scores : take_range)(store, arena, stretch, &all[i]);
    return true;
}

/* The last place of the list if it is full, or NULL. */
static const struct place *last_of(const GArray *first, size_t count)
{
    return first->len == count ? &g_array_index(first, struct place, count - 1) : NULL;
}

/* Sets `first` to the first places so far. Returns whether any source must be asked again. */
static bool rank(GArray *sets, size_t count, GArray *first)
{
    struct due_set *all = (struct due_set *)sets->data;
    g_array_set_size(first, 0);
    for (size_t i = 0; i < sets->len; i++)
        g_array_append_vals(first, all[i].places, all[i].count);
    g_array_sort(first, place_compare);
    g_array_set_size(first, MIN(first->len, count));
    const struct place *last = last_of(first, count);

    unsigned kept = 0;
    bool again = false;
    for (size_t i = 0; i < sets->len; i++) {
        struct due_set set = all[i];
        if (!set.count ||
            (last && !set.source->narrowed && place_compare(&set.places[0], last) > 0))
            continue;
        bool passed = last && place_compare(&set.places[set.count - 1], last) >= 0;
        set.wanted = passed ? 0 : MIN(set.wanted * GROWTH, count);
        again |= set.wanted > 0;
        all[kept++] = set;
    }
    g_array_set_size(sets, kept);
    return again;
}

static void add_wave(GArray *sets, const struct queue_source *sources, size_t count,
                     const struct stretch *stretch, const struct place *last)
{
    for (size_t i = 0; i < count; i++) {
        size_t share = MAX((stretch->count + count - 1) / count, LEAST_WANTED);
        struct due_set set = {&sources[i], MIN(share, stretch->count), stretch->before_ms - 1};
        if (last)
            set.most_ms = last->score - (strcmp(sources[i].site, last->site) > 0);
        g_array_append_val(sets, set);
    }
}

GArray *queue_read_due(Store *store, Arena *arena, const GArray *sources,
                       const struct stretch *stretch, GError **error)
{
    g_autoptr(GArray) sets = g_array_new(false, false, sizeof(struct due_set));
    g_autoptr(GArray) first = g_array_new(false, false, sizeof(struct place));
    for (size_t joined = 0, wave; joined < sources->len; joined += wave) {
        wave = MIN(MAX(joined * GROWTH, MAX(FIRST_WAVE, stretch->count)), sources->len - joined);
        add_wave(sets, &g_array_index(sources, struct queue_source, joined), wave, stretch,
                 last_of(first, stretch->count));
        do {
            if (!run_round(store, arena, stretch, sets, error))
                return NULL;
        } while (rank(sets, stretch->count, first));
    }
    return g_steal_pointer(&first);
}

/* Few sites have a claim at any moment, and one EXISTS rules out many of them. */
static bool find_busy_sites(Store *store, Arena *arena, struct names *sites, GError **error)
{
    unsigned *shards = ARENA_ARRAY(arena, unsigned, sites->count);
    size_t *replies = ARENA_ARRAY(arena, size_t, sites->count);
    for (size_t i = 0; i < sites->count; i++)
        shards[i] = shard_of(sites->items[i]);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        size_t keys = 0, reply = 0;
        for (size_t i = 0; i < sites->count; i++) {
            if (shards[i] != shard)
                continue;
            if (keys++ % KEYS_AT_ONCE == 0)
                reply = redis_command(store->redis, shard, "EXISTS");
            store_key(store, shard, "claimed", sites->items[i]);
            replies[i] = reply;
        }
    }
    if (!redis_run(store->redis, error))
        return false;
    struct names busy = {ARENA_ARRAY(arena, char *, sites->count)};
    for (size_t i = 0; i < sites->count; i++)
        if (reply_number(redis_reply(store->redis, replies[i], NULL)))
            busy.items[busy.count++] = sites->items[i];
    *sites = busy;
    return true;
}

GArray *queue_claimed(Store *store, Arena *arena, struct names sites, GError **error)
{
    if (!find_busy_sites(store, arena, &sites, error))
        return NULL;
    for (size_t i = 0; i < sites.count; i++) {
        store_command(store, shard_of(sites.items[i]), "ZRANGE", "claimed", sites.items[i]);
        redis_number(store->redis, 0);
        redis_number(store->redis, -1);
    }
    if (!redis_run(store->redis, error))
        return NULL;
    GArray *places = g_array_new(false, false, sizeof(struct place));
    for (size_t i = 0; i < sites.count; i++) {
        struct names members = names_of_reply(arena, redis_reply(store->redis, i, NULL));
        for (size_t k = 0; k < members.count; k++)
            g_array_append_vals(places, &(struct place){0, sites.items[i], members.items[k]}, 1);
    }
    return places;
}

static bool read_oldest(Store *store, struct names sites, struct arrears *arrears, GError **error)
{
    for (size_t i = 0; i < sites.count; i++) {
        if (!arrears[i].count)
            continue;
        store_command(store, shard_of(sites.items[i]), "ZRANGE", "due", sites.items[i]);
        redis_number(store->redis, 0);
        redis_number(store->redis, 0);
        redis_text(store->redis, "WITHSCORES");
    }
    if (!redis_run(store->redis, error))
        return false;
    for (size_t i = 0, index = 0; i < sites.count; i++) {
        const redisReply *reply =
            arrears[i].count ? redis_reply(store->redis, index++, NULL) : NULL;
        if (reply && reply->elements == 2)
            arrears[i].oldest_ms = reply_number(reply->element[1]);
    }
    return true;
}

struct arrears *queue_arrears(Store *store, Arena *arena, struct names sites, int64_t now_ms,
                              GError **error)
{
    for (size_t i = 0; i < sites.count; i++) {
        store_command(store, shard_of(sites.items[i]), "ZCOUNT", "due", sites.items[i]);
        redis_number(store->redis, 0);
        redis_number(store->redis, now_ms);
    }
    if (!redis_run(store->redis, error))
        return NULL;
    struct arrears *arrears = ARENA_ARRAY(arena, struct arrears, sites.count);
    for (size_t i = 0; i < sites.count; i++)
        arrears[i] = (struct arrears){reply_number(redis_reply(store->redis, i, NULL))};
    if (!read_oldest(store, sites, arrears, error))
        return NULL;
    for (size_t i = 0; i < sites.count; i++)
        if (!arrears[i].oldest_ms || arrears[i].oldest_ms > now_ms) /* drained meanwhile */
            arrears[i] = (struct arrears){0};
    return arrears;
}

static void ask_feed(Store *store, const char *verb, const struct group *group)
{
    g_autofree char *feed = g_strjoin("/", group->site, group->form, group->feed, NULL);
    store_command(store, shard_of(group->site), verb, kind_word(KIND_SERIES), feed);
}

bool queue_size_groups(Store *store, struct group *groups, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (groups[i].feed)
            ask_feed(store, "HLEN", &groups[i]);
        else
            store_command(store, shard_of(groups[i].site), "SCARD", groups[i].set, groups[i].site);
    }
    if (!redis_run(store->redis, error))
        return false;
    for (size_t i = 0; i < count; i++)
        groups[i].size = reply_number(redis_reply(store->redis, i, NULL));
    return true;
}

bool queue_list_groups(Store *store, Arena *arena, struct group *groups, size_t count,
                       GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (groups[i].feed)
            ask_feed(store, "HKEYS", &groups[i]);
        else
            store_command(store, shard_of(groups[i].site), "SMEMBERS", groups[i].set,
                          groups[i].site);
    }
    if (!redis_run(store->redis, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct group *group = &groups[i];
        group->members = names_of_reply(arena, redis_reply(store->redis, i, NULL));
        for (size_t k = 0; group->feed && k < group->members.count; k++)
            group->members.items[k] =
                arena_printf(arena, "%s/%s/%s", group->form, group->feed, group->members.items[k]);
    }
    return true;
}
