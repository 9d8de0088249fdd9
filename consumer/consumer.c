#include "consumer/consumer.h"

#include "consumer/batch.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"

enum {
    POLL_MS = 100,
    RETRY_MS = 100,
    ALL_SHARDS_US = 1000 * 1000,
    LOOK_US = 3 * 1000 * 1000,
    /* If a re-created partition is as long as the old one, Kafka reports nothing. So an idle
     * partition's last record is compared this often. */
    VERIFY_US = 15 * 1000 * 1000,
};

static const char *const KAFKA_DEFAULTS[] = {
    /* clang-format off */
    "session.timeout.ms", "10000",
    "heartbeat.interval.ms", "500",
    "fetch.wait.max.ms", "50",
    "fetch.max.bytes", "4194304",
    "queued.min.messages", "20000",
    "queued.max.messages.kbytes", "8192",
    NULL,
    /* clang-format on */
};

/* Positions would go wrong without these, so they are set after the user's -X. */
static const char *const KAFKA_FIXED[] = {
    /* clang-format off */
    "enable.auto.commit", "false",
    "enable.auto.offset.store", "false",
    "auto.offset.reset", "earliest",
    "enable.partition.eof", "true",
    "partition.assignment.strategy", "roundrobin",
    NULL,
    /* clang-format on */
};

struct consumer {
    const struct settings *settings;
    Store *store;
    rd_kafka_t *client;
    char *topic;
    Batch *batch;

    /* From the last rebalance, until the loop has taken it up. */
    bool reassigned;
    KafkaPartitions *assignment;
    GPtrArray *partitions;

    struct traffic traffic;
    int64_t all_shards_us, found_us;
    struct trouble trouble;
};

static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t code,
                         rd_kafka_topic_partition_list_t *partitions, void *opaque)
{
    struct consumer *consumer = opaque;
    /* Fetching starts once the positions are read, which may have to wait for Redis. */
    g_autoptr(KafkaPartitions) none = rd_kafka_topic_partition_list_new(0);
    bool assigned = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    rd_kafka_assign(client, assigned ? none : NULL);
    if (stop_requested())
        return; /* a close that hangs may outlive the consumer */
    rd_kafka_topic_partition_list_destroy(consumer->assignment);
    consumer->assignment = rd_kafka_topic_partition_list_copy(assigned ? partitions : none);
    consumer->reassigned = true;
}

static bool connect_kafka(struct consumer *consumer, GError **error)
{
    rd_kafka_conf_t *conf = kafka_configure(consumer->settings, KAFKA_DEFAULTS, error);
    if (!conf)
        return false;
    char problem[256];
    for (const char *const *pair = KAFKA_FIXED; *pair; pair += 2)
        rd_kafka_conf_set(conf, pair[0], pair[1], problem, sizeof problem);
    size_t size = 0;
    if (rd_kafka_conf_get(conf, "group.id", NULL, &size) != RD_KAFKA_CONF_OK)
        rd_kafka_conf_set(conf, "group.id", consumer->settings->prefix, problem, sizeof problem);
    rd_kafka_conf_set_opaque(conf, consumer);
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    consumer->client = kafka_open(RD_KAFKA_CONSUMER, conf, error);
    if (!consumer->client)
        return false;
    rd_kafka_poll_set_consumer(consumer->client);

    g_autoptr(KafkaPartitions) topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, consumer->topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(consumer->client, topics);
    return !code || kafka_fail(error, code, consumer->topic);
}

/* Forgets what was read, and goes on from the stored positions. */
static bool take_up_assignment(struct consumer *consumer, GError **error)
{
    KafkaPartitions *assignment = consumer->assignment;
    batch_clear(consumer->batch);
    g_ptr_array_set_size(consumer->partitions, 0);
    for (int i = 0; i < assignment->cnt; i++) {
        struct partition *partition = g_new0(struct partition, 1);
        g_ptr_array_add(consumer->partitions, partition);
        partition->id = assignment->elems[i].partition;
        g_snprintf(partition->name, sizeof partition->name, "%d", partition->id);
        if (!partition_load(partition, consumer->store, error))
            return false;
        assignment->elems[i].offset = partition->seek_to;
        partition->seek_to = RD_KAFKA_OFFSET_INVALID;
    }
    rd_kafka_resp_err_t code = assignment->cnt ? rd_kafka_assign(consumer->client, assignment) : 0;
    consumer->reassigned = code != 0;
    return !code || kafka_fail(error, code, consumer->topic);
}

static struct partition *find_partition(const struct consumer *consumer, int32_t id)
{
    for (unsigned i = 0; i < consumer->partitions->len; i++) {
        struct partition *partition = consumer->partitions->pdata[i];
        if (partition->id == id)
            return partition;
    }
    return NULL;
}

/* A seek that fails, as before the first fetch, is tried again on the next pass. */
static void seek_partitions(const struct consumer *consumer)
{
    g_autoptr(KafkaPartitions) seeks = rd_kafka_topic_partition_list_new(0);
    for (unsigned i = 0; i < consumer->partitions->len; i++) {
        struct partition *partition = consumer->partitions->pdata[i];
        if (partition->received_us && g_get_monotonic_time() - partition->received_us > VERIFY_US)
            partition_verify(partition);
        if (partition->seek_to != RD_KAFKA_OFFSET_INVALID)
            rd_kafka_topic_partition_list_add(seeks, consumer->topic, partition->id)->offset =
                partition->seek_to;
    }
    rd_kafka_error_t *failure =
        seeks->cnt ? rd_kafka_seek_partitions(consumer->client, seeks, KAFKA_TIMEOUT_MS) : NULL;
    for (int i = 0; i < seeks->cnt && !failure; i++)
        if (!seeks->elems[i].err)
            find_partition(consumer, seeks->elems[i].partition)->seek_to = RD_KAFKA_OFFSET_INVALID;
    if (failure)
        rd_kafka_error_destroy(failure);
}

/* Transactions and compaction leave gaps too. Only what lay before the topic's start is lost. */
static void check_gap(struct consumer *consumer, struct partition *partition)
{
    int64_t low = 0, high = 0;
    rd_kafka_get_watermark_offsets(consumer->client, consumer->topic, partition->id, &low, &high);
    if (low > partition->reached.offset)
        batch_add_loss(consumer->batch, partition, low);
}

static bool restart_partition(struct consumer *consumer, struct partition *partition,
                              GError **error)
{
    log_warning(
        "partition %d of %s is not the one that was read before, and is read from its start",
        partition->id, consumer->topic);
    consumer->reassigned = true;
    return partition_reset(partition, consumer->store, error);
}

/* Takes the message over. */
static bool take_message(struct consumer *consumer, rd_kafka_message_t *message, GError **error)
{
    rd_kafka_resp_err_t code = message->err;
    if (code && code != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        rd_kafka_message_destroy(message);
        return kafka_fail(error, code, consumer->topic);
    }
    struct partition *partition = find_partition(consumer, message->partition);
    traffic_note(&consumer->traffic);
    enum finding finding =
        partition ? partition_check(partition, &consumer->traffic, message) : FINDING_NOTHING;
    if (finding == FINDING_GAP)
        check_gap(consumer, partition);
    if (finding == FINDING_GAP || finding == FINDING_NEXT)
        partition_pass(partition, message);
    if ((finding == FINDING_GAP || finding == FINDING_NEXT) && !code)
        batch_add(consumer->batch, partition, message);
    else
        rd_kafka_message_destroy(message);
    return finding != FINDING_NEW_TOPIC || restart_partition(consumer, partition, error);
}

static bool gather(struct consumer *consumer, GError **error)
{
    seek_partitions(consumer);
    for (int wait_ms = POLL_MS; !batch_is_full(consumer->batch); wait_ms = 0) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer->client, wait_ms);
        if (message && consumer->reassigned)
            rd_kafka_message_destroy(message);
        else if (message && !take_message(consumer, message, error))
            return false;
        if (!message || consumer->reassigned)
            return true;
    }
    kafka_wake_fetchers(consumer->client, consumer->assignment);
    return true;
}

static void commit_for_lag_tools(const struct consumer *consumer)
{
    g_autoptr(KafkaPartitions) offsets = rd_kafka_topic_partition_list_new(0);
    for (unsigned i = 0; i < consumer->partitions->len; i++) {
        struct partition *partition = consumer->partitions->pdata[i];
        if (partition->committed != partition->reached.offset)
            rd_kafka_topic_partition_list_add(offsets, consumer->topic, partition->id)->offset =
                partition->committed = partition->reached.offset;
    }
    if (offsets->cnt)
        rd_kafka_commit(consumer->client, offsets, true);
}

static bool apply(struct consumer *consumer, GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    bool all_shards = now_us >= consumer->all_shards_us || stop_requested();
    const GPtrArray *partitions = consumer->partitions;
    if (!partitions->len || (!all_shards && batch_is_empty(consumer->batch)))
        return true;
    if (!batch_apply(consumer->batch, consumer->store, (struct partition **)partitions->pdata,
                     partitions->len, all_shards, error)) {
        consumer->reassigned |= error_is(*error, ERROR_REBUILDING);
        consumer->all_shards_us = 0;
        return false;
    }
    batch_clear(consumer->batch);
    if (all_shards) {
        consumer->all_shards_us = now_us + ALL_SHARDS_US;
        commit_for_lag_tools(consumer);
    }
    return true;
}

/* A consumer gets no error from a topic that is gone, or from brokers that are away. */
static bool look_for_topic(struct consumer *consumer, GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us - MAX(consumer->traffic.last_us, consumer->found_us) < LOOK_US || stop_requested())
        return true;
    if (!kafka_partition_count(consumer->client, consumer->topic, NULL) &&
        !kafka_ensure_topics(consumer->settings, error))
        return false;
    consumer->found_us = now_us;
    return true;
}

static bool do_pass(struct consumer *consumer, GError **error)
{
    if (consumer->reassigned && !take_up_assignment(consumer, error)) {
        /* A member that stops polling is dropped from the group. */
        rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer->client, 0);
        if (message)
            rd_kafka_message_destroy(message);
        return false;
    }
    return gather(consumer, error) && (consumer->reassigned || apply(consumer, error)) &&
           look_for_topic(consumer, error);
}

static void consume(struct consumer *consumer)
{
    for (bool last = false; !last;) {
        g_autoptr(GError) error = NULL;
        last = stop_requested();
        if (do_pass(consumer, &error)) {
            metrics_beat(ROLE_CONSUMER);
            log_trouble_over(&consumer->trouble);
            continue;
        }
        /* Every shard is closed for a moment at the start. If it stays so, the keeper logs why. */
        if (!error_is(error, ERROR_REBUILDING) && !error_is(error, ERROR_CONFLICT))
            log_trouble(&consumer->trouble, error);
        stop_sleep(RETRY_MS);
    }
}

bool consumer_run(const struct settings *settings, GError **error)
{
    g_autoptr(Store) store = store_new(settings, error);
    g_autofree char *topic = kafka_topic_name(settings, TOPIC_EVENTS);
    g_autoptr(GPtrArray) partitions = g_ptr_array_new_with_free_func(g_free);
    struct consumer consumer = {settings,
                                store,
                                NULL,
                                topic,
                                batch_new(),
                                .assignment = rd_kafka_topic_partition_list_new(0),
                                .partitions = partitions,
                                .trouble.subject = "consumer"};
    bool connected = store && connect_kafka(&consumer, error);
    if (connected)
        consume(&consumer);
    batch_free(consumer.batch);
    rd_kafka_topic_partition_list_destroy(consumer.assignment);
    kafka_close(consumer.client);
    return connected;
}
