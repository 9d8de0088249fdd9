/* Blocking, pipelined calls to one Redis, a Sentinel group or a Cluster. One thread owns it.
 *
 * Every command belongs to a shard, whose keys carry the hash tag {N} and so live on one server.
 * Nothing is ever sent twice unless Redis said that it did not run. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"
#include "runtime/settings.h"

#include <hiredis/hiredis.h>

enum { SHARD_COUNT = 16 };

typedef struct redis Redis;

/* Checks the URL. Connections are made, and made again, when a command needs one. */
Redis *redis_new(const struct settings *settings, GError **error);
void redis_free(Redis *redis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Redis, redis_free)

/* Has each run call `work` once its commands are on their way, so that this thread is busy while
 * Redis is. `work` may read the clock, and must queue and run nothing. */
void redis_set_meanwhile(Redis *redis, void (*work)(void *context), void *context);

struct script {
    const char *source;
};

/* Queues a command, whose arguments follow and are copied. Returns its index among the replies. */
size_t redis_command(Redis *redis, unsigned shard, const char *name);

/* Queues a script, which must be static, and is loaded where it is missing. Its keys and arguments
 * follow. Only just after a SCRIPT FLUSH may it run later than the commands queued behind it. */
size_t redis_script(Redis *redis, unsigned shard, const struct script *script, unsigned key_count);

void redis_bytes(Redis *redis, const void *bytes, size_t size);
void redis_text(Redis *redis, const char *text);
void redis_number(Redis *redis, int64_t number);

/* Sends the queue and reads every reply. Returns false, with the first error, if any command
 * failed; the others' replies can still be read. */
bool redis_run(Redis *redis, GError **error);

/* A reply of the last run, valid until the next run. NULL if that command failed:
 *   ERROR_UNAVAILABLE  no connection, a timeout, full, loading, read-only, a slot on the move,
 *                      a policy that may evict records
 *   ERROR_CONFLICT     the script's error starts with CONFLICT
 *   ERROR_REBUILDING   the script's error starts with REBUILDING
 *   ERROR_FAILED       anything else, such as a wrong password */
const redisReply *redis_reply(Redis *redis, size_t index, GError **error);

/* The replication id of the shard's server, which changes on a restart or a promotion. It is read
 * on each new connection, after a REBUILDING error, and when it is a second old. A command queued
 * after this call runs on a master with that same id or fails; once one of the shard's commands has
 * failed as unavailable, ask again. May be called while queueing. The text is never freed.
 *
 * An id may have a part after a +, which changes on the mere suspicion of a restart. */
const char *redis_replication_id(Redis *redis, unsigned shard, GError **error);

/* A service calls this as it starts. Each server that shows no replication id then counts as
 * restarted, since nothing else would tell. */
void redis_doubt_servers(void);

/* "Redis at host:port". Shards on one server get the same pointer. */
const char *redis_server_name(Redis *redis, unsigned shard, GError **error);

/* The number of the database that the URL names. */
unsigned redis_database(const Redis *redis);

/* The shard's server's clock in microseconds: its last reading (taken with the replication id)
 * plus the time elapsed since. It errs only toward the past: 0 if it was never reached. */
int64_t redis_now_us(Redis *redis, unsigned shard);

/* The value of one line of a reply to INFO, or "" if it has no such line. */
char *redis_info_field(const char *info, const char *name, Arena *arena);
