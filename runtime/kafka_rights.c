/* Tests the ACLs. A broker checks rights before anything else, so a request that it must refuse
 * anyway shows the rights by the kind of refusal, and changes nothing. */
#include "runtime/kafka.h"

enum { NO_SUCH_PARTITION = 1000000 };

/* A service writes to every topic, and reads these. */
static const enum topic read_topics[] = {TOPIC_EVENTS, TOPIC_STATE, TOPIC_ATTEMPTS, TOPIC_SERIES,
                                         TOPIC_REJECTED};

static void note_missing(GString *missing, const char *right, const char *name)
{
    g_autofree char *acl = g_strjoin(" ", right, name, NULL);
    if (!strstr(missing->str, acl))
        g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", acl);
}

bool kafka_fail_group(GError **error, const char *group)
{
    return fail(
        error, ERROR_FAILED,
        "Kafka refuses the consumer group %s, so no event is applied: allow Read on that group",
        group);
}

/* A commit needs Read on the group and on its topics. Kafka stores none for a partition that does
 * not exist. */
static void try_reading(const struct settings *settings, const char *group, GString *missing)
{
    rd_kafka_conf_t *conf = kafka_configure(settings, NULL, NULL);
    rd_kafka_conf_set(conf, "group.id", group, NULL, 0);
    g_autoptr(KafkaClient) client = kafka_open(RD_KAFKA_CONSUMER, conf, NULL);
    if (!client)
        return;
    g_autoptr(KafkaPartitions) offsets = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < G_N_ELEMENTS(read_topics); i++) {
        g_autofree char *name = kafka_topic_name(settings, read_topics[i]);
        rd_kafka_topic_partition_list_add(offsets, name, NO_SUCH_PARTITION)->offset = 0;
    }
    g_autoptr(KafkaQueue) answers = rd_kafka_queue_get_consumer(client);
    rd_kafka_commit_queue(client, offsets, answers, NULL, NULL);
    /* Without Describe on the group, the only sign is an error of the client's own. */
    for (;;) {
        g_autoptr(KafkaEvent) answer = rd_kafka_queue_poll(answers, KAFKA_TIMEOUT_MS);
        if (!answer)
            return;
        if (rd_kafka_event_error(answer) == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) {
            note_missing(missing, "Read on the group", group);
            return;
        }
        const KafkaPartitions *results = rd_kafka_event_topic_partition_list(answer);
        for (int i = 0; results && i < results->cnt; i++)
            if (results->elems[i].err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
                note_missing(missing, "Read on the topic", results->elems[i].topic);
        if (results)
            return;
    }
}

static void on_delivery(G_GNUC_UNUSED rd_kafka_t *client, const rd_kafka_message_t *record,
                        G_GNUC_UNUSED void *opaque)
{
    *(rd_kafka_resp_err_t *)record->_private = record->err;
}

/* Asks for two acknowledgements, which the protocol does not allow. */
static rd_kafka_t *open_refused_producer(const struct settings *settings, GError **error)
{
    static const char *const fixed[][2] = {{"enable.idempotence", "false"},
                                           {"acks", "2"},
                                           {"retries", "0"},
                                           {"message.timeout.ms", "5000"}};
    rd_kafka_conf_t *conf = kafka_configure(settings, NULL, error);
    if (!conf)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        rd_kafka_conf_set(conf, fixed[i][0], fixed[i][1], NULL, 0);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    return kafka_open(RD_KAFKA_PRODUCER, conf, error);
}

static rd_kafka_resp_err_t try_writing(rd_kafka_t *client, const struct settings *settings,
                                       enum topic topic, GString *missing)
{
    g_autofree char *name = kafka_topic_name(settings, topic);
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_UNKNOWN;
    /* This tells the client the topic's leaders at once, which saves a second. */
    kafka_partition_count(client, name, NULL);
    rd_kafka_producev(client, RD_KAFKA_V_TOPIC(name), RD_KAFKA_V_KEY("check", strlen("check")),
                      RD_KAFKA_V_OPAQUE(&code), RD_KAFKA_V_END);
    rd_kafka_flush(client, -1);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        note_missing(missing, "Write on the topic", name);
    return code;
}

bool kafka_check_rights(const struct settings *settings, GError **error)
{
    g_autoptr(KafkaClient) producer = open_refused_producer(settings, error);
    if (!producer)
        return false;
    g_autoptr(GString) missing = g_string_new(NULL);
    g_autofree char *ledger_group = g_strconcat(kafka_group(settings), ".ledger", NULL);
    try_reading(settings, kafka_group(settings), missing);
    if (settings->ledger)
        try_reading(settings, ledger_group, missing);
    /* A broker that is not Apache's might store the record. On the state topic it would be a
     * harmless tombstone, so the other topics are tried only once that one has refused it. */
    bool refuses = try_writing(producer, settings, TOPIC_STATE, missing) ==
                   RD_KAFKA_RESP_ERR_INVALID_REQUIRED_ACKS;
    for (enum topic topic = 0; refuses && topic < TOPIC_COUNT; topic++)
        if (topic != TOPIC_STATE)
            try_writing(producer, settings, topic, missing);
    return !missing->len || fail(error, ERROR_FAILED, "Rondo lacks these ACLs: %s", missing->str);
}
