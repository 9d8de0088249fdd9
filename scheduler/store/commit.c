/* Turns a transaction into one call of commit.lua. */
#include "proto/codec.h"
#include "runtime/metrics.h"
#include "scheduler/store/history.h"
#include "scheduler/store/notices.h"
#include "scheduler/store/row.h"

#include <string.h>

enum {
    REJECTIONS_KEPT = 50,
    OUTBOX_ENTRY_BYTES = 64 * 1024, /* so that the relay can tell how much it reads */
};

static Outgoing *outgoing_new(Arena *arena, Channel channel, ProtobufCBinaryData key,
                              ProtobufCBinaryData value)
{
    Outgoing *outgoing = ARENA_NEW(arena, Outgoing, OUTGOING__INIT);
    outgoing->channel = channel;
    outgoing->key = key;
    outgoing->value = value;
    return outgoing;
}

static ProtobufCBinaryData text_bytes(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

static void push(Txn *txn, const char *verb, const char *key, const void *message)
{
    ProtobufCBinaryData bytes = codec_encode(txn->arena, message);
    bulk_add(&txn->lists, bulks_begin(&txn->lists, verb, key), bytes.data, bytes.len);
}

static void trim(Txn *txn, const char *key, int64_t first, int64_t last)
{
    struct bulk *bulk = bulks_begin(&txn->lists, "LTRIM", key);
    bulk_add_number(&txn->lists, bulk, first);
    bulk_add_number(&txn->lists, bulk, last);
}

void txn_tell(Txn *txn, const struct series_context *context, HistoryEntry *entry)
{
    bool is_attempt = entry->entry_case == HISTORY_ENTRY__ENTRY_ATTEMPT;
    const void *message = is_attempt ? (void *)entry->attempt : (void *)entry->change;
    g_ptr_array_add(
        txn->told, outgoing_new(txn->arena, is_attempt ? CHANNEL_ATTEMPTS : CHANNEL_SERIES,
                                text_bytes(context->name.text), codec_encode(txn->arena, message)));
    g_ptr_array_add(txn->entries, entry);
    notices_of_entry(txn, context->site, entry);
    /* A series' start can be shown from its record, which keeps a new series small. */
    bool is_start = !is_attempt && entry->change->cause == CAUSE_SUBMITTED;
    if (!is_start && txn->store->settings->history)
        history_add(txn->arena, context->name.text, context->series, entry,
                    txn->store->settings->history);
}

/* Only a site that exists gets a record, or every mistyped name would leave one for good. */
static bool keep_for_site(Txn *txn, const Rejection *rejection)
{
    if (!*rejection->site || shard_of(rejection->site) != txn->shard)
        return false;
    struct row *row = txn_row(txn, KIND_REJECTIONS, rejection->site);
    if (!txn_get(txn, txn_row(txn, KIND_SITE, rejection->site)))
        return false;
    Rejected *kept = txn_get(txn, row) ?: ARENA_NEW(txn->arena, Rejected, REJECTED__INIT);
    size_t older = MIN(kept->n_rejections, REJECTIONS_KEPT - 1);
    Rejection **list = ARENA_ARRAY(txn->arena, Rejection *, older + 1);
    list[0] = codec_copy(txn->arena, rejection);
    for (size_t i = 0; i < older; i++)
        list[i + 1] = kept->rejections[i];
    kept->rejections = list;
    kept->n_rejections = older + 1;
    txn_put(txn, row, kept);
    return true;
}

void txn_reject(Txn *txn, ProtobufCBinaryData key, const Rejection *rejection)
{
    key.data = arena_memdup(txn->arena, key.data, key.len);
    g_ptr_array_add(txn->told, outgoing_new(txn->arena, CHANNEL_REJECTED, key,
                                            codec_encode(txn->arena, rejection)));
    notices_of_rejection(txn, rejection);
    Rejection brief = *rejection;
    brief.payload = (ProtobufCBinaryData){0};
    if (keep_for_site(txn, &brief))
        return;
    push(txn, "LPUSH", "rejected", &brief);
    trim(txn, "rejected", 0, REJECTIONS_KEPT - 1);
}

void txn_drop_reminder(Txn *txn, const char *series)
{
    bulk_add_text(&txn->lists, bulks_find(&txn->lists, "ZREM", REMINDERS_DUE), series);
}

/* Publishes what follows from a change of a site's record. The end of a purge names no series, so
 * that readers also forget those that had ended before. */
static void tell_of_site(Txn *txn, const struct row *row)
{
    const Site *site = row->message;
    notices_of_health(txn, row->field, site, row->was_down);
    if (!row->was_purging || site->purging)
        return;
    Change change = CHANGE__INIT;
    change.site = (char *)row->field;
    change.time = txn_now_ms(txn);
    change.cause = CAUSE_PURGED;
    const char *key = arena_join(txn->arena, row->field, "/");
    g_ptr_array_add(txn->told, outgoing_new(txn->arena, CHANNEL_SERIES, text_bytes(key),
                                            codec_encode(txn->arena, &change)));
}

struct commit {
    Txn *txn;
    struct bulks checks, additions, removals;
    GPtrArray *outgoing;
};

static void commit_clear(struct commit *commit)
{
    bulks_clear(&commit->checks);
    bulks_clear(&commit->additions);
    bulks_clear(&commit->removals);
}
typedef struct commit Commit;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Commit, commit_clear)

static void check_row(struct bulks *checks, struct row *row)
{
    if (!row->fetched)
        return;
    bulk_add_text(checks, bulks_find(checks, "HMGET", row->table), row->field)->tag = row;
    /* A claim changes no record, so the lease is checked too, if the series may have one. */
    if (row->kind == KIND_SERIES && (row->stored.data || row->lease_ms || row->assumed))
        bulk_add_text(checks, bulks_find(checks, "ZMSCORE", row->site->claimed_key), row->member)
            ->tag = row;
}

static void encode_rows(Txn *txn)
{
    for (unsigned i = 0; i < txn->rows->len; i++) {
        struct row *row = txn->rows->pdata[i];
        if (!row->put || !row->message || row->written.data)
            continue;
        *message_revision(row->message) = MAX(
            record_revision(row->stored.data, row->stored.len) + 1, (uint64_t)txn_stamp_us(txn));
        row->written = row_encode(txn, row);
    }
}

static ProtobufCBinaryData without_history(Arena *arena, ProtobufCBinaryData series)
{
    ProtobufCBinaryData history = codec_find_field(series, HISTORY_FIELD);
    if (!history.len)
        return series;
    size_t before = (size_t)(history.data - series.data), size = series.len - history.len;
    uint8_t *rest = arena_memdup(arena, series.data, size);
    memcpy(rest + before, history.data + history.len, size - before);
    return (ProtobufCBinaryData){size, rest};
}

static void write_row(struct commit *commit, struct row *row)
{
    Txn *txn = commit->txn;
    ProtobufCBinaryData bytes = row->put ? row->written : row->stored;
    if (row->put && row->message) {
        struct bulk *bulk = bulks_find(&commit->additions, "HSET", row->table);
        bulk_add_text(&commit->additions, bulk, row->field);
        bulk_add(&commit->additions, bulk, bytes.data, bytes.len);
    } else if (row->put) {
        struct bulk *bulk = bulks_find(&commit->removals, "HDEL", row->table);
        bulk_add_text(&commit->removals, bulk, row->field);
    }
    if (row->mirror) {
        if (row->kind == KIND_SERIES)
            bytes = without_history(txn->arena, bytes);
        char *key = arena_join(txn->arena, txn->store->state_starts[txn->shard], row->path);
        g_ptr_array_add(commit->outgoing,
                        outgoing_new(txn->arena, CHANNEL_STATE, text_bytes(key), bytes));
    }
}

/* A new job goes first. If Kafka gets only part of a commit, a rebuild must not restore a changed
 * record without the job that passes the change on to its series. For the same reason, a shared
 * record is deleted last. */
static int rank_of(const struct row *row)
{
    if (row->kind == KIND_SHARED && row->put && !row->message)
        return KIND_COUNT;
    return row->kind == KIND_JOB && !row->stored.data ? -1 : (int)row->kind;
}

static void write_rows(struct commit *commit)
{
    const GPtrArray *rows = commit->txn->rows;
    for (int rank = -1; rank <= KIND_COUNT; rank++)
        for (unsigned i = 0; i < rows->len; i++)
            if (rank_of(rows->pdata[i]) == rank)
                write_row(commit, rows->pdata[i]);
}

static void write_outbox(struct commit *commit)
{
    Outgoing **records = (Outgoing **)commit->outgoing->pdata;
    size_t left = commit->outgoing->len;
    while (left) {
        OutboxEntry entry = OUTBOX_ENTRY__INIT;
        entry.records = records;
        for (size_t size = 0; left && size < OUTBOX_ENTRY_BYTES; left--, entry.n_records++)
            size += (*records++)->value.len + 64;
        ProtobufCBinaryData bytes = codec_encode(commit->txn->arena, &entry);
        struct bulk *bulk = bulks_begin(&commit->additions, "XADD", "outbox");
        bulk_add_text(&commit->additions, bulk, "*");
        bulk_add_text(&commit->additions, bulk, "e");
        bulk_add(&commit->additions, bulk, bytes.data, bytes.len);
    }
}

static void queue_expected(Redis *redis, const struct bulk *bulk)
{
    for (size_t i = 0; i < bulk->count; i++) {
        const struct row *row = bulk->arguments[i].tag;
        if (bulk->verb[0] == 'Z' && row->lease_ms)
            redis_number(redis, row->lease_ms);
        else if (bulk->verb[0] != 'Z' && row->stored.data)
            redis_bytes(redis, row->stored.data, MIN(row->stored.len, REVISION_BYTES));
        else
            redis_text(redis, "");
    }
}

static void queue_commands(const struct commit *commit, const struct bulks *bulks)
{
    Txn *txn = commit->txn;
    for (const struct bulk *bulk = bulks->first; bulk; bulk = bulk->next) {
        redis_number(txn->store->redis, (int64_t)bulk->count);
        redis_text(txn->store->redis, bulk->verb);
        bulk_queue(bulk, txn->store, txn->shard);
        if (bulks == &commit->checks)
            queue_expected(txn->store->redis, bulk);
    }
}

static bool send_commit(const struct commit *commit, GError **error)
{
    Txn *txn = commit->txn;
    size_t index = 0;
    enum script_name script = txn->mode == TXN_URGENT ? SCRIPT_COMMIT_WHEN_FULL : SCRIPT_COMMIT;
    if (!script_queue(txn->store, txn->shard, script, &index, error))
        return false;
    redis_text(txn->store->redis, txn->recovery_token ? txn->recovery_token : "");
    redis_number(txn->store->redis, txn->mode == TXN_PACED);
    queue_commands(commit, &commit->checks);
    queue_commands(commit, &commit->additions);
    queue_commands(commit, &txn->lists);
    queue_commands(commit, &commit->removals);

    const redisReply *reply = store_call(txn->store, index, error);
    return reply && (reply_number(reply) ||
                     fail(error, ERROR_UNAVAILABLE, "the outbox waits for Kafka to take it"));
}

static void count_entry(const HistoryEntry *entry)
{
    if (entry->entry_case == HISTORY_ENTRY__ENTRY_ATTEMPT) {
        metrics_add(COUNTER_ATTEMPTS_SUCCESS + (entry->attempt->outcome - OUTCOME_SUCCESS), 1);
        metrics_observe(HISTOGRAM_LATENESS, entry->attempt->lateness_ms * 1000);
    } else if (entry->change->cause == CAUSE_SUBMITTED ||
               entry->change->action == ACTION_KIND_START) {
        metrics_add(COUNTER_SERIES_STARTED, 1);
    }
}

bool txn_commit(Txn *txn, GError **error)
{
    g_auto(Commit) commit = {txn, {txn->arena}, {txn->arena}, {txn->arena}, txn->told};
    for (unsigned i = 0; i < txn->rows->len; i++) {
        struct row *row = txn->rows->pdata[i];
        if (row->kind == KIND_SITE && row->put && row->message && !row->restored)
            tell_of_site(txn, row);
    }
    encode_rows(txn);
    shared_settle(txn, &commit.additions);
    encode_rows(txn);
    for (unsigned i = 0; i < txn->rows->len; i++)
        check_row(&commit.checks, txn->rows->pdata[i]);
    write_rows(&commit);
    members_derive(txn, &commit.additions, &commit.removals);
    write_outbox(&commit);
    if (txn->error) {
        g_propagate_error(error, g_error_copy(txn->error));
        return false;
    }
    if (!send_commit(&commit, error))
        return false;
    for (unsigned i = 0; i < txn->entries->len; i++)
        count_entry(txn->entries->pdata[i]);
    return true;
}

bool txn_run(Store *store, unsigned shard, enum txn_mode mode, txn_fn *work, void *context,
             GError **error)
{
    enum { MOST_ROUNDS = 100 };
    for (unsigned round = 1;; round++) {
        g_autoptr(Txn) txn = txn_new(store, shard, mode);
        g_autoptr(GError) cause = NULL;
        if (work(txn, context, &cause) && txn_commit(txn, &cause))
            return true;
        /* After a failed read, what the work made of it means nothing. */
        GError **reason = txn->error ? &txn->error : &cause;
        if (!error_is(*reason, ERROR_CONFLICT) || round == MOST_ROUNDS) {
            g_propagate_error(error, g_steal_pointer(reason));
            return false;
        }
    }
}
