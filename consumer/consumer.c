#include "consumer/consumer.h"

#include "consumer/appliers.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"

enum {
    POLL_MS = 100,
    RETRY_MS = 100,
    /* A shard without events of its own learns this often how far the partitions have been read.
     * Its watermark lags by as much. */
    ALL_SHARDS_US = 400 * 1000,
    PROBE_US = 100 * 1000,
    LEAVE_US = 10 * 1000 * 1000,
    ALL_SHARDS = (1U << SHARD_COUNT) - 1,
    LOOK_US = 3 * 1000 * 1000,
    /* If a re-created partition is as long as the old one, Kafka reports nothing. So an idle
     * partition's last record is compared this often. */
    VERIFY_US = 15 * 1000 * 1000,
};

static const char *const KAFKA_DEFAULTS[] = {
    /* clang-format off */
    "session.timeout.ms", "10000",
    "heartbeat.interval.ms", "500",
    "topic.metadata.refresh.interval.ms", "2000", /* runs wait for a new partition's events */
    "fetch.wait.max.ms", "50",
    "fetch.max.bytes", "4194304",
    "queued.min.messages", "20000",
    "queued.max.messages.kbytes", "8192",
    NULL,
    /* clang-format on */
};

struct consumer {
    const struct settings *settings;
    Store *store;
    rd_kafka_t *client;
    char *topic;
    Batch *batch;
    Appliers *appliers;
    /* librdkafka reports a missing ACL only once, so it is kept until a record or an assignment
     * shows that it has been granted. */
    rd_kafka_resp_err_t denial;

    /* From the last rebalance, until the loop has taken it up. */
    bool reassigned;
    KafkaPartitions *assignment;
    bool is_fetching; /* librdkafka has been given this assignment */
    GPtrArray *partitions;

    /* A shard that fails is left out, so that the others go on. Once it is back, the partitions are
     * read again from its positions. */
    unsigned usable_shards;
    GError *shard_failure; /* the last, until every shard is usable */
    int64_t probe_us, usable_us;
    bool subscribed;

    struct traffic traffic;
    struct kafka_progress progress;
    int64_t all_shards_us, found_us;
    struct trouble trouble;
};

/* Fetching starts once the positions are read, which may have to wait for Redis. */
static const KafkaPartitions *on_rebalance(void *context, const KafkaPartitions *partitions,
                                           bool assigned)
{
    struct consumer *consumer = context;
    if (stop_requested())
        return NULL;
    rd_kafka_topic_partition_list_destroy(consumer->assignment);
    consumer->assignment = rd_kafka_topic_partition_list_copy(partitions);
    consumer->reassigned = true;
    consumer->is_fetching = false;
    consumer->denial = assigned ? RD_KAFKA_RESP_ERR_NO_ERROR : consumer->denial;
    return NULL;
}

static rd_kafka_message_t *poll_kafka(struct consumer *consumer, int wait_ms)
{
    rd_kafka_message_t *message =
        kafka_poll_member(consumer->client, wait_ms, on_rebalance, consumer);
    if (!message)
        return NULL;
    rd_kafka_resp_err_t code = message->err;
    if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        consumer->denial = code;
    else if (!code || code == RD_KAFKA_RESP_ERR__PARTITION_EOF)
        consumer->denial = RD_KAFKA_RESP_ERR_NO_ERROR;
    return message;
}

/* Replaces the client that it has, if any, and starts outside the group. */
static bool connect_kafka(struct consumer *consumer, GError **error)
{
    const struct settings *settings = consumer->settings;
    rd_kafka_t *client = kafka_open_member(settings, kafka_group(settings), KAFKA_DEFAULTS, error);
    if (!client)
        return false;
    kafka_close(consumer->client);
    consumer->client = client;
    g_clear_pointer(&consumer->assignment, rd_kafka_topic_partition_list_destroy);
    consumer->assignment = rd_kafka_topic_partition_list_new(0);
    consumer->reassigned = true;
    consumer->is_fetching = consumer->subscribed = false;
    return true;
}

static void leave_shards_out(struct consumer *consumer, unsigned shards, GError *cause)
{
    consumer->usable_shards &= ~shards;
    g_clear_error(&consumer->shard_failure);
    consumer->shard_failure = cause;
}

static void finish_batches(struct consumer *consumer)
{
    GError *cause = NULL;
    unsigned failed = appliers_finish(consumer->appliers, &cause);
    if (failed)
        leave_shards_out(consumer, failed, cause);
}

static void probe_shards(struct consumer *consumer)
{
    int64_t now_us = g_get_monotonic_time();
    if (consumer->usable_shards == ALL_SHARDS || now_us < consumer->probe_us)
        return;
    consumer->probe_us = now_us + PROBE_US;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        if (consumer->usable_shards >> shard & 1)
            continue;
        g_autoptr(Txn) empty = txn_new(consumer->store, shard, TXN_PACED);
        GError *cause = NULL;
        if (txn_commit(empty, &cause)) {
            consumer->usable_shards |= 1U << shard;
            consumer->reassigned = true;
        } else {
            leave_shards_out(consumer, 1U << shard, cause);
        }
    }
    if (consumer->usable_shards == ALL_SHARDS)
        g_clear_error(&consumer->shard_failure);
}

/* A member without a Redis to write to would keep its partitions from those that have one. */
static bool join_or_leave_group(struct consumer *consumer, GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    if (consumer->usable_shards)
        consumer->usable_us = now_us;
    bool belongs = consumer->usable_us && now_us - consumer->usable_us < LEAVE_US;
    if (belongs == consumer->subscribed)
        return true;
    g_autoptr(KafkaPartitions) topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, consumer->topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = belongs ? rd_kafka_subscribe(consumer->client, topics)
                                       : rd_kafka_unsubscribe(consumer->client);
    if (code)
        return kafka_fail(error, code, consumer->topic);
    consumer->subscribed = belongs;
    return true;
}

/* Forgets what was read, and goes on from the stored positions. */
static bool take_up_assignment(struct consumer *consumer, GError **error)
{
    KafkaPartitions *assignment = consumer->assignment;
    batch_free(consumer->batch);
    consumer->batch = batch_new();
    g_ptr_array_set_size(consumer->partitions, 0);
    int count =
        assignment->cnt ? kafka_partition_count(consumer->client, consumer->topic, error) : 0;
    if (*error)
        return false;
    for (int i = 0; i < assignment->cnt; i++) {
        struct partition *partition = g_new0(struct partition, 1);
        g_ptr_array_add(consumer->partitions, partition);
        partition->id = assignment->elems[i].partition;
        partition->count = count;
        g_snprintf(partition->name, sizeof partition->name, "%d", partition->id);
        if (!partition_load(partition, consumer->store, consumer->usable_shards, error)) {
            consumer->usable_shards = 0; /* the next probe finds out which one failed */
            return false;
        }
        if (consumer->is_fetching)
            continue;
        assignment->elems[i].offset = partition->seek_to;
        partition->seek_to = RD_KAFKA_OFFSET_INVALID;
    }
    /* librdkafka aborts if it is assigned partitions twice in quick succession. So that is done
     * once for each rebalance, and from then on the consumer seeks. */
    bool assigns = assignment->cnt && !consumer->is_fetching;
    rd_kafka_resp_err_t code = assigns ? rd_kafka_assign(consumer->client, assignment) : 0;
    consumer->is_fetching = !code;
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
    finish_batches(consumer);
    return partition_reset(partition, consumer->store, consumer->usable_shards, error);
}

static bool fail_with(const struct consumer *consumer, rd_kafka_resp_err_t code, GError **error)
{
    return code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED
               ? kafka_fail_group(error, kafka_group(consumer->settings))
               : kafka_fail(error, code, consumer->topic);
}

/* Takes the message over. */
static bool take_message(struct consumer *consumer, rd_kafka_message_t *message, GError **error)
{
    rd_kafka_resp_err_t code = message->err;
    if (code && code != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        rd_kafka_message_destroy(message);
        return fail_with(consumer, code, error);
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
        rd_kafka_message_t *message = poll_kafka(consumer, wait_ms);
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

static void apply(struct consumer *consumer)
{
    int64_t now_us = g_get_monotonic_time();
    bool all_shards = now_us >= consumer->all_shards_us || stop_requested();
    bool has_backlog = batch_is_full(consumer->batch);
    unsigned shards =
        all_shards && consumer->partitions->len ? ALL_SHARDS : batch_shards(consumer->batch);
    batch_close(consumer->batch, consumer->partitions);
    appliers_add(consumer->appliers, consumer->batch, shards & consumer->usable_shards);
    consumer->batch = batch_new();
    /* Only in a backlog is the next batch read while this one is applied. */
    if (all_shards || !has_backlog)
        finish_batches(consumer);
    if (!all_shards)
        return;
    consumer->all_shards_us = now_us + ALL_SHARDS_US;
    if (consumer->usable_shards == ALL_SHARDS)
        commit_for_lag_tools(consumer);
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

static bool replace_stuck_client(struct consumer *consumer, GError **error)
{
    g_autoptr(KafkaPartitions) awaited = rd_kafka_topic_partition_list_new(0);
    for (unsigned i = 0; i < consumer->partitions->len; i++) {
        const struct partition *partition = consumer->partitions->pdata[i];
        rd_kafka_topic_partition_list_add(awaited, consumer->topic, partition->id)->offset =
            partition_awaited_offset(partition);
    }
    if (kafka_progress_check(&consumer->progress, consumer->client, awaited, error))
        return true;
    connect_kafka(consumer, NULL);
    return false;
}

/* Returns false if it could not read, with an error unless no shard is usable. */
static bool do_pass(struct consumer *consumer, GError **error)
{
    probe_shards(consumer);
    if (consumer->reassigned)
        finish_batches(consumer);
    if (!join_or_leave_group(consumer, error) || !consumer->usable_shards ||
        (consumer->reassigned && !take_up_assignment(consumer, error))) {
        /* A member that stops polling is dropped from the group. */
        rd_kafka_message_t *message = poll_kafka(consumer, 0);
        if (message)
            rd_kafka_message_destroy(message);
        consumer->reassigned = true;
        return false;
    }
    if (!gather(consumer, error))
        return false;
    if (consumer->reassigned)
        return true;
    bool checks = !batch_is_full(consumer->batch) && kafka_progress_is_due(&consumer->progress);
    apply(consumer);
    return look_for_topic(consumer, error) &&
           (!checks || stop_requested() || replace_stuck_client(consumer, error));
}

static void consume(struct consumer *consumer)
{
    for (bool last = false; !last;) {
        g_autoptr(GError) error = NULL;
        last = stop_requested();
        bool has_read = do_pass(consumer, &error);
        if (consumer->denial && !error)
            fail_with(consumer, consumer->denial, &error);
        const GError *trouble = error ?: consumer->shard_failure;
        if (has_read && !trouble) {
            metrics_beat(ROLE_CONSUMER);
            log_trouble_over(&consumer->trouble);
        }
        /* Every shard is closed for a moment at the start. If it stays so, the keeper logs why. */
        if (trouble && !error_is(trouble, ERROR_REBUILDING) && !error_is(trouble, ERROR_CONFLICT))
            log_trouble(&consumer->trouble, trouble);
        if (!has_read)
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
                                .partitions = partitions,
                                .trouble.subject = "consumer"};
    consumer.appliers = store ? appliers_new(settings, error) : NULL;
    bool connected = consumer.appliers && connect_kafka(&consumer, error);
    if (connected)
        consume(&consumer);
    g_clear_pointer(&consumer.appliers, appliers_free);
    batch_free(consumer.batch);
    g_clear_error(&consumer.shard_failure);
    g_clear_pointer(&consumer.assignment, rd_kafka_topic_partition_list_destroy);
    kafka_progress_clear(&consumer.progress);
    kafka_close(consumer.client);
    return connected;
}
