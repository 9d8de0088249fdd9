/* The topics' names and shapes, and their creation. */
#include "runtime/kafka.h"

#include "runtime/log.h"

enum { CREATE_TIMEOUT_MS = 20000, APPEAR_POLL_US = 20000, SAFE_REPLICAS = 3 };

static const char *const suffixes[TOPIC_COUNT] = {
    [TOPIC_EVENTS] = "events", [TOPIC_ATTEMPTS] = "attempts",       [TOPIC_SERIES] = "series",
    [TOPIC_STATE] = "state",   [TOPIC_SUBMISSIONS] = "submissions", [TOPIC_REJECTED] = "rejected",
};

static const struct config {
    const char *name, *value;
    bool state_only;
    int least_replicas;
    bool essential; /* without any other, Rondo still works */
} configs[] = {
    {"max.message.bytes", "1048588"},
    {"min.insync.replicas", "2", .least_replicas = SAFE_REPLICAS},
    {"cleanup.policy", "compact", true, .essential = true},
    /* Compaction skips the open segment. Without both, erased values could stay for ever. */
    {"max.compaction.lag.ms", "86400000", true},
    {"segment.ms", "86400000", true},
    /* A Redis snapshot up to a week old still learns what was deleted since. */
    {"delete.retention.ms", "604800000", true},
};

enum { CONFIG_COUNT = G_N_ELEMENTS(configs) };

/* The topics that are to be created. */
struct plan {
    const struct settings *settings;
    int replicas;
    bool missing[TOPIC_COUNT];
    bool forbidden[CONFIG_COUNT];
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

static bool applies(const struct plan *plan, size_t config, enum topic topic)
{
    return (!configs[config].state_only || topic == TOPIC_STATE) && !plan->forbidden[config] &&
           plan->replicas >= configs[config].least_replicas;
}

static int wanted_replicas(const struct settings *settings, const struct rd_kafka_metadata *cluster)
{
    return settings->replication ? (int)settings->replication
                                 : CLAMP(cluster->broker_cnt, 1, SAFE_REPLICAS);
}

static KafkaOptions *options_new(rd_kafka_t *client, int timeout_ms)
{
    KafkaOptions *options = rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, NULL, 0);
    rd_kafka_AdminOptions_set_operation_timeout(options, timeout_ms, NULL, 0);
    return options;
}

static rd_kafka_NewTopic_t *describe_topic(const struct plan *plan, enum topic topic)
{
    g_autofree char *name = kafka_topic_name(plan->settings, topic);
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(
        name, kafka_topic_partitions(plan->settings, topic), plan->replicas, NULL, 0);
    for (size_t i = 0; i < CONFIG_COUNT; i++)
        if (applies(plan, i, topic))
            rd_kafka_NewTopic_set_config(wanted, configs[i].name, configs[i].value);
    return wanted;
}

static bool fail_to_create(const struct plan *plan, const char *cause, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (int topic = 0; topic < TOPIC_COUNT; topic++) {
        if (!plan->missing[topic])
            continue;
        g_autofree char *name = kafka_topic_name(plan->settings, topic);
        g_string_append_printf(list, "%s%s (%d partitions", list->len ? ", " : "", name,
                               kafka_topic_partitions(plan->settings, topic));
        for (size_t i = 0; i < CONFIG_COUNT; i++)
            if (applies(plan, i, topic))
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

/* Drops the settings that a refusal names or, if it names none, all that are not essential.
 * Returns whether there were any left to drop. */
static bool drop_forbidden(struct plan *plan, const char *cause)
{
    bool dropped = false;
    for (int any = 0; any <= 1 && !dropped; any++) {
        for (size_t i = 0; i < CONFIG_COUNT; i++) {
            if (configs[i].essential || !applies(plan, i, TOPIC_STATE) ||
                !(any || strstr(cause, configs[i].name)))
                continue;
            log_warning("Kafka refuses a topic (%s), so Rondo tries without %s=%s", cause,
                        configs[i].name, configs[i].value);
            dropped = plan->forbidden[i] = true;
        }
    }
    return dropped;
}

/* Gives the error of the whole request, or of the last topic that failed. */
static rd_kafka_resp_err_t read_creation(KafkaEvent *answer, const char **cause)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(answer);
    *cause = rd_kafka_event_error_string(answer);
    size_t count = 0;
    const rd_kafka_topic_result_t **results =
        code ? NULL : rd_kafka_CreateTopics_result_topics(answer, &count);
    for (size_t i = 0; i < count; i++) {
        rd_kafka_resp_err_t result = rd_kafka_topic_result_error(results[i]);
        if (!result) {
            log_info("created the topic %s", rd_kafka_topic_result_name(results[i]));
        } else if (result != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
            code = result;
            *cause = rd_kafka_topic_result_error_string(results[i]) ?: rd_kafka_err2str(result);
        }
    }
    return code;
}

static KafkaEvent *ask_to_create(rd_kafka_t *client, const struct plan *plan)
{
    rd_kafka_NewTopic_t *wanted[TOPIC_COUNT];
    size_t count = 0;
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        if (plan->missing[topic])
            wanted[count++] = describe_topic(plan, topic);
    g_autoptr(KafkaQueue) answers = rd_kafka_queue_new(client);
    g_autoptr(KafkaOptions) options = options_new(client, CREATE_TIMEOUT_MS);
    rd_kafka_CreateTopics(client, wanted, count, options, answers);
    rd_kafka_NewTopic_destroy_array(wanted, count);
    return rd_kafka_queue_poll(answers, -1);
}

static bool create_topics(rd_kafka_t *client, struct plan *plan, GError **error)
{
    if (!memchr(plan->missing, true, sizeof plan->missing))
        return true;
    const struct rd_kafka_metadata *cluster = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, NULL, &cluster, KAFKA_TIMEOUT_MS);
    if (code)
        return kafka_fail(error, code, "");
    plan->replicas = wanted_replicas(plan->settings, cluster);
    rd_kafka_metadata_destroy(cluster);
    for (;;) {
        g_autoptr(KafkaEvent) answer = ask_to_create(client, plan);
        const char *cause = NULL;
        code = read_creation(answer, &cause);
        bool for_settings =
            code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION || code == RD_KAFKA_RESP_ERR_INVALID_CONFIG;
        if (for_settings && drop_forbidden(plan, cause))
            continue;
        if (is_refusal(code))
            return fail_to_create(plan, cause, error);
        return !code || fail(error, ERROR_UNAVAILABLE, "cannot create the topics yet: %s", cause);
    }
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

/* One setting of a topic, which the caller frees. It stays NULL unless the result is 0. */
static rd_kafka_resp_err_t read_config(rd_kafka_t *client, const char *topic, const char *name,
                                       char **value)
{
    g_autoptr(KafkaQueue) answers = rd_kafka_queue_new(client);
    g_autoptr(KafkaOptions) options = options_new(client, KAFKA_TIMEOUT_MS);
    rd_kafka_ConfigResource_t *asked = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_DescribeConfigs(client, &asked, 1, options, answers);
    rd_kafka_ConfigResource_destroy(asked);
    g_autoptr(KafkaEvent) answer = rd_kafka_queue_poll(answers, -1);

    rd_kafka_resp_err_t code = rd_kafka_event_error(answer);
    if (code)
        return code;
    size_t count;
    const rd_kafka_ConfigResource_t **resources =
        rd_kafka_DescribeConfigs_result_resources(answer, &count);
    code = count == 1 ? rd_kafka_ConfigResource_error(resources[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (code)
        return code;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resources[0], &count);
    for (size_t i = 0; i < count && !*value; i++)
        if (g_str_equal(rd_kafka_ConfigEntry_name(entries[i]), name))
            *value = g_strdup(rd_kafka_ConfigEntry_value(entries[i]));
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static bool check_compacted(rd_kafka_t *client, const struct settings *settings, GError **error)
{
    g_autofree char *name = kafka_topic_name(settings, TOPIC_STATE);
    g_autofree char *policy = NULL;
    rd_kafka_resp_err_t code = read_config(client, name, "cleanup.policy", &policy);
    if (is_refusal(code))
        log_warning("Kafka does not say whether %s has cleanup.policy=compact, as it must: %s",
                    name, rd_kafka_err2str(code));
    else if (code)
        return kafka_fail(error, code, name);
    return !policy || g_str_equal(policy, "compact") ||
           fail(
               error, ERROR_FAILED,
               "the topic %s has cleanup.policy=%s, so Kafka would drop what rebuilds Redis. "
               "Change it: kafka-configs.sh --alter --topic %s --add-config cleanup.policy=compact",
               name, policy, name);
}

char *kafka_replication_warning(rd_kafka_t *client, const struct settings *settings)
{
    g_autofree char *name = kafka_topic_name(settings, TOPIC_STATE);
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, name, NULL);
    const struct rd_kafka_metadata *cluster = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, handle, &cluster, KAFKA_TIMEOUT_MS);
    rd_kafka_topic_destroy(handle);
    if (code)
        return NULL;
    int wanted = wanted_replicas(settings, cluster);
    int replicas = INT_MAX;
    for (int i = 0; cluster->topic_cnt == 1 && i < cluster->topics->partition_cnt; i++)
        replicas = MIN(replicas, cluster->topics->partitions[i].replica_cnt);
    rd_kafka_metadata_destroy(cluster);
    if (replicas < wanted)
        return g_strdup_printf("%s has %d of the %d replicas that it should: add them with "
                               "kafka-reassign-partitions.sh",
                               name, replicas, wanted);
    g_autofree char *in_sync = NULL;
    if (replicas >= SAFE_REPLICAS)
        read_config(client, name, "min.insync.replicas", &in_sync);
    if (g_strcmp0(in_sync, "1") != 0)
        return NULL;
    return g_strdup_printf("%s has min.insync.replicas=1, so one broker may hold the only copy of "
                           "a write: set it to 2 with kafka-configs.sh",
                           name);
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
    struct plan plan = {settings};
    if (!client || !find_missing(client, settings, plan.missing, error) ||
        !create_topics(client, &plan, error))
        return false;
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        if (plan.missing[topic] && !await_topic(client, settings, topic, error))
            return false;
    return plan.missing[TOPIC_STATE] || is_built_in(client) ||
           check_compacted(client, settings, error);
}
