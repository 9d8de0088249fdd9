/* Every operation that people ask for, once: the command line and the HTTP API both call this
 * folder, with the messages of api.proto. Results live in the caller's arena; NULL is an error.
 *
 * A caller that is confined to a site gets ERROR_NOT_FOUND for another's, and ERROR_FORBIDDEN for
 * what only the operator may do. An empty site in its queries and filters means its own. */
#pragma once

#include "proto/api.pb-c.h"
#include "runtime/arena.h"
#include "scheduler/store/keys.h"
#include "sinks/publisher.h"

/* One thread's connections. Each is made when it is first needed. */
typedef struct control Control;

Control *control_new(const struct settings *settings, GError **error);
void control_free(Control *control);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Control, control_free)

Store *control_store(Control *control);
Publisher *control_publisher(Control *control, GError **error);

struct caller {
    Control *control;
    Arena *arena;
    const char *site; /* NULL for the operator */
    const char *by;   /* who asks, for the history */

    /* How long to wait for a first answer, and for work that is seen to go on. */
    int64_t patience_ms, stay_ms;
    /* May be NULL. Called while it waits for work that has begun. */
    void (*progress)(const Report *so_far);

    /* May be NULL. The same for each repeat of one request, whose events then get the same ids. */
    const char *request_id;
};

/* Gives the request's `number`th event for its site an id, if the caller's repeats must be known.
 */
void caller_name_event(const struct caller *caller, Arena *arena, Event *event, size_t number);

/* "token ID, for Ada"; or the caller alone if `person` is "". */
char *caller_by(const struct caller *caller, Arena *arena, const char *person);

/* Whether it is a valid site id that the caller may see. */
bool caller_may_see(const struct caller *caller, const char *site, GError **error);

/* `what` completes "only the operator may". */
bool caller_is_operator(const struct caller *caller, const char *what, GError **error);

/* Opens the shards that need it, creating the topics first. If another process is doing so, it
 * waits. */
struct recovery;
bool caller_recover(const struct caller *caller, const struct recovery *how, GError **error);

/* ---- Series ---- */

enum { LISTING_MAX_LIMIT = 5000 };

/* Series in the order in which they are due. One that keeps its place is on exactly one page. The
 * work for a page is bounded, so a filter that few series pass gives short pages. */
SeriesPage *listing_read(const struct caller *caller, const SeriesQuery *query, GError **error);

/* The same with longer pages, for a command that lists all. Each page asks every site. */
enum { LISTING_LONG_LIMIT = 50000 };
SeriesPage *listing_read_long(const struct caller *caller, const SeriesQuery *query,
                              GError **error);

/* The query for the series that an action's filter chooses. */
SeriesQuery listing_query(const Selection *selection);

/* One series, with up to `targets` coming targets, and why it waits. */
SeriesView *details_read(const struct caller *caller, const char *series, unsigned targets,
                         GError **error);

/* The latest entries of a series' history, which Redis keeps. With `all`, also what the topics
 * still hold, even of a series that has expired; that reads one partition of each from its start.
 */
History *history_read(const struct caller *caller, const char *series, bool all, GError **error);

/* Adds the days of a month, YYYY-MM or "now", each with what ran or why nothing did. */
bool days_explain(const struct caller *caller, History *history, const char *month, GError **error);

/* Publishes the action and waits for it as the caller says; report_read follows it further. With
 * dry_run it gives one page of effects instead. Series that refuse are in the report, and are no
 * error. */
Report *actions_submit(const struct caller *caller, const ActionRequest *request, GError **error);

/* ---- Reports: changes are events, and a report adds up the verdicts on them ---- */

/* Publishes all of the events or, if one is invalid, none. Then it waits like report_read. */
Report *report_submit(const struct caller *caller, Event **events, size_t count, GError **error);

/* The verdicts so far, added up. It waits for them to finish for as long as the caller says. */
Report *report_read(const struct caller *caller, Receipt **receipts, size_t count, GError **error);

/* ---- Feeds ---- */

FeedPage *feeds_list(const struct caller *caller, const FeedQuery *query, GError **error);

struct feed_name {
    const char *site, *form, *feed;
};

FeedView *feeds_show(const struct caller *caller, struct feed_name name, GError **error);

/* The saved feed or a blank one, to change and save. It works before any service has run. */
Feed *feeds_draft(const struct caller *caller, struct feed_name name, GError **error);

/* `feed` takes its id from the name. */
Report *feeds_save(const struct caller *caller, struct feed_name name, const Feed *feed,
                   GError **error);
Report *feeds_switch(const struct caller *caller, struct feed_name name, bool active,
                     GError **error);
Report *feeds_delete(const struct caller *caller, struct feed_name name, GError **error);

/* A preview with the site's zone and closed lists. For an operator, "" is no site. */
Preview *feeds_preview(const struct caller *caller, const char *site, const PreviewRequest *request,
                       GError **error);

/* ---- Sites, which are written directly and reach Kafka through the relay ---- */

SitePage *sites_list(const struct caller *caller, const SiteQuery *query, GError **error);
SiteView *sites_show(const struct caller *caller, const char *site, GError **error);

/* Creates the site if need be. A confined caller may set only the zone and the closed lists. */
SiteView *sites_set(const struct caller *caller, const char *site, const SiteChange *change,
                    GError **error);

/* The operator's hold. Releasing also ends a hold for being down. */
SiteView *sites_hold(const struct caller *caller, const char *site, bool held, GError **error);

/* Seals every secret anew under the first of the secret keys. */
Resealed *sites_reseal(const struct caller *caller, GError **error);

/* Removes all that Rondo has of a site, or with "" of every site. Its feeds, values and series go
 * by an event. Once that has finished, its settings and tokens go too; if the wait ends sooner,
 * they stay until the next call. */
Report *purge_sites(const struct caller *caller, const char *site, GError **error);

/* ---- Pools, for the operator. They are written directly, like sites ---- */

PoolList *pools_list(const struct caller *caller, GError **error);
PoolView *pools_set(const struct caller *caller, const char *name, const PoolChange *change,
                    GError **error);

/* Refused while a site names it. Returns the pool as it was. */
PoolView *pools_delete(const struct caller *caller, const char *name, GError **error);

/* The stored name of a pool that has been set, so that a mistyped one lifts no limit. */
char *pools_require(const struct caller *caller, const char *name, GError **error);

/* ---- rondo check ---- */

struct check_request {
    const char *site; /* "" for all. A named site's Gravity Forms is called too. */
    bool repair;      /* puts members back where their records say */
    void (*found)(const Finding *finding, void *context);
    void *context;
};

/* For the operator. Whatever goes wrong is a finding. Returns whether none was a problem. */
bool check_run(const struct caller *caller, const struct check_request *request);
