#include "scheduler/store/forgotten.h"

#include "proto/codec.h"
#include "scheduler/store/row.h"

#define TABLE "forgotten"

enum { KEPT_MS = 24 * 60 * 60 * 1000 };

bool forgotten_add(Store *store, unsigned shard, const GPtrArray *attempts, GError **error)
{
    if (!attempts->len)
        return true;
    g_autoptr(Arena) arena = arena_new();
    store_command(store, shard, "HSET", TABLE, NULL);
    for (unsigned i = 0; i < attempts->len; i++) {
        Attempt nameless = *(const Attempt *)attempts->pdata[i];
        nameless.series = nameless.site = "";
        ProtobufCBinaryData bytes = codec_encode(arena, &nameless);
        redis_text(store->redis, nameless.occurrence);
        redis_bytes(store->redis, bytes.data, bytes.len);
    }
    store_command(store, shard, "PEXPIRE", TABLE, NULL);
    redis_number(store->redis, KEPT_MS);
    return redis_run(store->redis, error);
}

struct row *forgotten_row(Txn *txn, const char *occurrence)
{
    return txn_find_row(txn, KIND_COUNT, arena_join(txn->arena, TABLE "/", occurrence));
}

const Attempt *forgotten_take(Txn *txn, struct row *row, Arena *arena)
{
    if (!txn_size(txn, row))
        return NULL;
    return codec_decode_stored(arena, &attempt__descriptor, row->stored.data, row->stored.len,
                               NULL);
}
