#include "scheduler/recovery/owner.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/stop.h"
#include "scheduler/recovery/relay.h"

#include <stdatomic.h>
#include <string.h>

static const char KEY[] = "0:owner"; /* in partition 0 */

enum {
    ANNOUNCE_MS = 1000,
    LOOK_AFTER_MS = 3000, /* of its own silence; less than another needs to take over */
    SILENCE_MS = 5000,
    LISTEN_MS = 250,
    /* An announcement that is this old by its record's time is not worth listening after. */
    LONG_AGO_MS = 60 * 1000,
};

static atomic_bool has_announced;

/* Every server that this process has found at its Redis address counts as its own. So a restart or
 * a failover under a running process needs no wait. */
static bool is_own_server(const char *id, bool add)
{
    static GMutex lock;
    static GSList *known; /* of interned strings */
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    bool found = g_slist_find_custom(known, id, (GCompareFunc)strcmp);
    if (add && !found)
        known = g_slist_prepend(known, (void *)id);
    return found;
}

static Owner *own_announcement(Store *store, Arena *arena)
{
    Owner *owner = ARENA_NEW(arena, Owner, OWNER__INIT);
    owner->host = (char *)g_get_host_name();
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        const char *id = redis_replication_id(store->redis, shard, NULL);
        /* Two databases of one server are as much apart as two servers. */
        id = id ? g_intern_string(arena_printf(arena, "%.*s/%u", (int)strcspn(id, "+"), id,
                                               redis_database(store->redis)))
                : NULL;
        size_t i = 0;
        while (i < owner->n_servers && owner->servers[i] != id)
            i++;
        if (id && i == owner->n_servers) {
            is_own_server(id, true);
            ARENA_APPEND(arena, owner, servers, (char *)id);
        }
    }
    return owner;
}

struct announcement {
    const Owner *owner; /* NULL if there is none */
    int64_t next_offset, time_ms;
};

static bool read_from(Reader *state, int64_t offset, Arena *arena, struct announcement *last,
                      GError **error)
{
    bool ok = reader_seek(state, 0, offset, false, error);
    while (ok && !reader_done(state) && !stop_requested()) {
        const rd_kafka_message_t *record = reader_next(state, 100, error);
        ok = !*error;
        if (record && record->key_len == strlen(KEY) && !memcmp(record->key, KEY, strlen(KEY)))
            *last = (struct announcement){
                codec_decode_stored(arena, &owner__descriptor, record->payload, record->len, NULL),
                record->offset + 1, rd_kafka_message_timestamp(record, NULL)};
    }
    return ok && (reader_done(state) || fail(error, ERROR_REBUILDING, "Rondo is stopping"));
}

/* The last announcement, if it is another Redis's and this one has not taken over since. */
static bool find_rival(Store *store, Reader *state, const struct shard *shards, Arena *arena,
                       struct announcement *rival, GError **error)
{
    int64_t low = 0, end = 0;
    *rival = (struct announcement){0};
    if (!reader_bounds(state, 0, &low, &end, error))
        return false;
    for (unsigned i = 0; i < SHARD_COUNT; i++)
        low = MAX(low, shards[i].owner_offset <= end ? shards[i].owner_offset : 0);
    for (int64_t count = 64, from = end; from > low && !rival->owner; count *= 16) {
        from = MAX(end - count, low);
        if (!read_from(state, from, arena, rival, error))
            return false;
    }
    own_announcement(store, arena);
    for (size_t i = 0; rival->owner && i < rival->owner->n_servers; i++)
        if (is_own_server(rival->owner->servers[i], false))
            rival->owner = NULL;
    return true;
}

static bool await_silence(Store *store, Reader *state, const struct shard *shards,
                          const struct announcement *first, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    if (store_now_ms(store, 0) - first->time_ms > LONG_AGO_MS)
        return true;
    log_info("another Redis was in use a moment ago; listening whether it still is");
    for (int waited_ms = 0; waited_ms < SILENCE_MS; waited_ms += LISTEN_MS) {
        struct announcement last;
        stop_sleep(LISTEN_MS);
        if (!find_rival(store, state, shards, arena, &last, error))
            return false;
        if (!last.owner)
            break; /* a process that knows both servers has taken over */
        if (last.next_offset > first->next_offset)
            return fail(error, ERROR_REFUSED,
                        "Rondo on %s is using the topics %s.* with another Redis, and both would "
                        "send every run. Use that Redis, or another prefix; to replace that Redis, "
                        "stop its processes first",
                        last.owner->host, store->settings->prefix);
    }
    return true;
}

bool owner_take_over(Store *store, Reader *state, const struct shard *shards, int64_t *offset,
                     GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    struct announcement first;
    if (!find_rival(store, state, shards, arena, &first, error))
        return false;
    *offset = first.next_offset;
    if (!first.owner)
        return true;
    bool ok = await_silence(store, state, shards, &first, error);
    /* The other Redis may have sent runs long after these shards were first found closed. */
    for (unsigned i = 0; i < SHARD_COUNT && ok; i++)
        ok = !shards[i].reachable || shard_set(store, i, "closed_on", NULL, error);
    return ok;
}

/* True if nobody has taken over. */
static bool look_for_successor(Store *store, const struct shard *shards, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Reader) state = reader_new(store->settings, TOPIC_STATE, error);
    struct announcement rival;
    if (!state || !find_rival(store, state, shards, arena, &rival, error))
        return false;
    for (unsigned i = 0; i < SHARD_COUNT && rival.owner; i++)
        shard_set(store, i, "replication_id", NULL, NULL);
    return !rival.owner ||
           fail(error, ERROR_REBUILDING, "another Redis has been in use since this one was");
}

static bool publish(Store *store, Publisher *publisher, const Owner *owner,
                    const struct shard *shards, Arena *arena, GError **error)
{
    ProtobufCBinaryData bytes = codec_encode(arena, owner);
    publisher_add(publisher,
                  &(struct publication){TOPIC_STATE, 0, KEY, strlen(KEY), bytes.data, bytes.len});
    if (!publisher_flush(publisher, error))
        return false;
    /* The relay knows a new topic by its offsets, which announcements would soon have used up. */
    for (unsigned i = 0; i < SHARD_COUNT; i++) {
        int64_t offset = publisher_state_offset(publisher, (int)i);
        if (shards[i].open && offset && offset <= shards[i].state_offset &&
            relay_fill_new_topic(store, i, NULL))
            shard_set_number(store, i, "state_offset", offset, NULL);
    }
    return true;
}

bool owner_announce(Store *store, Publisher *publisher, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    struct shard shards[SHARD_COUNT];
    shards_read(store, shards, NULL);
    const Owner *owner = own_announcement(store, arena);
    unsigned first_open = 0;
    while (first_open < SHARD_COUNT && !shards[first_open].open)
        first_open++;
    if (first_open == SHARD_COUNT)
        return false;

    /* The processes of one Redis speak for each other. */
    int64_t now_ms = store_now_ms(store, first_open);
    int64_t silence_ms = llabs(now_ms - shards[first_open].announced_ms);
    if (silence_ms > LOOK_AFTER_MS && !look_for_successor(store, shards, error))
        return false;
    /* Shards that are yet to be opened would take a first record for a sign of lost work. After a
     * takeover the topic has records anyway, and nothing may be sent before the announcement. */
    bool is_first = !shards[first_open].announced_ms && !shards[first_open].owner_offset;
    for (unsigned i = 0; i < SHARD_COUNT && is_first; i++)
        if (shards[i].reachable && !shards[i].open)
            return true;
    if (silence_ms >= ANNOUNCE_MS) {
        if (!publish(store, publisher, owner, shards, arena, error))
            return false;
        shard_set_number(store, first_open, "announced_ms", now_ms, NULL);
    }
    has_announced = true;
    return true;
}

bool owner_has_announced(void)
{
    return has_announced;
}
