/* Tests the promise that a series has its one place in the queue, and no other. */
#include "scheduler/store/survey.h"

#include "proto/codec.h"
#include "scheduler/series/series.h"

static const char audit_source[] = {
#include "scheduler/store/audit.lua.inc"
};
static const struct script audit_script = {audit_source};

static const char *entry_of(const char *member)
{
    const char *slash = strrchr(member, '/');
    return slash ? slash + 1 : member;
}

static void ask(Store *store, Arena *arena, const char *site, struct names members)
{
    unsigned shard = shard_of(site);
    redis_script(store->redis, shard, &audit_script, 2 + members.count);
    store_key(store, shard, "due", site);
    store_key(store, shard, "claimed", site);
    for (size_t i = 0; i < members.count; i++) {
        const char *member = members.items[i];
        int feed_length = MAX((int)(entry_of(member) - member) - 1, 0);
        store_key(store, shard, kind_word(KIND_SERIES),
                  arena_printf(arena, "%s/%.*s", site, feed_length, member));
    }
    for (size_t i = 0; i < members.count; i++)
        redis_text(store->redis, members.items[i]);
    for (size_t i = 0; i < members.count; i++)
        redis_text(store->redis, entry_of(members.items[i]));
}

static enum member_fault find_fault(Arena *arena, const redisReply *due, const redisReply *claimed,
                                    const redisReply *record)
{
    bool is_due = due->type != REDIS_REPLY_NIL;
    int64_t due_ms = 0;
    if (record->type == REDIS_REPLY_STRING) {
        const Series *series =
            codec_decode_stored(arena, &series__descriptor, record->str, record->len, NULL);
        if (!series)
            return MEMBER_DAMAGED;
        due_ms = series_due_ms(series);
    }
    if (claimed->type != REDIS_REPLY_NIL)
        return is_due ? MEMBER_DOUBLE : MEMBER_SOUND;
    if (!due_ms)
        return is_due ? MEMBER_STRAY : MEMBER_SOUND;
    if (!is_due)
        return MEMBER_MISSING;
    return reply_number(due) == due_ms ? MEMBER_SOUND : MEMBER_MISPLACED;
}

enum member_fault *audit_members(Store *store, Arena *arena, const char *site, struct names members,
                                 GError **error)
{
    for (size_t first = 0; first < members.count; first += AUDIT_PAGE)
        ask(store, arena, site,
            (struct names){members.items + first, MIN(members.count - first, AUDIT_PAGE)});
    if (!redis_run(store->redis, error))
        return NULL;
    enum member_fault *faults = ARENA_ARRAY(arena, enum member_fault, members.count);
    for (size_t i = 0; i < members.count; i++) {
        redisReply *const *lists = redis_reply(store->redis, i / AUDIT_PAGE, NULL)->element;
        size_t k = i % AUDIT_PAGE;
        faults[i] =
            find_fault(arena, lists[0]->element[k], lists[1]->element[k], lists[2]->element[k]);
    }
    return faults;
}

bool audit_scan_due(Store *store, Arena *arena, const char *site, uint64_t *cursor,
                    struct names *members, GError **error)
{
    size_t index = store_command(store, shard_of(site), "ZSCAN", "due", site);
    redis_text(store->redis, arena_printf(arena, "%" G_GUINT64_FORMAT, *cursor));
    redis_text(store->redis, "COUNT");
    redis_number(store->redis, AUDIT_PAGE);
    const redisReply *reply = store_call(store, index, error);
    if (!reply)
        return false;
    *cursor = g_ascii_strtoull(reply->element[0]->str, NULL, 10);
    *members = names_of_reply(arena, reply->element[1]);
    members->count /= 2;
    for (size_t i = 0; i < members->count; i++)
        members->items[i] = members->items[2 * i];
    return true;
}
