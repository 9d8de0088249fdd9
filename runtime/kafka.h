/* Kafka clients with Rondo's defaults, and the topics. The user's -X properties come last. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

#include <librdkafka/rdkafka.h>

typedef rd_kafka_topic_partition_list_t KafkaPartitions;

enum topic {
    TOPIC_EVENTS,
    TOPIC_ATTEMPTS,
    TOPIC_SERIES,
    TOPIC_STATE,
    TOPIC_SUBMISSIONS,
    TOPIC_REJECTED,
    TOPIC_COUNT,
};

enum {
    KAFKA_TIMEOUT_MS = 5000,   /* for one question to the brokers */
    STATE_MAX_PARTITIONS = 16, /* one for each shard */
};

/* "rondo.events". The caller frees it. */
char *kafka_topic_name(const struct settings *settings, enum topic topic);

/* Whether librdkafka takes the property. ERROR_USAGE offers the nearest name. */
bool kafka_check_property(const char *name, const char *value, GError **error);

/* A configuration that logs through ours. `defaults` is a NULL-terminated list of names and
 * values, or NULL. kafka_open takes the result over, even when it fails, and passes a NULL on. */
rd_kafka_conf_t *kafka_configure(const struct settings *settings, const char *const *defaults,
                                 GError **error);
rd_kafka_t *kafka_open(rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error);

/* Closes and frees a client, but gives up after a few seconds: a close can hang. Its last
 * callbacks run on another thread, and after a hang they may outlive this call. NULL is allowed. */
void kafka_close(rd_kafka_t *client);

/* Sets `error` from librdkafka's code, and returns false. What waiting may mend, such as a missing
 * topic, is ERROR_UNAVAILABLE. */
bool kafka_fail(GError **error, rd_kafka_resp_err_t code, const char *topic);

/* Before 2.2, librdkafka stops fetching for a second whenever its prefetch queue fills. A consumer
 * avoids that by calling this each time it has taken a quarter of the queue's limit. */
void kafka_wake_fetchers(rd_kafka_t *client, const KafkaPartitions *partitions);

/* How many partitions Rondo gives the topic. */
int kafka_topic_partitions(const struct settings *settings, enum topic topic);

/* Creates the missing topics. Where it may not, ERROR_FAILED says what to create; likewise
 * what to change, if the state topic is not compacted. */
bool kafka_ensure_topics(const struct settings *settings, GError **error);

/* Why the state topic could be lost with one broker, or NULL. The caller frees it. */
char *kafka_replication_warning(rd_kafka_t *client, const struct settings *settings);

/* The consumers' group: the prefix, unless group.id is set. */
const char *kafka_group(const struct settings *settings);

/* A consumer for `group`, whose caller subscribes it and stores the offsets. */
rd_kafka_t *kafka_open_member(const struct settings *settings, const char *group,
                              const char *const *defaults, GError **error);

/* Is told a member's partitions after a rebalance. `assigned` is false, and the list empty, when
 * the old ones are taken away. Returns those that are to be fetched now, with their offsets, or
 * NULL. */
typedef const KafkaPartitions *kafka_rebalance_fn(void *context, const KafkaPartitions *partitions,
                                                  bool assigned);

/* A member's next record or error, or NULL. It calls `on_rebalance` if there has been one. */
rd_kafka_message_t *kafka_poll_member(rd_kafka_t *client, int wait_ms,
                                      kafka_rebalance_fn *on_rebalance, void *context);

/* Says that the group refuses Rondo, and which ACL it lacks. */
bool kafka_fail_group(GError **error, const char *group);

/* Tries the rights that a service needs, with requests that change nothing. ERROR_FAILED lists
 * those that are missing. The topics must exist. */
bool kafka_check_rights(const struct settings *settings, GError **error);

/* The topic's number of partitions, or 0 with an error. */
int kafka_partition_count(rd_kafka_t *client, const char *topic, GError **error);

/* Sets each partition's offset to its end. */
rd_kafka_resp_err_t kafka_read_ends(rd_kafka_t *client, KafkaPartitions *partitions,
                                    int timeout_ms);

/* Notices a consumer that gets nothing from a partition which has records for it. From 2.1 on,
 * librdkafka keeps the leader epoch of a topic that is re-created. The broker then refuses its
 * fetches for good, and it reports nothing. Only a new client helps. */
struct kafka_progress {
    int64_t checked_us;
    KafkaPartitions *waiting; /* the offsets that were not at an end then */
};
bool kafka_progress_is_due(const struct kafka_progress *progress);
/* For a consumer that has taken all that its client had. `awaited` has the next offset of each
 * partition. Returns false if the client must be replaced. */
bool kafka_progress_check(struct kafka_progress *progress, rd_kafka_t *client,
                          const KafkaPartitions *awaited, GError **error);
void kafka_progress_clear(struct kafka_progress *progress);

typedef rd_kafka_t KafkaClient;
typedef rd_kafka_event_t KafkaEvent;
typedef rd_kafka_queue_t KafkaQueue;
typedef rd_kafka_AdminOptions_t KafkaOptions;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaEvent, rd_kafka_event_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaQueue, rd_kafka_queue_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaOptions, rd_kafka_AdminOptions_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaClient, kafka_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaPartitions, rd_kafka_topic_partition_list_destroy)
