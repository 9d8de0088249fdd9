/* Publishes records to Rondo's topics, in order within a partition. One thread owns it. */
#pragma once

#include "runtime/kafka.h"

typedef struct publisher Publisher;

enum { PARTITION_BY_KEY = -1 };

struct publication {
    enum topic topic;
    int partition; /* taken modulo the topic's count, or PARTITION_BY_KEY */
    const void *key;
    size_t key_size;
    const void *value; /* NULL for a tombstone */
    size_t value_size;
    int64_t time_ms; /* 0 for now */
};

/* A record that Kafka has not taken within `timeout_ms` fails the next flush. */
Publisher *publisher_new(const struct settings *settings, int timeout_ms, GError **error);

/* The same, but the time during which a quota holds records back does not count, for sending them
 * again would only add to the load. `keep_waiting` is called often meanwhile, and can end the wait.
 */
typedef bool publisher_wait_fn(void *context);
Publisher *publisher_new_patient(const struct settings *settings, int timeout_ms,
                                 publisher_wait_fn *keep_waiting, void *context, GError **error);

void publisher_free(Publisher *publisher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Publisher, publisher_free)

/* Copies the record. It waits while the queue is full; a failure shows in the next flush. */
void publisher_add(Publisher *publisher, const struct publication *record);

/* Returns once Kafka has acknowledged all that was added since the last flush. After a failure
 * nothing is left queued, any part may have arrived, and the publisher can be used again. */
bool publisher_flush(Publisher *publisher, GError **error);

/* The offset after the last record acknowledged for that partition of the state topic, or 0. */
int64_t publisher_state_offset(const Publisher *publisher, int partition);
