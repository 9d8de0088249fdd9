/* The records of the outgoing topics as lines of output, for `tail` and `dev`. */
#pragma once

#include "runtime/kafka.h"

/* Chooses records by the time that their lines show. */
struct period {
    int64_t since_ms, before_ms;
};
#define ALL_TIME ((struct period){INT64_MIN, INT64_MAX})

/* For attempts, series, rejected and submissions. A record that does not decode is a warning. */
void records_print(enum topic topic, const rd_kafka_message_t *record, struct period period,
                   bool json);
