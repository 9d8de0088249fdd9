#include "scheduler/store/keys.h"

#include "proto/notice.pb-c.h"
#include "runtime/hash.h"

static const struct {
    const char *word;
    const ProtobufCMessageDescriptor *type;
} kinds[KIND_COUNT] = {
    [KIND_SITE] = {"site", &site__descriptor},
    [KIND_TOKEN] = {"token", &token__descriptor},
    [KIND_POOL] = {"pool", &pool__descriptor},
    [KIND_NOTICES] = {"notices", &notices__descriptor},
    [KIND_FORM] = {"form", &form__descriptor},
    [KIND_SHARED] = {"shared", &shared__descriptor},
    [KIND_CHILDREN] = {"children", &children__descriptor},
    [KIND_PARENT] = {"parent", &parent__descriptor},
    [KIND_SNAPSHOT] = {"snapshot", &parent__descriptor},
    [KIND_SERIES] = {"series", &series__descriptor},
    [KIND_VERDICT] = {"verdict", &verdict__descriptor},
    [KIND_REJECTIONS] = {"rejections", &rejected__descriptor},
    [KIND_JOB] = {"job", &job__descriptor},
    [KIND_POSITION] = {"position", &position__descriptor},
};

const char *kind_word(enum kind kind)
{
    return kinds[kind].word;
}

const ProtobufCMessageDescriptor *kind_type(enum kind kind)
{
    return kinds[kind].type;
}

enum kind kind_of(const char *path)
{
    size_t length = strcspn(path, "/");
    enum kind kind = 0;
    while (kind < KIND_COUNT &&
           (strncmp(path, kinds[kind].word, length) != 0 || kinds[kind].word[length]))
        kind++;
    return kind;
}

unsigned shard_of(const char *site)
{
    uint64_t hash = hash_text(site);
    return (unsigned)((hash ^ hash >> 32) % SHARD_COUNT);
}

Store *store_new(const struct settings *settings, GError **error)
{
    Redis *redis = redis_new(settings, error);
    if (!redis)
        return NULL;
    Store *store = g_new0(Store, 1);
    store->redis = redis;
    store->settings = settings;
    store->scratch = g_string_new(NULL);
    store->feeds =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        store->key_starts[shard] = g_strdup_printf("%s:{%u}:", settings->prefix, shard);
        g_snprintf(store->state_starts[shard], sizeof store->state_starts[shard], "%u:", shard);
    }
    return store;
}

void store_free(Store *store)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        g_free(store->key_starts[shard]);
    g_string_free(store->scratch, true);
    g_hash_table_unref(store->feeds);
    redis_free(store->redis);
    g_free(store);
}

int64_t store_now_ms(Store *store, unsigned shard)
{
    int64_t now_ms = redis_now_us(store->redis, shard) / 1000;
    /* A known time that is this far ahead is from before the clock was set back. */
    return store->known_ms[shard] > now_ms + 1000 ? now_ms : MAX(now_ms, store->known_ms[shard]);
}

const char *store_open_mark(Store *store, const char *replication_id)
{
    static const char start[] = {'0' + STORE_FORMAT, '/', '\0'};
    return g_string_append(g_string_assign(store->scratch, start), replication_id)->str;
}

void store_key(Store *store, unsigned shard, const char *name, const char *of)
{
    GString *key = g_string_append(g_string_assign(store->scratch, store->key_starts[shard]), name);
    if (of)
        g_string_append(g_string_append_c(key, '/'), of);
    redis_bytes(store->redis, key->str, key->len);
}

size_t store_command(Store *store, unsigned shard, const char *verb, const char *name,
                     const char *of)
{
    size_t index = redis_command(store->redis, shard, verb);
    store_key(store, shard, name, of);
    return index;
}

const redisReply *store_call(Store *store, size_t index, GError **error)
{
    redis_run(store->redis, NULL);
    return redis_reply(store->redis, index, error);
}

int64_t reply_number(const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_INTEGER)
        return reply->integer;
    return reply->type == REDIS_REPLY_STRING ? g_ascii_strtoll(reply->str, NULL, 10) : 0;
}
