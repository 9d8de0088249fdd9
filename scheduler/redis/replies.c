#include "scheduler/redis/link.h"

#include <string.h>

/* An array is allocated at the size that the server announces, so that size is limited. */
enum { MOST_ELEMENTS = 1 << 24 };

#if HIREDIS_MAJOR >= 1
typedef size_t ElementCount;
#else
typedef int ElementCount;
#endif

static redisReply *create(const redisReadTask *task, int type, size_t extra_bytes)
{
    redisReply *reply = arena_alloc(task->privdata, sizeof *reply + extra_bytes);
    *reply = (redisReply){.type = type};
    if (task->parent)
        ((redisReply *)task->parent->obj)->element[task->idx] = reply;
    return reply;
}

static void *create_string(const redisReadTask *task, char *bytes, size_t size)
{
    redisReply *reply = create(task, task->type, size + 1);
    reply->str = memcpy(reply + 1, bytes, size);
    reply->str[size] = '\0';
    reply->len = size;
    return reply;
}

static void *create_array(const redisReadTask *task, ElementCount count)
{
    if (count > MOST_ELEMENTS)
        return NULL;
    redisReply *reply = create(task, REDIS_REPLY_ARRAY, (size_t)count * sizeof(redisReply *));
    reply->element = (redisReply **)(reply + 1);
    reply->elements = (size_t)count;
    return reply;
}

static void *create_integer(const redisReadTask *task, long long value)
{
    redisReply *reply = create(task, REDIS_REPLY_INTEGER, 0);
    reply->integer = value;
    return reply;
}

static void *create_nil(const redisReadTask *task)
{
    return create(task, REDIS_REPLY_NIL, 0);
}

#if HIREDIS_MAJOR >= 1
/* RESP3 is never asked for, but hiredis would make up a pointer for a type without a function. */
static void *create_double(const redisReadTask *task, G_GNUC_UNUSED double value, char *text,
                           size_t size)
{
    return create_string(task, text, size);
}

static void *create_bool(const redisReadTask *task, int value)
{
    return create_integer(task, value);
}
#endif

static void leave_to_arena(G_GNUC_UNUSED void *reply)
{
}

static redisReplyObjectFunctions arena_functions = {
    .createString = create_string,
    .createArray = create_array,
    .createInteger = create_integer,
    .createNil = create_nil,
#if HIREDIS_MAJOR >= 1
    .createDouble = create_double,
    .createBool = create_bool,
#endif
    .freeObject = leave_to_arena,
};

const redisReply *redis_replies_read(redisContext *context, Arena *arena)
{
    void *reply = NULL;
    context->reader->fn = &arena_functions;
    context->reader->privdata = arena;
    return redisGetReply(context, &reply) == REDIS_OK ? reply : NULL;
}

bool redis_replies_is_error(const redisReply *reply, const char *start)
{
    return reply->type == REDIS_REPLY_ERROR && g_str_has_prefix(reply->str, start);
}

static enum error_code code_of(const redisReply *reply)
{
    static const char *const passing[] = {
        "OOM",   "LOADING", "READONLY", "MASTERDOWN",  "MISCONF",  "NOREPLICAS",
        "BUSY ", "MOVED",   "ASK",      "CLUSTERDOWN", "TRYAGAIN", "ERR max number of clients",
    };
    if (redis_replies_is_error(reply, "CONFLICT"))
        return ERROR_CONFLICT;
    if (redis_replies_is_error(reply, "REBUILDING"))
        return ERROR_REBUILDING;
    for (size_t i = 0; i < G_N_ELEMENTS(passing); i++)
        if (redis_replies_is_error(reply, passing[i]))
            return ERROR_UNAVAILABLE;
    return ERROR_FAILED;
}

bool redis_replies_check(const redisReply *reply, const char *server, GError **error)
{
    if (reply->type != REDIS_REPLY_ERROR)
        return true;
    /* For a command that it does not know, Redis echoes the arguments: values, or a password. */
    const char *echo = strstr(reply->str, ", with args");
    size_t length = echo ? (size_t)(echo - reply->str) : reply->len;
    return fail(error, code_of(reply), "%s: %.*s", server, (int)length, reply->str);
}

char *redis_info_field(const char *info, const char *name, Arena *arena)
{
    const char *label = arena_printf(arena, "\n%s:", name);
    const char *line = strstr(info, label);
    const char *value = line ? line + strlen(label) : "";
    return arena_strndup(arena, value, strcspn(value, "\r\n"));
}
