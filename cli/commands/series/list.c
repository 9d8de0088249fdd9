#include "cli/commands/series/series.h"
#include "cli/output.h"
#include "control/control.h"
#include "proto/codec.h"
#include "runtime/text.h"

enum { SHOWN_BY_DEFAULT = 50 };

static char *parent, *label, *search, *due_from, *due_before, *cursor;
static int min_successes, max_successes = -1, limit = -1;
static gboolean all;

static const GOptionEntry options[] = {
    OPTION_TEXT("parent", &parent, "ID", "Only this entry's"),
    OPTION_TEXT("label", &label, "TEXT", "Only those whose label holds this"),
    OPTION_TEXT("search", &search, "TEXT", "Only those whose label or name holds this"),
    OPTION_NUMBER("min-successes", &min_successes, "Only those with at least N successes"),
    OPTION_NUMBER("max-successes", &max_successes, "Only those with at most N"),
    OPTION_TEXT("due-from", &due_from, "WHEN", "Only those that are due then or later"),
    OPTION_TEXT("due-before", &due_before, "WHEN", "Only those that are due before then"),
    OPTION_NUMBER("limit", &limit, "List at most N (default 50; with --json, all)"),
    OPTION_FLAG("all", &all, "List them all"),
    OPTION_TEXT("cursor", &cursor, "CURSOR", "Go on where the same list ended"),
    {0},
};

static bool read_query(Arena *arena, SeriesQuery *query, GError **error)
{
    Selection *selection = NULL;
    if (limit == 0 || (all && limit > 0))
        return fail(error, ERROR_USAGE, "give a --limit of at least 1, or --all");
    if (!selection_read(arena, &selection, error))
        return false;
    if (selection)
        *query = listing_query(selection);
    query->parent = or_empty(parent);
    query->label = or_empty(label);
    query->search = or_empty(search);
    query->min_successes = min_successes;
    query->most_case = max_successes < 0 ? 0 : SERIES_QUERY__MOST_MAX_SUCCESSES;
    query->max_successes = MAX(max_successes, 0);
    query->cursor = or_empty(cursor);
    return operator_when("--due-from", due_from, AHEAD, &query->due_from, error) &&
           operator_when("--due-before", due_before, AHEAD, &query->due_before, error);
}

struct printer {
    bool json;
    Table *table;
    size_t rows; /* in the table */
    size_t total;
};

static void flush(struct printer *printer)
{
    if (printer->table)
        table_print(printer->table);
    g_clear_pointer(&printer->table, table_free);
    printer->rows = 0;
}

static void print_page(struct printer *printer, const SeriesPage *page)
{
    for (size_t i = 0; i < page->n_series; i++) {
        const SeriesView *view = page->series[i];
        if (printer->json) {
            output_json(view);
            continue;
        }
        if (!printer->table)
            printer->table =
                table_new("SERIES", "STATUS", "TARGET", "SUCCESSES", "ISSUE", "LABEL", NULL);
        g_autofree char *pause =
            view->resume ? g_strconcat("after ", view->resume_local, NULL) : NULL;
        table_add(printer->table, view->series,
                  view->status ? codec_enum_word(&status__descriptor, (int)view->status)
                               : "damaged",
                  view->target ? view->target_local : pause ?: "-", view->progress,
                  view->issue ? view->issue->reason : "-", view->label, NULL);
        if (++printer->rows == LISTING_MAX_LIMIT)
            flush(printer);
    }
    printer->total += page->n_series;
}

static bool list(const struct call *call, const struct caller *caller, GError **error)
{
    SeriesQuery query = SERIES_QUERY__INIT;
    if (!read_query(call->arena, &query, error))
        return false;
    size_t wanted = all || call->json ? SIZE_MAX : SHOWN_BY_DEFAULT;
    if (limit > 0)
        wanted = limit;

    struct printer printer = {call->json};
    const SeriesPage *page = NULL;
    do {
        g_autoptr(Arena) arena = arena_new();
        query.limit = MIN(wanted - printer.total, LISTING_LONG_LIMIT);
        page = listing_read_long(&(struct caller){caller->control, arena}, &query, error);
        if (!page)
            break;
        print_page(&printer, page);
        query.cursor = arena_strdup(call->arena, page->cursor);
    } while (*query.cursor && printer.total < wanted && !output_closed());
    flush(&printer);
    if (!page)
        return false;
    if (*query.cursor && printer.total == wanted)
        output_remark("There may be more: add --all, or go on with --cursor %s", query.cursor);
    if (printer.total || call->json)
        return true;
    if (*query.site && !sites_show(caller, query.site, error))
        return false;
    output_remark("no series match");
    return true;
}

const struct operation list_operation = {
    {
        .name = "list",
        .summary = "List the queue",
        .details = "Active series come in the order in which they are due; then the others, by\n"
                   "status and name. WHEN is \"now\", a duration from now such as 2h, or a time,\n"
                   "which is in UTC unless it has an offset.",
        .example = "rondo series list --site acme --due-before 24h\n"
                   "rondo series list --status stopped --json",
        .options = selection_options,
        .shared_options = options,
        .run = operation_run,
    },
    list,
};
