/* Built on librdkafka's simple consumer, which needs no group and so starts at once. */
#include "runtime/reader.h"

enum {
    PREFETCH_RECORDS = 40000,
    PREFETCH_BYTES = 16 * 1024 * 1024,
    SILENCE_US = 3 * G_USEC_PER_SEC,
    RETRY_US = 50000,
};

struct stretch {
    bool reading;
    int64_t end; /* the first offset that is not wanted */
};

struct reader {
    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *queue;
    char *name;
    int partition_count;
    struct stretch *stretches; /* one for each partition */
    KafkaPartitions *chosen;   /* by the last seek */
    int reading_count;
    rd_kafka_message_t *record;
    size_t taken_records, taken_bytes; /* since the fetchers were last woken */
    gint64 silent_since_us;            /* 0 while records come */
};

static rd_kafka_t *open_client(const struct settings *settings, GError **error)
{
    g_autofree char *records = g_strdup_printf("%d", PREFETCH_RECORDS);
    g_autofree char *kbytes = g_strdup_printf("%d", PREFETCH_BYTES / 1024);
    const char *const defaults[] = {
        /* clang-format off */
        "queued.min.messages", records,
        "queued.max.messages.kbytes", kbytes,
        "fetch.max.bytes", "2097152",
        /* A fetch that waits at a partition's end holds up the next seek. */
        "fetch.wait.max.ms", "50",
        "fetch.error.backoff.ms", "100",
        "enable.partition.eof", "true",
        "auto.offset.reset", "earliest",
        NULL,
        /* clang-format on */
    };
    return kafka_open(RD_KAFKA_CONSUMER, kafka_configure(settings, defaults, error), error);
}

Reader *reader_new(const struct settings *settings, enum topic topic, GError **error)
{
    g_autoptr(KafkaClient) client = open_client(settings, error);
    g_autofree char *name = kafka_topic_name(settings, topic);
    int count = client ? kafka_partition_count(client, name, error) : 0;
    if (count == 0)
        return NULL;
    Reader *reader = g_new0(Reader, 1);
    reader->topic = rd_kafka_topic_new(client, name, NULL);
    reader->queue = rd_kafka_queue_new(client);
    reader->client = g_steal_pointer(&client);
    reader->name = g_steal_pointer(&name);
    reader->partition_count = count;
    reader->stretches = g_new0(struct stretch, count);
    return reader;
}

static void stop_partition(Reader *reader, int partition)
{
    if (!reader->stretches[partition].reading)
        return;
    reader->stretches[partition].reading = false;
    reader->reading_count--;
    rd_kafka_consume_stop(reader->topic, partition);
}

static void stop_reading(Reader *reader)
{
    g_clear_pointer(&reader->record, rd_kafka_message_destroy);
    g_clear_pointer(&reader->chosen, rd_kafka_topic_partition_list_destroy);
    for (int partition = 0; partition < reader->partition_count; partition++)
        stop_partition(reader, partition);
}

void reader_free(Reader *reader)
{
    stop_reading(reader);
    rd_kafka_queue_destroy(reader->queue);
    rd_kafka_topic_destroy(reader->topic);
    kafka_close(reader->client);
    g_free(reader->stretches);
    g_free(reader->name);
    g_free(reader);
}

int reader_partition_count(const Reader *reader)
{
    return reader->partition_count;
}

bool reader_done(const Reader *reader)
{
    return reader->reading_count == 0;
}

static KafkaPartitions *choose(const Reader *reader, int partition, GError **error)
{
    if (partition < READER_ALL_PARTITIONS || partition >= reader->partition_count) {
        fail(error, ERROR_NOT_FOUND, "the topic %s has no partition %d", reader->name, partition);
        return NULL;
    }
    bool all = partition == READER_ALL_PARTITIONS;
    KafkaPartitions *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add_range(list, reader->name, all ? 0 : partition,
                                            all ? reader->partition_count - 1 : partition);
    return list;
}

static rd_kafka_resp_err_t ask_offsets(Reader *reader, KafkaPartitions *list, int64_t edge)
{
    for (int i = 0; i < list->cnt; i++) {
        list->elems[i].offset = edge;
        list->elems[i].err = RD_KAFKA_RESP_ERR_NO_ERROR;
    }
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(reader->client, list, KAFKA_TIMEOUT_MS);
    for (int i = 0; !code && i < list->cnt; i++) {
        code = list->elems[i].err;
        if (!code && edge < 0 && list->elems[i].offset < 0)
            code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    }
    return code;
}

/* The offsets at RD_KAFKA_OFFSET_BEGINNING, _END, or a time; a time after the last record's gives
 * _END. It waits for a new topic's or a new leader's first moments to pass. */
static KafkaPartitions *find_edges(Reader *reader, const KafkaPartitions *chosen, int64_t edge,
                                   GError **error)
{
    g_autoptr(KafkaPartitions) list = rd_kafka_topic_partition_list_copy(chosen);
    gint64 deadline_us = g_get_monotonic_time() + KAFKA_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;
    rd_kafka_resp_err_t code;
    while ((code = ask_offsets(reader, list, edge))) {
        if (g_get_monotonic_time() >= deadline_us) {
            kafka_fail(error, code, reader->name);
            return NULL;
        }
        g_usleep(RETRY_US);
    }
    return g_steal_pointer(&list);
}

bool reader_bounds(Reader *reader, int partition, int64_t *low, int64_t *high, GError **error)
{
    g_autoptr(KafkaPartitions) chosen = choose(reader, partition, error);
    g_autoptr(KafkaPartitions) lows =
        chosen ? find_edges(reader, chosen, RD_KAFKA_OFFSET_BEGINNING, error) : NULL;
    g_autoptr(KafkaPartitions) highs =
        lows ? find_edges(reader, chosen, RD_KAFKA_OFFSET_END, error) : NULL;
    if (!highs)
        return false;
    *low = lows->elems[0].offset;
    *high = highs->elems[0].offset;
    return true;
}

static bool start_partition(Reader *reader, int partition, int64_t start, int64_t end,
                            GError **error)
{
    if (start >= end)
        return true;
    if (rd_kafka_consume_start_queue(reader->topic, partition, start, reader->queue) != 0)
        return kafka_fail(error, rd_kafka_last_error(), reader->name);
    reader->stretches[partition] = (struct stretch){.reading = true, .end = end};
    reader->reading_count++;
    return true;
}

/* It starts at `offset`, but not before `edge`. */
static bool seek(Reader *reader, int partition, int64_t edge, int64_t offset, bool follow,
                 GError **error)
{
    stop_reading(reader);
    reader->silent_since_us = 0;
    reader->chosen = choose(reader, partition, error);
    g_autoptr(KafkaPartitions) highs =
        reader->chosen ? find_edges(reader, reader->chosen, RD_KAFKA_OFFSET_END, error) : NULL;
    g_autoptr(KafkaPartitions) lows =
        highs ? find_edges(reader, reader->chosen, edge, error) : NULL;
    if (!lows)
        return false;
    for (int i = 0; i < highs->cnt; i++) {
        int64_t high = highs->elems[i].offset;
        int64_t low = lows->elems[i].offset;
        bool is_tail = offset <= RD_KAFKA_OFFSET_TAIL_BASE;
        int64_t wanted = is_tail ? high - (RD_KAFKA_OFFSET_TAIL_BASE - offset) : offset;
        int64_t start = offset == RD_KAFKA_OFFSET_END || low < 0 ? high : MAX(wanted, low);
        if (!start_partition(reader, highs->elems[i].partition, MIN(start, high),
                             follow ? INT64_MAX : high, error))
            return false;
    }
    return true;
}

bool reader_seek(Reader *reader, int partition, int64_t offset, bool follow, GError **error)
{
    return seek(reader, partition, RD_KAFKA_OFFSET_BEGINNING, offset, follow, error);
}

bool reader_seek_time(Reader *reader, int64_t time_ms, bool follow, GError **error)
{
    return seek(reader, READER_ALL_PARTITIONS, MAX(time_ms, 0), 0, follow, error);
}

/* An idle topic and a dead broker are equally silent, so after a while we ask. */
static void check_silence(Reader *reader, GError **error)
{
    rd_kafka_poll(reader->client, 0);
    gint64 now_us = g_get_monotonic_time();
    if (reader->silent_since_us == 0)
        reader->silent_since_us = now_us;
    if (now_us - reader->silent_since_us < SILENCE_US)
        return;
    reader->silent_since_us = 0;
    g_autoptr(KafkaPartitions) ends G_GNUC_UNUSED =
        find_edges(reader, reader->chosen, RD_KAFKA_OFFSET_END, error);
}

static void count_taken(Reader *reader, const rd_kafka_message_t *record)
{
    reader->silent_since_us = 0;
    reader->taken_records++;
    reader->taken_bytes += record->len;
    if (reader->taken_records >= PREFETCH_RECORDS / 4 ||
        reader->taken_bytes >= PREFETCH_BYTES / 4) {
        reader->taken_records = reader->taken_bytes = 0;
        kafka_wake_fetchers(reader->client, reader->chosen);
    }
}

/* Whether the record is one for the caller. The offset just before a stretch's end may hold none,
 * after compaction or a transaction; then a later record or the partition's end shows it. */
static bool admit(Reader *reader, const rd_kafka_message_t *record)
{
    const struct stretch *stretch = &reader->stretches[record->partition];
    if (!stretch->reading)
        return false;
    bool wanted = !record->err && record->offset < stretch->end;
    if (record->err ? stretch->end != INT64_MAX : record->offset + 1 >= stretch->end)
        stop_partition(reader, record->partition);
    count_taken(reader, record);
    return wanted;
}

const rd_kafka_message_t *reader_next(Reader *reader, int timeout_ms, GError **error)
{
    while (!reader_done(reader)) {
        g_clear_pointer(&reader->record, rd_kafka_message_destroy);
        reader->record = rd_kafka_consume_queue(reader->queue, timeout_ms);
        if (!reader->record) {
            check_silence(reader, error);
            break;
        }
        if (reader->record->err && reader->record->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            kafka_fail(error, reader->record->err, reader->name);
            break;
        }
        if (admit(reader, reader->record))
            return reader->record;
    }
    return NULL;
}
