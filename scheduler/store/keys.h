/* Where everything is in Redis. The Lua scripts spell the same names.
 *
 * Every key is PREFIX:{SHARD}:NAME, and a site's keys are all in its shard.
 *
 *   meta                    hash    the shard's format, heartbeat, relay and recovery (see shard.h)
 *   turns                   zset    site -> when it may next be served
 *   due/SITE                zset    FORM/FEED/ENTRY -> its target or next try
 *   claimed/SITE            zset    FORM/FEED/ENTRY -> the end of its lease
 *   limits/SITE             hash    what a claim must know of the site's record
 *   quick                   zset    site -> when it last gave a quick answer
 *   erred/SITE              set     FORM/FEED/ENTRY that drew an error since its last good answer
 *   largest                 zset    SITE, SITE/feeds -> the bytes of its largest record with
 *                                   values, and of any other, if over LARGE_RECORD_BYTES
 *   waiting/POOL            zset    site -> since when it waits for a permit (see pool.h)
 *   waiting                 set     the pools that have such a line
 *   permits/POOL            hash    in shard 0: a worker -> the permits that it holds
 *   site_jobs               zset    a member for each job of a site (see job_queue.c)
 *   early                   zset    SITE/FORM/ENTRY -> until when its early events wait
 *   verdicts                zset    SITE/EVENT -> the time of a verdict of an unknown site
 *   notify                  zset    RECIPIENT/ID -> when its notices are next looked at
 *   remind                  zset    SERIES -> when its reminder is due
 *   sent/SITE               string  the time up to which it has used its rate of events
 *   old_positions           set     hashes of positions in an events topic that has been re-created
 *   forgotten               hash    occurrence -> a success that a rebuild found (see forgotten.h)
 *   outbox                  stream  OutboxEntry
 *   sharers                 hash    a shared record -> how many refer to it (see shared.c)
 *   rejected                list    the latest Rejection that is of no known site, newest first
 *   rejecting               zset    a site that has rejections -> the time of its latest
 *   paused/SITE, stopped/SITE, completed/SITE, canceled/SITE, issue/SITE, unsent/SITE
 *                           set     FORM/FEED/ENTRY
 *   counts, counts/SITE     hash    a status, "issue" or "unsent" -> series; in `counts` also
 *                                   "day/N" -> targets on the Nth UTC day since 1970
 *   workers                 hash    in shard 0: a worker -> its last pass, and its process
 *   process/TOKEN, consumer string  in shard 0: they expire unless that process or a consumer runs
 *   stats/SECONDS/N         hash    in shard 0: the attempts of one period (see stats.c)
 *
 * A record has a path, such as series/SITE/FORM/FEED/ENTRY. Its last part is a field of the hash
 * ("table") that the rest names, and SHARD:PATH is its key on the state topic. */
#pragma once

#include "proto/state.pb-c.h"
#include "scheduler/redis/redis.h"

/* A commit publishes its records in this order, so that a rebuild is sound even if Kafka got only
 * the first of them. */
enum kind {
    KIND_SITE,       /* site/SITE */
    KIND_TOKEN,      /* token/ID, in shard 0 */
    KIND_POOL,       /* pool/NAME, in shard 0 */
    KIND_NOTICES,    /* notices/RECIPIENT/ID (see notices.h) */
    KIND_FORM,       /* form/SITE/FORM */
    KIND_SHARED,     /* shared/ID:SITE; its deletion is published last */
    KIND_CHILDREN,   /* children/SITE/FORM/ENTRY (see marks.h) */
    KIND_PARENT,     /* parent/SITE/FORM/ENTRY */
    KIND_SNAPSHOT,   /* snapshot/SITE/FORM/FEED/ENTRY */
    KIND_SERIES,     /* series/SITE/FORM/FEED/ENTRY */
    KIND_VERDICT,    /* verdict/SITE/EVENT */
    KIND_REJECTIONS, /* rejections/SITE */
    KIND_JOB,        /* job/ID; job_queue.c describes the id */
    KIND_POSITION,   /* position/PARTITION */
    KIND_COUNT,
};

/* Of the keys and the records. A release refuses a store or state topic with a higher one. */
enum { STORE_FORMAT = 2 };

/* The numbers of `shared` in a Series or Parent, and of `history` in a Series. */
enum { SHARED_FIELD = 40, HISTORY_FIELD = 42 };

/* A site with a larger record is read in smaller batches. */
enum { LARGE_RECORD_BYTES = 4096 };

/* On the state topic alone. */
#define CHECKPOINT_PATH "checkpoint"

const char *kind_word(enum kind kind);
const ProtobufCMessageDescriptor *kind_type(enum kind kind);

/* The kind that a path or table starts with, or KIND_COUNT. */
enum kind kind_of(const char *path);

/* The last part of a shared record's path, and the site in that. */
char *shared_field(Arena *arena, uint64_t id, const char *site);
const char *shared_site(const char *field);

unsigned shard_of(const char *site);

/* A thread's connection to the store. */
typedef struct store {
    Redis *redis;
    const struct settings *settings;
    char *key_starts[SHARD_COUNT];     /* PREFIX:{SHARD}: */
    char state_starts[SHARD_COUNT][4]; /* SHARD: */
    GString *scratch;
    int64_t known_ms[SHARD_COUNT]; /* a time that the shard's clock has reached */
    int64_t stamp_us;              /* the last from txn_stamp_us */
    GHashTable *feeds;             /* the content of shared records that were read lately */
    size_t feed_bytes;
} Store;

Store *store_new(const struct settings *settings, GError **error);
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/* Redis's clock. It is as fresh as the last call to that shard. */
int64_t store_now_ms(Store *store, unsigned shard);

/* What `meta` holds as its replication id while the shard is open on that server. The format is
 * part of it, so a process of another format finds the shard closed. It lasts until the next call
 * that builds a key. */
const char *store_open_mark(Store *store, const char *replication_id);

/* Adds the key NAME, or NAME/OF unless `of` is NULL, to the command being queued. */
void store_key(Store *store, unsigned shard, const char *name, const char *of);

/* Queues a command with that key as its first argument. */
size_t store_command(Store *store, unsigned shard, const char *verb, const char *name,
                     const char *of);

/* Runs the queue, and gives the reply of one command. */
const redisReply *store_call(Store *store, size_t index, GError **error);

/* An integer reply, or a text that holds a number. Nil is 0. */
int64_t reply_number(const redisReply *reply);

/* Workers and consumers wait while a shard's outbox holds an entry older than this. */
enum { OUTBOX_STALL_MS = 10000 };

/* Workers wait while a shard's watermark is older than this. */
enum { WATERMARK_SLACK_MS = 2000 };

/* Each script is a file in this folder, and runs after prelude.lua. */
enum script_name {
    SCRIPT_CLAIM,
    SCRIPT_RENEW,
    SCRIPT_PERMITS,
    SCRIPT_SENT,
    SCRIPT_COMMIT,
    SCRIPT_COMMIT_WHEN_FULL,
    SCRIPT_TAKE,
    SCRIPT_TRIM,
    SCRIPT_OPEN,
    SCRIPT_WATERMARK,
    SCRIPT_COUNT,
};

/* Queues a script with what the prelude expects; its own arguments follow. False if the shard's
 * server cannot be reached. */
bool script_queue(Store *store, unsigned shard, enum script_name name, size_t *index,
                  GError **error);
