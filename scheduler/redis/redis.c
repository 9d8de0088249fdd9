/* The queue of commands. Arguments are written as RESP when they are queued; a command's head is
 * added when it is sent, since only then is it known whether the server has its script. */
#include "scheduler/redis/redis.h"

#include "scheduler/redis/link.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MOST_ROUNDS = 4, /* of sending what Redis said that it did not run */
    NUMBER_BYTES = sizeof "-9223372036854775808",
    LENGTH_LINE_BYTES = NUMBER_BYTES + 3,
};

struct command {
    unsigned shard;
    const struct script *script; /* or NULL */
    const char *replication_id;  /* of the only server that may run it, or NULL */
    size_t start, end;           /* of its arguments in the queue */
    unsigned argument_count;
    bool needs_source;

    Link *link; /* while its reply is awaited */
    const redisReply *reply;
    GError *error;
};

struct route {
    const char *server_id; /* the replication id, or its stand-in */
    struct server_facts stand_in_as_of;
    const char *promised_id; /* the last that redis_replication_id gave, until a command fails */
    int64_t clock_offset_us; /* the server's clock less the local monotonic one */
    bool knows_clock;
};

struct redis {
    Router *router;
    const char *prefix;
    GHashTable *digests; /* by a script's source */
    struct route shards[SHARD_COUNT];

    GString *arguments;
    GArray *queued;
    GString *head;

    GArray *finished; /* the last run's commands */
    Arena *replies;

    void (*meanwhile)(void *context);
    void *meanwhile_context;
};

static void command_clear(void *command)
{
    g_clear_error(&((struct command *)command)->error);
}

static GArray *commands_new(void)
{
    GArray *commands = g_array_new(false, false, sizeof(struct command));
    g_array_set_clear_func(commands, command_clear);
    return commands;
}

static struct command *command_at(GArray *commands, size_t index)
{
    g_assert(index < commands->len);
    return &g_array_index(commands, struct command, index);
}

Redis *redis_new(const struct settings *settings, GError **error)
{
    Router *router = router_new(settings, error);
    if (!router)
        return NULL;
    /* hiredis writes without MSG_NOSIGNAL. */
    (void)signal(SIGPIPE, SIG_IGN);
    Redis *redis = g_new(Redis, 1);
    *redis = (Redis){
        .router = router,
        .prefix = settings->prefix,
        .digests = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .arguments = g_string_new(NULL),
        .queued = commands_new(),
        .head = g_string_new(NULL),
        .finished = commands_new(),
        .replies = arena_new(),
    };
    return redis;
}

void redis_free(Redis *redis)
{
    router_free(redis->router);
    g_hash_table_unref(redis->digests);
    g_string_free(redis->arguments, true);
    g_array_unref(redis->queued);
    g_string_free(redis->head, true);
    g_array_unref(redis->finished);
    arena_free(redis->replies);
    g_free(redis);
}

void redis_set_meanwhile(Redis *redis, void (*work)(void *context), void *context)
{
    redis->meanwhile = work;
    redis->meanwhile_context = context;
}

/* Writes backward from `end`, and returns the start. */
static char *put_digits(char *end, uint64_t number)
{
    do {
        *--end = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return end;
}

static char *put_line_end(char *at)
{
    at[0] = '\r';
    at[1] = '\n';
    return at + 2;
}

static char *put_length_line(char *at, char type, size_t length)
{
    *at++ = type;
    for (size_t rest = length; rest >= 10; rest /= 10)
        at++;
    put_digits(++at, length);
    return put_line_end(at);
}

static void append_bulk(GString *out, const void *bytes, size_t size)
{
    size_t start = out->len;
    size_t room = start + LENGTH_LINE_BYTES + size + 2;
    if (room >= out->allocated_len)
        g_string_set_size(out, room);
    char *at = put_length_line(out->str + start, '$', size);
    if (size)
        memcpy(at, bytes, size);
    out->len = (size_t)(put_line_end(at + size) - out->str);
}

static size_t queue(Redis *redis, unsigned shard, const struct script *script)
{
    g_assert(shard < SHARD_COUNT);
    struct command command = {
        .shard = shard,
        .script = script,
        .replication_id = redis->shards[shard].promised_id,
        .start = redis->arguments->len,
    };
    g_array_append_val(redis->queued, command);
    return redis->queued->len - 1;
}

size_t redis_command(Redis *redis, unsigned shard, const char *name)
{
    size_t index = queue(redis, shard, NULL);
    redis_text(redis, name);
    return index;
}

size_t redis_script(Redis *redis, unsigned shard, const struct script *script, unsigned key_count)
{
    size_t index = queue(redis, shard, script);
    redis_number(redis, key_count);
    return index;
}

void redis_bytes(Redis *redis, const void *bytes, size_t size)
{
    struct command *command = command_at(redis->queued, redis->queued->len - 1);
    append_bulk(redis->arguments, bytes, size);
    command->end = redis->arguments->len;
    command->argument_count++;
}

void redis_text(Redis *redis, const char *text)
{
    redis_bytes(redis, text, strlen(text));
}

void redis_number(Redis *redis, int64_t number)
{
    char text[NUMBER_BYTES];
    char *end = text + sizeof text;
    char *start = put_digits(end, number < 0 ? -(uint64_t)number : (uint64_t)number);
    if (number < 0)
        *--start = '-';
    redis_bytes(redis, start, (size_t)(end - start));
}

static const char *digest_of(Redis *redis, const char *source)
{
    char *digest = g_hash_table_lookup(redis->digests, source);
    if (!digest) {
        digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, source, -1);
        g_hash_table_insert(redis->digests, (void *)source, digest);
    }
    return digest;
}

/* A script's first use on a connection sends its source. A NOSCRIPT error would have it run
 * again after the commands behind it. */
static void command_write(Redis *redis, const struct command *command)
{
    char line[LENGTH_LINE_BYTES];
    const char *end =
        put_length_line(line, '*', command->argument_count + (command->script ? 2 : 0));
    GString *head = g_string_append_len(g_string_truncate(redis->head, 0), line, end - line);
    if (command->script) {
        const char *source = command->script->source;
        bool whole = link_note_script(command->link, source) || command->needs_source;
        const char *name = whole ? "EVAL" : "EVALSHA";
        const char *body = whole ? source : digest_of(redis, source);
        append_bulk(head, name, strlen(name));
        append_bulk(head, body, strlen(body));
    }
    link_write(command->link, head->str, head->len);
    link_write(command->link, redis->arguments->str + command->start,
               command->end - command->start);
}

/* Where a server shows no replication id, a random id in a key stands in for it. Like the real
 * one, it must change whenever the server may have gone back to older data. So a client that had
 * to reconnect replaces it, as does a service that starts. It also expires unless it is read, which
 * covers a rollback that no client saw. */
enum { STAND_IN_LIFE_MS = 5000 };

static const char stand_in_lua[] =
    "#!lua flags=allow-oom\n"
    "local id = redis.call('GET', KEYS[1]) or ARGV[1]\n"
    "if ARGV[2] == 'replace' then id = id:match('^[^+]*') .. '+' .. ARGV[1] end\n"
    "redis.call('SET', KEYS[1], id, 'PX', ARGV[3])\n"
    "return id";

static atomic_uint doubted_shards; /* a bit for each */

void redis_doubt_servers(void)
{
    doubted_shards = ~0U;
}

static const char *read_stand_in(Redis *redis, unsigned shard, Link *link, GError **error)
{
    struct route *route = &redis->shards[shard];
    const struct server_facts facts = *link_facts(link);
    const struct server_facts *before = &route->stand_in_as_of;
    if (facts.read_at_us == before->read_at_us)
        return route->server_id;
    /* Hosts hang up on idle connections. Those leave the matter to the busy ones. */
    bool was_busy =
        before->read_at_us && facts.read_at_us - before->read_at_us < 2000LL * STAND_IN_LIFE_MS;
    bool replaces = (was_busy && facts.connected_at_us != before->connected_at_us) ||
                    doubted_shards >> shard & 1;

    g_autoptr(Arena) arena = arena_new();
    g_autofree char *fresh = g_uuid_string_random();
    /* It lies outside the shard's own names, so that emptying the shard leaves it. */
    const char *key = arena_printf(arena, "%s:server:{%u}", redis->prefix, shard);
    const char *life_ms = arena_printf(arena, "%d", STAND_IN_LIFE_MS);
    const char *words[] = {"EVAL",  stand_in_lua, "1", key, fresh, replaces ? "replace" : "keep",
                           life_ms, NULL};
    const redisReply *reply = link_ask(link, words, arena, error);
    if (!reply)
        return NULL;
    if (!link_facts(link)->replication_id) {
        fail(error, ERROR_UNAVAILABLE, "%s has just hung up", link_name(link));
        return NULL;
    }
    doubted_shards &= ~((unsigned)replaces << shard);
    route->stand_in_as_of = facts;
    return g_intern_string(reply->str);
}

static Link *find_link(Redis *redis, unsigned shard, GError **error)
{
    Link *link = router_find(redis->router, shard, error);
    if (!link)
        return NULL;
    struct route *route = &redis->shards[shard];
    const struct server_facts *facts = link_facts(link);
    route->clock_offset_us = facts->clock_us - facts->read_at_us;
    route->knows_clock = true;
    route->server_id =
        *facts->replication_id ? facts->replication_id : read_stand_in(redis, shard, link, error);
    return route->server_id ? link : NULL;
}

/* Every link is found before anything is written, since finding one may call any of them. */
static void route_commands(Redis *redis, GArray *commands)
{
    Link *links[SHARD_COUNT] = {0};
    const GError *failures[SHARD_COUNT] = {0};
    for (unsigned i = 0; i < commands->len; i++) {
        struct command *command = command_at(commands, i);
        unsigned shard = command->shard;
        if (command->reply || command->error)
            continue;
        if (failures[shard]) {
            command->error = g_error_copy(failures[shard]);
        } else if (!links[shard]) {
            links[shard] = find_link(redis, shard, &command->error);
            failures[shard] = command->error;
        }
        command->link = links[shard];
    }
}

/* NULL if the link has been lost since it was found, as while another shard's was looked for. */
static const char *server_id(const Redis *redis, const struct command *command)
{
    const struct route *route = &redis->shards[command->shard];
    const struct server_facts *facts = link_facts(command->link);
    bool stands_in = facts->replication_id && !*facts->replication_id &&
                     facts->connected_at_us == route->stand_in_as_of.connected_at_us;
    return stands_in ? route->server_id : facts->replication_id;
}

/* Every server has its commands before any is waited for, so that they work side by side. */
static void send_commands(Redis *redis, GArray *commands)
{
    for (unsigned i = 0; i < commands->len; i++) {
        struct command *command = command_at(commands, i);
        if (!command->link)
            continue;
        if (command->replication_id && command->replication_id != server_id(redis, command)) {
            fail(&command->error, ERROR_UNAVAILABLE, "%s has restarted, or has just taken over",
                 link_name(command->link));
            command->link = NULL;
        } else {
            command_write(redis, command);
        }
    }
    for (unsigned i = 0; i < commands->len; i++)
        if (command_at(commands, i)->link)
            link_flush(command_at(commands, i)->link);
}

/* Returns false if the command did not run, and is to be sent again. */
static bool command_receive(Redis *redis, struct command *command, bool may_resend)
{
    Link *link = g_steal_pointer(&command->link);
    const redisReply *reply = link_read(link, redis->replies, &command->error);
    if (!reply || reply->type != REDIS_REPLY_ERROR) {
        command->reply = reply;
        return true;
    }
    bool moved = redis_replies_is_error(reply, "MOVED");
    bool lacks_script = redis_replies_is_error(reply, "NOSCRIPT");
    if (moved || redis_replies_is_error(reply, "READONLY"))
        router_doubt(redis->router, link);
    if (redis_replies_is_error(reply, "REBUILDING"))
        link_doubt(link);
    command->needs_source |= lacks_script;
    if (may_resend && (moved || lacks_script))
        return false;
    redis_replies_check(reply, link_name(link), &command->error);
    return true;
}

static bool receive_replies(Redis *redis, GArray *commands, bool may_resend)
{
    bool settled = true;
    for (unsigned i = 0; i < commands->len; i++)
        if (command_at(commands, i)->link)
            settled &= command_receive(redis, command_at(commands, i), may_resend);
    return settled;
}

bool redis_run(Redis *redis, GError **error)
{
    GArray *commands = redis->queued;
    redis->queued = g_array_set_size(redis->finished, 0);
    redis->finished = commands;
    arena_free(redis->replies);
    redis->replies = arena_new();

    bool settled = false;
    for (int round = 1; !settled; round++) {
        route_commands(redis, commands);
        send_commands(redis, commands);
        if (redis->meanwhile)
            redis->meanwhile(redis->meanwhile_context);
        settled = receive_replies(redis, commands, round < MOST_ROUNDS);
    }
    g_string_truncate(redis->arguments, 0);

    bool succeeded = true;
    for (unsigned i = 0; i < commands->len; i++) {
        const struct command *command = command_at(commands, i);
        if (error_is(command->error, ERROR_UNAVAILABLE))
            redis->shards[command->shard].promised_id = NULL;
        succeeded = succeeded && redis_reply(redis, i, error);
    }
    return succeeded;
}

const redisReply *redis_reply(Redis *redis, size_t index, GError **error)
{
    const struct command *command = command_at(redis->finished, index);
    if (command->error)
        g_propagate_error(error, g_error_copy(command->error));
    return command->reply;
}

const char *redis_replication_id(Redis *redis, unsigned shard, GError **error)
{
    const Link *link = find_link(redis, shard, error);
    redis->shards[shard].promised_id = link ? redis->shards[shard].server_id : NULL;
    return redis->shards[shard].promised_id;
}

const char *redis_server_name(Redis *redis, unsigned shard, GError **error)
{
    const Link *link = find_link(redis, shard, error);
    return link ? link_name(link) : NULL;
}

unsigned redis_database(const Redis *redis)
{
    return router_database(redis->router);
}

int64_t redis_now_us(Redis *redis, unsigned shard)
{
    if (!redis->shards[shard].knows_clock && !find_link(redis, shard, NULL))
        return 0;
    return g_get_monotonic_time() + redis->shards[shard].clock_offset_us;
}
