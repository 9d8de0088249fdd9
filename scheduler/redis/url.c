#include "scheduler/redis/link.h"

#include <string.h>

enum { SERVER_PORT = 6379, SENTINEL_PORT = 26379, LAST_PORT = 65535 };

static const struct scheme {
    const char *prefix;
    bool tls;
    bool sentinel;
    bool socket;
} schemes[] = {
    {"redis://"},
    {"rediss://", .tls = true},
    {"redis+sentinel://", .sentinel = true},
    {"rediss+sentinel://", .tls = true, .sentinel = true},
    {"unix://", .socket = true},
    {"redis+unix://", .socket = true},
};

static bool refuse(GError **error, const char *cause)
{
    return fail(error, ERROR_USAGE, "the Redis URL %s", cause);
}

/* Ends `text` at its first `separator`, and returns what followed, or NULL. */
static char *cut(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (!found)
        return NULL;
    *found = '\0';
    return found + 1;
}

/* An absent or empty part leaves `decoded` as it is. */
static bool decode(const char *part, const char **decoded, Arena *arena, GError **error)
{
    if (!part || !*part)
        return true;
    g_autofree char *text = g_uri_unescape_string(part, NULL);
    if (!text)
        return refuse(error, "has a % without two hex digits: write % itself as %25");
    *decoded = arena_strdup(arena, text);
    return true;
}

static bool parse_database(struct redis_url *url, const char *text, GError **error)
{
    guint64 number = 0;
    if (!text || !*text)
        return true;
    if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, &number, NULL))
        return refuse(error, "has a database that is not a number");
    url->login.database = (unsigned)number;
    return true;
}

/* A lone word is a password, as it is for redis-cli. */
static bool parse_login(struct redis_login *login, char *text, Arena *arena, GError **error)
{
    const char *password = cut(text, ':');
    if (!password)
        return decode(text, &login->password, arena, error);
    return decode(text, &login->user, arena, error) &&
           decode(password, &login->password, arena, error);
}

static bool parse_address(struct redis_address *address, char *text, GError **error)
{
    char *after_host = text;
    if (*text == '[')
        after_host = cut(++text, ']');
    if (!after_host)
        return refuse(error, "has a [ without its ]");
    const char *port = cut(after_host, ':');
    if (!*text)
        return refuse(error, "lacks a host");
    guint64 number = (guint64)address->port;
    if (port && !g_ascii_string_to_unsigned(port, 10, 1, LAST_PORT, &number, NULL))
        return refuse(error, "has a port that is not a number from 1 to 65535");
    *address = (struct redis_address){text, (int)number};
    return true;
}

static bool parse_addresses(struct redis_url *url, char *text, int default_port, Arena *arena,
                            GError **error)
{
    url->addresses = ARENA_ARRAY(arena, struct redis_address, strlen(text) + 1);
    for (char *item = strsep(&text, ","); item; item = strsep(&text, ",")) {
        struct redis_address *address = &url->addresses[url->address_count++];
        address->port = default_port;
        if (!parse_address(address, item, error))
            return false;
    }
    return true;
}

static bool parse_option(struct redis_url *url, char *name, Arena *arena, GError **error)
{
    const char *value = cut(name, '=');
    if (g_str_equal(name, "db"))
        return parse_database(url, value, error);
    if (g_str_equal(name, "sentinel_user"))
        return decode(value, &url->sentinel_login.user, arena, error);
    if (g_str_equal(name, "sentinel_password"))
        return decode(value, &url->sentinel_login.password, arena, error);
    return refuse(error, "has an option other than db, sentinel_user and sentinel_password");
}

static bool parse_master(struct redis_url *url, char *path, Arena *arena, GError **error)
{
    const char *database = path ? cut(path, '/') : NULL;
    if (!decode(path, &url->master, arena, error))
        return false;
    if (!url->master)
        return refuse(error, "lacks the master's name: redis+sentinel://host:port/NAME");
    return parse_database(url, database, error);
}

static bool use_socket(struct redis_url *url, const char *path, Arena *arena)
{
    url->addresses = ARENA_NEW(arena, struct redis_address, {path});
    url->address_count = 1;
    return true;
}

static bool parse_socket(struct redis_url *url, const char *hosts, const char *path, Arena *arena,
                         GError **error)
{
    if (*hosts || !path || !*path)
        return refuse(error, "lacks the socket's full path: unix:///run/redis/redis.sock");
    return decode(path, &path, arena, error) &&
           use_socket(url, arena_printf(arena, "/%s", path), arena);
}

/* GUri cannot do this: it takes no list of hosts. */
static bool parse_after_scheme(struct redis_url *url, const struct scheme *scheme, char *hosts,
                               Arena *arena, GError **error)
{
    if (!scheme->socket && strchr(hosts + strcspn(hosts, "/?"), '@'))
        return refuse(error, "has an @ after a / or ?: in a password, write %40, %2F and %3F");
    char *options = cut(hosts, '?');
    char *path = cut(hosts, '/');
    char *at = strrchr(hosts, '@');
    if (at) {
        *at = '\0';
        if (!parse_login(&url->login, hosts, arena, error))
            return false;
        hosts = at + 1;
    }
    for (char *option = strsep(&options, "&"); option; option = strsep(&options, "&"))
        if (!parse_option(url, option, arena, error))
            return false;

    url->tls = scheme->tls;
    if (scheme->socket)
        return parse_socket(url, hosts, path, arena, error);
    if (scheme->sentinel)
        return parse_addresses(url, hosts, SENTINEL_PORT, arena, error) &&
               parse_master(url, path, arena, error);
    return parse_addresses(url, hosts, SERVER_PORT, arena, error) &&
           parse_database(url, path, error);
}

bool redis_url_parse(struct redis_url *url, const char *text, Arena *arena, GError **error)
{
    *url = (struct redis_url){0};
    if (!text)
        return fail(error, ERROR_USAGE, "no Redis is set: give --redis or RONDO_REDIS");
    char *copy = g_strstrip(arena_strdup(arena, text));
    if (*copy == '/' || *copy == '.')
        return use_socket(url, copy, arena);
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
        size_t length = strlen(schemes[i].prefix);
        if (g_ascii_strncasecmp(copy, schemes[i].prefix, length) == 0)
            return parse_after_scheme(url, &schemes[i], copy + length, arena, error);
    }
    return refuse(error, "must start with redis://, rediss://, redis+sentinel://, "
                         "rediss+sentinel:// or unix://, or be a socket's path");
}
