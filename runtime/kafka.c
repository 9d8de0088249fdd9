#include "runtime/kafka.h"

#include "runtime/log.h"
#include "runtime/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <syslog.h>
#include <time.h>

enum {
    CLOSE_DEADLINE_S = 3,
    COMPLAINT_GAP_US = 30 * G_USEC_PER_SEC,
    VERSION_WITH_QUEUE_BACKOFF = 0x02020000,
    VERSION_WITH_KAFKA_4_SCRAM = 0x02060100,
};

static const char *const common_defaults[] = {
    /* clang-format off */
    "client.id", "rondo",
    "socket.nagle.disable", "true",
    "socket.keepalive.enable", "true",
    "reconnect.backoff.max.ms", "1000",
    "allow.auto.create.topics", "false",
    "log.thread.name", "false",
    NULL,
    /* clang-format on */
};

/* An outage makes every client log the same warning, so one limit is shared by them all. */
static struct {
    GMutex lock;
    gint64 said_us;
    gint64 connection_failed_us;
    char connection_failure[512];
} complaints;

static bool note_complaint(const char *facility, const char *text)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&complaints.lock);
    gint64 now_us = g_get_monotonic_time();
    if (g_str_equal(facility, "FAIL")) {
        g_strlcpy(complaints.connection_failure, text, sizeof complaints.connection_failure);
        complaints.connection_failed_us = now_us;
    }
    if (complaints.said_us && now_us - complaints.said_us < COMPLAINT_GAP_US)
        return false;
    complaints.said_us = now_us;
    return true;
}

static void on_log(G_GNUC_UNUSED const rd_kafka_t *client, int level, const char *facility,
                   const char *text)
{
    /* One list of properties serves producers and consumers, and each warns of the other's. The
     * built-in broker is too old to be told not to create topics, and a fresh one makes its first
     * producer ask twice for an id. */
    static const char *const harmless[] = {"CONFWARN", "AUTOCREATE", "GETPID", NULL};
    bool matters = level <= LOG_WARNING && !g_strv_contains(harmless, facility);
    if (level == LOG_DEBUG) /* only after -X debug=... */
        log_info("Kafka %s: %s", facility, text);
    else if (matters && note_complaint(facility, text))
        log_warning("Kafka: %s", text);
    else
        log_debug("Kafka: %s", text);
}

/* Without this callback, librdkafka would log each error a second time. */
static void on_error(G_GNUC_UNUSED rd_kafka_t *client, int code, G_GNUC_UNUSED const char *text,
                     G_GNUC_UNUSED void *opaque)
{
    log_debug("Kafka: %s", rd_kafka_err2str(code));
}

static bool fail_unreachable(GError **error, rd_kafka_resp_err_t code)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&complaints.lock);
    /* librdkafka repeats an unchanged failure every half minute. */
    bool is_recent =
        complaints.connection_failed_us &&
        g_get_monotonic_time() - complaints.connection_failed_us < 2 * COMPLAINT_GAP_US;
    return fail(error, ERROR_UNAVAILABLE, "cannot reach Kafka: %s",
                is_recent ? complaints.connection_failure : rd_kafka_err2str(code));
}

bool kafka_fail(GError **error, rd_kafka_resp_err_t code, const char *topic)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
        return fail_unreachable(error, code);
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
        return fail(error, ERROR_UNAVAILABLE,
                    "the topic %s does not exist: check the prefix, or start \"rondo run\", which "
                    "creates it",
                    topic);
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        return fail(error, ERROR_TOO_LARGE,
                    "a record is too large for the topic %s: see its max.message.bytes", topic);
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
        return fail(error, ERROR_FAILED,
                    "the topic %s refuses the record's time: compare this machine's clock with "
                    "the broker's",
                    topic);
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
        return fail(error, ERROR_FAILED, "topic %s: %s", topic, rd_kafka_err2str(code));
    default:
        return fail(error, ERROR_UNAVAILABLE, "topic %s: %s", topic, rd_kafka_err2str(code));
    }
}

/* librdkafka lists its properties only as a table for people, with the name first in each row. */
static char *suggest_property(const char *name)
{
    char *table = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&table, &size);
    if (!file)
        return g_strdup("");
    rd_kafka_conf_properties_show(file);
    (void)fclose(file);
    g_auto(GStrv) rows = g_strsplit(table, "\n", -1);
    free(table);
    for (char **row = rows; *row; row++)
        (*row)[strcspn(*row, " ")] = '\0';
    return text_suggest(name, (const char *const *)rows, g_strv_length(rows));
}

bool kafka_check_property(const char *name, const char *value, GError **error)
{
    char cause[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, name, value, cause, sizeof cause);
    rd_kafka_conf_destroy(conf);
    if (result == RD_KAFKA_CONF_UNKNOWN) {
        g_autofree char *hint = suggest_property(name);
        return fail(error, ERROR_USAGE, "unknown Kafka property \"%s\"%s", name, hint);
    }
    /* The cause quotes only numbers and choices: a secret is a string, which is never refused. */
    return result == RD_KAFKA_CONF_OK || fail(error, ERROR_USAGE, "%s", cause);
}

static bool set_property(rd_kafka_conf_t *conf, const char *name, const char *value, GError **error)
{
    char cause[512];
    return rd_kafka_conf_set(conf, name, value, cause, sizeof cause) == RD_KAFKA_CONF_OK ||
           fail(error, ERROR_USAGE, "Kafka property %s: %s", name, cause);
}

static bool set_defaults(rd_kafka_conf_t *conf, const char *const *list, GError **error)
{
    for (; list && *list; list += 2)
        if (!set_property(conf, list[0], list[1], error))
            return false;
    return true;
}

static bool set_user_properties(rd_kafka_conf_t *conf, const char *const *pairs, GError **error)
{
    for (; *pairs; pairs++) {
        g_auto(GStrv) parts = g_strsplit(*pairs, "=", 2);
        if (!set_property(conf, parts[0], parts[1], error))
            return false;
    }
    return true;
}

/* A process has many clients, and they share one token. It is fetched again every minute or so,
 * whatever its real lifetime, so that no format has to be understood. */
enum { TOKEN_SHARED_US = 20 * G_USEC_PER_SEC, TOKEN_LIFE_MS = 60 * 1000 };

static struct {
    GMutex lock;
    const char *_Atomic file, *_Atomic command;
    char *text;
    gint64 fetched_us;
} token;

static char *run_token_command(Arena *arena, GError **error)
{
    const char *words[] = {"timeout", "-s", "KILL", "20", "sh", "-c", token.command, NULL};
    g_autofree char *output = NULL;
    int status = 0;
    if (g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL,
                     &status, error) &&
        g_spawn_check_wait_status(status, error))
        return arena_strdup(arena, output);
    g_prefix_error(error, "kafka_token_command: ");
    return NULL;
}

static bool fetch_token(GError **error)
{
    if (token.text && g_get_monotonic_time() - token.fetched_us < TOKEN_SHARED_US)
        return true;
    g_autoptr(Arena) arena = arena_new();
    char *text =
        token.file ? text_read_file(arena, token.file, error) : run_token_command(arena, error);
    if (!text)
        return false;
    text += g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    if (!*g_strstrip(text) || strpbrk(text, " \n\""))
        return fail(error, ERROR_FAILED, "%s must give the token alone, on one line",
                    token.file ? "kafka_token_file" : "kafka_token_command");
    g_free(token.text);
    token.text = g_strdup(text);
    token.fetched_us = g_get_monotonic_time();
    return true;
}

/* After a failure librdkafka keeps the old token, and asks again in ten seconds. */
static void on_token_wanted(rd_kafka_t *client, G_GNUC_UNUSED const char *config,
                            G_GNUC_UNUSED void *opaque)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&token.lock);
    g_autoptr(GError) error = NULL;
    char cause[256] = "";
    if (!fetch_token(&error))
        g_strlcpy(cause, error->message, sizeof cause);
    else if (!rd_kafka_oauthbearer_set_token(client, token.text,
                                             g_get_real_time() / 1000 + TOKEN_LIFE_MS, "rondo",
                                             NULL, 0, cause, sizeof cause))
        return;
    on_log(client, LOG_ERR, "FAIL", cause);
    rd_kafka_oauthbearer_set_token_failure(client, cause);
}

static bool use_token(rd_kafka_conf_t *conf, const struct settings *settings, GError **error)
{
    if (!settings->kafka_token_file && !settings->kafka_token_command)
        return true;
    /* A client whose close hangs may ask for a token after the settings are gone. */
    token.file = g_intern_string(settings->kafka_token_file);
    token.command = g_intern_string(settings->kafka_token_command);
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, on_token_wanted);
    rd_kafka_conf_enable_sasl_queue(conf, true);
    return set_property(conf, "security.protocol", "sasl_ssl", error) &&
           set_property(conf, "sasl.mechanism", "OAUTHBEARER", error);
}

const char *kafka_group(const struct settings *settings)
{
    const char *group = settings->prefix;
    for (const char *const *pair = settings->kafka_properties; *pair; pair++)
        if (g_str_has_prefix(*pair, "group.id="))
            group = *pair + strlen("group.id=");
    return group;
}

static void warn_of_old_scram(const rd_kafka_conf_t *conf)
{
    static atomic_bool warned;
    char mechanism[64] = "";
    size_t size = sizeof mechanism;
    rd_kafka_conf_get(conf, "sasl.mechanisms", mechanism, &size);
    if (g_str_has_prefix(mechanism, "SCRAM") && rd_kafka_version() < VERSION_WITH_KAFKA_4_SCRAM &&
        !atomic_exchange(&warned, true))
        log_warning("SCRAM against Kafka 4 needs librdkafka 2.6.1 or later, and this is %s: "
                    "upgrade it, or use PLAIN over TLS",
                    rd_kafka_version_str());
}

rd_kafka_conf_t *kafka_configure(const struct settings *settings, const char *const *defaults,
                                 GError **error)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (!set_property(conf, "bootstrap.servers", settings->kafka, error) ||
        !set_defaults(conf, common_defaults, error) ||
        (rd_kafka_version() >= VERSION_WITH_QUEUE_BACKOFF &&
         !set_property(conf, "fetch.queue.backoff.ms", "10", error)) ||
        !set_defaults(conf, defaults, error) || !use_token(conf, settings, error) ||
        !set_user_properties(conf, settings->kafka_properties, error)) {
        rd_kafka_conf_destroy(conf);
        return NULL;
    }
    warn_of_old_scram(conf);
    return conf;
}

rd_kafka_t *kafka_open(rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error)
{
    if (!conf)
        return NULL;
    char cause[512];
    rd_kafka_t *client = rd_kafka_new(type, conf, cause, sizeof cause);
    if (!client) {
        rd_kafka_conf_destroy(conf);
        fail(error, ERROR_USAGE, "cannot set up a Kafka client: %s", cause);
        return NULL;
    }
    /* Not every client is polled, so tokens are fetched on a thread of librdkafka's. */
    rd_kafka_error_t *no_tokens = rd_kafka_sasl_background_callbacks_enable(client);
    if (no_tokens)
        rd_kafka_error_destroy(no_tokens);
    return client;
}

static void *destroy_client(void *client)
{
    rd_kafka_destroy(client);
    return NULL;
}

void kafka_close(rd_kafka_t *client)
{
    if (!client)
        return;
    pthread_t closer;
    if (pthread_create(&closer, NULL, destroy_client, client) != 0) {
        rd_kafka_destroy(client);
        return;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSE_DEADLINE_S;
    if (pthread_timedjoin_np(closer, NULL, &deadline) != 0) {
        log_debug("Kafka: a client did not close within %d s", CLOSE_DEADLINE_S);
        pthread_detach(closer);
    }
}

/* Any request to a broker wakes the thread that fetches from it. The answer is not needed. */
void kafka_wake_fetchers(rd_kafka_t *client, const KafkaPartitions *partitions)
{
    if (rd_kafka_version() >= VERSION_WITH_QUEUE_BACKOFF)
        return;
    g_autoptr(KafkaPartitions) ends = rd_kafka_topic_partition_list_copy(partitions);
    kafka_read_ends(client, ends, 0);
}

/* Not the client's opaque pointer: a client closes on another thread, and may outlive its user. */
static _Thread_local struct polling {
    kafka_rebalance_fn *on_rebalance;
    void *context;
} polling;

static void rebalance(rd_kafka_t *client, rd_kafka_resp_err_t code, KafkaPartitions *partitions,
                      G_GNUC_UNUSED void *opaque)
{
    g_autoptr(KafkaPartitions) none = rd_kafka_topic_partition_list_new(0);
    bool assigned = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    const KafkaPartitions *fetched = NULL;
    if (polling.on_rebalance)
        fetched = polling.on_rebalance(polling.context, assigned ? partitions : none, assigned);
    rd_kafka_assign(client, assigned ? fetched ?: none : NULL);
}

rd_kafka_message_t *kafka_poll_member(rd_kafka_t *client, int wait_ms,
                                      kafka_rebalance_fn *on_rebalance, void *context)
{
    polling = (struct polling){on_rebalance, context};
    rd_kafka_message_t *record = rd_kafka_consumer_poll(client, wait_ms);
    polling = (struct polling){0};
    return record;
}

rd_kafka_t *kafka_open_member(const struct settings *settings, const char *group,
                              const char *const *defaults, GError **error)
{
    /* Stored offsets would go wrong without these, so they are set after the user's -X. */
    const char *const fixed[] = {
        /* clang-format off */
        "group.id", group,
        "enable.auto.commit", "false",
        "enable.auto.offset.store", "false",
        "auto.offset.reset", "earliest",
        "enable.partition.eof", "true",
        "partition.assignment.strategy", "roundrobin",
        NULL,
        /* clang-format on */
    };
    rd_kafka_conf_t *conf = kafka_configure(settings, defaults, error);
    if (!conf)
        return NULL;
    set_defaults(conf, fixed, NULL);
    rd_kafka_conf_set_rebalance_cb(conf, rebalance);
    rd_kafka_t *client = kafka_open(RD_KAFKA_CONSUMER, conf, error);
    if (client)
        rd_kafka_poll_set_consumer(client);
    return client;
}
