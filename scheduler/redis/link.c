#include "scheduler/redis/link.h"

#include "runtime/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum {
    TIMEOUT_S = 3,
    BACKOFF_US = 100 * 1000,
    FACTS_LIFE_US = G_USEC_PER_SEC,
    SLOW_READING_US = 20 * 1000,
    OLDEST_VERSION = 7,
};

struct link {
    char *name;
    char *host;
    int port;
    const struct redis_login *login;
    RedisTls *tls;

    redisContext *context; /* NULL while there is no connection */
    int64_t connected_at_us;
    GHashTable *scripts;
    struct server_facts facts;
    int64_t facts_expire_us;

    GError *failure; /* why there is no connection */
    int64_t retry_at_us;
    redisContext *probe; /* set from a timeout until the server answers again */
    int64_t probe_expires_us;
};

Link *link_new(const char *kind, struct redis_address address, const struct redis_login *login,
               RedisTls *tls)
{
    Link *link = g_new(Link, 1);
    *link = (Link){
        .name = address.port ? g_strdup_printf("%s at %s:%d", kind, address.host, address.port)
                             : g_strdup_printf("%s at %s", kind, address.host),
        .host = g_strdup(address.host),
        .port = address.port,
        .login = login,
        .tls = tls,
        .scripts = g_hash_table_new(NULL, NULL),
    };
    return link;
}

void link_free(Link *link)
{
    redisFree(link->context);
    redisFree(link->probe);
    g_hash_table_unref(link->scripts);
    g_clear_error(&link->failure);
    g_free(link->host);
    g_free(link->name);
    g_free(link);
}

const char *link_name(const Link *link)
{
    return link->name;
}

struct redis_address link_address(const Link *link)
{
    return (struct redis_address){link->host, link->port};
}

const struct server_facts *link_facts(const Link *link)
{
    return &link->facts;
}

void link_doubt(Link *link)
{
    link->facts_expire_us = 0;
}

bool link_note_script(Link *link, const char *source)
{
    return g_hash_table_add(link->scripts, (void *)source);
}

void link_drop(Link *link, GError *cause)
{
    g_clear_pointer(&link->context, redisFree);
    g_hash_table_remove_all(link->scripts);
    link->facts.replication_id = NULL;
    link_doubt(link);
    g_clear_error(&link->failure);
    link->failure = cause;
    link->retry_at_us = g_get_monotonic_time() + BACKOFF_US;
}

static bool report_failure(const Link *link, GError **error)
{
    g_propagate_error(error, g_error_copy(link->failure));
    return false;
}

/* A PING on a connection that never blocks. A live server answers it or, if it
 * speaks only TLS, by hanging up. */
static void probe_start(Link *link)
{
    redisFree(link->probe);
    link->probe = link->port ? redisConnectNonBlock(link->host, link->port)
                             : redisConnectUnixNonBlock(link->host);
    link->probe_expires_us = g_get_monotonic_time() + (int64_t)TIMEOUT_S * G_USEC_PER_SEC;
    if (link->probe && redisAppendCommand(link->probe, "PING") == REDIS_OK)
        redisBufferWrite(link->probe, NULL);
}

static bool probe_is_answered(Link *link)
{
    redisContext *probe = link->probe;
    errno = 0;
    if (redisBufferWrite(probe, NULL) == REDIS_OK)
        redisBufferRead(probe);
    if (probe->reader->len > 0 || probe->err == REDIS_ERR_EOF || errno == ECONNRESET) {
        g_clear_pointer(&link->probe, redisFree);
        return true;
    }
    if (probe->err || g_get_monotonic_time() > link->probe_expires_us)
        probe_start(link);
    link->retry_at_us = g_get_monotonic_time() + BACKOFF_US;
    return false;
}

/* To be called right after the hiredis call that failed, while errno holds. */
static bool lose_connection(Link *link)
{
    const redisContext *context = link->context;
    bool timed_out = errno == EAGAIN || errno == ETIMEDOUT;
    bool is_slow = timed_out || errno == EHOSTUNREACH;
    const char *cause = context ? context->errstr : "out of memory";
    link_drop(link, g_error_new(RONDO_ERROR, ERROR_UNAVAILABLE, "%s: %s", link->name,
                                timed_out ? "no answer in time" : cause));
    if (is_slow)
        probe_start(link);
    return false;
}

void link_write(Link *link, const char *bytes, size_t size)
{
    if (link->context)
        redisAppendFormattedCommand(link->context, bytes, size);
}

void link_flush(Link *link)
{
    for (int done = 0; link->context && !done;) {
        errno = 0;
        if (redisBufferWrite(link->context, &done) != REDIS_OK)
            lose_connection(link);
    }
}

const redisReply *link_read(Link *link, Arena *arena, GError **error)
{
    if (link->context) {
        errno = 0;
        const redisReply *reply = redis_replies_read(link->context, arena);
        if (reply)
            return reply;
        lose_connection(link);
    }
    report_failure(link, error);
    return NULL;
}

static const redisReply *call(Link *link, const char *const *words, Arena *arena, GError **error)
{
    redisAppendCommandArgv(link->context, (int)g_strv_length((char **)words), (const char **)words,
                           NULL);
    const redisReply *reply = link_read(link, arena, error);
    return reply && redis_replies_check(reply, link->name, error) ? reply : NULL;
}

static bool log_in(Link *link, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    const struct redis_login *login = link->login;
    const char *auth[] = {"AUTH", login->user ? login->user : "default",
                          login->password ? login->password : "", NULL};
    const char *select[] = {"SELECT", arena_printf(arena, "%u", login->database), NULL};
    if ((login->user || login->password) && !call(link, auth, arena, error))
        return false;
    return !login->database || call(link, select, arena, error);
}

static bool dial(Link *link)
{
    const struct timeval timeout = {.tv_sec = TIMEOUT_S};
    do {
        redisFree(link->context);
        errno = 0;
        link->context = link->port ? redisConnectWithTimeout(link->host, link->port, timeout)
                                   : redisConnectUnixWithTimeout(link->host, timeout);
    } while (link->context && link->context->err && errno == EINTR);
    if (!link->context || link->context->err || redisSetTimeout(link->context, timeout) != REDIS_OK)
        return lose_connection(link);
    fcntl(link->context->fd, F_SETFD, FD_CLOEXEC);
    link->connected_at_us = g_get_monotonic_time();

    const char *rejection = NULL;
    if (!link->tls || redis_tls_start(link->tls, link->context, link->host, &rejection))
        return true;
    if (!rejection)
        return lose_connection(link);
    link_drop(link, g_error_new(RONDO_ERROR, ERROR_FAILED, "%s: its certificate is refused: %s",
                                link->name, rejection));
    return false;
}

static bool reconnect(Link *link, GError **error)
{
    if (g_get_monotonic_time() < link->retry_at_us || (link->probe && !probe_is_answered(link)))
        return report_failure(link, error);
    GError *refusal = NULL;
    if (dial(link) && !log_in(link, &refusal))
        link_drop(link, refusal);
    return link->context || report_failure(link, error);
}

const redisReply *link_ask(Link *link, const char *const *words, Arena *arena, GError **error)
{
    if (link->context) {
        g_autoptr(GError) failure = NULL;
        const redisReply *reply = call(link, words, arena, &failure);
        if (link->context || link->probe) {
            if (failure)
                g_propagate_error(error, g_steal_pointer(&failure));
            return reply;
        }
        /* The server hung up while the connection lay idle, and may well take a new one. */
        link->retry_at_us = 0;
    }
    return reconnect(link, error) ? call(link, words, arena, error) : NULL;
}

/* A volatile-* policy evicts only keys that expire, and no record does. */
static bool check_server(const Link *link, const char *info, Arena *arena, GError **error)
{
    const char *version = redis_info_field(info, "redis_version", arena);
    const char *policy = redis_info_field(info, "maxmemory_policy", arena);
    if (g_str_equal(redis_info_field(info, "redis_mode", arena), "sentinel") ||
        g_str_equal(redis_info_field(info, "server_mode", arena), "sentinel"))
        return fail(error, ERROR_FAILED, "%s is a Sentinel: use redis+sentinel://host:port/MASTER",
                    link->name);
    if (g_ascii_strtoll(version, NULL, 10) < OLDEST_VERSION)
        return fail(error, ERROR_FAILED, "%s is version %s, and Rondo needs %d or later",
                    link->name, version, OLDEST_VERSION);
    return !*policy || g_str_equal(policy, "noeviction") || g_str_has_prefix(policy, "volatile-") ||
           fail(error, ERROR_UNAVAILABLE,
                "%s may evict keys: its maxmemory-policy is %s, and must be noeviction or a "
                "volatile one",
                link->name, policy);
}

/* Hosted services leave out parts of INFO, so nothing here depends on a line being there. */
static bool learn_facts(Link *link, const char *info, Arena *arena, GError **error)
{
    int64_t clock_us = g_ascii_strtoll(redis_info_field(info, "server_time_usec", arena), NULL, 10);
    if (!clock_us) {
        const redisReply *time = call(link, (const char *[]){"TIME", NULL}, arena, error);
        if (!time)
            return false;
        for (size_t i = 0; i < time->elements && time->element[i]->str; i++)
            clock_us = clock_us * G_USEC_PER_SEC + g_ascii_strtoll(time->element[i]->str, NULL, 10);
    }
    const char *role = redis_info_field(info, "role", arena);
    link->facts = (struct server_facts){
        .replication_id = g_intern_string(redis_info_field(info, "master_replid", arena)),
        .connected_at_us = link->connected_at_us,
        .clock_us = clock_us,
        .read_at_us = g_get_monotonic_time(),
        .is_master = !*role || g_str_equal(role, "master"),
        .in_cluster = g_str_equal(redis_info_field(info, "cluster_enabled", arena), "1"),
    };
    link->facts_expire_us = link->facts.read_at_us + FACTS_LIFE_US;
    clock_compare(link->facts.clock_us / 1000);
    return true;
}

static bool read_facts(Link *link, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    GError *failure = NULL;
    /* Without sections, since a server too old to be used cannot take several. */
    const redisReply *info = link_ask(link, (const char *[]){"INFO", NULL}, arena, &failure);
    const char *text = info && info->str ? info->str : "";
    if (info && check_server(link, text, arena, &failure) &&
        learn_facts(link, text, arena, &failure))
        return true;
    if (link->context)
        link_drop(link, g_error_copy(failure));
    g_propagate_error(error, failure);
    return false;
}

/* If this process was held up before it read Redis's answer, the time in that answer is old, and
 * events would be given times that are too early. So after a slow reading it asks once more. */
bool link_check(Link *link, GError **error)
{
    int64_t asked_us = g_get_monotonic_time();
    if (asked_us < link->facts_expire_us)
        return true;
    if (!read_facts(link, error))
        return false;
    return link->facts.read_at_us - asked_us < SLOW_READING_US || read_facts(link, error);
}
