/* The settings, and how each kind of value is read. */
#include "cli/settings.h"

#include "cli/duration.h"
#include "runtime/text.h"

#include <string.h>

enum { PREFIX_MAX_BYTES = 100 };

static bool parse_duration(const struct setting *setting, const char *text, void *field,
                           GError **error)
{
    int64_t *duration_ms = field;
    int64_t least_ms;
    int64_t most_ms;
    if (!duration_parse(text, duration_ms, error) ||
        !duration_parse(setting->least, &least_ms, error) ||
        !duration_parse(setting->most, &most_ms, error))
        return false;
    if (*duration_ms < least_ms)
        return fail(error, ERROR_USAGE, "must be at least %s, not %s", setting->least, text);
    if (*duration_ms > most_ms)
        return fail(error, ERROR_USAGE, "must be at most %s, not %s", setting->most, text);
    return true;
}

static bool parse_waits(const struct setting *setting, const char *text, void *field,
                        GError **error)
{
    int64_t *waits_ms = field;
    g_auto(GStrv) parts = g_strsplit(g_ascii_strcasecmp(text, "none") == 0 ? "" : text, ",", -1);
    if (g_strv_length(parts) > RETRIES_MAX)
        return fail(error, ERROR_USAGE, "must have at most %d durations", RETRIES_MAX);
    for (char **part = parts; *part; part++)
        if (!parse_duration(setting, g_strstrip(*part), waits_ms++, error))
            return false;
    *waits_ms = 0;
    return true;
}

static bool parse_number(const struct setting *setting, const char *text, void *field,
                         GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, g_ascii_strtoull(setting->least, NULL, 10),
                                    g_ascii_strtoull(setting->most, NULL, 10), &number, NULL))
        return fail(error, ERROR_USAGE, "must be a whole number from %s to %s, not \"%s\"",
                    setting->least, setting->most, text);
    *(unsigned *)field = (unsigned)number;
    return true;
}

/* `words` alternate between false and true. */
static bool parse_either(const char *const *words, size_t count, const char *text, bool *field,
                         GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (g_ascii_strcasecmp(words[i], text) == 0) {
            *field = i % 2;
            return true;
        }
    }
    g_autofree char *hint = text_suggest(text, words, count);
    return fail(error, ERROR_USAGE, "must be %s or %s, not \"%s\"%s", words[0], words[1], text,
                hint);
}

static bool parse_switch(G_GNUC_UNUSED const struct setting *setting, const char *text, void *field,
                         GError **error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    return parse_either(words, G_N_ELEMENTS(words), text, field, error);
}

static bool parse_log_format(G_GNUC_UNUSED const struct setting *setting, const char *text,
                             void *field, GError **error)
{
    static const char *const words[] = {"text", "json"};
    return parse_either(words, G_N_ELEMENTS(words), text, field, error);
}

static bool parse_text(G_GNUC_UNUSED const struct setting *setting, const char *text, void *field,
                       G_GNUC_UNUSED GError **error)
{
    *(const char **)field = text;
    return true;
}

/* Kafka allows no more in a topic's name, and none of it means anything in a Redis pattern. */
static bool parse_prefix(const struct setting *setting, const char *text, void *field,
                         GError **error)
{
    size_t length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-");
    if (text[length] || length > PREFIX_MAX_BYTES || !g_ascii_isalnum(text[0]))
        return fail(error, ERROR_USAGE,
                    "must be up to %d letters, digits, dots, dashes and underscores that start "
                    "with a letter or digit, not \"%s\"",
                    PREFIX_MAX_BYTES, text);
    return parse_text(setting, text, field, error);
}

static bool parse_address(const struct setting *setting, const char *text, void *field,
                          GError **error)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || strpbrk(text, "/@ ") ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, NULL, NULL))
        return fail(error, ERROR_USAGE, "must be host:port, as in 127.0.0.1:8470 or [::]:8470");
    return parse_text(setting, text, field, error);
}

/* librdkafka would write a URL's password to the log. */
static bool parse_brokers(const struct setting *setting, const char *text, void *field,
                          GError **error)
{
    if (strchr(text, '@'))
        return fail(error, ERROR_USAGE,
                    "must be host:port, or several with commas; a user and password go in the "
                    "Kafka properties sasl.username and sasl.password");
    return parse_text(setting, text, field, error);
}

static bool parse_time_of_day(const struct setting *setting, const char *text, void *field,
                              GError **error)
{
    if (!g_regex_match_simple("^([01]?[0-9]|2[0-3]):[0-5][0-9]$", text, G_REGEX_RAW, 0))
        return fail(error, ERROR_USAGE, "must be a time from 00:00 to 23:59, not \"%s\"", text);
    return parse_text(setting, text, field, error);
}

#define FIELD(kind, field) parse_##kind, offsetof(struct settings, field)

const struct setting settings_table[] = {
    {"config", "FILE", "An INI file of settings", FIELD(text, config), .common = true},
    {"kafka", "HOST:PORT,...", "Kafka's bootstrap servers", FIELD(brokers, kafka), "localhost:9092",
     .common = true},
    {SETTING_PROPERTY, "NAME=VALUE", "Any librdkafka property; -X for short"},
    {"kafka-token-file", "FILE", "Holds an OAUTHBEARER token for Kafka",
     FIELD(text, kafka_token_file)},
    {"kafka-token-command", "COMMAND", "Prints such a token", FIELD(text, kafka_token_command)},
    {"replication", "N",
     "Replicas of the topics that Rondo creates; 3, or one on each broker if fewer",
     FIELD(number, replication), NULL, "1", "100"},
    {"partitions", "N", "Partitions of the topics that Rondo creates", FIELD(number, partitions),
     "16", "1", "1024"},
    {"redis", "URL", "Redis's URL or Unix socket", FIELD(text, redis), "redis://localhost:6379",
     .common = true, .secret = true},
    {"redis-ca-file", "FILE", "The certificates to trust for rediss://",
     FIELD(text, redis_ca_file)},
    {"prefix", "NAME", "Starts Rondo's names in Kafka and in Redis", FIELD(prefix, prefix), "rondo",
     .common = true},

    {"webhook", "URL", "The destination of sites without their own", FIELD(text, webhook),
     .secret = true},
    {"webhook-secret", "SECRET", "Its whsec_ secret; best kept off the command line",
     FIELD(text, webhook_secret), .secret = true},
    {"secret-key", "KEY", "32 bytes in base64 that seal the sites' secrets; likewise",
     FIELD(text, secret_key), .secret = true},

    {"ledger", "URL", "A PostgreSQL database for reports; best kept off the command line",
     FIELD(text, ledger), .secret = true},
    {"keep-ledger", "DURATION", "How long the ledger keeps its rows",
     FIELD(duration, keep_ledger_ms), "400d", "1d", "36500d"},
    {"notify", "URL", "Where notifications go, for sites without their own URL",
     FIELD(text, notify), .secret = true},
    {"notify-interval", "DURATION", "How long notices are gathered into one notification",
     FIELD(duration, notify_interval_ms), "10s", "10ms", "1h"},

    {"listen", "HOST:PORT", "The API and the console", FIELD(address, listen), "127.0.0.1:8470"},
    {"tls-cert-file", "FILE", "A certificate chain, with which they speak HTTPS",
     FIELD(text, tls_cert_file)},
    {"tls-key-file", "FILE", "Its private key", FIELD(text, tls_key_file)},
    {"metrics-listen", "HOST:PORT", "/metrics, /healthz and /readyz",
     FIELD(address, metrics_listen)},
    {"log-format", "text|json", "The form of the log", FIELD(log_format, log_json), "text"},
    {"verbose", NULL, "Log details too", FIELD(switch, verbose)},

    {"worker-interval", "DURATION", "How long workers may be away; it delays no run",
     FIELD(duration, worker_interval_ms), "15m", "1m", "365d"},
    {"missed-grace", "DURATION", "The lateness past which a target is missed (two intervals)",
     FIELD(duration, missed_grace_ms), NULL, "1m", "36500d"},
    {"sweep-interval", "DURATION", "The time between sweeps", FIELD(duration, sweep_interval_ms),
     "12h", "1m", "365d"},
    {"sweep-at", "HH:MM", "The local time of the first sweep", FIELD(time_of_day, sweep_at)},
    {"lease", "DURATION", "How long a silent worker keeps its claims", FIELD(duration, lease_ms),
     "30s", "1s", "1d"},
    {"request-timeout", "DURATION", "The longest that one request takes",
     FIELD(duration, request_timeout_ms), "30s", "10ms", "1h"},
    {"backoff", "DURATION", "The wait before the second try", FIELD(duration, backoff_ms), "5s",
     "1ms", "1d"},
    {"retry-schedule", "DURATION,...", "The waits before a failed run's automatic retries, or none",
     FIELD(waits, retry_schedule_ms), "5m,30m,2h,5h,10h,10h", "1ms", "365d"},
    {"settle", "DURATION", "The wait between look-ups of a possibly sent child",
     FIELD(duration, settle_ms), "2m", "1ms", "1d"},
    {"keep-ended", "DURATION", "How long ended series are kept", FIELD(duration, keep_ended_ms),
     "90d", "1s", "36500d"},
    {"history", "N", "History entries that Redis keeps for a series", FIELD(number, history), "30",
     "1", "10000"},
    {"concurrency", "N", "Requests at once to a site without its own limit",
     FIELD(number, concurrency), "8", "1", "10000"},
    {"max-in-flight", "N", "Requests at once from this process", FIELD(number, max_in_flight),
     "9216", "1", "65536"},
    {"worker-threads", "N", "Worker threads in this process", FIELD(number, worker_threads), "4",
     "1", "256"},

    {"min-interval", "DURATION", "A site's quota: the shortest time between a series' runs",
     FIELD(duration, min_interval_ms), NULL, "1m", "3650d"},
    {"max-series", "N", "Its series that have not ended; 0 for no limit", FIELD(number, max_series),
     "0", "0", "1000000000"},
    {"max-stored-mib", "N", "Its MiB of values and feeds; likewise", FIELD(number, max_stored_mib),
     "0", "0", "1000000000"},
    {"max-jobs", "N", "Its waiting jobs; likewise", FIELD(number, max_jobs), "10000", "0",
     "1000000000"},
    {"event-rate", "N", "Its API events a second; likewise", FIELD(number, event_rate), "10000",
     "0", "1000000000"},
    {0},
};

const struct setting *setting_find(const char *name)
{
    for (const struct setting *setting = settings_table; setting->name; setting++) {
        const char *rest =
            g_str_has_prefix(name, setting->name) ? name + strlen(setting->name) : NULL;
        if (rest && (!*rest || (setting->secret && g_str_equal(rest, "-file"))))
            return setting;
    }
    return NULL;
}
