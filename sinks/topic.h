/* The submissions topic as a destination. Its producer is created by the first child. */
#pragma once

#include "sinks/delivery.h"

typedef struct topic_sink TopicSink;

/* Kafka's answers wake `poller`. */
TopicSink *topic_sink_new(const struct settings *settings, Poller *poller, GError **error);
void topic_sink_free(TopicSink *sink);

void topic_sink_send(TopicSink *sink, struct delivery *delivery);

/* Finishes the deliveries that Kafka has answered, without waiting. */
void topic_sink_poll(TopicSink *sink);
