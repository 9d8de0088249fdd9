#include "runtime/metrics.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STALLED_US = 10 * G_USEC_PER_SEC };

/* The rows of one family are neighbours, and the first has its help. */
static const struct {
    const char *name, *labels, *help;
} counter_rows[COUNTER_COUNT] = {
    [COUNTER_ATTEMPTS_SUCCESS] = {"rondo_attempts_total", "{outcome=\"success\"}",
                                  "Attempts recorded, by outcome."},
    [COUNTER_ATTEMPTS_FAILURE] = {"rondo_attempts_total", "{outcome=\"failure\"}"},
    [COUNTER_ATTEMPTS_SKIPPED_CONDITION] = {"rondo_attempts_total",
                                            "{outcome=\"skipped_condition\"}"},
    [COUNTER_ATTEMPTS_SKIPPED_MISSED] = {"rondo_attempts_total", "{outcome=\"skipped_missed\"}"},
    [COUNTER_ATTEMPTS_SKIPPED_ACTION] = {"rondo_attempts_total", "{outcome=\"skipped_action\"}"},
    [COUNTER_EVENTS_APPLIED] = {"rondo_events_total", "{result=\"applied\"}",
                                "Events consumed, by result."},
    [COUNTER_EVENTS_REJECTED] = {"rondo_events_total", "{result=\"rejected\"}"},
    [COUNTER_SERIES_STARTED] = {"rondo_series_started_total", "", "Series started."},
    [COUNTER_LEASES_LOST] = {"rondo_leases_lost_total", "",
                             "Claims whose lease ran out before their commit."},
    [COUNTER_REBUILDS] = {"rondo_rebuilds_total", "", "Rebuilds of Redis from Kafka."},
    [COUNTER_LEDGER_LOST] = {"rondo_ledger_lost_records_total", "",
                             "Records that passed retention before the ledger read them."},
    [COUNTER_NOTIFICATIONS_DELIVERED] = {"rondo_notifications_total", "{result=\"delivered\"}",
                                         "Requests with a notification, by result."},
    [COUNTER_NOTIFICATIONS_FAILED] = {"rondo_notifications_total", "{result=\"failed\"}"},
};

static const struct {
    const char *name, *help;
} histogram_rows[HISTOGRAM_COUNT] = {
    [HISTOGRAM_LATENESS] = {"rondo_lateness_seconds", "From a target to its first try."},
    [HISTOGRAM_REQUEST] = {"rondo_request_duration_seconds", "Requests to destinations."},
};

static const char *const role_names[ROLE_COUNT] = {
    [ROLE_CONSUMER] = "consumer", [ROLE_WORKER] = "worker", [ROLE_RELAY] = "relay",
    [ROLE_KEEPER] = "keeper",     [ROLE_ADMIN] = "admin",   [ROLE_LEDGER] = "ledger",
};

const int64_t bucket_bounds_ms[] = {1,     2,      5,      10,      25,      50,    100,
                                    250,   500,    1000,   2500,    5000,    10000, 30000,
                                    60000, 300000, 900000, 3600000, 86400000};

enum { BOUND_COUNT = BUCKET_COUNT - 1 };

static _Atomic uint64_t counters[COUNTER_COUNT];

static struct {
    _Atomic uint64_t buckets[BUCKET_COUNT];
    _Atomic uint64_t sum_us;
} histograms[HISTOGRAM_COUNT];

static struct {
    atomic_bool expected;
    _Atomic int64_t beat_us;
} pulses[ROLE_COUNT];

void metrics_add(enum counter counter, uint64_t amount)
{
    counters[counter] += amount;
}

uint64_t metrics_read(enum counter counter)
{
    return counters[counter];
}

void metrics_observe(enum histogram histogram, int64_t duration_us)
{
    size_t bucket = 0;
    while (bucket < BOUND_COUNT && duration_us > bucket_bounds_ms[bucket] * 1000)
        bucket++;
    histograms[histogram].buckets[bucket]++;
    histograms[histogram].sum_us += (uint64_t)MAX(duration_us, 0);
}

void metrics_read_buckets(enum histogram histogram, uint64_t counts[static BUCKET_COUNT])
{
    for (size_t i = 0; i < BUCKET_COUNT; i++)
        counts[i] = histograms[histogram].buckets[i];
}

void metrics_expect(enum role role)
{
    pulses[role].expected = true;
}

bool metrics_expects(enum role role)
{
    return pulses[role].expected;
}

void metrics_beat(enum role role)
{
    pulses[role].beat_us = g_get_monotonic_time();
}

static bool is_beating(int role)
{
    int64_t beat_us = pulses[role].beat_us;
    return beat_us != 0 && g_get_monotonic_time() - beat_us < STALLED_US;
}

const char *metrics_stalled_role(void)
{
    for (int role = 0; role < ROLE_COUNT; role++)
        if (pulses[role].expected && role != ROLE_LEDGER && !is_beating(role))
            return role_names[role];
    return NULL;
}

void metrics_write_family(GString *out, const char *name, const char *type, const char *help)
{
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_counters(GString *out)
{
    for (int i = 0; i < COUNTER_COUNT; i++) {
        if (counter_rows[i].help)
            metrics_write_family(out, counter_rows[i].name, "counter", counter_rows[i].help);
        g_string_append_printf(out, "%s%s %" PRIu64 "\n", counter_rows[i].name,
                               counter_rows[i].labels, metrics_read(i));
    }
}

static void write_histogram(GString *out, int histogram)
{
    const char *name = histogram_rows[histogram].name;
    metrics_write_family(out, name, "histogram", histogram_rows[histogram].help);
    uint64_t count = 0;
    for (size_t i = 0; i < BOUND_COUNT; i++) {
        count += histograms[histogram].buckets[i];
        g_string_append_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                               (double)bucket_bounds_ms[i] / 1000, count);
    }
    count += histograms[histogram].buckets[BOUND_COUNT];
    g_string_append_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    g_string_append_printf(out, "%s_sum %.6f\n%s_count %" PRIu64 "\n", name,
                           (double)histograms[histogram].sum_us / G_USEC_PER_SEC, name, count);
}

static void write_pulses(GString *out)
{
    metrics_write_family(out, "rondo_role_up", "gauge",
                         "Whether the role finished a pass in the last ten seconds.");
    for (int role = 0; role < ROLE_COUNT; role++)
        if (pulses[role].expected)
            g_string_append_printf(out, "rondo_role_up{role=\"%s\"} %d\n", role_names[role],
                                   is_beating(role));
}

static void write_process(GString *out)
{
    metrics_write_family(out, "rondo_build_info", "gauge", "The version, as a label.");
    g_string_append(out, "rondo_build_info{version=\"" RONDO_VERSION "\"} 1\n");
    metrics_write_family(out, "process_cpu_seconds_total", "counter", "User and system CPU time.");
    g_string_append_printf(out, "process_cpu_seconds_total %.3f\n",
                           (double)clock() / CLOCKS_PER_SEC);

    g_autofree char *sizes = NULL;
    if (!g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL))
        return;
    int64_t resident_pages = g_ascii_strtoll(sizes + strcspn(sizes, " "), NULL, 10);
    metrics_write_family(out, "process_resident_memory_bytes", "gauge", "Resident memory.");
    g_string_append_printf(out, "process_resident_memory_bytes %" PRId64 "\n",
                           resident_pages * sysconf(_SC_PAGESIZE));
}

void metrics_write(GString *out)
{
    write_counters(out);
    for (int histogram = 0; histogram < HISTOGRAM_COUNT; histogram++)
        write_histogram(out, histogram);
    write_pulses(out);
    write_process(out);
}
