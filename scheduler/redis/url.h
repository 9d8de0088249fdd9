/* The `redis` setting, taken apart. No error quotes it, since it may hold a password. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"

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
