#include "scheduler/recovery/watermark.h"

#include "proto/codec.h"
#include "runtime/hash.h"
#include "runtime/kafka.h"
#include "runtime/log.h"
#include "runtime/stop.h"
#include "scheduler/recovery/owner.h"

enum {
    PAUSE_MS = 200,
    SAMPLE_COUNT = WATERMARK_SLACK_MS / PAUSE_MS, /* an older sample would let nothing be claimed */
    COMPLAIN_AFTER_MS = 2 * WATERMARK_SLACK_MS,
};

/* Where the partitions ended, no earlier than these times on the shards' clocks. */
struct sample {
    int64_t times_ms[SHARD_COUNT];
    KafkaPartitions *ends;
};

struct watch {
    Store *store;
    rd_kafka_t *client;
    char *topic;
    Publisher *publisher;
    struct sample samples[SAMPLE_COUNT]; /* newest first */
};

static struct watermark positions_of(Arena *arena, const redisReply *table)
{
    enum { MAX_PARTITIONS = 100000 }; /* against a damaged field name */
    size_t count = 1;
    for (size_t i = 0; i < table->elements; i += 2)
        count = MAX(count, (size_t)CLAMP(reply_number(table->element[i]), 0, MAX_PARTITIONS) + 1);
    struct stored_position *positions = ARENA_ARRAY(arena, struct stored_position, count);
    memset(positions, 0, count * sizeof *positions);
    for (size_t i = 0; i + 1 < table->elements; i += 2) {
        const redisReply *bytes = table->element[i + 1];
        const Position *position =
            codec_decode_stored(arena, &position__descriptor, bytes->str, bytes->len, NULL);
        size_t partition = (size_t)reply_number(table->element[i]);
        if (position && partition < count)
            positions[partition] = (struct stored_position){
                position->offset, hash_bytes(bytes->str, bytes->len) + partition};
    }
    return (struct watermark){positions, count};
}

static void read_positions(Store *store, Arena *arena, struct watermark *watermarks)
{
    size_t indexes[SHARD_COUNT];
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        indexes[shard] = store_command(store, shard, "HGETALL", kind_word(KIND_POSITION), NULL);
    redis_run(store->redis, NULL);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        const redisReply *table = redis_reply(store->redis, indexes[shard], NULL);
        watermarks[shard] = table ? positions_of(arena, table) : (struct watermark){0};
    }
}

static int64_t offset_at(const struct watermark *watermark, int32_t partition)
{
    return (size_t)partition < watermark->count ? watermark->positions[partition].offset : 0;
}

static KafkaPartitions *read_ends(const struct watch *watch, GError **error)
{
    int count = kafka_partition_count(watch->client, watch->topic, error);
    if (!count)
        return NULL;
    g_autoptr(KafkaPartitions) ends = rd_kafka_topic_partition_list_new(count);
    for (int i = 0; i < count; i++)
        rd_kafka_topic_partition_list_add(ends, watch->topic, i);
    rd_kafka_resp_err_t code = kafka_read_ends(watch->client, ends, WATERMARK_SLACK_MS);
    if (!code)
        return g_steal_pointer(&ends);
    kafka_fail(error, code, watch->topic);
    return NULL;
}

/* The positions were read before the ends. One that lies beyond its end therefore belongs to a
 * topic that has since been re-created, and says nothing about the events in the new one. */
static void mark_old_positions(struct watermark *watermark, const KafkaPartitions *ends)
{
    for (const rd_kafka_topic_partition_t *end = ends->elems; end < ends->elems + ends->cnt; end++)
        if (end->offset && offset_at(watermark, end->partition) > end->offset)
            watermark->positions[end->partition].is_of_old_topic = true;
}

static bool has_reached(const struct watermark *watermark, const KafkaPartitions *ends)
{
    for (const rd_kafka_topic_partition_t *end = ends->elems; end < ends->elems + ends->cnt; end++)
        if (offset_at(watermark, end->partition) < end->offset)
            return false;
    return true;
}

/* Its time is that of the newest sample that the shard has reached. */
static void judge_positions(const struct watch *watch, unsigned shard, struct watermark *watermark)
{
    if (!watermark->positions)
        return;
    mark_old_positions(watermark, watch->samples[0].ends);
    for (size_t i = 0; i < SAMPLE_COUNT && watch->samples[i].ends && !watermark->time_ms; i++)
        if (has_reached(watermark, watch->samples[i].ends))
            watermark->time_ms = watch->samples[i].times_ms[shard];
}

static void add_sample(struct watch *watch, const struct sample *sample)
{
    struct sample *samples = watch->samples;
    g_clear_pointer(&samples[SAMPLE_COUNT - 1].ends, rd_kafka_topic_partition_list_destroy);
    memmove(samples + 1, samples, (SAMPLE_COUNT - 1) * sizeof *samples);
    samples[0] = *sample;
}

/* Returns how far the slowest open shard is behind. */
static int64_t do_pass(struct watch *watch, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    struct sample sample = {0};
    struct watermark watermarks[SHARD_COUNT];
    /* This comes first, since a quota can make it take seconds. */
    bool is_owner = owner_announce(watch->store, watch->publisher, error);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        sample.times_ms[shard] = store_now_ms(watch->store, shard);
    read_positions(watch->store, arena, watermarks);
    if (is_owner)
        sample.ends = read_ends(watch, error);
    else if (error_is(*error, ERROR_UNAVAILABLE))
        kafka_ensure_topics(watch->store->settings, NULL);
    if (sample.ends)
        add_sample(watch, &sample);
    for (unsigned shard = 0; shard < SHARD_COUNT && sample.ends; shard++)
        judge_positions(watch, shard, &watermarks[shard]);
    rd_kafka_poll(watch->client, 0);
    return watermarks_move(watch->store, watermarks);
}

static bool is_running(G_GNUC_UNUSED void *context)
{
    return !stop_requested();
}

static rd_kafka_t *open_client(const struct settings *settings, GError **error)
{
    /* These versions corrupt their memory if a topic in their cache has been re-created. So there
     * what one pass has learned is forgotten before the next, which costs some idle time. */
    bool must_forget = rd_kafka_version() >= 0x02040000 && rd_kafka_version() < 0x020a0000;
    const char *const defaults[] = {
        /* clang-format off */
        /* An event behind an open transaction has been acknowledged too, and must be waited for. */
        "isolation.level", "read_uncommitted",
        must_forget ? "metadata.max.age.ms" : NULL, "100",
        NULL,
        /* clang-format on */
    };
    return kafka_open(RD_KAFKA_CONSUMER, kafka_configure(settings, defaults, error), error);
}

bool watermark_run(const struct settings *settings, GError **error)
{
    g_autoptr(Store) store = store_new(settings, error);
    g_autoptr(KafkaClient) client = store ? open_client(settings, error) : NULL;
    g_autoptr(Publisher) publisher =
        client ? publisher_new_patient(settings, WATERMARK_SLACK_MS, is_running, NULL, error)
               : NULL;
    if (!publisher)
        return false;
    g_autofree char *topic = kafka_topic_name(settings, TOPIC_EVENTS);
    struct watch watch = {store, client, topic, publisher};
    struct trouble trouble = {.subject = "sending"};
    int64_t started_ms = g_get_monotonic_time() / 1000;
    do {
        g_autoptr(GError) cause = NULL;
        int64_t behind_ms = do_pass(&watch, &cause);
        if (behind_ms <= WATERMARK_SLACK_MS)
            log_trouble_over(&trouble);
        /* After a downtime the consumers need a moment, which is not worth a warning. */
        if (MIN(behind_ms, g_get_monotonic_time() / 1000 - started_ms) <= COMPLAIN_AFTER_MS)
            continue;
        if (!cause)
            fail(&cause, ERROR_UNAVAILABLE,
                 "nothing is sent until a consumer has applied the events that wait in Kafka");
        log_trouble(&trouble, cause);
    } while (stop_sleep(PAUSE_MS));
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        g_clear_pointer(&watch.samples[i].ends, rd_kafka_topic_partition_list_destroy);
    return true;
}
