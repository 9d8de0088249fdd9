#include "sinks/topic.h"

#include "proto/codec.h"
#include "runtime/clock.h"
#include "runtime/kafka.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct topic_sink {
    const struct settings *settings;
    char *topic;
    int wake_up;
    rd_kafka_t *producer;
};

TopicSink *topic_sink_new(const struct settings *settings, Poller *poller, GError **error)
{
    int wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_up < 0) {
        fail(error, ERROR_FAILED, "cannot create an eventfd: %s", g_strerror(errno));
        return NULL;
    }
    poller_wake_on(poller, wake_up);
    TopicSink *sink = g_new(TopicSink, 1);
    *sink = (TopicSink){.settings = settings,
                        .topic = kafka_topic_name(settings, TOPIC_SUBMISSIONS),
                        .wake_up = wake_up};
    return sink;
}

static void close_producer(TopicSink *sink)
{
    if (!sink->producer)
        return;
    /* A close that is given up on must not write to a descriptor that has been reused. */
    rd_kafka_queue_t *reports = rd_kafka_queue_get_main(sink->producer);
    rd_kafka_queue_io_event_enable(reports, -1, NULL, 0);
    rd_kafka_queue_destroy(reports);
    kafka_close(g_steal_pointer(&sink->producer));
}

void topic_sink_free(TopicSink *sink)
{
    close_producer(sink);
    close(sink->wake_up);
    g_free(sink->topic);
    g_free(sink);
}

static void finish(struct delivery *delivery, rd_kafka_resp_err_t result, bool possibly_sent)
{
    Arena *arena = delivery->request->arena;
    struct answer answer = ANSWER_OF_CLASS(ANSWER_SUCCESS);
    if (result == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
        answer = answer_new(arena, REASON_TOO_LARGE, rd_kafka_err2str(result));
    } else if (result != RD_KAFKA_RESP_ERR_NO_ERROR) {
        answer = answer_new(arena, REASON_KAFKA_UNAVAILABLE, rd_kafka_err2str(result));
        answer.possibly_sent = possibly_sent;
    }
    delivery_answer(delivery, answer);
}

static void on_report(G_GNUC_UNUSED rd_kafka_t *producer, const rd_kafka_message_t *record,
                      G_GNUC_UNUSED void *unused)
{
    finish(record->_private, record->err,
           rd_kafka_message_status(record) != RD_KAFKA_MSG_STATUS_NOT_PERSISTED);
}

static bool open_producer(TopicSink *sink, GError **error)
{
    g_autofree char *timeout =
        g_strdup_printf("%" G_GINT64_FORMAT, sink->settings->request_timeout_ms);
    /* A site has few children in flight, so lingering for a batch would only cap its rate. */
    const char *const defaults[] = {
        /* clang-format off */
        "enable.idempotence", "true",
        "partitioner", "murmur2_random", /* as Java's producer */
        "linger.ms", "0",
        "message.timeout.ms", timeout,
        NULL,
        /* clang-format on */
    };
    rd_kafka_conf_t *conf = kafka_configure(sink->settings, defaults, error);
    if (!conf)
        return false;
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    sink->producer = kafka_open(RD_KAFKA_PRODUCER, conf, error);
    if (!sink->producer)
        return false;
    rd_kafka_queue_t *reports = rd_kafka_queue_get_main(sink->producer);
    rd_kafka_queue_io_event_enable(reports, sink->wake_up, &(uint64_t){1}, sizeof(uint64_t));
    rd_kafka_queue_destroy(reports);
    return true;
}

void topic_sink_send(TopicSink *sink, struct delivery *delivery)
{
    g_autoptr(GError) error = NULL;
    if (!sink->producer && !open_producer(sink, &error)) {
        delivery_end(delivery, REASON_KAFKA_UNAVAILABLE, error->message);
        return;
    }
    const struct sink_request *request = delivery->request;
    const Submission *submission = request->submission;
    char *key = arena_printf(request->arena, "%s/%s", submission->site, submission->form);
    ProtobufCBinaryData value = codec_encode(request->arena, submission);
    rd_kafka_resp_err_t result = rd_kafka_producev(
        sink->producer, RD_KAFKA_V_TOPIC(sink->topic), RD_KAFKA_V_KEY(key, strlen(key)),
        RD_KAFKA_V_VALUE(value.data, value.len), RD_KAFKA_V_TIMESTAMP(clock_now_ms()),
        RD_KAFKA_V_OPAQUE(delivery), RD_KAFKA_V_END);
    if (result != RD_KAFKA_RESP_ERR_NO_ERROR)
        finish(delivery, result, false);
}

void topic_sink_poll(TopicSink *sink)
{
    if (!sink->producer)
        return;
    rd_kafka_poll(sink->producer, 0);
    /* An idempotent producer can fail for good. The next child then gets a new one. */
    if (rd_kafka_fatal_error(sink->producer, NULL, 0) && rd_kafka_outq_len(sink->producer) == 0)
        close_producer(sink);
}
