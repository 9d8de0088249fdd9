#include "admin/handlers.h"

#include "control/control.h"
#include "control/overview.h"
#include "control/runs.h"
#include "control/view.h"
#include "proto/codec.h"
#include "proto/name.h"
#include "scheduler/calendar/preview.h"
#include "scheduler/store/stats.h"

#include <string.h>

enum { RECEIPTS_MAX = 10000 };

/* Routes that share a handler differ in it. */
static const char *last_word(const struct call *call)
{
    return strrchr(call->route->path, '/') + 1;
}

static struct feed_name feed_of(const struct call *call)
{
    return (struct feed_name){call->ids[ID_SITE], call->ids[ID_FORM], call->ids[ID_FEED]};
}

static char *series_of(const struct call *call)
{
    char *const *ids = call->ids;
    return name_of(call->caller.arena, ids[ID_SITE], ids[ID_FORM], ids[ID_FEED], ids[ID_ENTRY])
        .text;
}

/* A report on one feed or series says no more than a status can, so a refusal is an error. */
static Report *unless_refused(Report *report, GError **error)
{
    if (!report)
        return NULL;
    const char *cause = report->n_refusals > 0 ? report->refusals[0]->cause : "";
    for (size_t i = 0; i < report->n_effects && !*cause; i++)
        cause = report->effects[i]->refusal;
    if (!*cause)
        return report;
    fail(error, ERROR_REFUSED, "%s", cause);
    return NULL;
}

void *handle_me(const struct call *call, G_GNUC_UNUSED GError **error)
{
    return call->token;
}

void *handle_overview(const struct call *call, GError **error)
{
    const Scope *scope = call->request;
    return overview_read(&call->caller, scope->site, error);
}

void *handle_rejections(const struct call *call, GError **error)
{
    const Overview *overview = handle_overview(call, error);
    if (!overview)
        return NULL;
    Rejections *list = ARENA_NEW(call->caller.arena, Rejections, REJECTIONS__INIT);
    list->rejections = overview->rejections;
    list->n_rejections = overview->n_rejections;
    return list;
}

void *handle_activity(const struct call *call, GError **error)
{
    const ActivityQuery *query = call->request;
    return stats_read(control_store(call->caller.control), call->caller.arena, MAX(query->hours, 1),
                      error);
}

void *handle_lag(const struct call *call, G_GNUC_UNUSED GError **error)
{
    return overview_lag(&call->caller);
}

void *handle_sites(const struct call *call, GError **error)
{
    return sites_list(&call->caller, call->request, error);
}

void *handle_site(const struct call *call, GError **error)
{
    return sites_show(&call->caller, call->ids[ID_SITE], error);
}

void *handle_site_change(const struct call *call, GError **error)
{
    return sites_set(&call->caller, call->ids[ID_SITE], call->request, error);
}

void *handle_site_hold(const struct call *call, GError **error)
{
    bool held = strcmp(last_word(call), "hold") == 0;
    return sites_hold(&call->caller, call->ids[ID_SITE], held, error);
}

void *handle_pools(const struct call *call, GError **error)
{
    return pools_list(&call->caller, error);
}

void *handle_pool_change(const struct call *call, GError **error)
{
    return pools_set(&call->caller, call->ids[ID_POOL], call->request, error);
}

void *handle_pool_delete(const struct call *call, GError **error)
{
    return pools_delete(&call->caller, call->ids[ID_POOL], error);
}

void *handle_feeds(const struct call *call, GError **error)
{
    return feeds_list(&call->caller, call->request, error);
}

void *handle_feed(const struct call *call, GError **error)
{
    return feeds_show(&call->caller, feed_of(call), error);
}

void *handle_feed_save(const struct call *call, GError **error)
{
    return unless_refused(feeds_save(&call->caller, feed_of(call), call->request, error), error);
}

void *handle_feed_switch(const struct call *call, GError **error)
{
    bool active = strcmp(last_word(call), "on") == 0;
    return unless_refused(feeds_switch(&call->caller, feed_of(call), active, error), error);
}

void *handle_feed_delete(const struct call *call, GError **error)
{
    return unless_refused(feeds_delete(&call->caller, feed_of(call), error), error);
}

void *handle_preview(const struct call *call, GError **error)
{
    return feeds_preview(&call->caller, call->ids[ID_SITE], call->request, error);
}

void *handle_listing(const struct call *call, GError **error)
{
    return listing_read(&call->caller, call->request, error);
}

void *handle_issues(const struct call *call, GError **error)
{
    SeriesQuery *query = call->request;
    query->open_issue = true;
    return handle_listing(call, error);
}

void *handle_series(const struct call *call, GError **error)
{
    const DetailsQuery *query = call->request;
    if (query->targets > PREVIEW_MAX_COUNT) {
        fail(error, ERROR_INVALID, "targets is at most %d", PREVIEW_MAX_COUNT);
        return NULL;
    }
    unsigned targets = query->targets ? query->targets : PREVIEW_DEFAULT_COUNT;
    return details_read(&call->caller, series_of(call), targets, error);
}

void *handle_runs(const struct call *call, GError **error)
{
    const RunQuery *query = call->request;
    if (query->format == FORMAT_CSV)
        return runs_download(&call->caller, query, error);
    return runs_read(&call->caller, query, error);
}

void *handle_history(const struct call *call, GError **error)
{
    bool all = strcmp(last_word(call), "full-history") == 0;
    const HistoryQuery *query = call->request;
    History *history = history_read(&call->caller, series_of(call), all, error);
    return history && (!*query->month || days_explain(&call->caller, history, query->month, error))
               ? history
               : NULL;
}

void *handle_action(const struct call *call, GError **error)
{
    ActionRequest *request = call->request;
    int kind = 0;
    codec_enum_parse(&action_kind__descriptor, last_word(call), &kind, NULL);
    if (request->n_series > 0 || request->filter || (request->kind && (int)request->kind != kind)) {
        fail(error, ERROR_INVALID,
             "the path names the action and the series; for several series, "
             "use /v1/actions");
        return NULL;
    }
    request->kind = kind;
    ARENA_APPEND(call->caller.arena, request, series, series_of(call));
    Report *report = actions_submit(&call->caller, request, error);
    /* A verdict has only words, which do not tell a missing series from an unfit one. */
    if (report && report->refused && kind != ACTION_KIND_START &&
        !details_read(&call->caller, request->series[0], 1, error))
        return NULL;
    return unless_refused(report, error);
}

void *handle_bulk_action(const struct call *call, GError **error)
{
    return actions_submit(&call->caller, call->request, error);
}

void *handle_verdicts(const struct call *call, GError **error)
{
    const Receipts *request = call->request;
    if (request->n_receipts > RECEIPTS_MAX) {
        fail(error, ERROR_TOO_LARGE, "ask for at most %d receipts at once", RECEIPTS_MAX);
        return NULL;
    }
    Report *report = report_read(&call->caller, request->receipts, request->n_receipts, error);
    if (report)
        report_add_attempts(&call->caller, report, 0);
    return report;
}
