#include "scheduler/store/outbox.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "scheduler/store/scripts.h"

enum { ENTRIES_PER_READ = 16 };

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
