/* The process's metrics and its roles' pulses. Any thread may call. No label names a site. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum counter {
    COUNTER_ATTEMPTS_SUCCESS,
    COUNTER_ATTEMPTS_FAILURE,
    COUNTER_ATTEMPTS_SKIPPED_CONDITION,
    COUNTER_ATTEMPTS_SKIPPED_MISSED,
    COUNTER_ATTEMPTS_SKIPPED_ACTION,
    COUNTER_EVENTS_APPLIED,
    COUNTER_EVENTS_REJECTED,
    COUNTER_SERIES_STARTED,
    COUNTER_LEASES_LOST,
    COUNTER_REBUILDS,
    COUNTER_COUNT,
};

enum histogram {
    HISTOGRAM_LATENESS,
    HISTOGRAM_REQUEST,
    HISTOGRAM_COUNT,
};

enum role {
    ROLE_CONSUMER,
    ROLE_WORKER,
    ROLE_RELAY,
    ROLE_KEEPER,
    ROLE_ADMIN,
    ROLE_COUNT,
};

void metrics_add(enum counter counter, uint64_t amount);
uint64_t metrics_read(enum counter counter);
void metrics_observe(enum histogram histogram, int64_t duration_us);

/* From now on the process is ready only while `role` beats. */
void metrics_expect(enum role role);

/* `role` finished a pass without trouble. */
void metrics_beat(enum role role);

/* The name of an expected role that has not beaten for ten seconds, or ever; else NULL. */
const char *metrics_stalled_role(void);

/* Appends counters, histograms and pulses in Prometheus's text format. */
void metrics_write(GString *out);
