#include "cli/commands/dev/dev.h"

#include "admin/admin.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/records.h"
#include "cli/service.h"
#include "control/tokens.h"
#include "proto/json.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/reader.h"
#include "runtime/stop.h"

#include <errno.h>
#include <stdio.h>

enum { WATCH_EVERY_MS = 100, FIRST_WAVE_US = 12 * G_USEC_PER_SEC };

static const enum topic shown_topics[] = {TOPIC_SERIES, TOPIC_REJECTED, TOPIC_ATTEMPTS};

/* These replace the user's properties. The built-in broker always waits out each time in full. */
static const char *const broker_properties[] = {
    "fetch.wait.max.ms=50",
    "session.timeout.ms=6000",
    "heartbeat.interval.ms=1000",
    NULL,
};

static gboolean sample;
static int seconds = -1;

static const GOptionEntry options[] = {
    OPTION_FLAG("sample", &sample, "Add sample sites, and a receiver for their children"),
    OPTION_NUMBER("seconds", &seconds, "End after N seconds; fail unless an attempt succeeded"),
    {0},
};

static void print_addresses_as_json(const struct settings *settings, const char *link)
{
    g_autoptr(GString) line = g_string_new("{\"kafka\":");
    json_write_text(line, settings->kafka);
    g_string_append(line, ",\"redis\":");
    json_write_text(line, settings->redis);
    g_string_append(line, ",\"console\":");
    json_write_text(line, link);
    printf("%s,\"prefix\":\"%s\"}\n", line->str, settings->prefix);
}

static char *shell_word(const char *text)
{
    bool is_plain = g_regex_match_simple("^[\\w/.:-]+$", text, G_REGEX_RAW, 0);
    return is_plain ? g_strdup(text) : g_shell_quote(text);
}

static void print_guide(const struct settings *settings, const char *link)
{
    g_autofree char *rondo = shell_word(program_invocation_name);
    g_autofree char *redis = shell_word(settings->redis);
    printf("\nThe console, signed in:\n\n  %s\n", link);
    printf("\nIn another terminal, send an entry of your own, and run its series at once:\n\n"
           "  export RONDO_KAFKA=%s RONDO_REDIS=%s RONDO_PREFIX=%s\n",
           settings->kafka, redis, settings->prefix);
    if (sample) /* or `site list` and `check` would name the topic as the destination */
        printf("  export RONDO_WEBHOOK=%s\n", settings->webhook);
    else
        printf("  echo '{\"site\":\"acme\",\"form\":\"1\",\"feed_saved\":{\"feed\":\"1\","
               "\"schedule\":{\"every\":1,\"unit\":\"minute\",\"timezone\":\"UTC\"}}}' | %s send\n",
               rondo);
    printf("  echo '{\"site\":\"acme\",\"form\":\"1\",\"entry_submitted\":{\"entry\":\"900\","
           "\"values\":{\"name\":\"Ada\"}}}' | %s send\n"
           "  %s series run acme/1/1/900\n"
           "  %s series history acme/1/1/900\n\n",
           rondo, rondo, rondo);
}

static void introduce(const struct call *call, const struct settings *settings, const char *link)
{
    if (sample && call->settings->webhook)
        log_warning("the webhook setting is ignored: with --sample, children go to its receiver");
    if (call->json) {
        print_addresses_as_json(settings, link);
        return;
    }
    puts("\nThis mode is for trying things out. Its Redis and its broker are private, and forget\n"
         "everything when it ends. Ctrl-C ends it.");
    if (!sample)
        puts(settings->webhook ? "Children go to your webhook."
                               : "Children go to the submissions topic; --webhook URL posts them.");
    print_guide(settings, link);
}

/* The token is in the fragment, which browsers send to no server. NULL without an error if a stop
 * came first. */
static char *make_link(const struct settings *settings, GError **error)
{
    while (!admin_url())
        if (!stop_sleep(WATCH_EVERY_MS))
            return NULL;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Control) control = control_new(settings, error);
    const TokenView *made = control ? tokens_create(&(struct caller){control, arena},
                                                    &(TokenRequest)TOKEN_REQUEST__INIT, 0, error)
                                    : NULL;
    if (!made && stop_requested())
        g_clear_error(error);
    return made ? g_strdup_printf("%s#token=%s", admin_url(), made->token) : NULL;
}

static bool open_readers(const struct settings *settings, GPtrArray *readers, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(shown_topics); i++) {
        Reader *reader = reader_new(settings, shown_topics[i], error);
        if (!reader)
            return false;
        g_ptr_array_add(readers, reader);
        if (!reader_seek(reader, READER_ALL_PARTITIONS, RD_KAFKA_OFFSET_BEGINNING, true, error))
            return false;
    }
    return true;
}

static void print_news(const GPtrArray *readers, bool json)
{
    for (size_t i = 0; i < G_N_ELEMENTS(shown_topics); i++) {
        const rd_kafka_message_t *record;
        while ((record = reader_next(readers->pdata[i], 0, NULL)))
            records_print(shown_topics[i], record, ALL_TIME, json);
    }
    (void)fflush(stdout);
}

static bool watch(const struct call *call, const struct settings *settings, GError **error)
{
    g_autoptr(GPtrArray) readers = g_ptr_array_new_with_free_func((GDestroyNotify)reader_free);
    if (!open_readers(settings, readers, error) || (sample && !dev_send_sample(settings, error)))
        return false;
    g_autofree char *link = make_link(settings, error);
    if (!link)
        return !*error;
    introduce(call, settings, link);

    /* The sample's first lines push the guide off the screen. */
    bool owes_guide = sample && !call->json;
    gint64 start_us = g_get_monotonic_time();
    gint64 limit_us = seconds < 0 ? G_MAXINT64 : seconds * G_TIME_SPAN_SECOND;
    gint64 elapsed_us;
    do {
        print_news(readers, call->json);
        elapsed_us = g_get_monotonic_time() - start_us;
        if (owes_guide && elapsed_us > FIRST_WAVE_US) {
            print_guide(settings, link);
            owes_guide = false;
        }
    } while (elapsed_us < limit_us && !output_closed() && stop_sleep(WATCH_EVERY_MS));
    return true;
}

static bool serve(const struct call *call, const struct settings *settings, GError **error)
{
    Service *service = service_start(settings, NULL, error);
    if (!service)
        return false;
    if (!watch(call, settings, error)) {
        service_finish(service, NULL);
        return false;
    }
    return service_finish(service, error) &&
           (seconds < 0 || metrics_read(COUNTER_ATTEMPTS_SUCCESS) > 0 ||
            fail(error, ERROR_FAILED, "no attempt succeeded within %d s", seconds));
}

static bool dev(const struct call *call, GError **error)
{
    stop_on_signals();
    g_autoptr(DevRedis) redis = dev_redis_start(error);
    g_autoptr(DevBroker) broker = redis ? dev_broker_start(call->settings, error) : NULL;
    g_autoptr(DevReceiver) receiver = broker && sample ? dev_receiver_start(error) : NULL;
    if (!broker || (sample && !receiver))
        return false;

    struct settings settings = *call->settings;
    settings.kafka = dev_broker_address(broker);
    settings.kafka_properties = broker_properties;
    settings.kafka_token_file = settings.kafka_token_command = NULL;
    settings.redis = dev_redis_address(redis);
    settings.redis_ca_file = NULL;
    /* A trial must write neither to the real ledger nor to the real chat. */
    settings.ledger = settings.notify = NULL;
    if (settings.listen_is_default && !admin_can_listen(settings.listen))
        settings.listen = "127.0.0.1:0";
    if (sample) {
        settings.webhook = dev_receiver_url(receiver);
        settings.webhook_secret = NULL;
    }
    return serve(call, &settings, error);
}

const struct command dev_command = {
    .name = "dev",
    .summary = "Try Rondo out, with a private Redis and a built-in broker",
    .details =
        "It runs every role, and prints what happens. It needs redis-server, keeps nothing,\n"
        "and ignores the Kafka and Redis settings, so it cannot touch a real deployment.",
    .example = "rondo dev --sample\n"
               "rondo dev --webhook http://127.0.0.1:9000/",
    .options = options,
    .run = dev,
};
