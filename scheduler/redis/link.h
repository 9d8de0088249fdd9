/* The connection to one Redis server or Sentinel, made again whenever it is needed.
 *
 * After a failure, calls fail at once with the same error for a moment. A server that let a call
 * time out is then watched without blocking, and is not called again until it answers. */
#pragma once

#include "scheduler/redis/tls.h"
#include "scheduler/redis/url.h"

typedef struct link Link;

/* What a server last said of itself. */
struct server_facts {
    const char *replication_id; /* interned, so that pointers can be compared and kept */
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

/* Makes the next check read the facts. */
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
