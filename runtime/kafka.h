/* Kafka clients with Rondo's defaults, and the topics. The user's -X properties come last. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

#include <librdkafka/rdkafka.h>

enum topic {
    TOPIC_EVENTS,
    TOPIC_ATTEMPTS,
    TOPIC_SERIES,
    TOPIC_STATE,
    TOPIC_SUBMISSIONS,
    TOPIC_REJECTED,
    TOPIC_COUNT,
};

/* "rondo.events". The caller frees it. */
char *kafka_topic_name(const struct settings *settings, enum topic topic);

/* Whether librdkafka takes the property. ERROR_USAGE offers the nearest name. */
bool kafka_check_property(const char *name, const char *value, GError **error);

/* A configuration that logs through ours. `defaults` is a NULL-terminated list of names and
 * values, or NULL. kafka_open takes the result over, even when it fails. */
rd_kafka_conf_t *kafka_configure(const struct settings *settings, const char *const *defaults,
                                 GError **error);
rd_kafka_t *kafka_open(rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error);

/* Closes and frees a client, but gives up after a few seconds: a close can hang. */
void kafka_close(rd_kafka_t *client);

/* Creates the missing topics. Where it may not, ERROR_FAILED says what to create. */
bool kafka_ensure_topics(const struct settings *settings, GError **error);

/* The topic's number of partitions, or 0 with an error. */
int kafka_partition_count(rd_kafka_t *client, const char *topic, GError **error);
