#include "cli/operator.h"
#include "cli/output.h"
#include "control/control.h"

static char *site;
static gboolean all, yes;

static bool purge(const struct call *call, const struct caller *caller, GError **error)
{
    const char *name = call->arguments[0] ?: site;
    if ((call->argument_count > 0) + (site != NULL) + all != 1 || (name && !*name))
        return fail(error, ERROR_USAGE, "name one site, or say --all");
    const char *what = name ? arena_printf(call->arena, "site %s", name) : "every site";
    const char *question = arena_printf(
        call->arena, "Remove the feeds, values, series, settings and tokens of %s for good?", what);
    if (!yes && !output_confirm(question, error))
        return false;
    const Report *report = purge_sites(caller, name ?: "", error);
    if (!report || !operator_report(call, report))
        return false;
    if (report->stage != STAGE_FINISHED)
        return fail(error, ERROR_UNAVAILABLE,
                    "the settings and tokens of %s are still there: purge again once a consumer "
                    "and a worker have done their part",
                    what);
    operator_relay(call);
    if (!call->json)
        output_line("purged %s", what);
    return true;
}

static bool run(const struct call *call, GError **error)
{
    return operator_run(call, purge, error);
}

static const GOptionEntry options[] = {
    OPTION_TEXT("site", &site, "NAME", "The site, as an option"),
    OPTION_FLAG("all", &all, "Every site"),
    OPTION_FLAG("yes", &yes, "Do not ask"),
    OPTION_WAIT,
    {0},
};

const struct command purge_command = {
    .name = "purge",
    .arguments = "[SITE]",
    .max_arguments = 1,
    .summary = "Remove all that Rondo has of a site",
    .details = "Children stay. The topics other than the state keep their records until their\n"
               "retention ends.",
    .example = "rondo purge acme",
    .options = options,
    .run = run,
};
