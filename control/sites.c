#include "control/sites.h"

#include "control/paging.h"
#include "control/site_change.h"
#include "control/view.h"
#include "runtime/text.h"
#include "scheduler/series/health.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"
#include "sinks/seal.h"

enum { SITES_MAX_LIMIT = 1000, RESEAL_PAGE = 200 };

static bool add_counts(const struct caller *caller, SiteView **views, size_t count, GError **error)
{
    struct names names = {ARENA_ARRAY(caller->arena, char *, count), count};
    for (size_t i = 0; i < count; i++)
        names.items[i] = views[i]->site;
    Counts *counts = survey_counts(caller_store(caller), caller->arena, names, error);
    for (size_t i = 0; counts && i < count; i++)
        views[i]->counts = &counts[i];
    return counts != NULL;
}

static int compare_stored(const void *a, const void *b)
{
    return strcmp(((const struct stored *)a)->site, ((const struct stored *)b)->site);
}

SitePage *sites_list(const struct caller *caller, const SiteQuery *query, GError **error)
{
    Arena *arena = caller->arena;
    unsigned limit = page_limit(query->limit, SITES_MAX_LIMIT, error);
    const char *after = limit ? cursor_unwrap(arena, query->cursor, error) : NULL;
    g_autoptr(GArray) sites = after ? caller_site_records(caller, "", error) : NULL;
    if (!sites || !caller_require_open(
                      caller, caller->site ? (int)shard_of(caller->site) : EVERY_SHARD, error))
        return NULL;
    g_array_sort(sites, compare_stored);

    const char *search = text_fold(arena, query->search);
    SitePage *page = ARENA_NEW(arena, SitePage, SITE_PAGE__INIT);
    page->sites = ARENA_ARRAY(arena, SiteView *, limit);
    for (size_t i = 0; i < sites->len && !*page->cursor; i++) {
        const struct stored *stored = &g_array_index(sites, struct stored, i);
        const Site *site = stored->message;
        if (strcmp(stored->site, after) <= 0 || !text_holds(stored->site, search) ||
            (query->held && !site->held_ms && !site_is_down(site)))
            continue;
        if (page->n_sites == limit)
            page->cursor = cursor_wrap(arena, page->sites[limit - 1]->site);
        else
            page->sites[page->n_sites++] = view_site(caller, stored->site, site);
    }
    return add_counts(caller, page->sites, page->n_sites, error) ? page : NULL;
}

SiteView *sites_show(const struct caller *caller, const char *site, GError **error)
{
    Site *record = NULL;
    if (!caller_may_see(caller, site, error) || !caller_site(caller, site, &record, error))
        return NULL;
    if (!record)
        return caller_miss(caller, shard_of(site), "site", site, error);
    SiteView *view = view_site(caller, site, record);
    return add_counts(caller, &view, 1, error) ? view : NULL;
}

struct edit {
    const struct caller *caller;
    const char *site;
    const SiteChange *change;
    bool held;
};

static bool set_site(Txn *txn, void *context, GError **error)
{
    const struct edit *edit = context;
    struct row *row = txn_row(txn, KIND_SITE, edit->site);
    const DestinationChange *destination = edit->change->destination;
    if (txn_is_damaged(txn, row) && !(destination && destination->new_kind_case))
        return fail(error, ERROR_REFUSED,
                    "the site's record is damaged: run `rondo restore`, or give its destination");
    Site *site = site_read(txn, edit->site);
    if (!txn_fetch(txn, error) || !site_change_apply(txn, edit->site, site, edit->change, error))
        return false;
    txn_put(txn, row, site);
    if (edit->change->n_closed_lists)
        job_add(txn, JOB_KIND_FOLLOW, edit->site, "", "");
    return true;
}

SiteView *sites_set(const struct caller *caller, const char *site, const SiteChange *change,
                    GError **error)
{
    bool is_operators =
        change->destination || change->new_concurrency_case || change->new_rate_case;
    bool done =
        caller_may_see(caller, site, error) &&
        (!is_operators || caller_is_operator(caller, "set a destination or a limit", error)) &&
        caller_write(caller, shard_of(site), set_site, &(struct edit){caller, site, change}, error);
    return done ? sites_show(caller, site, error) : NULL;
}

static bool hold_site(Txn *txn, void *context, GError **error)
{
    const struct edit *edit = context;
    struct row *row = txn_row(txn, KIND_SITE, edit->site);
    if (!txn_fetch(txn, error))
        return false;
    Site *site = txn_get(txn, row);
    if (!site) /* a mistyped name must not look like a hold */
        return fail(error, ERROR_NOT_FOUND, "there is no site %s", edit->site);
    if (edit->held)
        site_hold(site, txn_now_ms(txn));
    else
        site_release(site, txn_now_ms(txn), caller_settings(edit->caller)->missed_grace_ms);
    txn_put(txn, row, site);
    return true;
}

SiteView *sites_hold(const struct caller *caller, const char *site, bool held, GError **error)
{
    struct edit edit = {caller, site, .held = held};
    bool done = caller_may_see(caller, site, error) &&
                caller_is_operator(caller, "hold or release a site", error) &&
                caller_write(caller, shard_of(site), hold_site, &edit, error);
    return done ? sites_show(caller, site, error) : NULL;
}

/* One page of a shard's sites. Its result counts only once it has been committed. */
struct resealing {
    const struct caller *caller;
    uint64_t cursor, next_cursor;
    Resealed before, after;
};

static bool reseal_page(Txn *txn, void *context, GError **error)
{
    struct resealing *it = context;
    Arena *arena = it->caller->arena;
    struct page page = txn_scan(txn, kind_word(KIND_SITE), it->cursor, RESEAL_PAGE);
    it->next_cursor = page.cursor;
    it->after = it->before;
    for (size_t i = 0; i < page.count; i++)
        txn_row(txn, KIND_SITE, page.fields[i]);
    for (size_t i = 0; i < page.count; i++) {
        struct row *row = txn_row(txn, KIND_SITE, page.fields[i]);
        Site *site = txn_get(txn, row);
        if (!site || !site->destination || !site->destination->secret.len)
            continue;
        g_autoptr(GError) cause = NULL;
        bool changed = false;
        it->after.sites++;
        if (!seal_renew(txn_arena(txn), caller_settings(it->caller)->secret_key, page.fields[i],
                        &site->destination->secret, &changed, &cause))
            ARENA_APPEND(arena, &it->after, refusals,
                         view_refusal(arena, page.fields[i], cause->message));
        if (changed)
            txn_put(txn, row, site);
        it->after.changed += changed;
    }
    return txn_fetch(txn, error);
}

Resealed *sites_reseal(const struct caller *caller, GError **error)
{
    if (!caller_is_operator(caller, "reseal secrets", error) ||
        !seal_check_keys(caller_settings(caller)->secret_key, error))
        return NULL;
    struct resealing it = {caller, .before = RESEALED__INIT};
    for (unsigned shard = 0; shard < SHARD_COUNT; shard += it.cursor == 0) {
        if (!caller_write(caller, shard, reseal_page, &it, error))
            return NULL;
        it.before = it.after;
        it.cursor = it.next_cursor;
    }
    return ARENA_COPY(caller->arena, &it.before);
}
