#include "cli/operator.h"
#include "cli/output.h"
#include "control/runs.h"
#include "proto/codec.h"
#include "runtime/text.h"

#include <stdio.h>

static char *site, *from, *to, *outcome;
static gboolean csv;

struct printer {
    const struct call *call;
    char *summary; /* NULL until the first page has come */
};

static void print_table(const RunPage *page)
{
    g_autoptr(Table) table = table_new("TARGET", "SERIES", "OUTCOME", "CHILD", "REASON", NULL);
    for (size_t i = 0; i < page->n_runs; i++) {
        const Run *run = page->runs[i];
        table_add(table, run->target_local, run->series,
                  codec_enum_word(&outcome__descriptor, (int)run->outcome),
                  run->in_doubt       ? "may exist"
                  : *run->child_entry ? run->child_entry
                                      : "-",
                  *run->reason ? run->reason : "-", NULL);
    }
    table_print(table);
}

static char *summarize(const struct call *call, const RunPage *page)
{
    char *text = arena_printf(call->arena, "%s to %s in %s: %s", page->from, page->to,
                              page->timezone, page->n_totals ? "" : "no runs");
    for (size_t i = 0; i < page->n_totals; i++)
        text = arena_join(call->arena, text, i ? ", " : "",
                          operator_number(call, (int64_t)page->totals[i]->runs), " ",
                          operator_word(call, &outcome__descriptor, (int)page->totals[i]->outcome));
    return text;
}

static bool print_page(const RunPage *page, void *context)
{
    struct printer *printer = context;
    for (size_t i = 0; i < page->n_warnings; i++)
        output_remark("Runs may be missing: %s.", page->warnings[i]);
    if (csv) {
        g_autoptr(GString) text = g_string_new(NULL);
        runs_write_csv(text, page, !printer->summary);
        (void)fputs(text->str, stdout);
    } else if (printer->call->json) {
        for (size_t i = 0; i < page->n_runs; i++)
            output_json(page->runs[i]);
    } else if (page->n_runs) {
        print_table(page);
    }
    if (!printer->summary)
        printer->summary = summarize(printer->call, page);
    return !output_closed();
}

static bool report(const struct call *call, const struct caller *caller, GError **error)
{
    int chosen = OUTCOME_UNSPECIFIED;
    if (!site || !*site)
        return fail(error, ERROR_USAGE, "name the site with --site");
    if (csv && call->json)
        return fail(error, ERROR_USAGE, "choose either --csv or --json");
    if (outcome && !codec_enum_parse(&outcome__descriptor, outcome, &chosen, error)) {
        g_prefix_error(error, "--outcome: ");
        return false;
    }
    RunQuery query = RUN_QUERY__INIT;
    query.site = site;
    query.from = or_empty(from);
    query.to = or_empty(to);
    query.outcome = chosen;
    struct printer printer = {call};
    if (!runs_read_all(caller, &query, print_page, &printer, error))
        return false;
    if (!csv && !call->json)
        output_remark("%s", printer.summary);
    return true;
}

static bool run(const struct call *call, GError **error)
{
    return operator_run(call, report, error);
}

static const GOptionEntry options[] = {
    OPTION_TEXT("site", &site, "NAME", "The site"),
    OPTION_TEXT("from", &from, "DATE", "The first date (the first of the last date's month)"),
    OPTION_TEXT("to", &to, "DATE", "The last date (today)"),
    OPTION_TEXT("outcome", &outcome, "OUTCOME", "Only success, failure, skipped_missed and so on"),
    OPTION_FLAG("csv", &csv, "Print CSV"),
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "List a site's runs between two dates, from the ledger",
    .details = "Each occurrence has one row, with its success or else its latest attempt. The\n"
               "dates are those of the targets, in the site's zone, and both are included.",
    .example = "rondo report --site acme --from 2027-01-01 --to 2027-01-31 --csv\n"
               "rondo report --site acme --outcome failure",
    .options = options,
    .run = run,
};
