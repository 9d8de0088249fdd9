#include "scheduler/redis/link.h"

#include "scheduler/redis/redis.h"

enum {
    LOOK_AGAIN_US = G_USEC_PER_SEC,
    LOOK_AFTER_TROUBLE_US = 100 * 1000,
    SLOT_COUNT = 16384,
};

struct router {
    Arena *arena;
    struct redis_url url;
    RedisTls *tls;
    /* In the order in which they are asked: whichever last answered comes first. */
    GPtrArray *servers;
    GPtrArray *sentinels;

    Link *masters[SHARD_COUNT]; /* NULL where none is known */
    int64_t looked_at_us;
    bool must_look;
    GError *failure; /* of the last look */
};

typedef bool ask_fn(Router *router, Link *link, Arena *arena, GError **error);

static Link *server_at(Router *router, struct redis_address address)
{
    for (unsigned i = 0; i < router->servers->len; i++) {
        struct redis_address known = link_address(router->servers->pdata[i]);
        if (known.port == address.port && g_str_equal(known.host, address.host))
            return router->servers->pdata[i];
    }
    Link *link = link_new("Redis", address, &router->url.login, router->tls);
    g_ptr_array_add(router->servers, link);
    return link;
}

static bool read_settings(Router *router, const struct settings *settings, GError **error)
{
    struct redis_url *url = &router->url;
    if (!redis_url_parse(url, settings->redis, router->arena, error))
        return false;
    if (url->tls) {
        router->tls = redis_tls_new(url, settings->redis_ca_file, error);
        if (!router->tls)
            return false;
    }
    for (size_t i = 0; i < url->address_count; i++) {
        if (url->master)
            g_ptr_array_add(router->sentinels, link_new("Redis Sentinel", url->addresses[i],
                                                        &url->sentinel_login, router->tls));
        else
            server_at(router, url->addresses[i]);
    }
    return true;
}

Router *router_new(const struct settings *settings, GError **error)
{
    Router *router = g_new(Router, 1);
    *router = (Router){
        .arena = arena_new(),
        .servers = g_ptr_array_new_with_free_func((GDestroyNotify)link_free),
        .sentinels = g_ptr_array_new_with_free_func((GDestroyNotify)link_free),
        .must_look = true,
    };
    if (!read_settings(router, settings, error))
        g_clear_pointer(&router, router_free);
    return router;
}

void router_free(Router *router)
{
    g_ptr_array_unref(router->servers);
    g_ptr_array_unref(router->sentinels);
    redis_tls_free(router->tls);
    g_clear_error(&router->failure);
    arena_free(router->arena);
    g_free(router);
}

static bool give_all_shards(Router *router, Link *master)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        router->masters[shard] = master;
    return true;
}

static bool ask_sentinel(Router *router, Link *sentinel, Arena *arena, GError **error)
{
    const char *words[] = {"SENTINEL", "GET-MASTER-ADDR-BY-NAME", router->url.master, NULL};
    const redisReply *reply = link_ask(sentinel, words, arena, error);
    if (!reply)
        return false;
    if (reply->elements != 2 || !reply->element[0]->str || !reply->element[1]->str)
        return fail(error, ERROR_FAILED, "%s knows no master named %s", link_name(sentinel),
                    router->url.master);
    int port = (int)g_ascii_strtoll(reply->element[1]->str, NULL, 10);
    return give_all_shards(router,
                           server_at(router, (struct redis_address){reply->element[0]->str, port}));
}

/* The Cluster specification's CRC-16 of the hash tag. */
static int slot_of(unsigned shard)
{
    char tag[sizeof "4294967295"];
    g_snprintf(tag, sizeof tag, "%u", shard);
    unsigned crc = 0;
    for (const char *byte = tag; *byte; byte++) {
        crc ^= (unsigned)*byte << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
    }
    return (int)(crc % SLOT_COUNT);
}

/* A range is its first and last slot, its master, and then its replicas. They are all noted, since
 * the seeds may be gone by the time of a failover. */
static void learn_range(Router *router, const Link *asked, const redisReply *range)
{
    Link *master = NULL;
    for (size_t i = 2; i < range->elements && range->element[i]->elements >= 2; i++) {
        redisReply **node = range->element[i]->element;
        /* No host means the one that was asked. */
        const char *host = node[0]->len ? node[0]->str : link_address(asked).host;
        Link *link = server_at(router, (struct redis_address){host, (int)node[1]->integer});
        master = master ? master : link;
    }
    for (unsigned shard = 0; master && shard < SHARD_COUNT; shard++) {
        int slot = slot_of(shard);
        if (slot >= range->element[0]->integer && slot <= range->element[1]->integer)
            router->masters[shard] = master;
    }
}

static bool ask_server(Router *router, Link *server, Arena *arena, GError **error)
{
    if (!link_check(server, error))
        return false;
    if (!link_facts(server)->in_cluster) {
        if (router->servers->len == 1)
            return give_all_shards(router, server);
        return fail(error, ERROR_FAILED,
                    "%s is in no Cluster, so it cannot be one of several hosts", link_name(server));
    }
    const redisReply *ranges =
        link_ask(server, (const char *[]){"CLUSTER", "SLOTS", NULL}, arena, error);
    if (!ranges)
        return false;
    for (size_t i = 0; i < ranges->elements; i++)
        learn_range(router, server, ranges->element[i]);
    return ranges->elements > 0 ||
           fail(error, ERROR_UNAVAILABLE, "%s knows of no Cluster slots", link_name(server));
}

static void put_first(GPtrArray *links, Link *link)
{
    unsigned index = 0;
    if (g_ptr_array_find(links, link, &index))
        g_ptr_array_insert(links, 0, g_ptr_array_steal_index(links, index));
}

/* If no Sentinel or node answers, the known masters are kept, since they may still be up. */
static void look(Router *router)
{
    g_autoptr(Arena) arena = arena_new();
    GPtrArray *links = router->url.master ? router->sentinels : router->servers;
    ask_fn *ask = router->url.master ? ask_sentinel : ask_server;
    g_clear_error(&router->failure);
    for (unsigned i = 0; i < links->len; i++) {
        if (ask(router, links->pdata[i], arena, router->failure ? NULL : &router->failure)) {
            g_clear_error(&router->failure);
            put_first(links, links->pdata[i]);
            break;
        }
    }
    router->looked_at_us = g_get_monotonic_time();
    router->must_look = false;
}

static Link *check_master(Router *router, unsigned shard, GError **error)
{
    Link *link = router->masters[shard];
    if (!link) {
        if (router->failure)
            g_propagate_error(error, g_error_copy(router->failure));
        else
            fail(error, ERROR_UNAVAILABLE, "no Redis Cluster node serves slot %d", slot_of(shard));
        return NULL;
    }
    if (link_check(link, NULL) && !link_facts(link)->is_master)
        /* Hanging up has its name resolved again, which is how managed services fail over. */
        link_drop(link, g_error_new(RONDO_ERROR, ERROR_UNAVAILABLE, "%s is a replica, not a master",
                                    link_name(link)));
    return link_check(link, error) ? link : NULL;
}

Link *router_find(Router *router, unsigned shard, GError **error)
{
    if (router->must_look || g_get_monotonic_time() - router->looked_at_us >= LOOK_AGAIN_US)
        look(router);
    Link *link = check_master(router, shard, NULL);
    if (link)
        return link;
    if (g_get_monotonic_time() - router->looked_at_us >= LOOK_AFTER_TROUBLE_US)
        look(router);
    return check_master(router, shard, error);
}

void router_doubt(Router *router, Link *link)
{
    link_doubt(link);
    put_first(router->servers, link);
    router->must_look = true;
}

unsigned router_database(const Router *router)
{
    return router->url.login.database;
}
