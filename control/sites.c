#include "control/view.h"
#include "proto/codec.h"
#include "runtime/text.h"
#include "scheduler/calendar/closed.h"
#include "scheduler/series/feed.h"
#include "scheduler/series/health.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"
#include "sinks/destination.h"
#include "sinks/seal.h"
#include "sinks/url.h"

enum { SITES_MAX_LIMIT = 1000, RESEAL_PAGE = 200 };
enum { MAX_CONCURRENCY = 10000, MAX_RATE = 1000000, MAX_CLOSED_LISTS = 50 };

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
    /* A new owner's site has no record until its first feed, but its calendar can be set. */
    if (caller->site && !sites->len)
        g_array_append_vals(
            sites,
            &(struct stored){(char *)caller->site, .message = ARENA_NEW(arena, Site, SITE__INIT)},
            1);
    g_array_sort(sites, compare_stored);

    const char *search = text_trim(text_fold(arena, query->search));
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

static bool set_timezone(Site *site, const char *name, GError **error)
{
    const struct zone *zone = *name ? zone_find(name, error) : NULL;
    site->timezone = zone ? (char *)zone_name(zone) : "";
    return zone || !*name;
}

static bool changes_limits(const SiteChange *change)
{
    return change->new_concurrency_case || change->new_rate_case || change->new_pool_case ||
           change->new_min_interval_s_case || change->new_max_series_case ||
           change->new_max_stored_mib_case || change->new_max_jobs_case ||
           change->new_event_rate_case;
}

static bool set_limits(Site *site, const SiteChange *change, GError **error)
{
    if (change->new_min_interval_s_case)
        site->min_interval_s = change->min_interval_s;
    if (change->new_max_series_case)
        site->max_series = change->max_series;
    if (change->new_max_stored_mib_case)
        site->max_stored_mib = change->max_stored_mib;
    if (change->new_max_jobs_case)
        site->max_jobs = change->max_jobs;
    if (change->new_event_rate_case)
        site->event_rate = change->event_rate;
    if (change->new_pool_case)
        site->pool = change->pool;
    if (change->new_concurrency_case)
        site->concurrency = change->concurrency;
    if (change->new_rate_case)
        site->rate = change->rate;
    if (site->concurrency > MAX_CONCURRENCY)
        return fail(error, ERROR_INVALID, "concurrency must be at most %d", MAX_CONCURRENCY);
    return site->rate <= MAX_RATE ||
           fail(error, ERROR_INVALID, "rate must be at most %d", MAX_RATE);
}

/* A list can be replaced but not removed, since running series may still refer to it. */
static bool set_closed_list(Arena *arena, Site *site, ClosedList *list, GError **error)
{
    if (!closed_list_validate(list, error))
        return false;
    for (size_t i = 0; i < site->n_closed_lists; i++) {
        if (g_ascii_strcasecmp(site->closed_lists[i]->name, list->name) != 0)
            continue;
        site->closed_lists[i] = list;
        return true;
    }
    if (site->n_closed_lists >= MAX_CLOSED_LISTS)
        return fail(error, ERROR_TOO_LARGE, "a site has at most %d closed lists", MAX_CLOSED_LISTS);
    ARENA_APPEND(arena, site, closed_lists, list);
    return true;
}

/* A record that Kafka refuses would stay in the outbox, and so stop every site. */
static bool check_size(const Site *site, GError **error)
{
    return site__get_packed_size(site) <= EVENT_MAX_BYTES ||
           fail(error, ERROR_TOO_LARGE, "a site's closed lists take at most 512 KiB together");
}

static bool urls_share(const char *a, const char *b, CURLUPart part)
{
    g_autoptr(CURLU) x = url_parse(a, NULL);
    g_autoptr(CURLU) y = url_parse(b, NULL);
    if (!x || !y)
        return true; /* destination_build says what is wrong with it */
    g_autofree char *of_x = url_part(x, part);
    g_autofree char *of_y = url_part(y, part);
    return of_x && of_y ? g_ascii_strcasecmp(of_x, of_y) == 0 : of_x == of_y;
}

/* Whether the stored secret may be kept for a new URL. A webhook's secret only signs requests, but
 * a Gravity Forms key is sent with them, so it must not go to another host or, unasked, port. */
static bool check_secret_may_follow(const Destination *old, const DestinationChange *change,
                                    const char *url, GError **error)
{
    if (!old || !old->secret.len || !*url || *change->secret ||
        (change->new_kind_case && change->kind != old->kind))
        return true;
    bool same_host = urls_share(old->url, url, CURLUPART_HOST);
    if (old->kind == DESTINATION_KIND_WEBHOOK)
        return same_host || change->keep_secret ||
               fail(error, ERROR_REFUSED,
                    "the URL is on another host: give a new secret, or ask to keep the old one");
    return (same_host && (change->keep_secret || urls_share(old->url, url, CURLUPART_PORT))) ||
           fail(error, ERROR_REFUSED, "the URL is on another server: give the key again");
}

static bool set_destination(Txn *txn, const char *name, Site *site, const DestinationChange *change,
                            GError **error)
{
    const struct settings *settings = txn_store(txn)->settings;
    const char *url = g_strstrip(arena_strdup(txn_arena(txn), change->url));
    struct destination_change parts = {
        .has_kind = change->new_kind_case,
        .kind = change->kind,
        .url = *url ? url : NULL,
        .secret = *change->secret ? change->secret : NULL,
        .ca = change->new_ca_case ? change->ca : NULL,
    };
    if (!check_secret_may_follow(site->destination, change, url, error))
        return false;
    site->destination =
        destination_build(txn_arena(txn), settings, name, site->destination, &parts, error);

    /* The new destination is not known to be down, but a hold by the operator stays. */
    int64_t held_ms = site->held_ms;
    site->held_ms = 0;
    site_release(site, txn_now_ms(txn), settings->missed_grace_ms);
    site->held_ms = held_ms;
    return site->destination != NULL;
}

/* Refuses a change that would make one of the site's usable feeds unusable. */
static bool check_feeds(Txn *txn, const char *name, const Site *before, const Site *after,
                        GError **error)
{
    struct names sites = {(char **)&name, 1};
    g_autoptr(GArray) forms = survey_forms(txn_store(txn), txn_arena(txn), sites, "", error);
    for (size_t i = 0; forms && i < forms->len; i++) {
        const struct stored *stored = &g_array_index(forms, struct stored, i);
        const Form *form = stored->message;
        for (size_t k = 0; k < form->n_feeds; k++) {
            const Feed *feed = form->feeds[k]->feed;
            if (!feed || !feed->schedule || !feed_validate(feed, before, NULL) ||
                feed_validate(feed, after, error))
                continue;
            g_prefix_error(error, "it would break feed %s of form %s: ", feed->feed, stored->id);
            return false;
        }
    }
    return forms != NULL;
}

static bool changes_notify(const SiteChange *change)
{
    return change->new_notify_case || *change->notify_secret;
}

static bool apply_change(Txn *txn, const char *name, Site *site, const SiteChange *change,
                         GError **error)
{
    if (site->purging)
        return fail(error, ERROR_REFUSED, "the site is being purged");
    const Site *before = codec_copy(txn_arena(txn), site);
    for (size_t i = 0; i < change->n_closed_lists; i++)
        if (!set_closed_list(txn_arena(txn), site, change->closed_lists[i], error))
            return false;
    if (change->n_closed_lists && !check_size(site, error))
        return false;
    if (change->new_companion_case)
        site->companion = change->companion;
    if (change->new_date_order_case)
        site->date_order = change->date_order;
    if (change->new_decimal_case)
        site->decimal = change->decimal;
    if (changes_notify(change) &&
        !destination_set_notify(txn_arena(txn), txn_store(txn)->settings, name, site,
                                change->new_notify_case ? change->notify : NULL,
                                *change->notify_secret ? change->notify_secret : NULL, error))
        return false;
    bool moves_dates = change->new_timezone_case || change->n_closed_lists;
    return (!change->new_timezone_case || set_timezone(site, change->timezone, error)) &&
           set_limits(site, change, error) &&
           (!change->destination || set_destination(txn, name, site, change->destination, error)) &&
           (!moves_dates || check_feeds(txn, name, before, site, error));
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
    if (!txn_fetch(txn, error) || !apply_change(txn, edit->site, site, edit->change, error))
        return false;
    txn_put(txn, row, site);
    if (edit->change->n_closed_lists)
        job_add(txn, JOB_KIND_FOLLOW, edit->site, "", "");
    return true;
}

SiteView *sites_set(const struct caller *caller, const char *site, const SiteChange *change,
                    GError **error)
{
    bool is_operators = change->destination || changes_notify(change) || changes_limits(change);
    SiteChange checked = *change;
    bool done = caller_may_see(caller, site, error) &&
                (!is_operators ||
                 caller_is_operator(caller, "set a destination, a URL or a limit", error)) &&
                (!change->new_pool_case || !*change->pool ||
                 (checked.pool = pools_require(caller, change->pool, error))) &&
                caller_write(caller, shard_of(site), set_site,
                             &(struct edit){caller, site, &checked}, error);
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

/* Returns whether its secret has changed. */
static bool reseal(Txn *txn, struct resealing *it, const char *site, Destination *destination)
{
    Arena *arena = it->caller->arena;
    g_autoptr(GError) cause = NULL;
    bool changed = false;
    if (!destination || !destination->secret.len)
        return false;
    if (!seal_renew(txn_arena(txn), caller_settings(it->caller)->secret_key, site,
                    &destination->secret, &changed, &cause))
        ARENA_APPEND(arena, &it->after, refusals, view_refusal(arena, site, cause->message));
    it->after.sites++;
    it->after.changed += changed;
    return changed;
}

static bool reseal_page(Txn *txn, void *context, GError **error)
{
    struct resealing *it = context;
    struct page page = txn_scan(txn, kind_word(KIND_SITE), it->cursor, RESEAL_PAGE);
    it->next_cursor = page.cursor;
    it->after = it->before;
    for (size_t i = 0; i < page.count; i++)
        txn_row(txn, KIND_SITE, page.fields[i]);
    for (size_t i = 0; i < page.count; i++) {
        struct row *row = txn_row(txn, KIND_SITE, page.fields[i]);
        Site *site = txn_get(txn, row);
        if (!site)
            continue;
        bool changed = reseal(txn, it, page.fields[i], site->destination);
        if (reseal(txn, it, page.fields[i], site->notify) || changed)
            txn_put(txn, row, site);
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
