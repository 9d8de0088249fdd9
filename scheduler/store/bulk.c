/* Gathers arguments by verb and key, so that a batch of records costs a few long commands. */
#include "scheduler/store/row.h"

#include <string.h>

static guint bulk_hash(const void *pointer)
{
    const struct bulk *bulk = pointer;
    return g_str_hash(bulk->key) + (guchar)bulk->verb[1];
}

static gboolean bulk_equal(const void *left, const void *right)
{
    const struct bulk *a = left, *b = right;
    return strcmp(a->key, b->key) == 0 && strcmp(a->verb, b->verb) == 0;
}

void bulks_clear(struct bulks *bulks)
{
    g_clear_pointer(&bulks->open, g_hash_table_unref);
}

struct bulk *bulks_begin(struct bulks *bulks, const char *verb, const char *key)
{
    struct bulk *bulk = ARENA_NEW(bulks->arena, struct bulk, {.verb = verb, .key = key});
    *(bulks->last ? &bulks->last->next : &bulks->first) = bulk;
    bulks->last = bulk;
    return bulk;
}

struct bulk *bulks_find(struct bulks *bulks, const char *verb, const char *key)
{
    if (!bulks->open)
        bulks->open = g_hash_table_new(bulk_hash, bulk_equal);
    struct bulk *bulk = g_hash_table_lookup(bulks->open, &(struct bulk){.verb = verb, .key = key});
    if (!bulk || bulk->count >= BULK_MAX_ARGUMENTS) {
        bulk = bulks_begin(bulks, verb, key);
        g_hash_table_add(bulks->open, bulk);
    }
    return bulk;
}

struct argument *bulk_add(struct bulks *bulks, struct bulk *bulk, const void *bytes, size_t size)
{
    if (bulk->count == bulk->capacity) {
        bulk->capacity = MAX(4, bulk->capacity * 4);
        struct argument *more = ARENA_ARRAY(bulks->arena, struct argument, bulk->capacity);
        if (bulk->count)
            memcpy(more, bulk->arguments, bulk->count * sizeof *more);
        bulk->arguments = more;
    }
    bulk->arguments[bulk->count] = (struct argument){bytes, size, NULL};
    return &bulk->arguments[bulk->count++];
}

struct argument *bulk_add_text(struct bulks *bulks, struct bulk *bulk, const char *text)
{
    return bulk_add(bulks, bulk, text, strlen(text));
}

void bulk_add_number(struct bulks *bulks, struct bulk *bulk, int64_t number)
{
    /* Without bytes, the size is the number. */
    bulk_add(bulks, bulk, NULL, (size_t)number);
}

void bulk_queue(const struct bulk *bulk, Store *store, unsigned shard)
{
    store_key(store, shard, bulk->key, NULL);
    for (size_t i = 0; i < bulk->count; i++) {
        const struct argument *argument = &bulk->arguments[i];
        if (argument->bytes)
            redis_bytes(store->redis, argument->bytes, argument->size);
        else
            redis_number(store->redis, (int64_t)argument->size);
    }
}
