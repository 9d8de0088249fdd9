/* The topics' names and shapes, and their creation. */
#include "runtime/kafka.h"

#include "runtime/log.h"

enum { CREATE_TIMEOUT_MS = 20000, APPEAR_POLL_US = 20000 };

typedef rd_kafka_event_t KafkaEvent;
typedef rd_kafka_queue_t KafkaQueue;
typedef rd_kafka_AdminOptions_t KafkaOptions;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaEvent, rd_kafka_event_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaQueue, rd_kafka_queue_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaOptions, rd_kafka_AdminOptions_destroy)

static const char *const suffixes[TOPIC_COUNT] = {
    [TOPIC_EVENTS] = "events", [TOPIC_ATTEMPTS] = "attempts",       [TOPIC_SERIES] = "series",
    [TOPIC_STATE] = "state",   [TOPIC_SUBMISSIONS] = "submissions", [TOPIC_REJECTED] = "rejected",
};

static const struct {
    const char *name, *value;
    bool state_only;
} configs[] = {
    {"max.message.bytes", "1048588"},
    {"cleanup.policy", "compact", true},
    /* Compaction skips the open segment. Without both, erased values could stay for ever. */
    {"max.compaction.lag.ms", "86400000", true},
    {"segment.ms", "86400000", true},
    /* A Redis snapshot up to a week old still learns what was deleted since. */
    {"delete.retention.ms", "604800000", true},
};

char *kafka_topic_name(const struct settings *settings, enum topic topic)
{
    return g_strconcat(settings->prefix, ".", suffixes[topic], NULL);
}

int kafka_topic_partitions(const struct settings *settings, enum topic topic)
{
    int count = (int)settings->partitions;
    return topic == TOPIC_STATE ? MIN(count, STATE_MAX_PARTITIONS) : count;
}

static rd_kafka_resp_err_t count_partitions(rd_kafka_t *client, const char *topic, int *count)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, topic, NULL);
    if (!handle)
        return rd_kafka_last_error();
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, handle, &metadata, KAFKA_TIMEOUT_MS);
    rd_kafka_topic_destroy(handle);
    if (code)
        return code;
    if (metadata->topic_cnt == 1) {
        code = metadata->topics[0].err;
        *count = metadata->topics[0].partition_cnt;
    }
    rd_kafka_metadata_destroy(metadata);
    return code || *count > 0 ? code : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
}

int kafka_partition_count(rd_kafka_t *client, const char *topic, GError **error)
{
    int count = 0;
    rd_kafka_resp_err_t code = count_partitions(client, topic, &count);
    return code ? kafka_fail(error, code, topic) : count;
}

static bool applies(size_t config, enum topic topic)
{
    return !configs[config].state_only || topic == TOPIC_STATE;
}

static KafkaOptions *options_new(rd_kafka_t *client, int timeout_ms)
{
    KafkaOptions *options = rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, NULL, 0);
    rd_kafka_AdminOptions_set_operation_timeout(options, timeout_ms, NULL, 0);
    return options;
}

static rd_kafka_NewTopic_t *plan_topic(const struct settings *settings, enum topic topic)
{
    enum { BROKERS_REPLICATION = -1 };
    g_autofree char *name = kafka_topic_name(settings, topic);
    rd_kafka_NewTopic_t *plan = rd_kafka_NewTopic_new(name, kafka_topic_partitions(settings, topic),
                                                      BROKERS_REPLICATION, NULL, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(configs); i++)
        if (applies(i, topic))
            rd_kafka_NewTopic_set_config(plan, configs[i].name, configs[i].value);
    return plan;
}

static bool fail_to_create(const struct settings *settings, const bool missing[TOPIC_COUNT],
                           const char *cause, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (int topic = 0; topic < TOPIC_COUNT; topic++) {
        if (!missing[topic])
            continue;
        g_autofree char *name = kafka_topic_name(settings, topic);
        g_string_append_printf(list, "%s%s (%d partitions", list->len ? ", " : "", name,
                               kafka_topic_partitions(settings, topic));
        for (size_t i = 0; i < G_N_ELEMENTS(configs); i++)
            if (applies(i, topic))
                g_string_append_printf(list, " %s=%s", configs[i].name, configs[i].value);
        g_string_append_c(list, ')');
    }
    return fail(error, ERROR_FAILED,
                "Kafka does not let Rondo create its topics (%s). Create these, and let Rondo read "
                "and write them: %s",
                cause, list->str);
}

static bool is_refusal(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION || code == RD_KAFKA_RESP_ERR_INVALID_CONFIG ||
           code == RD_KAFKA_RESP_ERR_INVALID_PARTITIONS ||
           code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION ||
           code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
}

static bool check_creation(const struct settings *settings, const bool missing[TOPIC_COUNT],
                           KafkaEvent *answer, GError **error)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(answer);
    const char *cause = rd_kafka_event_error_string(answer);
    size_t count = 0;
    const rd_kafka_topic_result_t **results =
        code ? NULL : rd_kafka_CreateTopics_result_topics(answer, &count);
    for (size_t i = 0; i < count; i++) {
        rd_kafka_resp_err_t result = rd_kafka_topic_result_error(results[i]);
        if (!result) {
            log_info("created the topic %s", rd_kafka_topic_result_name(results[i]));
        } else if (result != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
            code = result;
            cause = rd_kafka_topic_result_error_string(results[i]) ?: rd_kafka_err2str(result);
        }
    }
    if (is_refusal(code))
        return fail_to_create(settings, missing, cause, error);
    return !code || fail(error, ERROR_UNAVAILABLE, "cannot create the topics yet: %s", cause);
}

static bool create_topics(rd_kafka_t *client, const struct settings *settings,
                          const bool missing[TOPIC_COUNT], GError **error)
{
    rd_kafka_NewTopic_t *plans[TOPIC_COUNT];
    size_t count = 0;
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        if (missing[topic])
            plans[count++] = plan_topic(settings, topic);
    if (count == 0)
        return true;
    g_autoptr(KafkaQueue) answers = rd_kafka_queue_new(client);
    g_autoptr(KafkaOptions) options = options_new(client, CREATE_TIMEOUT_MS);
    rd_kafka_CreateTopics(client, plans, count, options, answers);
    rd_kafka_NewTopic_destroy_array(plans, count);
    g_autoptr(KafkaEvent) answer = rd_kafka_queue_poll(answers, -1);
    return check_creation(settings, missing, answer, error);
}

/* A topic that we may not see counts as missing: the attempt to create it then says what to do. */
static bool find_missing(rd_kafka_t *client, const struct settings *settings,
                         bool missing[TOPIC_COUNT], GError **error)
{
    for (int topic = 0; topic < TOPIC_COUNT; topic++) {
        g_autofree char *name = kafka_topic_name(settings, topic);
        int count = 0;
        rd_kafka_resp_err_t code = count_partitions(client, name, &count);
        missing[topic] = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || is_refusal(code);
        if (code && !missing[topic])
            return kafka_fail(error, code, name);
    }
    return true;
}

/* The brokers hear of a new topic a moment after the controller has answered. */
static bool await_topic(rd_kafka_t *client, const struct settings *settings, enum topic topic,
                        GError **error)
{
    g_autofree char *name = kafka_topic_name(settings, topic);
    gint64 deadline_us = g_get_monotonic_time() + CREATE_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;
    int count = 0;
    rd_kafka_resp_err_t code;
    while ((code = count_partitions(client, name, &count)) && g_get_monotonic_time() < deadline_us)
        g_usleep(APPEAR_POLL_US);
    return !code || kafka_fail(error, code, name);
}

static bool check_policy(const char *topic, const rd_kafka_ConfigResource_t *resource,
                         GError **error)
{
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(entries[i]) ?: "";
        if (g_str_equal(rd_kafka_ConfigEntry_name(entries[i]), "cleanup.policy") &&
            !g_str_equal(value, "compact"))
            return fail(error, ERROR_FAILED,
                        "the topic %s has cleanup.policy=%s, so Kafka would drop what rebuilds "
                        "Redis. Change it: kafka-configs.sh --alter --topic %s --add-config "
                        "cleanup.policy=compact",
                        topic, value, topic);
    }
    return true;
}

static bool check_compacted(rd_kafka_t *client, const struct settings *settings, GError **error)
{
    g_autofree char *name = kafka_topic_name(settings, TOPIC_STATE);
    g_autoptr(KafkaQueue) answers = rd_kafka_queue_new(client);
    g_autoptr(KafkaOptions) options = options_new(client, KAFKA_TIMEOUT_MS);
    rd_kafka_ConfigResource_t *asked = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name);
    rd_kafka_DescribeConfigs(client, &asked, 1, options, answers);
    rd_kafka_ConfigResource_destroy(asked);
    g_autoptr(KafkaEvent) answer = rd_kafka_queue_poll(answers, -1);

    rd_kafka_resp_err_t code = rd_kafka_event_error(answer);
    if (code)
        return kafka_fail(error, code, name);
    size_t count;
    const rd_kafka_ConfigResource_t **resources =
        rd_kafka_DescribeConfigs_result_resources(answer, &count);
    code = count == 1 ? rd_kafka_ConfigResource_error(resources[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (is_refusal(code)) {
        log_warning("Kafka does not say whether %s has cleanup.policy=compact, as it must: %s",
                    name, rd_kafka_err2str(code));
        return true;
    }
    return code ? kafka_fail(error, code, name) : check_policy(name, resources[0], error);
}

/* The broker of `rondo dev` keeps no configuration, and has no controller to say so. */
static bool is_built_in(rd_kafka_t *client)
{
    char *cluster = rd_kafka_clusterid(client, 0);
    bool built_in = cluster && g_str_has_prefix(cluster, "mockCluster");
    rd_kafka_mem_free(client, cluster);
    return built_in;
}

bool kafka_ensure_topics(const struct settings *settings, GError **error)
{
    g_autoptr(KafkaClient) client =
        kafka_open(RD_KAFKA_PRODUCER, kafka_configure(settings, NULL, error), error);
    bool missing[TOPIC_COUNT] = {0};
    if (!client || !find_missing(client, settings, missing, error) ||
        !create_topics(client, settings, missing, error))
        return false;
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        if (missing[topic] && !await_topic(client, settings, topic, error))
            return false;
    return missing[TOPIC_STATE] || is_built_in(client) || check_compacted(client, settings, error);
}
