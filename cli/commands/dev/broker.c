#include "cli/commands/dev/dev.h"

#include "runtime/kafka.h"

#include <librdkafka/rdkafka_mock.h>

struct dev_broker {
    rd_kafka_t *host; /* a cluster lives in a client, which itself connects nowhere */
    rd_kafka_mock_cluster_t *cluster;
};

DevBroker *dev_broker_start(const struct settings *settings, GError **error)
{
    const struct settings nowhere = {.kafka = "", .kafka_properties = (const char *const[]){NULL}};
    g_autoptr(DevBroker) broker = g_new0(DevBroker, 1);
    broker->host = kafka_open(RD_KAFKA_PRODUCER, kafka_configure(&nowhere, NULL, error), error);
    if (!broker->host)
        return NULL;
    broker->cluster = rd_kafka_mock_cluster_new(broker->host, 1);
    if (!broker->cluster) {
        fail(error, ERROR_FAILED, "the built-in broker cannot listen on loopback");
        return NULL;
    }
    /* It does not answer requests to create topics. */
    for (int topic = 0; topic < TOPIC_COUNT; topic++) {
        g_autofree char *name = kafka_topic_name(settings, topic);
        rd_kafka_mock_topic_create(broker->cluster, name, kafka_topic_partitions(settings, topic),
                                   1);
    }
    return g_steal_pointer(&broker);
}

const char *dev_broker_address(const DevBroker *broker)
{
    return rd_kafka_mock_cluster_bootstraps(broker->cluster);
}

void dev_broker_stop(DevBroker *broker)
{
    g_clear_pointer(&broker->cluster, rd_kafka_mock_cluster_destroy);
    kafka_close(broker->host);
    g_free(broker);
}
