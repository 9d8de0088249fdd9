/* A shard's own bookkeeping: its hash `meta`, and its outbox. */
#pragma once

#include "runtime/arena.h"
#include "scheduler/store/keys.h"

struct outbox_id {
    uint64_t ms, sequence;
};

struct outbox_id outbox_id_parse(const char *text);

struct shard {
    bool reachable;
    bool open; /* checked against Kafka since its server last started */
    unsigned format;
    int64_t watermark_ms;   /* every event that Kafka took before then is applied; 0 if unknown */
    int64_t resumed_ms;     /* when the watermark last went on after standing still */
    int64_t events_wait_ms; /* how long claims had waited for events at the last look, or 0 */
    int64_t doubt_ms;       /* what was due by then may have been sent and forgotten */
    int64_t heartbeat_ms;
    int64_t outbox_since_ms;    /* no later than its oldest entry; 0 if it is empty */
    struct outbox_id outbox_id; /* the last that was added */
    int64_t state_offset;       /* the state topic holds nothing before it that Redis lacks */
    int64_t relayed_ms;
    bool behind;      /* a recovery has found that Kafka knows more, and has not finished */
    bool migrating;   /* it may hold records of an older format */
    bool incomplete;  /* Kafka refused one of its records, so the next sweep publishes all again */
    int64_t sweep_ms; /* when the last sweep was due */
    unsigned tz_newest;    /* the newest tz data among the processes, */
    int64_t tz_seen_ms;    /* when one that has it last said so, */
    unsigned tz_corrected; /* and the data that all targets follow, or 0 */
    int64_t announced_ms;  /* when a process last told the state topic that this Redis is in use */
    int64_t owner_offset;  /* another Redis that said so before this offset has been replaced */
    int64_t early_ms;      /* until when the first of its early events waits, or 0 */
    int64_t jobs;
};

/* Reads all shards in one exchange. False if any is not reachable. */
bool shards_read(Store *store, struct shard shards[static SHARD_COUNT], GError **error);

/* Sets one field, or removes it if `value` is NULL. */
bool shard_set(Store *store, unsigned shard, const char *field, const char *value, GError **error);
bool shard_set_number(Store *store, unsigned shard, const char *field, int64_t value,
                      GError **error);

/* The duties that one process at a time does for a shard. */
enum duty { DUTY_RELAY, DUTY_JOBS, DUTY_RECOVERY, DUTY_RESTORE, DUTY_DRAIN, DUTY_PARENTS };

/* Takes or prolongs a duty. ERROR_CONFLICT while another holds it. A recovery needs a closed shard,
 * and a restore is a recovery that closes it first; the others need an open one. `had_it`, unless
 * NULL, says that no other process held it in between. */
bool shard_take(Store *store, unsigned shard, enum duty duty, const char *token, int64_t lease_ms,
                bool *had_it, GError **error);

/* Ends a recovery. If the shard was in use before, whatever was due when it was found closed
 * counts as possibly sent. */
bool shard_open(Store *store, unsigned shard, const char *token, int64_t state_offset,
                bool was_in_use, GError **error);

/* A shard's position in one partition of the events topic. */
struct stored_position {
    int64_t offset;
    uint64_t hash;        /* of its record; 0 if it has none */
    bool is_of_old_topic; /* then no process may trust this record again */
};

/* A shard's positions by partition, and the time that they show, or 0. */
struct watermark {
    struct stored_position *positions; /* NULL if they could not be read */
    size_t count;
    int64_t time_ms;
};

/* Moves each open shard's watermark forward. Returns how far the slowest is behind. */
int64_t watermarks_move(Store *store, const struct watermark watermarks[static SHARD_COUNT]);

/* Removes some of a closed shard's keys whose names begin with `start`, but never `meta`. Call it
 * from cursor 0 back to 0. */
bool shard_wipe(Store *store, unsigned shard, const char *start, uint64_t *cursor, GError **error);

/* Forgets the workers whose last pass was before then. */
bool workers_forget(Store *store, int64_t before_ms, GError **error);

/* Each worker's last pass. A worker that stops cleanly takes itself off the list. */
bool worker_report(Store *store, const char *worker, bool running, GError **error);

/* A running worker passes every shard many times a second, and reports every two. */
enum { WORKER_SILENCE_MS = 8000 };

/* Says every second that this process runs, which tells a stuck worker from a killed one. It has a
 * thread of its own, since every other one may wait on Kafka or be the one that is stuck. */
bool presence_run(const struct settings *settings, GError **error);

/* Whether a process with the consumer role has lately said so. */
bool consumer_find(Store *store, bool *runs, GError **error);

/* A bit for each shard whose outbox holds something. False if any could not be asked. */
bool outboxes_find(Store *store, unsigned *shards, GError **error);

/* Appends the Outgoing records of the next entries after `*last`, and moves that on. They live in
 * `arena`. `*more` says whether there may be further ones. */
bool outbox_read(Store *store, unsigned shard, Arena *arena, struct outbox_id *last,
                 GPtrArray *records, bool *more, GError **error);

/* Ends the relay's duty, and drops the entries up to `last`, unless that is NULL. ERROR_CONFLICT if
 * the duty was lost. `*is_new_topic` says that the state topic has begun anew. */
bool outbox_trim(Store *store, unsigned shard, const char *token, const struct outbox_id *last,
                 int64_t state_offset, bool *is_new_topic, GError **error);

/* Counts events that the API is about to take. `counts` gives each site's number as a pointer. It
 * is ERROR_QUOTA if one is past its rate. A site whose shard is away passes. */
bool sites_count_events(Store *store, GHashTable *counts, GError **error);
