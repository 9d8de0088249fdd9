/* The role `ledger`: a consumer group that stores batches of records with their offsets.
 *
 * Storing a record twice changes nothing. So after any trouble a session simply ends, and the next
 * one reads on from the stored offsets. */
#include "ledger/ledger.h"
#include "ledger/postgres.h"
#include "proto/instant.h"
#include "proto/json.h"
#include "runtime/kafka.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"

#include <inttypes.h>

enum {
    BATCH_RECORDS = 5000,
    POLL_MS = 100,
    GATHER_US = 200 * 1000,
    RETRY_MS = 1000,
    CAUGHT_UP_US = 5 * 1000 * 1000,
    HOUR_MS = 60 * 60 * 1000,
    /* No record of Rondo's comes near it, and PostgreSQL cannot index a key of 2,700 bytes. */
    RECORD_MAX_BYTES = 2048,
};

static const char SCHEMA_1[] = {
#include "ledger/schema.sql.inc"
};
static const char ADD_ATTEMPTS[] = {
#include "ledger/add_attempts.sql.inc"
};
static const char ADD_CHANGES[] = {
#include "ledger/add_changes.sql.inc"
};

/* Each leads to the next version. One that has been released never changes. */
static const char *const MIGRATIONS[] = {SCHEMA_1};

/* Batches share one lock. What changes the tables or removes rows holds it alone. */
#define LOCK_KEY "hashtext(current_setting('search_path'))"
static const char BEGIN_SHARED[] = "BEGIN; SELECT pg_advisory_xact_lock_shared(" LOCK_KEY ")";
static const char BEGIN_ALONE[] = "BEGIN; SELECT pg_advisory_xact_lock(" LOCK_KEY ")";

static const struct source {
    enum topic topic;
    const ProtobufCMessageDescriptor *type;
    const char *table, *add;
} SOURCES[] = {
    {TOPIC_ATTEMPTS, &attempt__descriptor, "attempts", ADD_ATTEMPTS},
    {TOPIC_SERIES, &change__descriptor, "changes", ADD_CHANGES},
};
enum { SOURCE_COUNT = G_N_ELEMENTS(SOURCES) };

struct position {
    int source;
    int32_t partition;
    int64_t next_offset;
    int64_t last_ms; /* Kafka's time of the record before that, or 0 */
    bool moved, at_end;
};

typedef struct session {
    const struct settings *settings;
    Postgres *postgres;
    rd_kafka_t *client;
    char *topics[SOURCE_COUNT];
    KafkaPartitions *assignment;
    GArray *positions;  /* one for each of the assignment */
    GHashTable *months; /* that are known to have a table */
    int64_t caught_up_us, expire_us;
    struct kafka_progress progress;
    bool has_read; /* something since its last assignment, or that has no partitions */
    GError *error; /* met while polling */

    /* The batch. */
    Arena *arena;
    GString *rows[SOURCE_COUNT]; /* JSON objects, each after a comma */
    unsigned count;
} Session;

/* ---- The schema ---- */

static bool migrate(Postgres *postgres, const char *prefix, GError **error)
{
    /* Creating a schema takes a right that its owner may lack, even with IF NOT EXISTS. */
    g_autofree char *prepare = g_strdup_printf(
        "DO $$ BEGIN IF current_schema IS NULL THEN CREATE SCHEMA \"%s\"; END IF; END $$;"
        "CREATE TABLE IF NOT EXISTS versions (version integer PRIMARY KEY);"
        "SELECT max(version) FROM versions",
        prefix);
    g_autoptr(PGresult) found = postgres_run(postgres, BEGIN_ALONE, NULL, error)
                                    ? postgres_query(postgres, prepare, NULL, error)
                                    : NULL;
    if (!found)
        return false;
    size_t version = (size_t)postgres_number(found, 0, 0);
    if (version > G_N_ELEMENTS(MIGRATIONS))
        return fail(error, ERROR_FAILED, "its schema has version %zu, which needs a newer Rondo",
                    version);
    for (; version < G_N_ELEMENTS(MIGRATIONS); version++)
        if (!postgres_run(postgres, MIGRATIONS[version], NULL, error) ||
            !postgres_run(postgres, "INSERT INTO versions SELECT count(*) + 1 FROM versions", NULL,
                          error))
            return false;
    return postgres_run(postgres, "COMMIT", NULL, error);
}

/* Runs statements that take the same values in one transaction, while no batch is being stored.
 * Removing a large site's rows can take minutes. */
static bool run_alone(Session *session, const char *const *statements, const char *const *values,
                      GError **error)
{
    Postgres patient = {session->postgres->connection, HOUR_MS};
    if (!postgres_run(session->postgres, BEGIN_ALONE, NULL, error))
        return false;
    for (; *statements; statements++)
        if (!postgres_run(&patient, *statements, values, error))
            return false;
    return postgres_run(session->postgres, "COMMIT", NULL, error);
}

static bool need_month(Session *session, int source, int64_t time_ms, GError **error)
{
    struct date date = date_from_days(time_ms / 1000 / DAY_S);
    void *key = GINT_TO_POINTER((date.year * 12 + date.month) * SOURCE_COUNT + source);
    if (!g_hash_table_add(session->months, key))
        return true;
    const char *month = arena_printf(session->arena, "%d-%02d-01", date.year, date.month);
    return run_alone(session, VALUES("CALL add_month($1, $2)"),
                     VALUES(SOURCES[source].table, month), error);
}

static int64_t oldest_kept_ms(const Session *session)
{
    return g_get_real_time() / 1000 - session->settings->keep_ledger_ms;
}

static bool expire(Session *session, GError **error)
{
    if (g_get_monotonic_time() < session->expire_us)
        return true;
    session->expire_us = g_get_monotonic_time() + HOUR_MS * INT64_C(1000);
    g_hash_table_remove_all(session->months);
    const char *oldest = postgres_value(session->arena, oldest_kept_ms(session));
    /* Dropping a table keeps readers out until the commit, so it has a transaction of its own. */
    return run_alone(session, VALUES("CALL drop_months_before(instant($1))"), VALUES(oldest),
                     error) &&
           run_alone(session,
                     VALUES("DELETE FROM attempts WHERE target < instant($1)",
                            "DELETE FROM changes WHERE time < instant($1)",
                            "DELETE FROM gaps WHERE before < instant($1)"),
                     VALUES(oldest), error);
}

static bool purge(Session *session, const Change *change, GError **error)
{
    return run_alone(session,
                     VALUES("INSERT INTO purges VALUES ($1, instant($2)) ON CONFLICT (site)"
                            " DO UPDATE SET time = greatest(purges.time, excluded.time)",
                            "DELETE FROM attempts WHERE site = $1 AND started <= instant($2)",
                            "DELETE FROM changes WHERE series >= $1 || '/' AND series < $1 || '0'"
                            " AND time <= instant($2)"),
                     VALUES(change->site, postgres_value(session->arena, change->time)), error);
}

/* ---- Positions ---- */

/* It goes back by one record, to see that the topic is still the one that was read. */
static int64_t resume_offset(const struct position *position)
{
    return position->next_offset - (position->last_ms != 0);
}

static bool load_position(Session *session, rd_kafka_topic_partition_t *assigned, GError **error)
{
    struct position position = {g_str_equal(assigned->topic, session->topics[1]),
                                assigned->partition};
    g_autoptr(PGresult) found = postgres_query(
        session->postgres,
        "SELECT max(next_offset), max(last_ms) FROM positions WHERE topic = $1 AND partition = $2",
        VALUES(assigned->topic, postgres_value(session->arena, assigned->partition)), error);
    if (!found)
        return false;
    position.next_offset = postgres_number(found, 0, 0);
    position.last_ms = postgres_number(found, 0, 1);
    position.moved = true; /* so that reports know of a partition that is yet to be read */
    assigned->offset = position.next_offset ? resume_offset(&position) : RD_KAFKA_OFFSET_BEGINNING;
    g_array_append_val(session->positions, position);
    return true;
}

static bool store_positions(Session *session, bool all, GError **error)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    for (guint i = 0; i < session->positions->len; i++) {
        struct position *position = &g_array_index(session->positions, struct position, i);
        if (position->moved || all)
            g_string_append_printf(rows, "%s('%s', %d, %" PRId64 ", nullif(%" PRId64 ", 0), %s)",
                                   rows->len ? "," : "", session->topics[position->source],
                                   position->partition, position->next_offset, position->last_ms,
                                   position->at_end ? "now()" : "NULL");
        position->moved = false;
    }
    const char *sql = arena_join(
        session->arena, "INSERT INTO positions AS old VALUES ", rows->str,
        " ON CONFLICT (topic, partition) DO UPDATE SET next_offset = excluded.next_offset,"
        " last_ms = excluded.last_ms, caught_up = coalesce(excluded.caught_up, old.caught_up)");
    return !rows->len || postgres_run(session->postgres, sql, NULL, error);
}

/* Transactions leave holes among the offsets too. Only what lay before the topic's start is lost.
 */
static bool note_gap(Session *session, const struct position *position, int64_t before_ms,
                     GError **error)
{
    const char *topic = session->topics[position->source];
    int64_t low = 0, high = 0;
    rd_kafka_resp_err_t code = rd_kafka_query_watermark_offsets(
        session->client, topic, position->partition, &low, &high, KAFKA_TIMEOUT_MS);
    if (code)
        return kafka_fail(error, code, topic);
    if (low <= position->next_offset)
        return true;
    log_error("the ledger lacks offsets %" PRId64 " to %" PRId64 " of partition %d of %s: they "
              "passed the topic's retention unread",
              position->next_offset, low - 1, position->partition, topic);
    metrics_add(COUNTER_LEDGER_LOST, (uint64_t)(low - position->next_offset));
    return postgres_run(
        session->postgres,
        "INSERT INTO gaps VALUES ($1, $2, $3, $4, instant($5), instant($6)) ON CONFLICT DO NOTHING",
        VALUES(topic, postgres_value(session->arena, position->partition),
               postgres_value(session->arena, position->next_offset),
               postgres_value(session->arena, low - position->next_offset),
               postgres_value(session->arena, position->last_ms),
               postgres_value(session->arena, before_ms)),
        error);
}

/* ---- Batches ---- */

static bool is_in_range(int64_t time_ms)
{
    return time_ms > 0 && time_ms < INSTANT_END_MS;
}

/* The time that chooses a message's month, or 0 if PostgreSQL would refuse the message. */
static int64_t month_time_ms(const ProtobufCMessage *message)
{
    if (message->descriptor == &attempt__descriptor) {
        const Attempt *attempt = (const Attempt *)message;
        bool fits = is_in_range(attempt->started_ms) &&
                    (!attempt->next_retry_ms || is_in_range(attempt->next_retry_ms));
        return fits ? attempt->target_ms : 0;
    }
    const Change *change = (const Change *)message;
    return !change->target || is_in_range(change->target) ? change->time : 0;
}

static bool add_record(Session *session, int source, const rd_kafka_message_t *record,
                       GError **error)
{
    ProtobufCMessage *message =
        record->len <= RECORD_MAX_BYTES
            ? codec_decode(session->arena, SOURCES[source].type, record->payload, record->len, NULL)
            : NULL;
    int64_t time_ms = message ? month_time_ms(message) : 0;
    if (!message || !is_in_range(time_ms)) {
        log_warning("the ledger leaves out offset %" PRId64 " of partition %d of %s: it is no %s",
                    record->offset, record->partition, session->topics[source],
                    SOURCES[source].type->short_name);
        return true;
    }
    const Change *change = message->descriptor == &change__descriptor ? (Change *)message : NULL;
    if (change && change->cause == CAUSE_PURGED && !*change->series)
        return purge(session, change, error);
    if (time_ms < oldest_kept_ms(session))
        return true;

    GString *rows = g_string_append_c(session->rows[source], ',');
    g_autofree char *base64 = g_base64_encode(record->payload, record->len);
    json_write(rows, message);
    g_string_truncate(rows, rows->len - 1);
    g_string_append(g_string_append(g_string_append(rows, ",\"record\":\""), base64), "\"}");
    return need_month(session, source, time_ms, error);
}

static struct position *position_of(const Session *session, const rd_kafka_message_t *record)
{
    const rd_kafka_topic_partition_t *assigned = rd_kafka_topic_partition_list_find(
        session->assignment, rd_kafka_topic_name(record->rkt), record->partition);
    return assigned ? &g_array_index(session->positions, struct position,
                                     assigned - session->assignment->elems)
                    : NULL;
}

static bool start_over(Session *session, const struct position *position, GError **error)
{
    const char *topic = session->topics[position->source];
    return postgres_run(
               session->postgres, "DELETE FROM positions WHERE topic = $1 AND partition = $2",
               VALUES(topic, postgres_value(session->arena, position->partition)), error) &&
           fail(error, ERROR_UNAVAILABLE,
                "%s is not the topic that was read before, and is read from its start", topic);
}

static bool take_record(Session *session, const rd_kafka_message_t *record, GError **error)
{
    bool at_end = record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (record->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)
        return fail(error, ERROR_FAILED,
                    "Kafka refuses the consumer group %s.ledger: allow Read on it",
                    kafka_group(session->settings));
    if (record->err && !at_end)
        return kafka_fail(error, record->err, record->rkt ? rd_kafka_topic_name(record->rkt) : "");
    struct position *position = position_of(session, record);
    if (!position)
        return true;
    int64_t time_ms = at_end ? g_get_real_time() / 1000 : rd_kafka_message_timestamp(record, NULL);
    bool is_last_read = position->last_ms && record->offset == resume_offset(position);
    if (is_last_read && (at_end || time_ms != position->last_ms))
        return start_over(session, position, error);
    if (record->offset > position->next_offset && !note_gap(session, position, time_ms, error))
        return false;

    if (!at_end || record->offset != position->next_offset)
        position->last_ms = at_end ? 0 : time_ms;
    position->next_offset = record->offset + !at_end;
    position->at_end = at_end;
    position->moved = true;
    session->count++;
    session->has_read = true;
    return at_end || add_record(session, position->source, record, error);
}

static bool store_batch(Session *session, GError **error)
{
    bool all = g_get_monotonic_time() >= session->caught_up_us;
    if (!session->count && !all)
        return true;
    if (all)
        session->caught_up_us = g_get_monotonic_time() + CAUGHT_UP_US;
    if (!postgres_run(session->postgres, BEGIN_SHARED, NULL, error))
        return false;
    for (int source = 0; source < SOURCE_COUNT; source++) {
        GString *rows = session->rows[source];
        if (!rows->len)
            continue;
        g_string_append_c(rows, ']')->str[0] = '[';
        if (!postgres_run(session->postgres, SOURCES[source].add, VALUES(rows->str), error))
            return false;
        g_string_truncate(rows, 0);
    }
    if (!store_positions(session, all, error) ||
        !postgres_run(session->postgres, "COMMIT", NULL, error))
        return false;
    session->count = 0;
    arena_free(session->arena);
    session->arena = arena_new();
    return true;
}

/* ---- Sessions ---- */

static bool take_assignment(Session *session, const KafkaPartitions *partitions, GError **error)
{
    if (!store_batch(session, error))
        return false;
    rd_kafka_topic_partition_list_destroy(session->assignment);
    session->assignment = rd_kafka_topic_partition_list_copy(partitions);
    g_array_set_size(session->positions, 0);
    for (int i = 0; i < partitions->cnt; i++)
        if (!load_position(session, &session->assignment->elems[i], error))
            return false;
    session->has_read = partitions->cnt == 0;
    log_debug("the ledger reads %d partitions", partitions->cnt);
    return store_positions(session, false, error);
}

static const KafkaPartitions *on_rebalance(void *context, const KafkaPartitions *partitions,
                                           G_GNUC_UNUSED bool assigned)
{
    Session *session = context;
    bool taken = !session->error && take_assignment(session, partitions, &session->error);
    return taken ? session->assignment : NULL;
}

static bool join_group(Session *session, GError **error)
{
    static const char *const defaults[] = {
        /* clang-format off */
        "session.timeout.ms", "10000",
        "heartbeat.interval.ms", "500",
        "fetch.wait.max.ms", "100",
        "fetch.max.bytes", "4194304",
        "queued.max.messages.kbytes", "16384",
        "topic.metadata.refresh.interval.ms", "10000",
        NULL,
        /* clang-format on */
    };
    g_autoptr(KafkaPartitions) topics = rd_kafka_topic_partition_list_new(SOURCE_COUNT);
    for (int source = 0; source < SOURCE_COUNT; source++)
        rd_kafka_topic_partition_list_add(topics, session->topics[source], RD_KAFKA_PARTITION_UA);
    g_autofree char *group = g_strconcat(kafka_group(session->settings), ".ledger", NULL);
    session->client = kafka_open_member(session->settings, group, defaults, error);
    if (!session->client)
        return false;
    rd_kafka_resp_err_t code = rd_kafka_subscribe(session->client, topics);
    return !code || kafka_fail(error, code, session->topics[0]);
}

static bool check_progress(Session *session, GError **error)
{
    if (!kafka_progress_is_due(&session->progress))
        return true;
    g_autoptr(KafkaPartitions) awaited = rd_kafka_topic_partition_list_copy(session->assignment);
    for (int i = 0; i < awaited->cnt; i++)
        awaited->elems[i].offset =
            g_array_index(session->positions, struct position, i).next_offset;
    return kafka_progress_check(&session->progress, session->client, awaited, error);
}

static bool gather(Session *session, GError **error)
{
    int64_t until_us = g_get_monotonic_time() + GATHER_US;
    while (session->count < BATCH_RECORDS && g_get_monotonic_time() < until_us) {
        rd_kafka_message_t *record =
            kafka_poll_member(session->client, POLL_MS, on_rebalance, session);
        if (record && !session->error)
            take_record(session, record, &session->error);
        if (record)
            rd_kafka_message_destroy(record);
        if (session->error) {
            g_propagate_error(error, g_steal_pointer(&session->error));
            return false;
        }
    }
    if (session->count < BATCH_RECORDS)
        return check_progress(session, error);
    kafka_wake_fetchers(session->client, session->assignment);
    return true;
}

static void session_clear(Session *session)
{
    g_clear_pointer(&session->postgres, postgres_close);
    kafka_progress_clear(&session->progress);
    kafka_close(session->client);
    for (int source = 0; source < SOURCE_COUNT; source++) {
        g_free(session->topics[source]);
        g_string_free(session->rows[source], true);
    }
    rd_kafka_topic_partition_list_destroy(session->assignment);
    g_array_unref(session->positions);
    g_hash_table_unref(session->months);
    arena_free(session->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

/* Returns at the first trouble, or when a stop is requested. */
static void run_session(const struct settings *settings, struct trouble *trouble, GError **error)
{
    g_auto(Session) session = {
        .settings = settings,
        .postgres = postgres_connect(settings, error),
        .assignment = rd_kafka_topic_partition_list_new(0),
        .positions = g_array_new(false, false, sizeof(struct position)),
        .months = g_hash_table_new(NULL, NULL),
        .arena = arena_new(),
    };
    for (int source = 0; source < SOURCE_COUNT; source++) {
        session.topics[source] = kafka_topic_name(settings, SOURCES[source].topic);
        session.rows[source] = g_string_new(NULL);
    }
    if (!session.postgres || !migrate(session.postgres, settings->prefix, error) ||
        !join_group(&session, error))
        return;
    while (!stop_requested() && expire(&session, error) && gather(&session, error) &&
           store_batch(&session, error)) {
        /* A trouble that each new session meets at its first records is not over before them. */
        if (trouble->since_us && !session.has_read)
            continue;
        metrics_beat(ROLE_LEDGER);
        log_trouble_over(trouble);
    }
}

bool ledger_run(const struct settings *settings, G_GNUC_UNUSED GError **error)
{
    struct trouble trouble = {.subject = "the ledger"};
    do {
        g_autoptr(GError) cause = NULL;
        run_session(settings, &trouble, &cause);
        if (cause && !stop_requested())
            log_trouble(&trouble, cause);
    } while (stop_sleep(RETRY_MS));
    return true;
}
