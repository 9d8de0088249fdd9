/* An idempotent producer keeps the order through retries. After anything worse than a timeout it is
 * replaced by a new one, which also forgets what it knew of topics that may have been re-created.
 */
#include "sinks/publisher.h"

#include "runtime/clock.h"

#include "runtime/log.h"

enum {
    /* librdkafka looks for expired records once a second. */
    EXPIRY_SLACK_MS = 2000,
    FULL_QUEUE_WAIT_MS = 2,
    FLUSH_STEP_MS = 200,
    QUOTA_WARNING_GAP_US = 60 * G_USEC_PER_SEC,
};

struct publisher {
    const struct settings *settings;
    int timeout_ms;
    publisher_wait_fn *keep_waiting; /* NULL if a quota counts against the timeout */
    void *context;
    gint64 throttled_until_us, warned_us;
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

/* Over a quota, a broker answers and then ignores the connection for this long. */
static void on_throttle(G_GNUC_UNUSED rd_kafka_t *client, G_GNUC_UNUSED const char *broker,
                        G_GNUC_UNUSED int32_t broker_id, int pause_ms, void *opaque)
{
    Publisher *publisher = opaque;
    gint64 now_us = g_get_monotonic_time();
    if (pause_ms <= 0)
        return;
    publisher->throttled_until_us =
        MAX(publisher->throttled_until_us, now_us + pause_ms * G_TIME_SPAN_MILLISECOND);
    if (!publisher->warned_us || now_us - publisher->warned_us > QUOTA_WARNING_GAP_US) {
        publisher->warned_us = now_us;
        log_warning("a quota of Kafka's delays records by %d ms; see producer_byte_rate", pause_ms);
    }
}

static bool is_throttled(const Publisher *publisher)
{
    return publisher->keep_waiting && g_get_monotonic_time() < publisher->throttled_until_us;
}

/* Whether a wait that began at `since_us` may go on. */
static bool may_wait(const Publisher *publisher, gint64 since_us)
{
    gint64 patience_us = publisher->timeout_ms * G_TIME_SPAN_MILLISECOND;
    if (!publisher->keep_waiting)
        return g_get_monotonic_time() <
               since_us + patience_us + EXPIRY_SLACK_MS * G_TIME_SPAN_MILLISECOND;
    gint64 now_us = g_get_monotonic_time();
    bool throttled = now_us < publisher->throttled_until_us + patience_us;
    return (throttled && publisher->keep_waiting(publisher->context)) ||
           now_us < since_us + patience_us;
}

static bool open_client(Publisher *publisher, GError **error)
{
    g_autofree char *timeout_ms =
        g_strdup_printf("%d", publisher->keep_waiting ? 0 : publisher->timeout_ms);
    const char *const defaults[] = {
        /* clang-format off */
        "enable.idempotence", "true",
        "partitioner", "murmur2_random", /* as Java's producer */
        "message.timeout.ms", timeout_ms,
        "linger.ms", "20", /* a flush does not wait for it */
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
    rd_kafka_conf_set_throttle_cb(conf, on_throttle);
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
    return publisher_new_patient(settings, timeout_ms, NULL, NULL, error);
}

Publisher *publisher_new_patient(const struct settings *settings, int timeout_ms,
                                 publisher_wait_fn *keep_waiting, void *context, GError **error)
{
    g_autoptr(Publisher) publisher = g_new0(Publisher, 1);
    publisher->keep_waiting = keep_waiting;
    publisher->context = context;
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

static bool user_chose_compression(const struct settings *settings)
{
    for (const char *const *pair = settings->kafka_properties; *pair; pair++)
        if (g_str_has_prefix(*pair, "compression.codec=") ||
            g_str_has_prefix(*pair, "compression.type="))
            return true;
    return false;
}

static bool open_topic(Publisher *publisher, enum topic topic, GError **error)
{
    if (publisher->topics[topic].handle)
        return true;
    if (!publisher->client && !open_client(publisher, error))
        return false;
    for (gint64 since_us = g_get_monotonic_time();
         is_throttled(publisher) && may_wait(publisher, since_us);)
        rd_kafka_poll(publisher->client, FLUSH_STEP_MS);
    /* The handle is made first, so that the metadata request below also tells it its leaders. */
    g_autofree char *name = kafka_topic_name(publisher->settings, topic);
    /* Only Rondo reads the state topic. The others stay plain, as kafkajs cannot read LZ4. */
    rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(publisher->client);
    if (topic == TOPIC_STATE && !user_chose_compression(publisher->settings))
        rd_kafka_topic_conf_set(conf, "compression.codec", "lz4", NULL, 0);
    rd_kafka_topic_t *handle = rd_kafka_topic_new(publisher->client, name, conf);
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
        RD_KAFKA_V_TIMESTAMP(record->time_ms ?: clock_now_ms()), RD_KAFKA_V_END);
}

/* After a failure nothing more is sent, so that no record overtakes one that was dropped. */
void publisher_add(Publisher *publisher, const struct publication *record)
{
    if (publisher->failure || !open_topic(publisher, record->topic, &publisher->failure))
        return;
    gint64 since_us = 0;
    rd_kafka_resp_err_t code;
    while ((code = produce(publisher, record)) == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        since_us = since_us ?: g_get_monotonic_time();
        rd_kafka_flush(publisher->client, FULL_QUEUE_WAIT_MS);
        if (publisher->failure || !may_wait(publisher, since_us)) {
            code = RD_KAFKA_RESP_ERR__TIMED_OUT;
            break;
        }
    }
    if (code)
        note_failure(publisher, code, rd_kafka_topic_name(publisher->topics[record->topic].handle));
}

bool publisher_flush(Publisher *publisher, GError **error)
{
    gint64 since_us = g_get_monotonic_time();
    while (publisher->client && !publisher->broken &&
           rd_kafka_flush(publisher->client, FLUSH_STEP_MS) != 0)
        if (!may_wait(publisher, since_us))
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
