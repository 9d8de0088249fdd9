/* The records of the outgoing topics as lines of output, for `tail` and `dev`. */
#pragma once

#include "runtime/kafka.h"

/* For attempts, series, rejected and submissions. A record that does not decode is a warning. */
void records_print(enum topic topic, const rd_kafka_message_t *record, bool json);
