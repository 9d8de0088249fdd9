/* rondo series show and history. */
#include "cli/commands/series/series.h"
#include "cli/duration.h"
#include "cli/output.h"
#include "control/view.h"
#include "runtime/text.h"
#include "scheduler/series/values.h"

static int count = 5;
static gboolean with_values, all;

static void add_status(const struct call *call, Table *table, const SeriesView *view)
{
    const char *status = operator_word(call, &status__descriptor, (int)view->status);
    if (view->status != STATUS_ACTIVE && view->cause != CAUSE_ACTION)
        status = arena_printf(call->arena, "%s: %s", status,
                              operator_word(call, &cause__descriptor, (int)view->cause));
    table_add(table, "Status", status, NULL);
    if (view->waiting->reason != WAIT_NONE && view->waiting->reason != WAIT_TARGET)
        table_add(table, "Waiting", view->waiting->text, NULL);
}

static void add_targets(const struct call *call, Table *table, const Preview *next)
{
    for (size_t i = 0; i < next->n_targets; i++) {
        const PreviewTarget *target = next->targets[i];
        const char *const headings[] = {"Target", "Then", ""};
        bool is_last = next->ends && i + 1 == next->n_targets;
        table_add(table, headings[MIN(i, 2)],
                  arena_printf(call->arena, "%s%s%s%s", target->local, *target->remark ? "  " : "",
                               target->remark, is_last ? "  (the last)" : ""),
                  NULL);
    }
    for (size_t i = 0; i < next->n_warnings; i++)
        table_add(table, "Warning", next->warnings[i], NULL);
}

static void add_failures(const struct call *call, Table *table, const SeriesView *view)
{
    const Issue *issue = view->issue;
    const Failures *failures = view->failures;
    if (issue)
        table_add(table, "Issue",
                  arena_printf(call->arena, "%s since %s%s%s", issue->reason,
                               operator_time(call, view->timezone, issue->opened),
                               *issue->detail ? ": " : "", issue->detail),
                  NULL);
    if (failures->consecutive)
        table_add(table, "Failures", failures->text, NULL);
    for (size_t i = 0; i < failures->n_occurrences; i++) {
        const FailedOccurrence *failed = failures->occurrences[i];
        table_add(table, i ? "" : "Unsent",
                  arena_join(call->arena, failed->occurrence, "  ", failed->target_local, "  ",
                             failed->reason),
                  NULL);
        table_add(table, "",
                  arena_join(call->arena, "  ", failed->text, *failed->detail ? ". It said: " : "",
                             failed->detail),
                  NULL);
    }
    if (view->unsent > failures->n_occurrences)
        table_add(table, failures->n_occurrences ? "" : "Unsent",
                  arena_printf(call->arena, "%zu older runs, which `series history --all` shows",
                               view->unsent - failures->n_occurrences),
                  NULL);
}

static void add_parent(const struct call *call, Table *table, const SeriesView *view)
{
    const ParentView *parent = view->parent;
    table_add(table, "Parent",
              arena_printf(call->arena, "entry %s%s; total_resubmissions %u", parent->entry,
                           parent->deleted ? " (deleted)" : "", parent->total_resubmissions),
              NULL);
    if (*parent->document)
        table_add(table, "Document", parent->document, NULL);
    for (size_t i = 0; i < parent->n_values; i++) {
        struct texts texts = field_texts(parent->values[i]);
        g_autoptr(GString) line = g_string_new(parent->values[i]->name);
        for (size_t k = 0; k < texts.count; k++)
            g_string_append_printf(line, "%s%s", k ? ", " : ": ", texts.items[k]);
        table_add(table, i ? "" : "Values", line->str, NULL);
    }
}

static bool show(const struct call *call, const struct caller *caller, GError **error)
{
    SeriesView *view = details_read(caller, call->arguments[0], MAX(count, 1), error);
    if (!view)
        return false;
    if (!view->parent)
        return fail(error, ERROR_FAILED, "%s: %s", view->series, view->schedule);
    if (!with_values)
        VALUES_PUT(view->parent, (struct values){0});
    if (call->json) {
        output_json(view);
        return true;
    }
    g_autoptr(Table) table = table_new(NULL, NULL);
    table_add(table, "Series", view->series, NULL);
    table_add(table, "Label", view->label, NULL);
    add_status(call, table, view);
    table_add(table, "Schedule", view->schedule, NULL);
    if (view->n_own_parts)
        table_add(table, "Its own", text_join(call->arena, view->own_parts, view->n_own_parts),
                  NULL);
    if (view->n_skipped)
        table_add(table, "Left out", text_join(call->arena, view->skipped, view->n_skipped), NULL);
    table_add(table, "Successes", view->progress, NULL);
    if (view->next)
        add_targets(call, table, view->next);
    add_failures(call, table, view);
    table_add(table, "Started", operator_time(call, view->timezone, view->started), NULL);
    add_parent(call, table, view);
    table_print(table);
    return true;
}

static void add_entry(const struct call *call, Table *table, const HistoryEntry *entry)
{
    const Wording *words = entry->words;
    const Attempt *attempt =
        entry->entry_case == HISTORY_ENTRY__ENTRY_ATTEMPT ? entry->attempt : NULL;
    g_autoptr(GString) text = g_string_new(words->title);
    if (attempt) {
        g_string_append_printf(text, ": %s", words->text);
        if (attempt->outcome == OUTCOME_FAILURE)
            g_string_append_printf(text, " (%s)", attempt->reason);
        g_string_append_printf(text, "; due %s", words->due);
        if (attempt->tries > 1)
            g_string_append_printf(text, "; %u tries", attempt->tries);
        if (attempt->trigger == TRIGGER_SCHEDULE)
            g_string_append_printf(text, "; %s late",
                                   duration_format(call->arena, attempt->lateness_ms));
    } else if (*words->next) {
        g_string_append_printf(text, "; next %s", words->next);
    } else if (*words->resume) {
        g_string_append_printf(text, "; until %s", words->resume);
    }
    const char *what =
        attempt
            ? operator_word(call, &outcome__descriptor, (int)attempt->outcome)
            : g_strdelimit(arena_strdup(call->arena, wording_change_code(entry->change)), "_", ' ');
    table_add(table, words->time, what, text->str, NULL);
}

static bool tell(const struct call *call, const struct caller *caller, GError **error)
{
    const History *history = history_read(caller, call->arguments[0], all, error);
    if (!history)
        return false;
    g_autoptr(Table) table = table_new("TIME", "WHAT", "DETAILS", NULL);
    for (size_t i = 0; i < history->n_entries; i++) {
        const HistoryEntry *entry = history->entries[i];
        if (call->json)
            output_json(entry);
        else
            add_entry(call, table, entry);
    }
    if (!call->json)
        table_print(table);
    if (history->truncated)
        output_remark("Redis keeps only the latest entries; --all reads the rest from Kafka.");
    return true;
}

static const GOptionEntry show_options[] = {
    OPTION_NUMBER("count", &count, "How many targets to list (default 5)"),
    OPTION_FLAG("values", &with_values, "Show the parent's values too"),
    {0},
};

const struct operation show_operation = {
    {
        .name = "show",
        .arguments = "NAME",
        .min_arguments = 1,
        .max_arguments = 1,
        .summary = "Show a series' schedule, progress and issue, and why it waits",
        .example = "rondo series show acme/7/3/101",
        .options = show_options,
        .run = operation_run,
    },
    show,
};

static const GOptionEntry history_options[] = {
    OPTION_FLAG("all", &all, "Also read what Kafka keeps"),
    {0},
};

const struct operation history_operation = {
    {
        .name = "history",
        .arguments = "NAME",
        .min_arguments = 1,
        .max_arguments = 1,
        .summary = "Tell a series' story",
        .example = "rondo series history acme/7/3/101 --all",
        .options = history_options,
        .run = operation_run,
    },
    tell,
};
