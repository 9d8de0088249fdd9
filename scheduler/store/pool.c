#include "scheduler/store/pool.h"

#include <string.h>

char *pool_of_url(Arena *arena, const char *url)
{
    g_autofree char *scheme = NULL;
    g_autofree char *host = NULL;
    int port = -1;
    GUriFlags flags = G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_ENCODED;
    if (!url || !g_uri_split_network(url, flags, &scheme, &host, &port, NULL))
        return "";
    if (port < 0)
        port = strcmp(scheme, "https") == 0 ? 443 : 80;
    g_autofree char *lower = g_ascii_strdown(host, -1);
    return arena_printf(arena, strchr(lower, ':') ? "[%s]:%d" : "%s:%d", lower, port);
}

const char *pool_of_site(Arena *arena, const Site *site)
{
    const Destination *destination = site->destination;
    if (*site->pool)
        return site->pool;
    if (!destination || destination->kind == DESTINATION_KIND_DEFAULT)
        return NULL;
    return destination->kind == DESTINATION_KIND_TOPIC ? "" : pool_of_url(arena, destination->url);
}

bool pool_is_servers(const char *name)
{
    return strchr(name, ':') != NULL;
}

bool permits_lease(Store *store, const char *worker, struct permits *const *permits, size_t count,
                   GError **error)
{
    size_t index = 0;
    if (!script_queue(store, POOL_SHARD, SCRIPT_PERMITS, &index, error))
        return false;
    redis_text(store->redis, worker);
    for (size_t i = 0; i < count; i++) {
        redis_text(store->redis, permits[i]->pool);
        redis_number(store->redis, permits[i]->concurrency);
        redis_number(store->redis, permits[i]->rate);
        redis_number(store->redis, permits[i]->used);
        redis_number(store->redis, permits[i]->wanted);
        redis_number(store->redis, permits[i]->lease_ms);
    }
    const redisReply *reply = store_call(store, index, error);
    for (size_t i = 0; reply && i < count; i++) {
        redisReply *const *figures = reply->element[i]->element;
        permits[i]->granted = (unsigned)reply_number(figures[0]);
        permits[i]->starts = (unsigned)reply_number(figures[1]);
        permits[i]->wait_us = reply_number(figures[2]);
    }
    return reply != NULL;
}
