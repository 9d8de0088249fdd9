/* An idempotent producer keeps the order through retries. After anything worse than a timeout it is
 * replaced by a new one, which also forgets what it knew of topics that may have been re-created.
 */
#include "sinks/publisher.h"

enum {
    /* librdkafka looks for expired records once a second. */
    EXPIRY_SLACK_MS = 2000,
    FULL_QUEUE_WAIT_MS = 2,
};

struct publisher {
    const struct settings *settings;
    int timeout_ms;
    rd_kafka_t *client; /* NULL from a failure until the next record */
    struct {
        rd_kafka_topic_t *handle; /* NULL until its first record */
        int partition_count;
    } topics[TOPIC_COUNT];
    GArray *state_offsets; /* of int64_t, by partition */
    GError *failure;       /* the first since the last flush */
    bool broken;           /* the client must be replaced */
};

static void note_failure(Publisher *publisher, rd_kafka_resp_err_t code, const char *topic)
{
    /* After a fatal error, each record says only that it was dropped. */
    code = rd_kafka_fatal_error(publisher->client, NULL, 0) ?: code;
    if (!publisher->failure)
        kafka_fail(&publisher->failure, code, topic);
    if (code != RD_KAFKA_RESP_ERR__MSG_TIMED_OUT)
        publisher->broken = true;
}

static void on_delivery(G_GNUC_UNUSED rd_kafka_t *client, const rd_kafka_message_t *record,
                        void *opaque)
{
    Publisher *publisher = opaque;
    if (record->err) {
        note_failure(publisher, record->err, rd_kafka_topic_name(record->rkt));
    } else if (record->rkt == publisher->topics[TOPIC_STATE].handle && record->offset >= 0) {
        if (publisher->state_offsets->len <= (guint)record->partition)
            g_array_set_size(publisher->state_offsets, record->partition + 1);
        g_array_index(publisher->state_offsets, int64_t, record->partition) = record->offset + 1;
    }
}

static bool open_client(Publisher *publisher, GError **error)
{
    g_autofree char *timeout_ms = g_strdup_printf("%d", publisher->timeout_ms);
    const char *const defaults[] = {
        /* clang-format off */
        "enable.idempotence", "true",
        "partitioner", "murmur2_random", /* as Java's producer */
        "message.timeout.ms", timeout_ms,
        "linger.ms", "20", /* a flush does not wait for it */
        "compression.codec", "lz4",
        "queue.buffering.max.messages", "20000",
        "queue.buffering.max.kbytes", "6144",
        "topic.metadata.propagation.max.ms", "2000",
        NULL,
        /* clang-format on */
    };
    rd_kafka_conf_t *conf = kafka_configure(publisher->settings, defaults, error);
    if (!conf)
        return false;
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    rd_kafka_conf_set_opaque(conf, publisher);
    publisher->client = kafka_open(RD_KAFKA_PRODUCER, conf, error);
    return publisher->client != NULL;
}

static void close_client(Publisher *publisher)
{
    if (!publisher->client)
        return;
    rd_kafka_purge(publisher->client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                          RD_KAFKA_PURGE_F_NON_BLOCKING);
    rd_kafka_flush(publisher->client, EXPIRY_SLACK_MS);
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        g_clear_pointer(&publisher->topics[topic].handle, rd_kafka_topic_destroy);
    g_clear_pointer(&publisher->client, kafka_close);
    g_array_set_size(publisher->state_offsets, 0);
    publisher->broken = false;
}

Publisher *publisher_new(const struct settings *settings, int timeout_ms, GError **error)
{
    g_autoptr(Publisher) publisher = g_new0(Publisher, 1);
    publisher->settings = settings;
    publisher->timeout_ms = timeout_ms;
    publisher->state_offsets = g_array_new(false, true, sizeof(int64_t));
    return open_client(publisher, error) ? g_steal_pointer(&publisher) : NULL;
}

void publisher_free(Publisher *publisher)
{
    close_client(publisher);
    g_array_unref(publisher->state_offsets);
    g_clear_error(&publisher->failure);
    g_free(publisher);
}

static bool open_topic(Publisher *publisher, enum topic topic, GError **error)
{
    if (publisher->topics[topic].handle)
        return true;
    if (!publisher->client && !open_client(publisher, error))
        return false;
    /* The handle is made first, so that the metadata request below also tells it its leaders. */
    g_autofree char *name = kafka_topic_name(publisher->settings, topic);
    rd_kafka_topic_t *handle = rd_kafka_topic_new(publisher->client, name, NULL);
    if (!handle)
        return kafka_fail(error, rd_kafka_last_error(), name);
    int count = kafka_partition_count(publisher->client, name, error);
    if (count == 0) {
        rd_kafka_topic_destroy(handle);
        return false;
    }
    publisher->topics[topic].handle = handle;
    publisher->topics[topic].partition_count = count;
    return true;
}

static rd_kafka_resp_err_t produce(Publisher *publisher, const struct publication *record)
{
    int partition = record->partition == PARTITION_BY_KEY
                        ? RD_KAFKA_PARTITION_UA
                        : record->partition % publisher->topics[record->topic].partition_count;
    return rd_kafka_producev(
        publisher->client, RD_KAFKA_V_RKT(publisher->topics[record->topic].handle),
        RD_KAFKA_V_PARTITION(partition), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_KEY(record->key, record->key_size),
        RD_KAFKA_V_VALUE((void *)record->value, record->value_size),
        RD_KAFKA_V_TIMESTAMP(record->time_ms), RD_KAFKA_V_END);
}

/* After a failure nothing more is sent, so that no record overtakes one that was dropped. */
void publisher_add(Publisher *publisher, const struct publication *record)
{
    if (publisher->failure || !open_topic(publisher, record->topic, &publisher->failure))
        return;
    gint64 deadline_us = 0;
    rd_kafka_resp_err_t code;
    while ((code = produce(publisher, record)) == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        gint64 now_us = g_get_monotonic_time();
        deadline_us = deadline_us ?: now_us + publisher->timeout_ms * G_TIME_SPAN_MILLISECOND;
        rd_kafka_flush(publisher->client, FULL_QUEUE_WAIT_MS);
        if (publisher->failure || now_us > deadline_us) {
            code = RD_KAFKA_RESP_ERR__TIMED_OUT;
            break;
        }
    }
    if (code)
        note_failure(publisher, code, rd_kafka_topic_name(publisher->topics[record->topic].handle));
}

bool publisher_flush(Publisher *publisher, GError **error)
{
    if (publisher->client && !publisher->broken &&
        rd_kafka_flush(publisher->client, publisher->timeout_ms + EXPIRY_SLACK_MS) != 0)
        note_failure(publisher, RD_KAFKA_RESP_ERR__TIMED_OUT, "");
    if (!publisher->failure)
        return true;
    if (publisher->broken)
        close_client(publisher);
    g_propagate_error(error, g_steal_pointer(&publisher->failure));
    return false;
}

int64_t publisher_state_offset(const Publisher *publisher, int partition)
{
    if (publisher->state_offsets->len == 0)
        return 0;
    guint index = partition % publisher->topics[TOPIC_STATE].partition_count;
    return index < publisher->state_offsets->len
               ? g_array_index(publisher->state_offsets, int64_t, index)
               : 0;
}
