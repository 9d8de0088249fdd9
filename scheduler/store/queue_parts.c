/* The small parts of the queue that can be read whole. */
#include "scheduler/store/queue.h"

enum { KEYS_AT_ONCE = 64 };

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
            store_command(store, shard_of(groups[i].site), "SCARD", "issue", groups[i].site);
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
            store_command(store, shard_of(groups[i].site), "SMEMBERS", "issue", groups[i].site);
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
