/* The store shares and packs whatever is put, so most of the migration is to put each series and
 * snapshot again. That also replaces them on the state topic. Parents stay as they are, since
 * packing is optional. */
#include "scheduler/recovery/migration.h"

#include "proto/codec.h"
#include "scheduler/store/history.h"
#include "scheduler/store/shard.h"
#include "scheduler/store/txn.h"

#include <string.h>

enum { FIRST_PAGE_RECORDS = 8, PAGE_RECORDS = 500, PAGE_BYTES = 1024 * 1024 };

struct migration {
    Store *store;
    unsigned shard;
    const char *token;
    lease_fn *keep_lease;
    void *context;
    GHashTable *bytes; /* a site -> what counts toward its quota, which format 1 did not keep */
};

bool migration_is_needed(const char *path, ProtobufCBinaryData record)
{
    enum kind kind = kind_of(path);
    return (kind == KIND_SERIES || kind == KIND_SNAPSHOT) && record.len &&
           !codec_find_field(record, SHARED_FIELD).len;
}

static void count_bytes(struct migration *migration, const char *site, size_t bytes)
{
    bytes += GPOINTER_TO_SIZE(g_hash_table_lookup(migration->bytes, site));
    g_hash_table_insert(migration->bytes, g_strdup(site), GSIZE_TO_POINTER(bytes));
}

/* Format 1 did not count unsent runs or keep their reasons, and left their one retry to the sweep.
 */
static void update_runs(Series *series, int64_t now_ms)
{
    series->unsent = MAX(series->unsent, (uint32_t)series->n_failed);
    if (series->pending && series->pending->trigger == TRIGGER_SWEEP)
        series->pending->trigger = TRIGGER_AUTO_RETRY;
    for (size_t i = 0; i < series->n_failed; i++) {
        Occurrence *run = series->failed[i];
        if (series->issue && strcmp(series->issue->occurrence, run->id) == 0) {
            run->reason = series->issue->reason;
            run->detail = series->issue->detail;
        }
        if (!*run->reason)
            run->reason = "it_failed";
        if (run->sweepable && series->status == STATUS_ACTIVE) {
            run->trigger = TRIGGER_AUTO_RETRY;
            run->next_try_ms = now_ms;
        }
        run->sweepable = false;
    }
}

/* Format 1 kept a list for each series, whose attempts lacked an id that was their occurrence's. */
static void pack_history(Txn *txn, const char *name, Series *series, const redisReply *list)
{
    uint32_t length = series->history_length;
    for (size_t i = 0; i < list->elements; i++) {
        const HistoryEntry *entry =
            codec_decode_stored(txn_arena(txn), &history_entry__descriptor, list->element[i]->str,
                                list->element[i]->len, NULL);
        if (entry && i == 0 && entry->entry_case == HISTORY_ENTRY__ENTRY_ATTEMPT)
            series->first_target_ms = entry->attempt->target_ms;
        if (entry && entry->entry_case != HISTORY_ENTRY__ENTRY__NOT_SET)
            history_add(txn_arena(txn), name, series, entry, txn_store(txn)->settings->history);
    }
    series->history_length = length;
}

static void migrate_series(Txn *txn, const char *table, struct page entries)
{
    Store *store = txn_store(txn);
    GError *error = NULL;
    const char **names = ARENA_ARRAY(txn_arena(txn), const char *, entries.count);
    int64_t now_ms = txn_now_ms(txn);
    for (size_t i = 0; i < entries.count; i++) {
        names[i] = arena_join(txn_arena(txn), strchr(table, '/') + 1, "/", entries.fields[i]);
        store_command(store, txn_shard(txn), "LRANGE", "history", names[i]);
        redis_number(store->redis, 0);
        redis_number(store->redis, -1);
    }
    if (!redis_run(store->redis, &error)) {
        txn_fail(txn, error);
        return;
    }
    for (size_t i = 0; i < entries.count; i++) {
        struct row *row = txn_row(txn, KIND_SERIES, names[i]);
        Series *series = txn_get(txn, row);
        if (!series || series->shared)
            continue;
        update_runs(series, now_ms);
        if (!series->history_length)
            series->first_target_ms = series_target_ms(series);
        pack_history(txn, names[i], series, redis_reply(store->redis, i, NULL));
        txn_put(txn, row, series);
    }
}

/* Adds the tables that are found by way of this record. */
static void migrate_record(struct migration *migration, Txn *txn, const char *path, GQueue *tables)
{
    struct row *row = txn_row_at(txn, path);
    void *message = txn_get(txn, row);
    enum kind kind = kind_of(path);
    const char *name = strchr(path, '/') + 1;
    if (kind == KIND_SITE) {
        g_queue_push_head(tables, g_strconcat("form/", name, NULL));
        txn_place(txn, row);
    } else if (kind == KIND_FORM && message) {
        const Form *form = message;
        g_queue_push_head(tables, g_strconcat("parent/", name, NULL));
        for (size_t i = 0; i < form->n_feeds; i++) {
            const char *feed = form->feeds[i]->feed ? form->feeds[i]->feed->feed : "";
            g_queue_push_head(tables, g_strconcat("series/", name, "/", feed, NULL));
            g_queue_push_head(tables, g_strconcat("snapshot/", name, "/", feed, NULL));
        }
    } else if (message &&
               (kind == KIND_JOB || (kind == KIND_SNAPSHOT && !((Parent *)message)->shared))) {
        txn_put(txn, row, message); /* a job so gets its place in its site's queue */
    }
    if (txn_usage_bytes(txn, row))
        count_bytes(migration,
                    kind == KIND_SHARED ? shared_site(name)
                                        : arena_strndup(txn_arena(txn), name, strcspn(name, "/")),
                    txn_usage_bytes(txn, row));
}

static bool migrate_table(struct migration *migration, const char *table, GQueue *tables,
                          GError **error)
{
    uint64_t cursor = 0;
    size_t count = FIRST_PAGE_RECORDS;
    do {
        g_autoptr(Txn) txn = txn_new(migration->store, migration->shard, TXN_PLAIN);
        txn_recover(txn, migration->token, true);
        struct page page = txn_scan(txn, table, cursor, (unsigned)count);
        char **paths = ARENA_ARRAY(txn_arena(txn), char *, page.count);
        for (size_t i = 0; i < page.count; i++)
            txn_row_at(txn, paths[i] = arena_join(txn_arena(txn), table, "/", page.fields[i]));
        if (!txn_fetch(txn, error))
            return false;
        if (kind_of(table) == KIND_SERIES)
            migrate_series(txn, table, page);
        for (size_t i = 0; i < page.count; i++)
            migrate_record(migration, txn, paths[i], tables);
        if ((page.count && !txn_commit(txn, error)) ||
            !migration->keep_lease(migration->context, error))
            return false;
        cursor = page.cursor;
        count = arena_used(txn_arena(txn)) > PAGE_BYTES ? MAX(count / 2, 1)
                                                        : MIN(count * 2, PAGE_RECORDS);
    } while (cursor);
    return true;
}

static bool store_byte_counts(const struct migration *migration, GError **error)
{
    GHashTableIter iterator;
    void *site = NULL, *bytes = NULL;
    g_hash_table_iter_init(&iterator, migration->bytes);
    while (g_hash_table_iter_next(&iterator, &site, &bytes)) {
        store_command(migration->store, migration->shard, "HSET", "counts", site);
        redis_text(migration->store->redis, "bytes");
        redis_number(migration->store->redis, (int64_t)GPOINTER_TO_SIZE(bytes));
    }
    return redis_run(migration->store->redis, error);
}

bool migration_run(Store *store, unsigned shard, const char *token, lease_fn *keep_lease,
                   void *context, GError **error)
{
    g_autoptr(GHashTable) bytes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct migration migration = {store, shard, token, keep_lease, context, bytes};
    GQueue tables = G_QUEUE_INIT;
    g_queue_push_tail(&tables, g_strdup(kind_word(KIND_SITE)));
    g_queue_push_tail(&tables, g_strdup(kind_word(KIND_JOB)));
    g_queue_push_tail(&tables, g_strdup(kind_word(KIND_SHARED))); /* last, once all are made */
    bool ok = true;
    while (ok && tables.length) {
        g_autofree char *table = g_queue_pop_head(&tables);
        ok = migrate_table(&migration, table, &tables, error);
    }
    g_queue_clear_full(&tables, g_free);
    uint64_t cursor = 0;
    do
        ok = ok && keep_lease(context, error) &&
             shard_wipe(store, shard, "history/", &cursor, error);
    while (ok && cursor);
    return ok && store_byte_counts(&migration, error);
}
