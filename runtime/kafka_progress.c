/* Where partitions end, and whether a consumer is getting there. */
#include "runtime/kafka.h"

enum { CHECK_EVERY_US = 3 * G_USEC_PER_SEC, CHECK_TIMEOUT_MS = 1000 };

rd_kafka_resp_err_t kafka_read_ends(rd_kafka_t *client, KafkaPartitions *partitions, int timeout_ms)
{
    for (int i = 0; i < partitions->cnt; i++)
        partitions->elems[i].offset = RD_KAFKA_OFFSET_END;
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client, partitions, timeout_ms);
    for (int i = 0; i < partitions->cnt && !code; i++)
        code = partitions->elems[i].offset < 0 && !partitions->elems[i].err
                   ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE
                   : partitions->elems[i].err;
    return code;
}

bool kafka_progress_is_due(const struct kafka_progress *progress)
{
    return g_get_monotonic_time() - progress->checked_us >= CHECK_EVERY_US;
}

bool kafka_progress_check(struct kafka_progress *progress, rd_kafka_t *client,
                          const KafkaPartitions *awaited, GError **error)
{
    g_autoptr(KafkaPartitions) before = g_steal_pointer(&progress->waiting);
    g_autoptr(KafkaPartitions) ends = rd_kafka_topic_partition_list_copy(awaited);
    bool has_ends = ends->cnt && !kafka_read_ends(client, ends, CHECK_TIMEOUT_MS);
    progress->checked_us = g_get_monotonic_time();
    if (!has_ends)
        return true; /* a new client would get no further */
    g_autoptr(KafkaPartitions) waiting = rd_kafka_topic_partition_list_new(0);
    for (int i = 0; i < awaited->cnt; i++) {
        const rd_kafka_topic_partition_t *now = &awaited->elems[i];
        if (now->offset == ends->elems[i].offset)
            continue;
        const rd_kafka_topic_partition_t *then =
            before ? rd_kafka_topic_partition_list_find(before, now->topic, now->partition) : NULL;
        if (then && then->offset == now->offset)
            return fail(error, ERROR_UNAVAILABLE,
                        "partition %d of %s gives no records, and is read over a new connection",
                        now->partition, now->topic);
        rd_kafka_topic_partition_list_add(waiting, now->topic, now->partition)->offset =
            now->offset;
    }
    progress->waiting = g_steal_pointer(&waiting);
    return true;
}

void kafka_progress_clear(struct kafka_progress *progress)
{
    g_clear_pointer(&progress->waiting, rd_kafka_topic_partition_list_destroy);
}
