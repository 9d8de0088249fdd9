/* Tests the promise that a series has its one place in the queue, and no other. */
#include "scheduler/store/survey.h"

#include "proto/codec.h"
#include "scheduler/series/series.h"

enum { AUDIT_PAGE = 200 };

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

/* Also gives the id of the series' shared record, if it has one. */
static enum member_fault find_fault(Arena *arena, const redisReply *due, const redisReply *claimed,
                                    const redisReply *record, uint64_t *shared)
{
    bool is_due = due->type != REDIS_REPLY_NIL;
    int64_t due_ms = 0;
    if (record->type == REDIS_REPLY_STRING) {
        const Series *series =
            codec_decode_stored(arena, &series__descriptor, record->str, record->len, NULL);
        if (!series)
            return MEMBER_DAMAGED;
        due_ms = series_due_ms(series);
        *shared = series->shared;
    }
    if (claimed->type != REDIS_REPLY_NIL)
        return is_due ? MEMBER_DOUBLE : MEMBER_SOUND;
    if (!due_ms)
        return is_due ? MEMBER_STRAY : MEMBER_SOUND;
    if (!is_due)
        return MEMBER_MISSING;
    return reply_number(due) == due_ms ? MEMBER_SOUND : MEMBER_MISPLACED;
}

static void ask_page(Store *store, Arena *arena, const struct audit *audit)
{
    unsigned shard = shard_of(audit->site);
    if (audit->feed)
        store_command(store, shard, "HSCAN", kind_word(KIND_SERIES),
                      arena_join(arena, audit->site, "/", audit->form, "/", audit->feed));
    else
        store_command(store, shard, "ZSCAN", "due", audit->site);
    redis_text(store->redis, arena_printf(arena, "%" G_GUINT64_FORMAT, audit->cursor));
    redis_text(store->redis, "COUNT");
    redis_number(store->redis, AUDIT_PAGE);
}

static void take_page(Arena *arena, struct audit *audit, const redisReply *reply)
{
    const redisReply *pairs = reply->element[1];
    audit->cursor = g_ascii_strtoull(reply->element[0]->str, NULL, 10);
    audit->members =
        (struct names){ARENA_ARRAY(arena, char *, pairs->elements / 2), pairs->elements / 2};
    for (size_t i = 0; i < audit->members.count; i++) {
        const char *field = pairs->element[2 * i]->str;
        audit->members.items[i] = audit->feed
                                      ? arena_join(arena, audit->form, "/", audit->feed, "/", field)
                                      : arena_strdup(arena, field);
    }
}

/* A series, and the command that asks whether its shared record exists. */
struct sharer {
    enum member_fault *fault;
    size_t command;
};

static size_t ask_for_shared(Store *store, Arena *arena, const char *site, uint64_t id)
{
    const char *field = shared_field(arena, id, site);
    size_t command = store_command(store, shard_of(site), "HEXISTS", kind_word(KIND_SHARED), NULL);
    redis_text(store->redis, field);
    store_command(store, shard_of(site), "HEXISTS", "sharers", NULL);
    redis_text(store->redis, field);
    return command;
}

/* If nothing refers to it any more, the series has changed since it was read. */
static bool lacks_shared(Store *store, size_t command)
{
    return !reply_number(redis_reply(store->redis, command, NULL)) &&
           reply_number(redis_reply(store->redis, command + 1, NULL));
}

bool audits_advance(Store *store, Arena *arena, struct audit *audits, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++)
        ask_page(store, arena, &audits[i]);
    if (!redis_run(store->redis, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        take_page(arena, &audits[i], redis_reply(store->redis, i, NULL));
        struct names members = audits[i].members;
        for (size_t first = 0; first < members.count; first += AUDIT_PAGE)
            ask(store, arena, audits[i].site,
                (struct names){members.items + first, MIN(members.count - first, AUDIT_PAGE)});
    }
    if (!redis_run(store->redis, error))
        return false;
    size_t scripts = 0, command = 0;
    g_autoptr(GArray) sharers = g_array_new(false, false, sizeof(struct sharer));
    for (struct audit *audit = audits; audit < audits + count; audit++) {
        audit->faults = ARENA_ARRAY(arena, enum member_fault, audit->members.count);
        uint64_t asked = 0; /* a feed's series mostly have the same one */
        for (size_t i = 0; i < audit->members.count; i++) {
            size_t k = i % AUDIT_PAGE;
            scripts += k == 0;
            redisReply *const *lists = redis_reply(store->redis, scripts - 1, NULL)->element;
            uint64_t shared = 0;
            audit->faults[i] = find_fault(arena, lists[0]->element[k], lists[1]->element[k],
                                          lists[2]->element[k], &shared);
            if (!shared || !audit->feed)
                continue;
            if (shared != asked)
                command = ask_for_shared(store, arena, audit->site, shared);
            asked = shared;
            g_array_append_vals(sharers, &(struct sharer){&audit->faults[i], command}, 1);
        }
    }
    if (!redis_run(store->redis, error))
        return false;
    for (unsigned i = 0; i < sharers->len; i++) {
        const struct sharer *sharer = &g_array_index(sharers, struct sharer, i);
        if (lacks_shared(store, sharer->command))
            *sharer->fault = MEMBER_DAMAGED;
    }
    return true;
}
