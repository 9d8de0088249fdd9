/* Reads a topic outside any consumer group: for `tail`, full histories and the rebuild. */
#pragma once

#include "runtime/kafka.h"

typedef struct reader Reader;

enum { READER_ALL_PARTITIONS = -1 };

/* It can be pointed at one stretch after another, without connecting again. */
Reader *reader_new(const struct settings *settings, enum topic topic, GError **error);
void reader_free(Reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)

int reader_partition_count(const Reader *reader);

/* The partition's first offset, and the one after its last. */
bool reader_bounds(Reader *reader, int partition, int64_t *low, int64_t *high, GError **error);

/* Starts at `offset`, or at RD_KAFKA_OFFSET_BEGINNING, _END or _TAIL(count). Unless it is to
 * `follow`, it reads as far as the topic reached at this call. */
bool reader_seek(Reader *reader, int partition, int64_t offset, bool follow, GError **error);

/* The same for all partitions, from the first record that Kafka stamped at or after a time. */
bool reader_seek_time(Reader *reader, int64_t time_ms, bool follow, GError **error);

/* The next record, valid until the next call. NULL without an error means that none came within
 * `timeout_ms`, or that the reader is done. A broker that stays away is ERROR_UNAVAILABLE. */
const rd_kafka_message_t *reader_next(Reader *reader, int timeout_ms, GError **error);
bool reader_done(const Reader *reader);
