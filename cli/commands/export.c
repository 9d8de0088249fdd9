#include "control/export.h"
#include "cli/operator.h"
#include "cli/output.h"

#include <stdio.h>

static char *site, *form, *entry;

static bool print_line(const ExportLine *line)
{
    output_json(line);
    return !ferror(stdout);
}

static bool export(G_GNUC_UNUSED const struct call *call, const struct caller *caller,
                   GError **error)
{
    if (!site)
        return fail(error, ERROR_USAGE, "name the site with --site");
    if (!form != !entry)
        return fail(error, ERROR_USAGE, "--form and --entry go together");
    return export_write(caller, &(struct export_request){site, form, entry, print_line}, error);
}

static bool run(const struct call *call, GError **error)
{
    return operator_run(call, export, error);
}

static const GOptionEntry options[] = {
    OPTION_TEXT("site", &site, "NAME", "The site"),
    OPTION_TEXT("form", &form, "ID", "With --entry: the entry's form"),
    OPTION_TEXT("entry", &entry, "ID", "Only this entry, with its series and their history"),
    OPTION_TEXT("wait", &operator_wait, "DURATION",
                "The longest wait for bulk actions to end (5s)"),
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "Print a site, or all that is held of one entry, as JSON lines",
    .details = "It holds form values, but no secret, URL or token. `rondo load` reads a site back.",
    .example = "rondo export --site acme > acme.jsonl\n"
               "rondo export --site acme --form 7 --entry 101",
    .options = options,
    .run = run,
};
