/* Replies built in an arena instead of by one malloc each, and what an error reply means. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"

#include <hiredis/hiredis.h>

/* Blocks for the connection's next reply. NULL if the connection failed. */
const redisReply *redis_replies_read(redisContext *context, Arena *arena);

/* Whether it is an error that starts with `start`, such as "MOVED". */
bool redis_replies_is_error(const redisReply *reply, const char *start);

/* False for an error reply, with the code that redis.h lists for it. */
bool redis_replies_check(const redisReply *reply, const char *server, GError **error);

/* The value of one line of a reply to INFO, or "" if it has no such line. */
char *redis_info_field(const char *info, const char *name, Arena *arena);
