/* What follows from the records: each series' one member, the indexes, and what a claim must know
 * of a site. */
#include "scheduler/store/row.h"

#include "proto/codec.h"
#include "proto/instant.h"
#include "scheduler/series/health.h"
#include "scheduler/store/notices.h"
#include "scheduler/store/pool.h"

struct derivation {
    Txn *txn;
    struct bulks *additions, *removals;
    GHashTable *days; /* a UTC day -> the change in its targets */
};

static const char *group_word(unsigned group)
{
    if (group > STATUS_CANCELED)
        return group == GROUP_ISSUE ? "issue" : "unsent";
    return codec_enum_word(&status__descriptor, (int)group);
}

static void add_member(struct bulks *bulks, const char *verb, const char *key,
                       const struct row *row)
{
    bulk_add_text(bulks, bulks_find(bulks, verb, key), row->member);
}

static void wake(Txn *txn, struct site_change *site, int64_t due_ms)
{
    /* A target in the past must not put its site ahead of sites that have waited longer. */
    due_ms = MAX(due_ms, txn_now_ms(txn));
    site->turn_ms = site->turn_ms ? MIN(site->turn_ms, due_ms) : due_ms;
}

static void place_member(const struct derivation *d, const struct row *row, int64_t due_ms)
{
    struct site_change *site = row->site;
    if (row->lease_ms && !row->release)
        return;
    if (row->release) {
        add_member(d->removals, "ZREM", site->claimed_key, row);
        wake(d->txn, site, 0);
    }
    if (due_ms) {
        struct bulk *due = bulks_find(d->additions, "ZADD", site->due_key);
        bulk_add_number(d->additions, due, due_ms);
        bulk_add_text(d->additions, due, row->member);
        wake(d->txn, site, due_ms);
    } else if (!row->release && (row->stored.data || !row->put)) {
        add_member(d->removals, "ZREM", site->due_key, row);
    }
}

static void regroup(const struct derivation *d, const struct row *row, unsigned groups)
{
    unsigned changed = groups ^ row->before.groups;
    for (unsigned group = 0; changed >> group; group++) {
        if (!(changed >> group & 1))
            continue;
        bool joins = groups >> group & 1;
        row->site->counts[group] += joins ? 1 : -1;
        if (group == STATUS_ACTIVE)
            continue; /* the due and claimed sets list those */
        char *key = arena_join(d->txn->arena, group_word(group), "/", row->site->name);
        add_member(joins ? d->additions : d->removals, joins ? "SADD" : "SREM", key, row);
    }
}

static void count_day(const struct derivation *d, int64_t target_ms, int change)
{
    if (!target_ms)
        return;
    void *day = GINT_TO_POINTER(target_ms / 1000 / DAY_S);
    int sum = GPOINTER_TO_INT(g_hash_table_lookup(d->days, day)) + change;
    g_hash_table_insert(d->days, day, GINT_TO_POINTER(sum));
}

/* Puts a member into a sorted set, or takes it out. */
static void set_member(const struct derivation *d, const char *key, const char *member,
                       bool belongs, int64_t score)
{
    struct bulks *bulks = belongs ? d->additions : d->removals;
    struct bulk *bulk = bulks_find(bulks, belongs ? "ZADD" : "ZREM", key);
    if (belongs)
        bulk_add_number(bulks, bulk, score);
    bulk_add_text(bulks, bulk, member);
}

static void derive_series(const struct derivation *d, const struct row *row)
{
    struct indexing after = series_indexing(row->message);
    if (row->damaged && !row->put && !row->defer_ms)
        return;
    place_member(d, row, row->defer_ms ? row->defer_ms : after.due_ms);
    if (after.remind_ms || row->before.remind_ms)
        set_member(d, REMINDERS_DUE, strchr(row->path, '/') + 1, after.remind_ms, after.remind_ms);
    if (row->erred)
        add_member(d->additions, "SADD", arena_join(d->txn->arena, "erred/", row->site->name), row);
    if (!row->put)
        return;
    regroup(d, row, after.groups);
    count_day(d, row->before.target_ms, -1);
    count_day(d, after.target_ms, 1);
}

static void derive_site(const struct derivation *d, const struct row *row)
{
    const Site *site = row->message;
    const char *key = arena_join(d->txn->arena, "limits/", row->field);
    wake(d->txn, row->site, 0);
    if (!site || !site_is_erring(site))
        bulks_begin(d->removals, "UNLINK", arena_join(d->txn->arena, "erred/", row->field));
    if (!site) {
        bulks_begin(d->removals, "UNLINK", key);
        bulk_add_text(d->removals, bulks_find(d->removals, "ZREM", "quick"), row->field);
        struct bulk *sizes = bulks_find(d->removals, "ZREM", "largest");
        bulk_add_text(d->removals, sizes, row->field);
        bulk_add_text(d->removals, sizes, arena_join(d->txn->arena, row->field, "/feeds"));
        return;
    }
    const Health *health = site_is_down(site) ? site->health : NULL;
    int64_t probe_ms = health ? health->probe_ms : 0;
    const struct {
        const char *name;
        int64_t value;
    } limits[] = {
        {"concurrency", site->concurrency},
        {"rate", site->rate},
        {"event_rate", site->event_rate},
        {"probe_ms", site->held_ms || site->purging ? -1 : probe_ms},
        {"probes", health ? health->probes : 0},
    };
    struct bulk *bulk = bulks_begin(d->additions, "HSET", key);
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        bulk_add_text(d->additions, bulk, limits[i].name);
        bulk_add_number(d->additions, bulk, limits[i].value);
    }
    const char *pool = pool_of_site(d->txn->arena, site);
    bulk_add_text(d->additions, bulk, "pool");
    bulk_add_text(d->additions, bulk, pool ? pool : "/");
}

static void derive_job(const struct derivation *d, const struct row *row)
{
    const char *member = job_member(d->txn->arena, row->field);
    if (member)
        set_member(d, "site_jobs", member, row->message, 0);
}

static void derive_parent(const struct derivation *d, const struct row *row)
{
    int64_t due_ms = parent_due_ms(row->message);
    if (due_ms != row->before.due_ms || !row->put)
        set_member(d, "early", strchr(row->path, '/') + 1, due_ms, due_ms);
}

/* The sweep finds verdicts by way of their site's record, which a mistyped site never gets. */
static void derive_verdict(const struct derivation *d, const struct row *row)
{
    const Verdict *verdict = row->message;
    const char *site_path = arena_join(d->txn->arena, "site", strchr(row->table, '/'));
    const struct row *site = g_hash_table_lookup(d->txn->by_path, site_path);
    if (!verdict || !site || !site->message)
        set_member(d, "verdicts", strchr(row->path, '/') + 1, verdict && verdict->finished,
                   verdict ? verdict->time : 0);
}

static void add_count(const struct derivation *d, const char *key, const char *field,
                      int64_t change)
{
    struct bulk *bulk = bulks_begin(d->additions, "HINCRBY", key);
    bulk_add_text(d->additions, bulk, field);
    bulk_add_number(d->additions, bulk, change);
}

static void add_score(const struct derivation *d, const char *key, int64_t score,
                      const char *member)
{
    struct bulk *bulk = bulks_find(d->additions, "ZADD", key);
    if (!bulk->count)
        bulk_add_text(d->additions, bulk, "GT");
    bulk_add_number(d->additions, bulk, score);
    bulk_add_text(d->additions, bulk, member);
}

/* Rows that were only read count too, so that a sweep fills in what is missing. */
static void note_size(void *pointer, G_GNUC_UNUSED void *unused)
{
    const struct row *row = pointer;
    /* A shared record counts with those that refer to it, which a rebuild reads without it. */
    if (!row->site || (row->kind == KIND_SHARED && !row->restored))
        return;
    bool has_values = row->kind == KIND_PARENT || row->kind == KIND_SNAPSHOT;
    size_t *seen = has_values ? &row->site->seen.values : &row->site->seen.feeds;
    *seen = MAX(*seen, (row->put ? row->written : row->stored).len + shared_size(row->sharing));
}

static void derive_for_claims(const struct derivation *d, const struct site_change *site)
{
    if (site->is_quick)
        add_score(d, "quick", txn_now_ms(d->txn), site->name);
    if (site->seen.values > MAX(site->largest.values, LARGE_RECORD_BYTES))
        add_score(d, "largest", (int64_t)site->seen.values, site->name);
    if (site->seen.feeds > MAX(site->largest.feeds, LARGE_RECORD_BYTES))
        add_score(d, "largest", (int64_t)site->seen.feeds,
                  arena_join(d->txn->arena, site->name, "/feeds"));
}

static void derive_site_changes(const struct derivation *d)
{
    int totals[GROUP_COUNT] = {0};
    int64_t bytes = 0;
    struct bulk *turns = NULL;
    GHashTableIter iterator;
    struct site_change *site = NULL;
    g_hash_table_iter_init(&iterator, d->txn->sites);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&site)) {
        for (unsigned group = 0; group < GROUP_COUNT; group++) {
            totals[group] += site->counts[group];
            if (site->counts[group])
                add_count(d, arena_join(d->txn->arena, "counts/", site->name), group_word(group),
                          site->counts[group]);
        }
        bytes += site->usage.bytes;
        if (site->usage.bytes)
            add_count(d, arena_join(d->txn->arena, "counts/", site->name), "bytes",
                      site->usage.bytes);
        if (site->usage.form_bytes)
            add_count(d, arena_join(d->txn->arena, "counts/", site->name), "form_bytes",
                      site->usage.form_bytes);
        derive_for_claims(d, site);
        if (!site->turn_ms)
            continue;
        if (!turns || turns->count >= BULK_MAX_ARGUMENTS) {
            turns = bulks_begin(d->additions, "ZADD", "turns");
            bulk_add_text(d->additions, turns, "LT");
        }
        bulk_add_number(d->additions, turns, site->turn_ms);
        bulk_add_text(d->additions, turns, site->name);
    }
    for (unsigned group = 0; group < GROUP_COUNT; group++)
        if (totals[group])
            add_count(d, "counts", group_word(group), totals[group]);
    if (bytes)
        add_count(d, "counts", "bytes", bytes);
}

static void derive_day(void *day, void *change, void *derivation)
{
    const struct derivation *d = derivation;
    if (change)
        add_count(d, "counts", arena_printf(d->txn->arena, "day/%d", GPOINTER_TO_INT(day)),
                  GPOINTER_TO_INT(change));
}

static void derive_rejections(const struct derivation *d, const struct row *row)
{
    const Rejected *kept = row->message;
    bool has_any = kept && kept->n_rejections;
    set_member(d, "rejecting", row->field, has_any, has_any ? kept->rejections[0]->time : 0);
}

static void derive_notices(const struct derivation *d, const struct row *row)
{
    const Notices *notices = row->message;
    set_member(d, NOTICES_DUE, strchr(row->path, '/') + 1, notices, notices ? notices->due_ms : 0);
}

void members_derive(Txn *txn, struct bulks *additions, struct bulks *removals)
{
    g_autoptr(GHashTable) days = g_hash_table_new(NULL, NULL);
    struct derivation derivation = {txn, additions, removals, days};
    for (unsigned i = 0; i < txn->rows->len; i++) {
        const struct row *row = txn->rows->pdata[i];
        if (row->kind == KIND_SERIES && row->place)
            derive_series(&derivation, row);
        else if (row->kind == KIND_SITE && row->place && (row->put || row->message))
            derive_site(&derivation, row);
        else if (row->kind == KIND_JOB && row->put)
            derive_job(&derivation, row);
        else if (row->kind == KIND_PARENT && row->place)
            derive_parent(&derivation, row);
        else if (row->kind == KIND_VERDICT && row->place)
            derive_verdict(&derivation, row);
        else if (row->kind == KIND_REJECTIONS && row->place)
            derive_rejections(&derivation, row);
        else if (row->kind == KIND_NOTICES && row->place)
            derive_notices(&derivation, row);
    }
    g_ptr_array_foreach(txn->rows, note_size, NULL);
    derive_site_changes(&derivation);
    g_hash_table_foreach(days, derive_day, &derivation);
}
