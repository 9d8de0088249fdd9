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
    COUNTER_LEDGER_LOST,
    COUNTER_NOTIFICATIONS_DELIVERED,
    COUNTER_NOTIFICATIONS_FAILED,
    COUNTER_COUNT,
};

enum histogram {
    HISTOGRAM_LATENESS,
    HISTOGRAM_REQUEST,
    HISTOGRAM_COUNT,
};

/* Each bucket of a histogram has an upper bound, but the last. */
enum { BUCKET_COUNT = 20 };
extern const int64_t bucket_bounds_ms[BUCKET_COUNT - 1];

enum role {
    ROLE_CONSUMER,
    ROLE_WORKER,
    ROLE_RELAY,
    ROLE_KEEPER,
    ROLE_ADMIN,
    ROLE_LEDGER, /* no run needs it, so the process is ready without it */
    ROLE_COUNT,
};

void metrics_add(enum counter counter, uint64_t amount);
uint64_t metrics_read(enum counter counter);
void metrics_observe(enum histogram histogram, int64_t duration_us);
void metrics_read_buckets(enum histogram histogram, uint64_t counts[static BUCKET_COUNT]);

/* From now on the process is ready only while `role` beats. */
void metrics_expect(enum role role);
bool metrics_expects(enum role role);

/* `role` finished a pass without trouble. */
void metrics_beat(enum role role);

/* The name of an expected role that has not beaten for ten seconds, or ever; else NULL. */
const char *metrics_stalled_role(void);

/* Appends counters, histograms and pulses in Prometheus's text format. */
void metrics_write(GString *out);

/* Appends the lines that precede a metric's samples. */
void metrics_write_family(GString *out, const char *name, const char *type, const char *help);
