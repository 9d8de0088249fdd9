#include "scheduler/store/claim.h"

#include "scheduler/store/pool.h"

#include <string.h>

/* The head of claim.lua's reply. */
enum {
    AT_WAIT,
    AT_NOW_US,
    AT_NEXT_MS,
    AT_MISSED_BEFORE,
    AT_DOUBT,
    AT_TZ_NEWEST,
    AT_OUTBOX_SINCE,
    AT_WAITING,
    AT_SITES
};
enum { WAIT_FOR_EVENTS = 1, WAIT_FOR_OUTBOX };

static void ask_for_room(Store *store, struct load load, size_t runs, size_t bytes)
{
    redis_number(store->redis, (int64_t)(runs - MIN(runs, load.runs)));
    redis_number(store->redis, (int64_t)(bytes - MIN(bytes, load.bytes)));
}

/* A site's first request may use all of a thread's room. Further ones may use three quarters if the
 * site has lately given a quick answer, and otherwise little. So slow sites take about one place
 * each, and leave the rest to those that answer. */
static void ask_with_room(Store *store, Arena *arena, const struct claim *claim)
{
    /* Each of a slow site's requests may cost a new connection, and the other sites wait meanwhile.
     */
    enum { SLOW_RUNS_PER_CLAIM = 32 };
    size_t most = store->settings->max_in_flight;
    redis_text(store->redis, pool_of_url(arena, store->settings->webhook));
    redis_number(store->redis, POOL_UNCOUNTED);
    ask_for_room(store, claim->load, most, LOAD_MAX_BYTES);
    ask_for_room(store, claim->load, most - most / 4, LOAD_MAX_BYTES / 8 * 3);
    ask_for_room(store, claim->load, MIN(most / 4, claim->load.runs + SLOW_RUNS_PER_CLAIM),
                 LOAD_MAX_BYTES / 4);
    for (size_t i = 0; i < claim->offer_count; i++) {
        redis_text(store->redis, claim->offers[i].pool);
        redis_number(store->redis, claim->offers[i].permits);
        redis_number(store->redis, claim->offers[i].is_set);
    }
}

static bool ask_for_claim(Store *store, Arena *arena, struct claim *claim, size_t *index)
{
    const struct settings *settings = store->settings;
    if (!script_queue(store, claim->shard, SCRIPT_CLAIM, index, &claim->error))
        return false;
    redis_number(store->redis, claim->limit);
    redis_number(store->redis, settings->lease_ms);
    redis_number(store->redis, settings->concurrency);
    redis_number(store->redis, settings->missed_grace_ms);
    if (claim->limit)
        ask_with_room(store, arena, claim);
    return true;
}

/* A member that is no series' name gets empty parts, and is then dropped as having no record. */
static struct name member_name(Arena *arena, const char *site, const char *member)
{
    char *parts[3] = {arena_strdup(arena, member), "", ""};
    for (size_t i = 1; i < G_N_ELEMENTS(parts) && strchr(parts[i - 1], '/'); i++) {
        parts[i] = strchr(parts[i - 1], '/');
        *parts[i]++ = '\0';
    }
    return (struct name){(char *)site, parts[0], parts[1], parts[2],
                         arena_join(arena, site, "/", member)};
}

static void read_leases(Store *store, Arena *arena, struct claim *claim, const redisReply *reply)
{
    int64_t lease_ms = store->settings->lease_ms;
    int64_t end_ms = store->known_ms[claim->shard] + lease_ms;
    claim->leases = ARENA_ARRAY(arena, struct lease, claim->limit);
    for (size_t at = AT_SITES; at + 4 <= reply->elements; at += 4) {
        const char *site = arena_strdup(arena, reply->element[at]->str);
        const char *pool = arena_strdup(arena, reply->element[at + 1]->str);
        const redisReply *lost = reply->element[at + 2], *fresh = reply->element[at + 3];
        for (size_t i = 0; i < lost->elements; i += 2)
            claim->leases[claim->count++] =
                (struct lease){member_name(arena, site, lost->element[i]->str), pool, end_ms,
                               reply_number(lost->element[i + 1]) - lease_ms};
        for (size_t i = 0; i < fresh->elements; i++)
            claim->leases[claim->count++] =
                (struct lease){member_name(arena, site, fresh->element[i]->str), pool, end_ms, 0};
    }
}

static void read_claim(Store *store, Arena *arena, struct claim *claim, const redisReply *reply)
{
    int64_t wait = reply_number(reply->element[AT_WAIT]);
    int64_t now_us = reply_number(reply->element[AT_NOW_US]);
    int64_t next_ms = reply_number(reply->element[AT_NEXT_MS]);
    store->known_ms[claim->shard] = now_us / 1000;
    claim->is_open = true;
    if (wait == WAIT_FOR_EVENTS) {
        fail(&claim->error, ERROR_REBUILDING,
             "nothing is sent until a consumer has applied the events that wait in Kafka");
    } else if (wait == WAIT_FOR_OUTBOX) {
        fail(&claim->error, ERROR_UNAVAILABLE, "nothing is sent until Kafka has taken the outbox");
    } else {
        claim->wait_us = next_ms < 0 ? INT64_MAX : next_ms * 1000 - now_us;
        claim->missed_before_ms = reply_number(reply->element[AT_MISSED_BEFORE]);
        claim->doubt_ms = reply_number(reply->element[AT_DOUBT]);
        claim->tz_newest = (unsigned)reply_number(reply->element[AT_TZ_NEWEST]);
        claim->outbox_since_ms = reply_number(reply->element[AT_OUTBOX_SINCE]);
        claim->waiting = names_of_reply(arena, reply->element[AT_WAITING]);
        read_leases(store, arena, claim, reply);
    }
}

void claims_make(Store *store, Arena *arena, struct claim *claims, size_t count)
{
    size_t *indexes = ARENA_ARRAY(arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        ask_for_claim(store, arena, &claims[i], &indexes[i]);
    redis_run(store->redis, NULL);
    for (size_t i = 0; i < count; i++) {
        const redisReply *reply =
            claims[i].error ? NULL : redis_reply(store->redis, indexes[i], &claims[i].error);
        if (reply)
            read_claim(store, arena, &claims[i], reply);
    }
}

bool leases_renew(Store *store, unsigned shard, struct lease *const *leases, size_t count,
                  GError **error)
{
    size_t index = 0;
    if (!script_queue(store, shard, SCRIPT_RENEW, &index, error))
        return false;
    redis_number(store->redis, store->settings->lease_ms);
    for (size_t i = 0; i < count; i++) {
        const struct name *name = &leases[i]->name;
        redis_text(store->redis, name->site);
        redis_text(store->redis, name->text + strlen(name->site) + 1);
        redis_number(store->redis, leases[i]->end_ms);
    }
    const redisReply *reply = store_call(store, index, error);
    for (size_t i = 0; reply && i < count; i++)
        leases[i]->end_ms = reply_number(reply->element[i]);
    return reply != NULL;
}
