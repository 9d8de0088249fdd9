#include "cli/operator.h"
#include "cli/output.h"
#include "cli/records.h"
#include "runtime/log.h"
#include "runtime/reader.h"
#include "runtime/stop.h"

#include <stdio.h>
#include <string.h>

enum {
    WAIT_MS = 100,
    /* A record is published after the time that it shows, but by another clock. */
    CLOCK_MARGIN_MS = 60 * 60 * 1000,
};

static gboolean from_start;
static gboolean exit_at_end;
static char *site, *since, *until;

static const GOptionEntry options[] = {
    OPTION_FLAG("from-start", &from_start, "Begin with the oldest record that Kafka keeps"),
    OPTION_FLAG("exit", &exit_at_end, "Print what is there now, from the start, and end"),
    OPTION_TEXT("since", &since, "WHEN", "Begin with the records of that time"),
    OPTION_TEXT("until", &until, "WHEN", "Only those from before that time; implies --exit"),
    OPTION_TEXT("site", &site, "NAME", "Only this site's records"),
    {0},
};

/* Every key starts with its site and a slash. */
static bool is_wanted(const rd_kafka_message_t *record)
{
    if (!site)
        return true;
    size_t length = strlen(site);
    const char *key = record->key;
    return record->key_len > length && memcmp(key, site, length) == 0 && key[length] == '/';
}

/* Output is flushed only when no record is waiting, so a backlog goes out in large writes. */
static const rd_kafka_message_t *next_record(Reader *reader, GError **error)
{
    const rd_kafka_message_t *record = reader_next(reader, 0, error);
    if (record || *error)
        return record;
    (void)fflush(stdout);
    if (output_closed())
        stop_request();
    return reader_next(reader, WAIT_MS, error);
}

static bool read_period(struct period *period, GError **error)
{
    *period = ALL_TIME;
    return operator_when("--since", since, AGO, &period->since_ms, error) &&
           operator_when("--until", until, AGO, &period->before_ms, error) &&
           (period->since_ms < period->before_ms ||
            fail(error, ERROR_USAGE, "--since must be before --until"));
}

static bool seek(Reader *reader, struct period period, GError **error)
{
    if (since)
        return reader_seek_time(reader, period.since_ms - CLOCK_MARGIN_MS, !exit_at_end, error);
    int64_t start = from_start || exit_at_end ? RD_KAFKA_OFFSET_BEGINNING : RD_KAFKA_OFFSET_END;
    return reader_seek(reader, READER_ALL_PARTITIONS, start, !exit_at_end, error);
}

static bool tail(const struct call *call, GError **error)
{
    enum topic topic = call->command->variant;
    struct period period;
    if (!read_period(&period, error)) {
        (*error)->code = ERROR_USAGE;
        return false;
    }
    exit_at_end |= until != NULL;
    g_autoptr(Reader) reader = reader_new(call->settings, topic, error);
    if (!reader || !seek(reader, period, error))
        return false;
    if (!exit_at_end)
        stop_on_signals();
    log_debug("reading %d partitions", reader_partition_count(reader));

    struct trouble trouble = {.subject = "tail"};
    while (!reader_done(reader) && !stop_requested() && !ferror(stdout)) {
        g_autoptr(GError) cause = NULL;
        const rd_kafka_message_t *record = next_record(reader, &cause);
        if (record) {
            log_trouble_over(&trouble);
            if (is_wanted(record))
                records_print(topic, record, period, call->json);
        } else if (cause && !exit_at_end && error_is_passing(cause)) {
            log_trouble(&trouble, cause);
        } else if (cause) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
    return true;
}

static const struct command attempts = {
    .name = "attempts",
    .summary = "Follow the attempts and their outcomes",
    .example = "rondo tail attempts --site acme",
    .run = tail,
    .variant = TOPIC_ATTEMPTS,
};

static const struct command series = {
    .name = "series",
    .summary = "Follow starts, actions and changes of status",
    .example = "rondo tail series --from-start",
    .run = tail,
    .variant = TOPIC_SERIES,
};

static const struct command rejected = {
    .name = "rejected",
    .summary = "Follow the events that could not be applied",
    .example = "rondo tail rejected --exit",
    .run = tail,
    .variant = TOPIC_REJECTED,
};

static const struct command submissions = {
    .name = "submissions",
    .summary = "Follow the children that go to Kafka",
    .details = "Only --json shows their values.",
    .example = "rondo tail submissions --json",
    .run = tail,
    .variant = TOPIC_SUBMISSIONS,
};

const struct command tail_command = {
    .name = "tail",
    .summary = "Print a topic's records as they come",
    .details = "Times are in UTC. The records of one series are in order; those of different\n"
               "series may not be. WHEN is a time, or how long ago, such as 2h.",
    .example = "rondo tail attempts --since 2h\n"
               "rondo tail rejected --from-start --exit --json",
    .options = options,
    .subcommands = SUBCOMMANDS(&attempts, &series, &rejected, &submissions),
};
