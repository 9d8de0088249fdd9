#include "scheduler/store/shard.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"

#include <string.h>

enum { ENTRIES_PER_READ = 16, PRESENCE_EVERY_MS = 1000 };

struct outbox_id outbox_id_parse(const char *text)
{
    char *rest = NULL;
    struct outbox_id id = {g_ascii_strtoull(text, &rest, 10), 0};
    if (*rest)
        id.sequence = g_ascii_strtoull(rest + 1, NULL, 10);
    return id;
}

static const char *meta_text(const redisReply *meta, const char *field)
{
    for (size_t i = 0; i + 1 < meta->elements; i += 2)
        if (strcmp(meta->element[i]->str, field) == 0)
            return meta->element[i + 1]->str;
    return NULL;
}

static int64_t meta_number(const redisReply *meta, const char *field)
{
    const char *text = meta_text(meta, field);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static struct shard shard_of_meta(const redisReply *meta, const char *open_mark)
{
    int64_t watermark_ms = meta_number(meta, "watermark_ms");
    int64_t behind_ms =
        meta_number(meta, "watched_ms") - MAX(watermark_ms, meta_number(meta, "opened_ms"));
    const char *outbox_id = meta_text(meta, "outbox_id");
    return (struct shard){
        .reachable = true,
        .open = g_strcmp0(meta_text(meta, "replication_id"), open_mark) == 0,
        .format = (unsigned)meta_number(meta, "format"),
        .watermark_ms = watermark_ms,
        .resumed_ms = meta_number(meta, "resumed_ms"),
        .events_wait_ms = behind_ms > WATERMARK_SLACK_MS ? behind_ms : 0,
        .doubt_ms = meta_number(meta, "doubt_ms"),
        .heartbeat_ms = meta_number(meta, "heartbeat_ms"),
        .outbox_since_ms = meta_number(meta, "outbox_since_ms"),
        .outbox_id = outbox_id_parse(outbox_id ? outbox_id : "0"),
        .state_offset = meta_number(meta, "state_offset"),
        .relayed_ms = meta_number(meta, "relayed_ms"),
        .behind = meta_number(meta, "behind"),
        .migrating = meta_number(meta, "migrating"),
        .incomplete = meta_number(meta, "incomplete"),
        .announced_ms = meta_number(meta, "announced_ms"),
        .owner_offset = meta_number(meta, "owner_offset"),
        .sweep_ms = meta_number(meta, "sweep_ms"),
        .tz_newest = (unsigned)meta_number(meta, "tz_newest"),
        .tz_seen_ms = meta_number(meta, "tz_seen_ms"),
        .tz_corrected = (unsigned)meta_number(meta, "tz_corrected"),
    };
}

bool shards_read(Store *store, struct shard shards[static SHARD_COUNT], GError **error)
{
    const char *ids[SHARD_COUNT];
    size_t indexes[SHARD_COUNT];
    GError *first = NULL;
    for (unsigned i = 0; i < SHARD_COUNT; i++) {
        ids[i] = redis_replication_id(store->redis, i, first ? NULL : &first);
        if (ids[i]) {
            indexes[i] = store_command(store, i, "HGETALL", "meta", NULL);
            store_command(store, i, "HLEN", kind_word(KIND_JOB), NULL);
            store_command(store, i, "ZRANGE", "early", NULL);
            redis_number(store->redis, 0);
            redis_number(store->redis, 0);
            redis_text(store->redis, "WITHSCORES");
        }
    }
    redis_run(store->redis, first ? NULL : &first);
    for (unsigned i = 0; i < SHARD_COUNT; i++) {
        const redisReply *meta = ids[i] ? redis_reply(store->redis, indexes[i], NULL) : NULL;
        const redisReply *jobs = meta ? redis_reply(store->redis, indexes[i] + 1, NULL) : NULL;
        shards[i] = jobs ? shard_of_meta(meta, store_open_mark(store, ids[i])) : (struct shard){0};
        shards[i].jobs = jobs ? reply_number(jobs) : 0;
        const redisReply *early = jobs ? redis_reply(store->redis, indexes[i] + 2, NULL) : NULL;
        shards[i].early_ms = early && early->elements ? reply_number(early->element[1]) : 0;
        if (shards[i].format > STORE_FORMAT && !first)
            fail(&first, ERROR_FAILED, "Redis holds format %u, from a newer release of Rondo",
                 shards[i].format);
    }
    if (first)
        g_propagate_error(error, first);
    return !first;
}

static bool set_field(Store *store, unsigned shard, const char *key, const char *field,
                      const char *value, GError **error)
{
    size_t index = store_command(store, shard, value ? "HSET" : "HDEL", key, NULL);
    redis_text(store->redis, field);
    if (value)
        redis_text(store->redis, value);
    return store_call(store, index, error) != NULL;
}

bool shard_set(Store *store, unsigned shard, const char *field, const char *value, GError **error)
{
    return set_field(store, shard, "meta", field, value, error);
}

bool shard_set_number(Store *store, unsigned shard, const char *field, int64_t value,
                      GError **error)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, value);
    return shard_set(store, shard, field, text, error);
}

bool shard_take(Store *store, unsigned shard, enum duty duty, const char *token, int64_t lease_ms,
                bool *had_it, GError **error)
{
    static const char *const words[] = {
        [DUTY_RELAY] = "relay",     [DUTY_JOBS] = "jobs",   [DUTY_RECOVERY] = "recovery",
        [DUTY_RESTORE] = "restore", [DUTY_DRAIN] = "drain", [DUTY_PARENTS] = "parents"};
    size_t index = 0;
    if (!script_queue(store, shard, SCRIPT_TAKE, &index, error))
        return false;
    redis_text(store->redis, words[duty]);
    redis_text(store->redis, token);
    redis_number(store->redis, lease_ms);
    const redisReply *reply = store_call(store, index, error);
    if (had_it)
        *had_it = reply && reply_number(reply);
    return reply != NULL;
}

bool shard_open(Store *store, unsigned shard, const char *token, int64_t state_offset,
                bool was_in_use, GError **error)
{
    size_t index = 0;
    if (!script_queue(store, shard, SCRIPT_OPEN, &index, error))
        return false;
    redis_text(store->redis, token);
    redis_number(store->redis, STORE_FORMAT);
    redis_number(store->redis, state_offset);
    redis_number(store->redis, was_in_use);
    return store_call(store, index, error) != NULL;
}

int64_t watermarks_move(Store *store, const struct watermark watermarks[static SHARD_COUNT])
{
    size_t indexes[SHARD_COUNT];
    size_t count = 0;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        if (!script_queue(store, shard, SCRIPT_WATERMARK, &indexes[count], NULL))
            continue;
        redis_number(store->redis, watermarks[shard].time_ms);
        redis_number(store->redis, store->settings->lease_ms);
        redis_number(store->redis, store->settings->missed_grace_ms);
        for (size_t i = 0; i < watermarks[shard].count; i++) {
            const struct stored_position *position = &watermarks[shard].positions[i];
            if (!position->hash)
                continue;
            redis_number(store->redis, (int64_t)position->hash);
            redis_number(store->redis, position->is_of_old_topic);
        }
        count++;
    }
    redis_run(store->redis, NULL);
    int64_t behind_ms = 0;
    for (size_t i = 0; i < count; i++) {
        const redisReply *reply = redis_reply(store->redis, indexes[i], NULL);
        behind_ms = MAX(behind_ms, reply ? reply_number(reply) : 0);
    }
    return behind_ms;
}

bool shard_wipe(Store *store, unsigned shard, const char *start, uint64_t *cursor, GError **error)
{
    Redis *redis = store->redis;
    g_autofree char *pattern = g_strconcat(store->key_starts[shard], start, "*", NULL);
    g_autofree char *meta = g_strconcat(store->key_starts[shard], "meta", NULL);
    size_t index = redis_command(redis, shard, "SCAN");
    redis_number(redis, (int64_t)*cursor);
    redis_text(redis, "MATCH");
    redis_text(redis, pattern);
    redis_text(redis, "COUNT");
    redis_number(redis, 2000);
    const redisReply *reply = store_call(store, index, error);
    if (!reply)
        return false;
    *cursor = (uint64_t)reply_number(reply->element[0]);
    const redisReply *keys = reply->element[1];
    for (size_t i = 0; i < keys->elements; i++) {
        if (strcmp(keys->element[i]->str, meta) == 0)
            continue;
        redis_command(redis, shard, "UNLINK");
        redis_bytes(redis, keys->element[i]->str, keys->element[i]->len);
    }
    return redis_run(redis, error);
}

bool workers_forget(Store *store, int64_t before_ms, GError **error)
{
    const redisReply *reply =
        store_call(store, store_command(store, 0, "HGETALL", "workers", NULL), error);
    for (size_t i = 0; reply && i + 1 < reply->elements; i += 2) {
        if (reply_number(reply->element[i + 1]) >= before_ms)
            continue;
        store_command(store, 0, "HDEL", "workers", NULL);
        redis_text(store->redis, reply->element[i]->str);
    }
    return reply && redis_run(store->redis, error);
}

/* Unlike a host's name and a process id, this is not used again after a restart. */
static const char *process_token(void)
{
    static char *token;
    if (g_once_init_enter(&token))
        g_once_init_leave(&token, g_uuid_string_random());
    return token;
}

bool worker_report(Store *store, const char *worker, bool running, GError **error)
{
    g_autofree char *value =
        g_strdup_printf("%" G_GINT64_FORMAT " %s", store_now_ms(store, 0), process_token());
    return set_field(store, 0, "workers", worker, running ? value : NULL, error);
}

static void queue_presence(Store *store, const char *name, const char *of, int64_t lifetime_ms)
{
    store_command(store, 0, "PSETEX", name, of);
    redis_number(store->redis, lifetime_ms);
    redis_text(store->redis, "");
}

bool presence_run(const struct settings *settings, GError **error)
{
    g_autoptr(Store) store = store_new(settings, error);
    if (!store)
        return false;
    do {
        /* A killed process must be gone from here before its workers count as silent. */
        queue_presence(store, "process", process_token(), WORKER_SILENCE_MS / 2);
        if (metrics_expects(ROLE_CONSUMER))
            queue_presence(store, "consumer", NULL, WORKER_SILENCE_MS);
        redis_run(store->redis, NULL); /* the other roles log trouble with Redis */
    } while (stop_sleep(PRESENCE_EVERY_MS));
    return true;
}

bool consumer_find(Store *store, bool *runs, GError **error)
{
    const redisReply *reply =
        store_call(store, store_command(store, 0, "EXISTS", "consumer", NULL), error);
    *runs = reply && reply_number(reply);
    return reply != NULL;
}

bool outboxes_find(Store *store, unsigned *shards, GError **error)
{
    size_t indexes[SHARD_COUNT];
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        indexes[shard] = store_command(store, shard, "XLEN", "outbox", NULL);
    bool all = redis_run(store->redis, error);
    *shards = 0;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        const redisReply *reply = redis_reply(store->redis, indexes[shard], NULL);
        *shards |= (unsigned)(reply && reply_number(reply)) << shard;
    }
    return all;
}

static void read_entry(Arena *arena, const redisReply *reply, GPtrArray *records)
{
    const redisReply *value = reply->element[1]->element[1];
    const OutboxEntry *entry =
        codec_decode_stored(arena, &outbox_entry__descriptor, value->str, value->len, NULL);
    if (!entry)
        log_error("outbox entry %s is damaged, and is dropped", reply->element[0]->str);
    for (size_t i = 0; entry && i < entry->n_records; i++)
        g_ptr_array_add(records, entry->records[i]);
}

bool outbox_read(Store *store, unsigned shard, Arena *arena, struct outbox_id *last,
                 GPtrArray *records, bool *more, GError **error)
{
    size_t index = store_command(store, shard, "XRANGE", "outbox", NULL);
    redis_text(store->redis, arena_printf(arena, "(%" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT,
                                          last->ms, last->sequence));
    redis_text(store->redis, "+");
    redis_text(store->redis, "COUNT");
    redis_number(store->redis, ENTRIES_PER_READ);
    const redisReply *reply = store_call(store, index, error);
    if (!reply)
        return false;
    for (size_t i = 0; i < reply->elements; i++) {
        read_entry(arena, reply->element[i], records);
        *last = outbox_id_parse(reply->element[i]->element[0]->str);
    }
    *more = reply->elements == ENTRIES_PER_READ;
    return true;
}

bool outbox_trim(Store *store, unsigned shard, const char *token, const struct outbox_id *last,
                 int64_t state_offset, bool *is_new_topic, GError **error)
{
    size_t index = 0;
    if (!script_queue(store, shard, SCRIPT_TRIM, &index, error))
        return false;
    redis_text(store->redis, token);
    if (last) {
        redis_number(store->redis, (int64_t)last->ms);
        redis_number(store->redis, (int64_t)last->sequence + 1);
        redis_number(store->redis, state_offset);
    } else {
        redis_text(store->redis, "");
    }
    const redisReply *reply = store_call(store, index, error);
    *is_new_topic = reply && reply_number(reply);
    return reply != NULL;
}

bool sites_count_events(Store *store, GHashTable *counts, GError **error)
{
    g_autoptr(GPtrArray) asked = g_ptr_array_new();
    GHashTableIter iterator;
    void *site = NULL, *count = NULL;
    size_t index = 0;
    g_hash_table_iter_init(&iterator, counts);
    while (g_hash_table_iter_next(&iterator, &site, &count)) {
        if (!script_queue(store, shard_of(site), SCRIPT_SENT, &index, NULL))
            continue;
        redis_text(store->redis, site);
        redis_number(store->redis, GPOINTER_TO_UINT(count));
        redis_number(store->redis, store->settings->event_rate);
        g_ptr_array_add(asked, site);
    }
    redis_run(store->redis, NULL);
    for (unsigned i = 0; i < asked->len; i++) {
        const redisReply *wait_ms = redis_reply(store->redis, i, NULL);
        if (wait_ms && reply_number(wait_ms))
            return fail(error, ERROR_QUOTA,
                        "no event was published: the site %s is past its quota of events a second, "
                        "and may send again in %" G_GINT64_FORMAT " ms",
                        (char *)asked->pdata[i], reply_number(wait_ms));
    }
    return true;
}
