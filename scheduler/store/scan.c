#include "scheduler/store/scan.h"

#include "runtime/text.h"
#include "scheduler/store/row.h"

#include <string.h>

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

struct page *txn_jobs(Txn *txn)
{
    if (!txn->jobs) {
        struct page stored = txn_list(txn, kind_word(KIND_JOB));
        txn->jobs = ARENA_COPY(txn->arena, &stored);
    }
    return txn->jobs;
}

bool txn_table_exists(Txn *txn, const char *table)
{
    const redisReply *reply =
        ask(txn, store_command(txn_store(txn), txn_shard(txn), "EXISTS", table, NULL));
    return reply && reply_number(reply);
}
