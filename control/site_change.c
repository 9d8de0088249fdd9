#include "control/site_change.h"

#include "proto/codec.h"
#include "scheduler/calendar/closed.h"
#include "scheduler/series/feed.h"
#include "scheduler/series/health.h"
#include "sinks/destination.h"
#include "sinks/url.h"

enum { MAX_CONCURRENCY = 10000, MAX_RATE = 1000000, MAX_CLOSED_LISTS = 50 };

static bool set_timezone(Site *site, const char *name, GError **error)
{
    const struct zone *zone = *name ? zone_find(name, error) : NULL;
    site->timezone = zone ? (char *)zone_name(zone) : "";
    return zone || !*name;
}

static bool set_limits(Site *site, const SiteChange *change, GError **error)
{
    if (change->new_concurrency_case)
        site->concurrency = change->concurrency;
    if (change->new_rate_case)
        site->rate = change->rate;
    if (site->concurrency > MAX_CONCURRENCY)
        return fail(error, ERROR_INVALID, "concurrency must be at most %d", MAX_CONCURRENCY);
    return site->rate <= MAX_RATE ||
           fail(error, ERROR_INVALID, "rate must be at most %d", MAX_RATE);
}

/* Series may name a list for ever, so none is ever removed. */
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

/* A webhook's secret only signs. A Gravity Forms key is itself sent, so a port matters too. */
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

    /* What was learned of the old destination says nothing of this one. The operator's hold stays.
     */
    int64_t held_ms = site->held_ms;
    site->held_ms = 0;
    site_release(site, txn_now_ms(txn), settings->missed_grace_ms);
    site->held_ms = held_ms;
    return site->destination != NULL;
}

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

bool site_change_apply(Txn *txn, const char *name, Site *site, const SiteChange *change,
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
    bool moves_dates = change->new_timezone_case || change->n_closed_lists;
    return (!change->new_timezone_case || set_timezone(site, change->timezone, error)) &&
           set_limits(site, change, error) &&
           (!change->destination || set_destination(txn, name, site, change->destination, error)) &&
           (!moves_dates || check_feeds(txn, name, before, site, error));
}
