/* The settings of a process. cli/settings.c fills them in; nobody changes them afterwards. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { RETRIES_MAX = 20 };

/* A text that was not given is NULL. A list is NULL-terminated, and never NULL itself. */
struct settings {
    const char *config; /* the INI file that was read */

    const char *kafka;
    const char *const *kafka_properties; /* name=value */
    unsigned partitions;                 /* of the topics that Rondo creates */
    unsigned replication;                /* likewise; 0 to choose by the number of brokers */
    const char *kafka_token_file, *kafka_token_command;
    const char *redis;
    const char *redis_ca_file;
    const char *prefix;

    const char *webhook;
    const char *webhook_secret; /* several, separated by spaces, during a rotation */
    const char *secret_key;     /* likewise: the first seals, and any opens */

    const char *ledger; /* PostgreSQL's URL */
    int64_t keep_ledger_ms;
    const char *notify; /* the URL for sites without their own */
    int64_t notify_interval_ms;

    const char *listen;
    bool listen_is_default;
    const char *tls_cert_file, *tls_key_file;
    const char *metrics_listen;
    bool log_json;
    bool verbose;

    int64_t worker_interval_ms;
    int64_t missed_grace_ms;
    int64_t sweep_interval_ms;
    const char *sweep_at; /* HH:MM in the process's zone */
    int64_t lease_ms;
    int64_t request_timeout_ms;
    int64_t backoff_ms;                         /* before the second try */
    int64_t retry_schedule_ms[RETRIES_MAX + 1]; /* before each automatic retry; ends with 0 */
    int64_t settle_ms;                          /* between two look-ups of a possibly sent child */
    int64_t keep_ended_ms;  /* ended series, and the marks of deleted entries and forms */
    unsigned history;       /* entries that Redis keeps for each series */
    unsigned concurrency;   /* of a site without its own */
    unsigned max_in_flight; /* of a process; its worker threads get equal shares */
    unsigned worker_threads;

    /* The quotas of a site without its own. 0 is no limit. */
    int64_t min_interval_ms;
    unsigned max_series, max_stored_mib, max_jobs, event_rate;
};
