#include "scheduler/store/row.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/text.h"
#include "scheduler/series/health.h"
#include "scheduler/series/remind.h"

#include <string.h>

Txn *txn_new(Store *store, unsigned shard, enum txn_mode mode)
{
    Arena *arena = arena_new();
    return ARENA_NEW(arena, Txn,
                     {
                         .store = store,
                         .shard = shard,
                         .mode = mode,
                         .arena = arena,
                         .by_path = g_hash_table_new(g_str_hash, g_str_equal),
                         .sites = g_hash_table_new(g_str_hash, g_str_equal),
                         .rows = g_ptr_array_new(),
                         .lists.arena = arena,
                         .told = g_ptr_array_new(),
                         .entries = g_ptr_array_new(),
                     });
}

void txn_free(Txn *txn)
{
    g_clear_error(&txn->error);
    g_hash_table_unref(txn->by_path);
    g_hash_table_unref(txn->sites);
    g_clear_pointer(&txn->sharings, g_hash_table_unref);
    g_ptr_array_unref(txn->rows);
    g_ptr_array_unref(txn->told);
    g_ptr_array_unref(txn->entries);
    bulks_clear(&txn->lists);
    arena_free(txn->arena);
}

Arena *txn_arena(Txn *txn)
{
    return txn->arena;
}

Store *txn_store(Txn *txn)
{
    return txn->store;
}

unsigned txn_shard(const Txn *txn)
{
    return txn->shard;
}

void txn_fail(Txn *txn, GError *error)
{
    error_keep_first(&txn->error, error);
}

int64_t txn_now_ms(Txn *txn)
{
    GError *error = NULL;
    if (txn->now_ms)
        return txn->now_ms;
    /* The clock is read along with the replication id. */
    if (!redis_replication_id(txn->store->redis, txn->shard, &error))
        txn_fail(txn, error);
    txn->now_ms = store_now_ms(txn->store, txn->shard);
    return txn->now_ms;
}

void txn_tick(Txn *txn)
{
    enum { MOST_AHEAD_MS = 100 };
    if (txn_now_ms(txn) < redis_now_us(txn->store->redis, txn->shard) / 1000 + MOST_AHEAD_MS)
        txn->store->known_ms[txn->shard] = ++txn->now_ms;
}

int64_t txn_stamp_us(Txn *txn)
{
    txn->store->stamp_us = MAX(txn->store->stamp_us + 1, txn_now_ms(txn) * 1000);
    return txn->store->stamp_us;
}

struct site_change *txn_site(Txn *txn, const char *start, size_t length)
{
    char *name = arena_strndup(txn->arena, start, length);
    struct site_change *site = g_hash_table_lookup(txn->sites, name);
    if (!site) {
        site = ARENA_NEW(txn->arena, struct site_change, {.name = name});
        site->due_key = arena_join(txn->arena, "due/", name);
        site->claimed_key = arena_join(txn->arena, "claimed/", name);
        g_hash_table_insert(txn->sites, name, site);
    }
    return site;
}

struct row *txn_find_row(Txn *txn, enum kind kind, const char *path)
{
    struct row *row = g_hash_table_lookup(txn->by_path, path);
    if (row)
        return row;
    row = ARENA_NEW(txn->arena, struct row, {.kind = kind});
    row->path = arena_strdup(txn->arena, path);
    row->field = strrchr(row->path, '/') + 1;
    row->table = arena_strndup(txn->arena, row->path, (size_t)(row->field - 1 - row->path));
    if (kind == KIND_SITE || kind == KIND_FORM || kind == KIND_PARENT || kind == KIND_SNAPSHOT ||
        kind == KIND_SERIES) {
        const char *site = strchr(row->path, '/') + 1;
        size_t length = strcspn(site, "/");
        row->site = txn_site(txn, site, length);
        row->member = site[length] ? site + length + 1 : "";
    } else if (kind == KIND_SHARED) {
        row->site = txn_site(txn, shared_site(row->field), strlen(shared_site(row->field)));
    }
    g_hash_table_insert(txn->by_path, (char *)row->path, row);
    g_ptr_array_add(txn->rows, row);
    return row;
}

static bool has_parts(const struct row *row, const char *const *parts)
{
    const char *rest = strchr(row->path, '/');
    for (; *parts; parts++) {
        if (*rest++ != '/')
            return false;
        for (const char *letter = *parts; *letter; letter++)
            if (*rest++ != *letter)
                return false;
    }
    return !*rest;
}

struct row *txn_row_of(Txn *txn, enum kind kind, const char *const *parts)
{
    /* The work on one series asks for the same few rows again and again. */
    struct row **last = &txn->last_named[kind];
    if (*last && has_parts(*last, parts))
        return *last;
    const char *word = kind_word(kind);
    size_t length = strlen(word);
    for (size_t i = 0; parts[i]; i++)
        length += 1 + strlen(parts[i]);
    char *path = g_string_set_size(txn->store->scratch, length)->str, *end = stpcpy(path, word);
    for (; *parts; parts++) {
        *end = '/';
        end = stpcpy(end + 1, *parts);
    }
    return *last = txn_find_row(txn, kind, path);
}

struct row *txn_row_at(Txn *txn, const char *path)
{
    enum kind kind = kind_of(path);
    return kind < KIND_COUNT && strchr(path, '/') ? txn_find_row(txn, kind, path) : NULL;
}

size_t txn_row_count(const Txn *txn)
{
    return txn->rows->len;
}

static void take_reply(Txn *txn, const struct bulk *bulk, const redisReply *reply)
{
    bool scores = bulk->verb[0] == 'Z';
    for (size_t i = 0; i < MIN(bulk->count, reply->elements); i++) {
        struct row *row = bulk->arguments[i].tag;
        const redisReply *found = reply->element[i];
        if (scores && row->kind == KIND_SITE)
            *(i % 2 ? &row->site->largest.feeds : &row->site->largest.values) =
                (size_t)reply_number(found);
        else if (scores)
            row->lease_ms = reply_number(found);
        else if (found->type == REDIS_REPLY_STRING)
            row->stored =
                (ProtobufCBinaryData){found->len, arena_memdup(txn->arena, found->str, found->len)};
    }
}

static void read_rows(Txn *txn, const struct bulks *reads)
{
    Redis *redis = txn->store->redis;
    size_t index = 0;
    for (const struct bulk *bulk = reads->first; bulk; bulk = bulk->next) {
        size_t queued = redis_command(redis, txn->shard, bulk->verb);
        index = bulk == reads->first ? queued : index;
        bulk_queue(bulk, txn->store, txn->shard);
    }
    if (!redis_run(redis, &txn->error))
        return;
    for (const struct bulk *bulk = reads->first; bulk; bulk = bulk->next)
        take_reply(txn, bulk, redis_reply(redis, index++, NULL));
}

static void fetch_named(Txn *txn)
{
    g_auto(Bulks) reads = {.arena = txn->arena};
    unsigned first = txn->fetched;
    for (; txn->fetched < txn->rows->len; txn->fetched++) {
        struct row *row = txn->rows->pdata[txn->fetched];
        if (row->fetched)
            continue;
        row->fetched = true;
        bulk_add_text(&reads, bulks_find(&reads, "HMGET", row->table), row->field)->tag = row;
        if (row->kind == KIND_SERIES) {
            struct bulk *leases = bulks_find(&reads, "ZMSCORE", row->site->claimed_key);
            bulk_add_text(&reads, leases, row->member)->tag = row;
        } else if (row->kind == KIND_SITE) {
            struct bulk *sizes = bulks_find(&reads, "ZMSCORE", "largest");
            bulk_add_text(&reads, sizes, row->field)->tag = row;
            bulk_add_text(&reads, sizes, arena_join(txn->arena, row->field, "/feeds"))->tag = row;
        }
    }
    if (reads.first && !txn->error)
        read_rows(txn, &reads);
    for (unsigned i = first; i < txn->fetched; i++)
        shared_want(txn, txn->rows->pdata[i]);
}

bool txn_fetch(Txn *txn, GError **error)
{
    /* The rows that were read may name shared records. */
    while (txn->fetched < txn->rows->len)
        fetch_named(txn);
    if (txn->error && error)
        *error = g_error_copy(txn->error);
    return !txn->error;
}

static void need(Txn *txn, const struct row *row)
{
    if (!row->fetched)
        txn_fetch(txn, NULL);
}

size_t txn_size(Txn *txn, struct row *row)
{
    need(txn, row);
    return row->stored.len;
}

struct largest txn_largest(Txn *txn, const char *site)
{
    struct row *row = txn_row(txn, KIND_SITE, site);
    need(txn, row);
    return row->site->largest;
}

void *txn_take(Txn *txn, struct row *row, Arena *arena)
{
    need(txn, row);
    if (!row->stored.data)
        return NULL;
    void *message = row_decode(txn, row, arena);
    row->damaged = !message;
    return message;
}

/* A series that is read without its shared record has `remind` in its own schedule. */
static int64_t remind_ms(const Series *series)
{
    if (series->feed || !series->own_schedule)
        return series_remind_ms(series);
    Series with_feed = *series;
    Feed feed = FEED__INIT;
    feed.schedule = series->own_schedule;
    with_feed.feed = &feed;
    return series_remind_ms(&with_feed);
}

struct indexing series_indexing(const Series *series)
{
    if (!series || (unsigned)series->status > STATUS_CANCELED)
        return (struct indexing){0};
    return (struct indexing){
        .groups = 1U << series->status | (unsigned)series_has_open_issue(series) << GROUP_ISSUE |
                  (unsigned)(series->unsent > 0) << GROUP_UNSENT,
        .due_ms = series_due_ms(series),
        .target_ms = series_target_ms(series),
        .remind_ms = remind_ms(series),
    };
}

static int64_t feed_bytes(const Feed *feed)
{
    return feed ? (int64_t)feed__get_packed_size(feed) : 0;
}

int64_t values_bytes(struct values values)
{
    size_t bytes = values.document ? strlen(values.document) : 0;
    for (size_t i = 0; i < values.count; i++)
        bytes += field_bytes(values.fields[i]);
    return (int64_t)bytes;
}

static struct usage row_usage(const struct row *row)
{
    struct usage usage = {0};
    if (row->message && row->kind == KIND_SERIES) {
        usage.series = !series_has_ended(row->message);
    } else if (row->message && row->kind == KIND_SHARED) {
        usage.bytes = (int64_t)((const Shared *)row->message)->content.len;
    } else if (row->message && row->kind == KIND_FORM) {
        const Form *form = row->message;
        for (size_t i = 0; i < form->n_feeds; i++)
            usage.bytes += feed_bytes(form->feeds[i]->feed);
        usage.form_bytes = usage.bytes;
    } else if (row->message && row->kind == KIND_PARENT) {
        const Parent *parent = row->message;
        usage.bytes = values_bytes(VALUES_OF(parent));
    }
    return usage;
}

int64_t parent_due_ms(const Parent *parent)
{
    /* The entry's other events wait for as long as its submission does. */
    for (size_t i = 0; parent && i < parent->n_early; i++)
        if (parent->early[i]->event &&
            parent->early[i]->event->body_case == EVENT__BODY_ENTRY_SUBMITTED)
            return parent->early[i]->until_ms;
    return parent && parent->n_early ? parent->early[0]->until_ms : 0;
}

static void hold_message(struct row *row, void *message)
{
    row->message = message;
    row->decoded = true;
    if (row->kind == KIND_PARENT)
        row->before.due_ms = parent_due_ms(message);
    row->usage = row_usage(row);
    if (row->kind == KIND_SERIES)
        row->before = series_indexing(message);
    if (row->kind == KIND_SITE && message) {
        row->was_down = site_is_down(message);
        row->was_purging = ((const Site *)message)->purging;
    }
}

void *txn_get(Txn *txn, struct row *row)
{
    if (!row->decoded)
        hold_message(row, txn_take(txn, row, txn->arena));
    return row->message;
}

bool txn_is_damaged(Txn *txn, struct row *row)
{
    return !txn_get(txn, row) && row->damaged;
}

void txn_put(Txn *txn, struct row *row, void *message)
{
    txn_get(txn, row);
    row->message = message;
    row->put = row->place = row->mirror = true;
    row->restored = false;
    row->written = (ProtobufCBinaryData){0};
    if (!row->site)
        return;
    struct usage usage = row_usage(row);
    row->site->usage.series += usage.series - row->usage.series;
    row->site->usage.bytes += usage.bytes - row->usage.bytes;
    row->site->usage.form_bytes += usage.form_bytes - row->usage.form_bytes;
    row->usage = usage;
}

size_t txn_usage_bytes(Txn *txn, struct row *row)
{
    txn_get(txn, row);
    return (size_t)row->usage.bytes;
}

void txn_delete(Txn *txn, struct row *row)
{
    if (txn_get(txn, row) || row->stored.data)
        txn_put(txn, row, NULL);
}

int64_t txn_lease_ms(Txn *txn, struct row *series)
{
    need(txn, series);
    return series->lease_ms;
}

void txn_place(Txn *txn, struct row *series)
{
    txn_get(txn, series);
    series->place = true;
}

void txn_release(Txn *txn, struct row *series)
{
    txn_place(txn, series);
    series->release = true;
}

void txn_defer(Txn *txn, struct row *series, int64_t due_ms)
{
    txn_release(txn, series);
    series->defer_ms = due_ms;
}

void txn_note_quick(struct row *series)
{
    series->site->is_quick = true;
}

void txn_note_error(struct row *series)
{
    series->erred = true;
}

void txn_mirror(Txn *txn, struct row *row)
{
    need(txn, row);
    row->mirror = true;
    if (row->sharing)
        shared_mirror(txn, row->sharing);
}

void txn_recover(Txn *txn, const char *token, bool mirror)
{
    txn->recovery_token = token;
    txn->recovery_mirrors = mirror;
}

uint64_t record_revision(const void *bytes, size_t size)
{
    uint64_t revision = 0;
    if (size >= REVISION_BYTES && *(const uint8_t *)bytes == REVISION_TAG)
        memcpy(&revision, (const uint8_t *)bytes + 1, sizeof revision);
    return GUINT64_FROM_LE(revision);
}

uint64_t *message_revision(void *message)
{
    const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)message)->descriptor;
    return G_STRUCT_MEMBER_P(message, type->fields[0].offset);
}

bool txn_knows(const struct row *row)
{
    return row->fetched;
}

void txn_assume(Txn *txn, struct row *row, void *message, int64_t lease_ms)
{
    if (row->fetched)
        return;
    if (message) {
        /* Of the stored bytes, a commit needs only the revision. */
        uint64_t revision = GUINT64_TO_LE(*message_revision(message));
        row->stored =
            (ProtobufCBinaryData){REVISION_BYTES, arena_alloc(txn->arena, REVISION_BYTES)};
        row->stored.data[0] = REVISION_TAG;
        memcpy(row->stored.data + 1, &revision, sizeof revision);
    }
    row->fetched = row->assumed = true;
    row->lease_ms = lease_ms;
    hold_message(row, message);
    shared_want(txn, row);
}

void txn_assume_absent(Txn *txn, size_t first_row)
{
    for (size_t i = first_row; i < txn->rows->len; i++)
        txn_assume(txn, txn->rows->pdata[i], NULL, 0);
}

/* The state topic has no history, so a series keeps the one that it has in Redis. */
static ProtobufCBinaryData with_present_history(Txn *txn, const struct row *row,
                                                ProtobufCBinaryData record)
{
    ProtobufCBinaryData history =
        codec_find_field(row->put ? row->written : row->stored, HISTORY_FIELD);
    if (row->kind != KIND_SERIES || !row->message || !history.len)
        return record;
    uint8_t *both = arena_alloc(txn->arena, record.len + history.len);
    memcpy(both, record.data, record.len);
    memcpy(both + record.len, history.data, history.len);
    return (ProtobufCBinaryData){record.len + history.len, both};
}

void txn_restore(Txn *txn, struct row *row, const void *bytes, size_t size)
{
    void *present = txn_get(txn, row);
    void *message = NULL;
    ProtobufCBinaryData record = {size, (uint8_t *)bytes};
    if (bytes) {
        if (present && *message_revision(present) >= record_revision(bytes, size))
            return;
        record = with_present_history(txn, row, record);
        message = record_decode(txn->arena, row->kind, record);
        if (!message)
            log_error("%s is damaged on the state topic, and is not restored", row->path);
    }
    if (bytes ? !message : !present)
        return;
    txn_put(txn, row, message);
    row->restored = true;
    row->written = record;
    row->mirror = txn->recovery_mirrors;
}

static const redisReply *ask(Txn *txn, size_t index)
{
    GError *error = NULL;
    const redisReply *reply = store_call(txn_store(txn), index, &error);
    if (!reply)
        txn_fail(txn, error);
    return reply;
}

static struct page page_of(Arena *arena, const redisReply *list, size_t stride)
{
    struct page page = {ARENA_ARRAY(arena, char *, list->elements / stride), 0, 0};
    for (size_t i = 0; i + stride <= list->elements; i += stride)
        page.fields[page.count++] = arena_strdup(arena, list->element[i]->str);
    return page;
}

struct page txn_scan(Txn *txn, const char *table, uint64_t cursor, unsigned count)
{
    Store *store = txn_store(txn);
    size_t index = store_command(store, txn_shard(txn), "HSCAN", table, NULL);
    redis_number(store->redis, (int64_t)cursor);
    redis_text(store->redis, "COUNT");
    redis_number(store->redis, count);
    const redisReply *reply = ask(txn, index);
    if (!reply)
        return (struct page){0};
    struct page page = page_of(txn_arena(txn), reply->element[1], 2);
    page.cursor = (uint64_t)reply_number(reply->element[0]);
    return page;
}

const char *txn_server(Txn *txn)
{
    GError *error = NULL;
    const char *id = redis_replication_id(txn_store(txn)->redis, txn_shard(txn), &error);
    if (!id)
        txn_fail(txn, error);
    return id ? id : "";
}

int64_t txn_doubt_ms(Txn *txn)
{
    if (!txn->knows_doubt) {
        size_t index = store_command(txn->store, txn->shard, "HGET", "meta", NULL);
        redis_text(txn->store->redis, "doubt_ms");
        const redisReply *reply = ask(txn, index);
        txn->doubt_ms = reply ? reply_number(reply) : 0;
        txn->knows_doubt = true;
    }
    return txn->doubt_ms;
}

struct page txn_list(Txn *txn, const char *table)
{
    const redisReply *reply =
        ask(txn, store_command(txn_store(txn), txn_shard(txn), "HKEYS", table, NULL));
    if (!reply)
        return (struct page){0};
    struct page page = page_of(txn_arena(txn), reply, 1);
    texts_sort(page.fields, page.count);
    return page;
}

struct page txn_due(Txn *txn, const char *key, int64_t until_ms, unsigned count)
{
    Redis *redis = txn->store->redis;
    size_t index = store_command(txn->store, txn->shard, "ZRANGEBYSCORE", key, NULL);
    redis_text(redis, "-inf");
    redis_number(redis, until_ms);
    redis_text(redis, "LIMIT");
    redis_number(redis, 0);
    redis_number(redis, count);
    const redisReply *reply = ask(txn, index);
    return reply ? page_of(txn->arena, reply, 1) : (struct page){0};
}

struct early_count *txn_early_count(Txn *txn)
{
    if (txn->early_count)
        return txn->early_count;
    size_t index = store_command(txn->store, txn->shard, "HGET", "meta", NULL);
    redis_text(txn->store->redis, "watermark_ms");
    const redisReply *entries =
        ask(txn, store_command(txn->store, txn->shard, "ZCARD", "early", NULL));
    const redisReply *watermark = redis_reply(txn->store->redis, index, NULL);
    txn->early_count =
        ARENA_NEW(txn->arena, struct early_count,
                  {watermark ? reply_number(watermark) : 0, entries ? reply_number(entries) : 0});
    return txn->early_count;
}

bool txn_table_exists(Txn *txn, const char *table)
{
    const redisReply *reply =
        ask(txn, store_command(txn_store(txn), txn_shard(txn), "EXISTS", table, NULL));
    return reply && reply_number(reply);
}

/* For all the sites that the transaction has named, since the others' events come next. */
static void read_usage(Txn *txn)
{
    static const char *const fields[] = {"bytes", "form_bytes", "active", "paused", "stopped"};
    g_autoptr(GPtrArray) asked = g_ptr_array_new();
    GHashTableIter iterator;
    struct site_change *site = NULL;
    g_hash_table_iter_init(&iterator, txn->sites);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&site)) {
        if (site->knows_usage)
            continue;
        site->knows_usage = true;
        g_ptr_array_add(asked, site);
        store_command(txn->store, txn->shard, "HMGET", "counts", site->name);
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            redis_text(txn->store->redis, fields[i]);
    }
    GError *error = NULL;
    if (!redis_run(txn->store->redis, &error)) {
        txn_fail(txn, error);
        return;
    }
    for (unsigned i = 0; i < asked->len; i++) {
        redisReply *const *counts = redis_reply(txn->store->redis, i, NULL)->element;
        ((struct site_change *)asked->pdata[i])->stored = (struct usage){
            reply_number(counts[2]) + reply_number(counts[3]) + reply_number(counts[4]),
            reply_number(counts[0]), reply_number(counts[1])};
    }
}

struct usage txn_usage(Txn *txn, const char *name)
{
    const struct site_change *site = txn_site(txn, name, strlen(name));
    if (!site->knows_usage)
        read_usage(txn);
    return (struct usage){site->stored.series + site->usage.series,
                          site->stored.bytes + site->usage.bytes,
                          site->stored.form_bytes + site->usage.form_bytes};
}
