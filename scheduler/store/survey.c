#include "scheduler/store/survey.h"

#include "proto/codec.h"
#include "runtime/text.h"
#include "scheduler/store/history.h"
#include "scheduler/store/pool.h"
#include "scheduler/store/shard.h"

#include <stdlib.h>

enum { REJECTING_SITES_PER_SHARD = 8 };

static const redisReply *reply_at(Store *store, size_t index)
{
    return redis_reply(store->redis, index, NULL);
}

static char *text_of(Arena *arena, const redisReply *reply)
{
    return arena_strndup(arena, reply->str, reply->len);
}

static void *decode(Arena *arena, const ProtobufCMessageDescriptor *type, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_STRING)
        return NULL;
    return codec_decode_stored(arena, type, reply->str, reply->len, NULL);
}

/* The reply of shard N is the Nth. */
static bool ask_every_shard(Store *store, const char *verb, const char *key, GError **error)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        store_command(store, shard, verb, key, NULL);
    return redis_run(store->redis, error);
}

struct names names_of_reply(Arena *arena, const redisReply *reply)
{
    struct names names = {ARENA_ARRAY(arena, char *, reply->elements), reply->elements};
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = text_of(arena, reply->element[i]);
    return names;
}

void names_sort(struct names names)
{
    texts_sort(names.items, names.count);
}

bool survey_site_names(Store *store, Arena *arena, struct names *sites, GError **error)
{
    if (!ask_every_shard(store, "HKEYS", kind_word(KIND_SITE), error))
        return false;
    size_t total = 0;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        total += reply_at(store, shard)->elements;
    *sites = (struct names){ARENA_ARRAY(arena, char *, total)};
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        const redisReply *reply = reply_at(store, shard);
        for (size_t i = 0; i < reply->elements; i++)
            sites->items[sites->count++] = text_of(arena, reply->element[i]);
    }
    return true;
}

/* Adds the records of a reply to HGETALL. */
static void add_records(GArray *records, Arena *arena, enum kind kind, const redisReply *reply)
{
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        char *name = text_of(arena, reply->element[i]);
        struct stored record = {name, name, decode(arena, kind_type(kind), reply->element[i + 1])};
        if (record.message)
            g_array_append_val(records, record);
    }
}

GArray *survey_sites(Store *store, Arena *arena, GError **error)
{
    if (!ask_every_shard(store, "HGETALL", kind_word(KIND_SITE), error))
        return NULL;
    GArray *sites = g_array_new(false, false, sizeof(struct stored));
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        add_records(sites, arena, KIND_SITE, reply_at(store, shard));
    return sites;
}

GArray *survey_pools(Store *store, Arena *arena, GError **error)
{
    size_t index = store_command(store, POOL_SHARD, "HGETALL", kind_word(KIND_POOL), NULL);
    const redisReply *reply = store_call(store, index, error);
    if (!reply)
        return NULL;
    GArray *pools = g_array_new(false, false, sizeof(struct stored));
    add_records(pools, arena, KIND_POOL, reply);
    return pools;
}

static bool name_forms(Store *store, Arena *arena, struct names sites, const char *form,
                       GArray *forms, GError **error)
{
    for (size_t i = 0; i < sites.count && !*form; i++)
        store_command(store, shard_of(sites.items[i]), "HKEYS", kind_word(KIND_FORM),
                      sites.items[i]);
    if (!redis_run(store->redis, error))
        return false;
    char *only = arena_strdup(arena, form);
    for (size_t i = 0; i < sites.count; i++) {
        struct names ids =
            *form ? (struct names){&only, 1} : names_of_reply(arena, reply_at(store, i));
        names_sort(ids);
        for (size_t k = 0; k < ids.count; k++)
            g_array_append_vals(forms, &(struct stored){sites.items[i], ids.items[k]}, 1);
    }
    return true;
}

GArray *survey_forms(Store *store, Arena *arena, struct names sites, const char *form,
                     GError **error)
{
    g_autoptr(GArray) forms = g_array_new(false, false, sizeof(struct stored));
    if (!name_forms(store, arena, sites, form, forms, error))
        return NULL;
    struct stored *all = (struct stored *)forms->data;
    for (size_t i = 0; i < forms->len; i++) {
        store_command(store, shard_of(all[i].site), "HGET", kind_word(KIND_FORM), all[i].site);
        redis_text(store->redis, all[i].id);
    }
    if (!redis_run(store->redis, error))
        return NULL;
    unsigned kept = 0;
    for (size_t i = 0; i < forms->len; i++)
        if ((all[i].message = decode(arena, &form__descriptor, reply_at(store, i))))
            all[kept++] = all[i];
    return g_array_set_size(g_steal_pointer(&forms), kept);
}

uint32_t counts_of(const Counts *counts, Status status)
{
    const uint32_t by_status[] = {
        counts->active + counts->paused + counts->stopped + counts->completed + counts->canceled,
        counts->active,
        counts->paused,
        counts->stopped,
        counts->completed,
        counts->canceled,
    };
    return status < G_N_ELEMENTS(by_status) ? by_status[status] : 0;
}

static void ask_counts(Store *store, unsigned shard, const char *site)
{
    store_command(store, shard, "HMGET", "counts", site);
    for (int status = STATUS_ACTIVE; status <= STATUS_CANCELED; status++)
        redis_text(store->redis, codec_enum_word(&status__descriptor, status));
    redis_text(store->redis, "issue");
    redis_text(store->redis, "unsent");
    redis_text(store->redis, "bytes");
}

/* Returns how many of the reply's elements it took. */
static size_t add_counts(Counts *counts, const redisReply *reply)
{
    uint32_t *const sums[] = {&counts->active,    &counts->paused,   &counts->stopped,
                              &counts->completed, &counts->canceled, &counts->open_issues,
                              &counts->unsent};
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        *sums[i] += MAX(reply_number(reply->element[i]), 0);
    counts->stored_bytes += MAX(reply_number(reply->element[G_N_ELEMENTS(sums)]), 0);
    return G_N_ELEMENTS(sums) + 1;
}

Counts *survey_counts(Store *store, Arena *arena, struct names sites, GError **error)
{
    for (size_t i = 0; i < sites.count; i++)
        ask_counts(store, shard_of(sites.items[i]), sites.items[i]);
    if (!redis_run(store->redis, error))
        return NULL;
    Counts *counts = ARENA_ARRAY(arena, Counts, sites.count);
    for (size_t i = 0; i < sites.count; i++) {
        counts__init(&counts[i]);
        add_counts(&counts[i], reply_at(store, i));
    }
    return counts;
}

bool survey_totals(Store *store, Counts *counts, int64_t first_day, uint32_t *load, size_t days,
                   GError **error)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        ask_counts(store, shard, NULL);
        for (size_t i = 0; i < days; i++) {
            g_autofree char *field = g_strdup_printf("day/%" G_GINT64_FORMAT, first_day + (int)i);
            redis_text(store->redis, field);
        }
    }
    if (!redis_run(store->redis, error))
        return false;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        const redisReply *reply = reply_at(store, shard);
        size_t taken = add_counts(counts, reply);
        for (size_t i = 0; i < days; i++)
            load[i] += MAX(reply_number(reply->element[taken + i]), 0);
    }
    return true;
}

static int compare_workers(const void *a, const void *b)
{
    return strcmp((*(WorkerView *const *)a)->worker, (*(WorkerView *const *)b)->worker);
}

bool survey_workers(Store *store, Arena *arena, Overview *overview, GError **error)
{
    const redisReply *reply =
        store_call(store, store_command(store, 0, "HGETALL", "workers", NULL), error);
    if (!reply)
        return false;
    overview->workers = ARENA_ARRAY(arena, WorkerView *, reply->elements / 2);
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        WorkerView *worker = ARENA_NEW(arena, WorkerView, WORKER_VIEW__INIT);
        worker->worker = text_of(arena, reply->element[i]);
        worker->last_pass = reply_number(reply->element[i + 1]);
        worker->healthy = overview->time - worker->last_pass <= WORKER_SILENCE_MS;
        overview->workers[overview->n_workers++] = worker;
        const char *process = strchr(reply->element[i + 1]->str, ' ');
        store_command(store, 0, "EXISTS", "process", process ? process + 1 : "");
    }
    if (!redis_run(store->redis, error))
        return false;
    for (size_t i = 0; i < overview->n_workers; i++)
        overview->workers[i]->stuck =
            !overview->workers[i]->healthy && reply_number(reply_at(store, i));
    qsort(overview->workers, overview->n_workers, sizeof *overview->workers, compare_workers);
    return true;
}

static void ask_list(Store *store, unsigned shard, const char *name, const char *of)
{
    store_command(store, shard, "LRANGE", name, of);
    redis_number(store->redis, 0);
    redis_number(store->redis, -1);
}

static int compare_newest_first(const void *a, const void *b)
{
    int64_t a_ms = (*(Rejection *const *)a)->time, b_ms = (*(Rejection *const *)b)->time;
    return (a_ms < b_ms) - (a_ms > b_ms);
}

/* The sites of each shard that had a rejection last. */
static bool name_rejecting(Store *store, Arena *arena, GPtrArray *sites, GError **error)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        store_command(store, shard, "ZREVRANGE", "rejecting", NULL);
        redis_number(store->redis, 0);
        redis_number(store->redis, REJECTING_SITES_PER_SHARD - 1);
    }
    if (!redis_run(store->redis, error))
        return false;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        for (size_t i = 0; i < reply_at(store, shard)->elements; i++)
            g_ptr_array_add(sites, text_of(arena, reply_at(store, shard)->element[i]));
    return true;
}

bool survey_rejections(Store *store, Arena *arena, const char *site, size_t most,
                       Overview *overview, GError **error)
{
    g_autoptr(GPtrArray) sites = g_ptr_array_new();
    if (*site)
        g_ptr_array_add(sites, (char *)site);
    else if (!name_rejecting(store, arena, sites, error))
        return false;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        ask_list(store, shard, "rejected", NULL);
    for (size_t i = 0; i < sites->len; i++) {
        store_command(store, shard_of(sites->pdata[i]), "HGET", kind_word(KIND_REJECTIONS), NULL);
        redis_text(store->redis, sites->pdata[i]);
    }
    if (!redis_run(store->redis, error))
        return false;

    g_autoptr(GPtrArray) found = g_ptr_array_sized_new(most);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        const redisReply *reply = reply_at(store, shard);
        for (size_t i = 0; i < reply->elements; i++) {
            Rejection *rejection = decode(arena, &rejection__descriptor, reply->element[i]);
            if (rejection && (!*site || strcmp(site, rejection->site) == 0))
                g_ptr_array_add(found, rejection);
        }
    }
    /* Sites share the list, so that a flood from one does not hide the others'. */
    size_t share = MAX(most / MAX(sites->len, 1), 1);
    for (size_t i = 0; i < sites->len; i++) {
        const Rejected *kept =
            decode(arena, &rejected__descriptor, reply_at(store, SHARD_COUNT + i));
        for (size_t k = 0; kept && k < MIN(kept->n_rejections, share); k++)
            g_ptr_array_add(found, kept->rejections[k]);
    }
    g_ptr_array_sort(found, compare_newest_first);
    overview->n_rejections = MIN(found->len, most);
    overview->rejections =
        arena_memdup(arena, found->pdata, overview->n_rejections * sizeof(Rejection *));
    return true;
}

bool survey_history(Store *store, Arena *arena, const char *site, History *history, GError **error)
{
    const char *entry = strrchr(history->series, '/');
    store_command(store, shard_of(site), "HGET", kind_word(KIND_SERIES),
                  arena_strndup(arena, history->series, (size_t)(entry - history->series)));
    redis_text(store->redis, entry + 1);
    const redisReply *reply = store_call(store, 0, error);
    if (!reply)
        return false;
    const Series *series = decode(arena, &series__descriptor, reply);
    history_unpack(arena, series ? series->history : (ProtobufCBinaryData){0}, history);
    return true;
}

char *survey_server(Store *store, Arena *arena, unsigned shard, const char *name, GError **error)
{
    const redisReply *reply = store_call(store, redis_command(store->redis, shard, "INFO"), error);
    return reply ? redis_info_field(reply->str, name, arena) : NULL;
}
