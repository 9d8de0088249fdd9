#include "admin/routes.h"

#include "admin/handlers.h"

#include <string.h>

#define SITE "/v1/sites/{site}"
#define FEED "/v1/feeds/{site}/{form}/{feed}"
#define SERIES "/v1/series/{site}/{form}/{feed}/{entry}"

#define ACTION(word, summary)                                                                      \
    {                                                                                              \
        "POST",                                                                                    \
        SERIES "/" word,                                                                           \
        word "_series",                                                                            \
        summary,                                                                                   \
        &action_request__descriptor,                                                               \
        &report__descriptor,                                                                       \
        handle_action,                                                                             \
        ACCESS_WRITE,                                                                              \
        LANE_SLOW,                                                                                 \
    }

const struct route routes[] = {
    {"GET", "/v1/me", "show_token", "What this token may do", NULL, &token_view__descriptor,
     handle_me},
    {"GET", "/v1/overview", "show_overview", "Health, counts, held sites and the coming load",
     &scope__descriptor, &overview__descriptor, handle_overview},
    {"GET", "/v1/rejections", "list_rejections", "The latest events that could not be applied",
     &scope__descriptor, &rejections__descriptor, handle_rejections},
    {"GET", "/v1/activity", "show_activity", "Attempts and lateness over time, for all sites",
     &activity_query__descriptor, &activity__descriptor, handle_activity, ACCESS_OPERATOR},
    {"GET", "/v1/lag", "show_lag", "The events that consumers have yet to apply", NULL,
     &lag__descriptor, handle_lag, ACCESS_OPERATOR, LANE_TOPICS},

    {"GET", "/v1/tokens", "list_tokens", "The tokens that are valid, without their secrets", NULL,
     &token_list__descriptor, handle_tokens, ACCESS_OPERATOR},
    {"POST", "/v1/tokens", "create_token", "Make a token, and show it this once",
     &token_request__descriptor, &token_view__descriptor, handle_token_create,
     ACCESS_WRITE | ACCESS_OPERATOR},
    {"POST", "/v1/tokens/revoke", "revoke_token", "Make a token useless", &token_name__descriptor,
     &nothing__descriptor, handle_token_revoke, ACCESS_WRITE | ACCESS_OPERATOR},

    {"GET", "/v1/sites", "list_sites", "Sites, by name", &site_query__descriptor,
     &site_page__descriptor, handle_sites},
    {"GET", SITE, "show_site", "A site", NULL, &site_view__descriptor, handle_site},
    {"PATCH", SITE, "set_site",
     "Create or change a site; its own token may set only the zone and the closed lists",
     &site_change__descriptor, &site_view__descriptor, handle_site_change, ACCESS_WRITE},
    {"POST", SITE "/hold", "hold_site", "Send nothing to a site until it is released", NULL,
     &site_view__descriptor, handle_site_hold, ACCESS_WRITE | ACCESS_OPERATOR},
    {"POST", SITE "/release", "release_site", "End a site's hold", NULL, &site_view__descriptor,
     handle_site_hold, ACCESS_WRITE | ACCESS_OPERATOR},

    {"GET", "/v1/pools", "list_pools",
     "The pools that are set, and the servers that several sites share", NULL,
     &pool_list__descriptor, handle_pools, ACCESS_OPERATOR},
    {"PATCH", "/v1/pools/{pool}", "set_pool", "Create or change a pool", &pool_change__descriptor,
     &pool_view__descriptor, handle_pool_change, ACCESS_WRITE | ACCESS_OPERATOR},
    {"DELETE", "/v1/pools/{pool}", "delete_pool", "Remove a pool that no site names", NULL,
     &pool_view__descriptor, handle_pool_delete, ACCESS_WRITE | ACCESS_OPERATOR},

    {"GET", "/v1/feeds", "list_feeds", "Feeds, by site and form", &feed_query__descriptor,
     &feed_page__descriptor, handle_feeds},
    {"GET", FEED, "show_feed", "A feed", NULL, &feed_view__descriptor, handle_feed},
    {"PUT", FEED, "save_feed", "Save a feed, for the series that start afterwards",
     &feed__descriptor, &report__descriptor, handle_feed_save, ACCESS_WRITE, LANE_SLOW},
    {"DELETE", FEED, "delete_feed", "Delete a feed, and cancel its series", NULL,
     &report__descriptor, handle_feed_delete, ACCESS_WRITE, LANE_SLOW},
    {"POST", FEED "/off", "switch_feed_off", "Switch a feed off, and pause its series", NULL,
     &report__descriptor, handle_feed_switch, ACCESS_WRITE, LANE_SLOW},
    {"POST", FEED "/on", "switch_feed_on", "Switch a feed on, and resume the series that it paused",
     NULL, &report__descriptor, handle_feed_switch, ACCESS_WRITE, LANE_SLOW},
    {"POST", "/v1/preview", "preview", "When a schedule would run", &preview_request__descriptor,
     &preview__descriptor, handle_preview},
    {"POST", SITE "/preview", "preview_for_site",
     "When a schedule would run, with a site's zone and closed lists", &preview_request__descriptor,
     &preview__descriptor, handle_preview},

    {"GET", "/v1/series", "list_series", "Series, in the order in which they are due",
     &series_query__descriptor, &series_page__descriptor, handle_listing},
    {"GET", "/v1/issues", "list_issues", "Series with an open issue", &series_query__descriptor,
     &series_page__descriptor, handle_issues},
    {"GET", SERIES, "show_series", "A series, its coming targets, and why it waits",
     &details_query__descriptor, &series_view__descriptor, handle_series},
    {"GET", SERIES "/history", "show_history", "A series' latest attempts and changes",
     &history_query__descriptor, &history__descriptor, handle_history},
    {"GET", SERIES "/full-history", "show_full_history",
     "All of a series' history that the ledger, or else Kafka, still holds",
     &history_query__descriptor, &history__descriptor, handle_history, ACCESS_READ, LANE_TOPICS},
    {"GET", "/v1/report", "show_report", "A site's runs between two dates, from the ledger",
     &run_query__descriptor, &run_page__descriptor, handle_runs, ACCESS_READ, LANE_TOPICS},

    ACTION("start", "Start a series for an existing entry"),
    ACTION("run", "Submit the next slot now"),
    ACTION("retry", "Submit a failed occurrence again"),
    ACTION("dismiss", "Give an unsent run up, or say that its child was made"),
    ACTION("skip", "Use up the next slot without submitting"),
    ACTION("move", "Move the target, and the anchor with it"),
    ACTION("pause", "Take the target away"),
    ACTION("resume", "End a pause or a stop, and go on with the next slot"),
    ACTION("cancel", "End a series"),
    ACTION("apply", "Copy the feed's saved schedule to a series"),
    ACTION("reschedule", "Give a series a schedule of its own"),
    {"POST", "/v1/actions", "act", "Act on named series, or on those that a filter chooses",
     &action_request__descriptor, &report__descriptor, handle_bulk_action, ACCESS_WRITE, LANE_SLOW},
    {"POST", "/v1/verdicts", "show_verdicts", "How far the events of some receipts have got",
     &receipts__descriptor, &report__descriptor, handle_verdicts},

    {"POST", "/v1/events", "send_events", "Publish events: all of them or, if one is bad, none",
     &event__descriptor, &accepted__descriptor, handle_events, ACCESS_WRITE, LANE_EVENTS,
     FORM_EVENTS},
    {"POST", SITE "/gravity-forms", "send_gravity_forms_entry",
     "Take a raw entry from the Gravity Forms Webhooks add-on", NULL, &accepted__descriptor,
     handle_gravity_forms, ACCESS_WRITE, LANE_EVENTS, FORM_FOREIGN},
    {NULL},
};

static bool path_matches(const char *pattern, const char *path)
{
    while (*pattern) {
        if (*pattern == '{') {
            pattern += strcspn(pattern, "/");
            path += strcspn(path, "/");
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *path == '\0';
}

const struct route *route_find(struct exchange *exchange)
{
    for (const struct route *route = routes; route->path; route++) {
        if (!path_matches(route->path, exchange->path))
            continue;
        if (strcmp(route->method, exchange->method) == 0)
            return route;
        exchange_allow(exchange, route->method);
    }
    if (!*exchange->allow)
        exchange_refuse(exchange, 404, "no such path; /openapi.json lists them");
    return NULL;
}
