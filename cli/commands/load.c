#include "cli/operator.h"
#include "cli/output.h"
#include "control/export.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static bool load(const struct call *call, const struct caller *caller, GError **error)
{
    const char *path = call->arguments[0];
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!file)
        return fail(error, ERROR_FAILED, "cannot read %s: %s", path, g_strerror(errno));
    struct load_result result = {0};
    bool loaded = export_load(caller, file, &result, error);
    if (file != stdin)
        (void)fclose(file);
    if (!loaded && result.site)
        output_remark("Site %s is held, and incomplete. Load the whole export to go on.",
                      result.site);
    const SiteView *view = loaded ? sites_show(caller, result.site, error) : NULL;
    if (!view)
        return false;
    operator_relay(call);

    if (call->json)
        output_json(view);
    else if (result.was_loaded)
        output_line("site %s has this export already; nothing changed", view->site);
    else
        output_line("loaded %" PRIu64 " series into site %s", result.series, view->site);
    if (result.lacks_destination)
        output_remark("An export holds no URL or secret: give them with `rondo site set`.");
    if (view->held)
        output_remark("The site is held. Once no other deployment sends for it, use `rondo site "
                      "release`.");
    return true;
}

static bool run(const struct call *call, GError **error)
{
    return operator_run(call, load, error);
}

const struct command load_command = {
    .name = "load",
    .arguments = "FILE",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Bring an exported site into this deployment, held",
    .details =
        "Its series keep their targets, counts and occurrence ids. The site must have no\n"
        "feeds here yet. Loading the same export again changes nothing. - is standard input.",
    .example = "rondo load acme.jsonl",
    .run = run,
};
