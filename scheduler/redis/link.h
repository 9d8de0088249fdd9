/* The inside of the Redis client, each part in the file that its comment names. */
#pragma once

#include "scheduler/redis/redis.h"

/* url.c: the `redis` setting, taken apart. No error quotes it, since it may hold a password. */

struct redis_address {
    const char *host; /* or a socket's path */
    int port;         /* 0 for a socket */
};

/* What a connection says first. A text that was not given is NULL. */
struct redis_login {
    const char *user;
    const char *password;
    unsigned database;
};

struct redis_url {
    struct redis_address *addresses; /* the server, a Cluster's seeds, or the Sentinels */
    size_t address_count;
    bool tls;
    struct redis_login login;
    const char *master; /* its name among the Sentinels; NULL without them */
    struct redis_login sentinel_login;
};

/* The result lives in `arena`. */
bool redis_url_parse(struct redis_url *url, const char *text, Arena *arena, GError **error);

/* tls.c: TLS to Redis, where hiredis has it. The certificate and its host name are always verified.
 */

typedef struct redis_tls RedisTls;

/* Trusts the certificates in `ca_file`, or the system's if it is NULL. `url` must outlive it. */
RedisTls *redis_tls_new(const struct redis_url *url, const char *ca_file, GError **error);
void redis_tls_free(RedisTls *tls);

/* Shakes hands on a blocking connection. On failure `rejection` says why the server's certificate
 * was rejected, or is NULL if the cause is another, which `context` then holds. */
bool redis_tls_start(RedisTls *tls, redisContext *context, const char *host,
                     const char **rejection);

/* replies.c: replies built in an arena instead of by one malloc each, and what an error reply
 * means. */

/* Blocks for the connection's next reply. NULL if the connection failed. */
const redisReply *redis_replies_read(redisContext *context, Arena *arena);

/* Whether it is an error that starts with `start`, such as "MOVED". */
bool redis_replies_is_error(const redisReply *reply, const char *start);

/* False for an error reply, with the code that redis.h lists for it. */
bool redis_replies_check(const redisReply *reply, const char *server, GError **error);

/* link.c: the connection to one Redis server or Sentinel, made again whenever it is needed.
 *
 * After a failure, calls fail at once with the same error for a moment. A server that let a call
 * time out is then watched without blocking, and is not called again until it answers. */

typedef struct link Link;

/* What a server last said of itself. */
struct server_facts {
    /* Interned, so that pointers can be compared and kept. It is "" if the server shows none, and
     * NULL once the connection is lost. */
    const char *replication_id;
    int64_t connected_at_us; /* tells one connection from the next */
    int64_t clock_us;
    int64_t read_at_us; /* on the local monotonic clock */
    bool is_master;
    bool in_cluster;
};

/* `kind` names it in errors. `login` and `tls`, which may be NULL, must outlive it. */
Link *link_new(const char *kind, struct redis_address address, const struct redis_login *login,
               RedisTls *tls);
void link_free(Link *link);

const char *link_name(const Link *link);
struct redis_address link_address(const Link *link);
const struct server_facts *link_facts(const Link *link);

/* Connects if need be, and reads the facts if they are a second old. Refuses a server that is too
 * old or may evict keys. */
bool link_check(Link *link, GError **error);

/* Makes the next link_check read the server's facts again. */
void link_doubt(Link *link);

/* Hangs up. Calls fail with `cause`, which it takes, until it is time to try again. */
void link_drop(Link *link, GError *cause);

/* Connects if need be, and runs a command that is safe to repeat. NULL on an error reply too. */
const redisReply *link_ask(Link *link, const char *const *words, Arena *arena, GError **error);

/* Notes that this connection has been sent a script. Returns false if it already had. */
bool link_note_script(Link *link, const char *source);

/* A pipeline on a checked link: write, flush, then read each reply. Any failure shows in the reads,
 * which return error replies as they are. */
void link_write(Link *link, const char *bytes, size_t size);
void link_flush(Link *link);
const redisReply *link_read(Link *link, Arena *arena, GError **error);

/* router.c: finds the master that holds each shard: the one server, the one that the Sentinels
 * name, or the owner of the shard's Cluster slot. It looks again every second, and sooner after
 * trouble. */

typedef struct router Router;

Router *router_new(const struct settings *settings, GError **error);
void router_free(Router *router);
unsigned router_database(const Router *router);

/* The checked link to the shard's master. Links last as long as the router. */
Link *router_find(Router *router, unsigned shard, GError **error);

/* Notes that the server no longer holds what it did. The next find looks again, asking it first. */
void router_doubt(Router *router, Link *link);
