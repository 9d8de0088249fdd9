#include "cli/duration.h"
#include "cli/operator.h"
#include "cli/output.h"
#include "control/overview.h"
#include "runtime/text.h"

enum { LISTED = 5, DAYS_LISTED = 7 };

static char *site;
static gboolean no_lag;

static const char *age(const struct call *call, const Overview *overview, int64_t instant_ms)
{
    return duration_format(call->arena, MAX(overview->time - instant_ms, 0));
}

static void add_health(const struct call *call, Table *table, const Overview *overview)
{
    table_add(table, "Health", health_word(overview->severity), NULL);
    for (size_t i = 0; i < overview->n_problems; i++)
        table_add(table, "", overview->problems[i], NULL);
    if (!overview->n_workers && !site)
        table_add(table, "Workers", "none is running", NULL);
    for (size_t i = 0; i < overview->n_workers; i++) {
        const WorkerView *worker = overview->workers[i];
        table_add(table, i ? "" : "Workers",
                  arena_printf(call->arena, "%s, last pass %s ago%s", worker->worker,
                               age(call, overview, worker->last_pass),
                               worker->healthy ? ""
                               : worker->stuck ? ": stuck"
                                               : ": silent"),
                  NULL);
    }
}

static void add_work(const struct call *call, Table *table, const Overview *overview)
{
    const char *backlog = "none";
    if (overview->backlog)
        backlog = arena_printf(call->arena, "%u due, the oldest for %s", overview->backlog,
                               age(call, overview, overview->oldest_due));
    table_add(table, "Backlog", backlog, NULL);
    table_add(table, "In flight", operator_number(call, overview->in_flight), NULL);
    const Lag *lag = overview->lag;
    if (lag)
        table_add(table, "Events to apply",
                  *lag->problem ? arena_printf(call->arena, "unknown: %s", lag->problem)
                                : operator_number(call, lag->events),
                  NULL);
    if (overview->events_wait_ms)
        table_add(table, "Wait for events", duration_format(call->arena, overview->events_wait_ms),
                  NULL);
    if (overview->outbox_age_ms)
        table_add(table, "Outbox age", duration_format(call->arena, overview->outbox_age_ms), NULL);
    if (overview->jobs)
        table_add(table, "Jobs", operator_number(call, overview->jobs), NULL);
}

static void add_sites(const struct call *call, Table *table, const Overview *overview)
{
    table_add(table, "Sites",
              arena_printf(call->arena, "%u; %u held, %u down", overview->sites,
                           overview->sites_held, overview->sites_down),
              NULL);
    for (size_t i = 0; i < MIN(overview->n_held, LISTED); i++) {
        const SiteView *view = overview->held[i];
        table_add(table, "",
                  arena_printf(call->arena, "%s: %s for %s", view->site,
                               view->held ? "held" : view->down_reason,
                               age(call, overview, view->held ?: view->down)),
                  NULL);
    }
    if (overview->n_held > LISTED)
        table_add(table, "", "`rondo site list --held` has the rest", NULL);
}

static void print_overview(const struct call *call, const Overview *overview)
{
    g_autoptr(Table) table = table_new(NULL, NULL);
    add_health(call, table, overview);
    table_add(table, "Series", operator_counts(call, overview->counts), NULL);
    table_add(table, "Open issues", operator_number(call, overview->counts->open_issues), NULL);
    table_add(table, "With unsent runs", operator_number(call, overview->counts->unsent), NULL);
    add_work(call, table, overview);
    add_sites(call, table, overview);
    for (size_t i = 0; i < MIN(overview->n_load, DAYS_LISTED); i++)
        table_add(table, i ? "" : "Targets (UTC)",
                  arena_printf(call->arena, "%s  %u", overview->load[i]->date,
                               overview->load[i]->targets),
                  NULL);
    for (size_t i = 0; i < MIN(overview->n_rejections, LISTED); i++) {
        const Rejection *rejection = overview->rejections[i];
        table_add(table, i ? "" : "Last rejected",
                  arena_printf(call->arena, "%s ago, %s%s%s: %s (partition %d, offset %s)",
                               age(call, overview, rejection->time),
                               *rejection->site ? rejection->site : "no site",
                               *rejection->entry ? ", entry " : "", rejection->entry,
                               rejection->cause, rejection->partition,
                               operator_number(call, rejection->offset)),
                  NULL);
    }
    table_print(table);
}

static bool show(const struct call *call, const struct caller *caller, GError **error)
{
    Overview *overview = overview_read(caller, or_empty(site), error);
    if (!overview)
        return false;
    if (!no_lag)
        overview->lag = overview_lag(caller);
    if (call->json)
        output_json(overview);
    else
        print_overview(call, overview);
    return true;
}

static bool run(const struct call *call, GError **error)
{
    return operator_run(call, show, error);
}

static const GOptionEntry options[] = {
    OPTION_TEXT("site", &site, "NAME", "Only this site's series and rejections"),
    OPTION_FLAG("no-lag", &no_lag, "Do not ask Kafka how far behind the consumers are"),
    {0},
};

const struct command status_command = {
    .name = "status",
    .summary = "Show workers, backlog, lag, held sites and open issues",
    .example = "rondo status",
    .options = options,
    .run = run,
};
