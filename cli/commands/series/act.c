/* The actions of rondo series. */
#include "cli/commands/series/series.h"
#include "cli/output.h"
#include "cli/schedule_options.h"
#include "control/control.h"
#include "proto/instant.h"
#include "proto/json.h"
#include "proto/json_tree.h"
#include "runtime/text.h"
#include "scheduler/calendar/calendar.h"

enum { PREVIEW_ROWS = 50 };

static char *when, *values, *document, *next_run, *occurrence, *child, *expected_target;
static int successes;
static gboolean dry_run, all, yes, reanchor, only_new, once, settings;

/* `name` is "values" or "document", and `given` its JSON or a file. */
static bool read_values(Arena *arena, const char *name, const char *given, ActionRequest *request,
                        GError **error)
{
    const char *text =
        given[strspn(given, " \t\r\n")] == '{' ? given : operator_read(arena, given, error);
    /* It is parsed alone first, so that an error gives a position in the user's own text. */
    const ActionRequest *read = NULL;
    if (text && json_tree_parse(arena, text, strlen(text), error)) {
        text = arena_printf(arena, "{\"%s\":%s}", name, text + strcspn(text, "{["));
        read = json_read(arena, &action_request__descriptor, text, strlen(text), error);
    }
    if (!read) {
        g_prefix_error(error, "--%s: ", name);
        return false;
    }
    request->values = read->values;
    request->n_values = read->n_values;
    request->document = read->document;
    return true;
}

static bool read_schedule(Arena *arena, ActionRequest *request, GError **error)
{
    uint32_t parts = 0;
    request->schedule = ARENA_NEW(arena, Schedule, SCHEDULE__INIT);
    if (!schedule_options_read(arena, request->schedule, &parts, error))
        return false;
    request->n_parts = schedule_part_names(arena, parts, &request->parts);
    return parts || fail(error, ERROR_USAGE, "say what changes, such as --every, --on or --at");
}

static bool read_request(const struct call *call, ActionRequest *request, GError **error)
{
    request->kind = call->command->variant;
    request->series = call->arguments;
    request->n_series = call->argument_count;
    if ((when && !*when) || (next_run && !*next_run))
        return fail(error, ERROR_USAGE, "the time is empty");
    request->when =
        request->kind == ACTION_KIND_MOVE ? call->arguments[--request->n_series] : or_empty(when);
    request->successes = successes;
    request->only_new = only_new;
    request->occurrence = or_empty(occurrence);
    request->reanchor = reanchor;
    request->next_run = or_empty(next_run);
    request->once = once;
    request->settings = settings;
    if (request->kind == ACTION_KIND_RESCHEDULE && !read_schedule(call->arena, request, error))
        return false;
    if ((child && !*child) || (occurrence && !*occurrence))
        return fail(error, ERROR_USAGE, "--child and --occurrence cannot be empty");
    request->child = or_empty(child);
    if (expected_target && !instant_parse(expected_target, &request->expected_target, error)) {
        g_prefix_error(error, "--expected-target: ");
        return false;
    }
    if (!selection_read(call->arena, &request->filter, error))
        return false;
    /* Beside names, --unsent chooses their runs and is no filter. */
    const Selection *filter = request->filter;
    if (request->n_series && filter && filter->unsent && !*filter->site && !*filter->form &&
        !*filter->feed && !filter->status && !filter->open_issue) {
        request->unsent = true;
        request->filter = NULL;
    }
    if (all && !request->filter)
        request->filter = ARENA_NEW(call->arena, Selection, SELECTION__INIT);
    if (request->filter)
        request->filter->all = all;
    else if (!request->n_series)
        return fail(error, ERROR_USAGE,
                    "name the series, give a filter such as --site, or say --all");
    if (values && document)
        return fail(error, ERROR_USAGE, "give --values or --document, not both");
    return (!values && !document) || read_values(call->arena, values ? "values" : "document",
                                                 values ?: document, request, error);
}

static const char *target_text(const struct call *call, const Effect *effect, int64_t target_ms)
{
    return target_ms ? operator_time(call, effect->timezone, target_ms) : "-";
}

/* Prints up to `most` of the effects that were not refused. Returns how many. */
static size_t print_effects(const struct call *call, const Report *report, size_t most)
{
    bool any_left = false;
    for (size_t i = 0; i < report->n_effects; i++)
        any_left |= report->effects[i]->n_left > 0;
    g_autoptr(Table) table =
        table_new("SERIES", "STATUS", "OLD TARGET", "TARGET",
                  any_left ? "STILL OLD (--settings TAKES THESE)" : NULL, NULL);
    size_t count = 0;
    for (size_t i = 0; i < report->n_effects && count < most; i++) {
        const Effect *effect = report->effects[i];
        if (*effect->refusal)
            continue;
        table_add(table, effect->series,
                  operator_word(call, &status__descriptor, (int)effect->status),
                  target_text(call, effect, effect->old_target),
                  effect->resume ? arena_join(call->arena, "after ", effect->resume_local)
                                 : target_text(call, effect, effect->target),
                  any_left ? text_join(call->arena, effect->left, effect->n_left) : NULL, NULL);
        count++;
    }
    if (count)
        table_print(table);
    return count;
}

static size_t print_refusals(const Report *report)
{
    size_t count = 0;
    for (size_t i = 0; i < report->n_effects; i++) {
        const Effect *effect = report->effects[i];
        if (*effect->refusal)
            output_remark("%s: refused: %s", effect->series, effect->refusal);
        count += *effect->refusal != '\0';
    }
    return count;
}

/* Goes through all pages of the dry run, and adds them up. As the preview of `apply` it prints
 * only the first rows, and leaves the refusals for the action itself. */
static bool sum_dry_run(const struct call *call, const struct caller *caller, ActionRequest request,
                        Report *sum, GError **error)
{
    size_t room = dry_run ? SIZE_MAX : PREVIEW_ROWS;
    request.dry_run = true;
    do {
        g_autoptr(Arena) arena = arena_new();
        struct caller page_caller = *caller;
        struct call page_call = *call;
        page_caller.arena = page_call.arena = arena;
        const Report *page = actions_submit(&page_caller, &request, error);
        if (!page)
            return false;
        if (call->json && dry_run)
            output_json(page);
        if (!call->json)
            room -= print_effects(&page_call, page, room);
        if (!call->json && dry_run)
            print_refusals(page);
        sum->done += page->done;
        sum->refused += page->refused;
        sum->feeds_as_of = MAX(sum->feeds_as_of, page->feeds_as_of);
        output_progress("looked at %u series", sum->done + sum->refused);
        request.cursor = arena_strdup(call->arena, page->cursor);
    } while (*request.cursor && !(dry_run && output_closed()));
    return true;
}

static bool confirm_apply(const struct call *call, const struct caller *caller,
                          ActionRequest *request, GError **error)
{
    Report sum = REPORT__INIT;
    if (!sum_dry_run(call, caller, *request, &sum, error))
        return false;
    if (sum.done > PREVIEW_ROWS && !call->json)
        output_line("and %u more, which --dry-run lists", sum.done - PREVIEW_ROWS);
    /* 0 would switch the check off. With 1, a feed that is saved after the preview is refused. */
    request->feeds_as_of = MAX(sum.feeds_as_of, 1);
    return yes || !(sum.done + sum.refused) ||
           output_confirm(arena_printf(call->arena, "Apply to %u series (%u would be refused)?",
                                       sum.done, sum.refused),
                          error);
}

/* Returns whether every attempt that resolved was a success. */
static bool print_attempts(const struct call *call, const Report *report)
{
    bool succeeded = true;
    for (size_t i = 0; i < report->n_attempts; i++) {
        const Attempt *attempt = report->attempts[i];
        succeeded &= attempt->outcome == OUTCOME_SUCCESS;
        if (!call->json)
            output_line("%s: %s: %s", attempt->series,
                        operator_word(call, &outcome__descriptor, (int)attempt->outcome),
                        report->attempt_words[i]->text);
    }
    return succeeded;
}

static void print_outcome(const struct call *call, const ActionRequest *request,
                          const Report *report)
{
    bool submits = request->kind == ACTION_KIND_RUN || request->kind == ACTION_KIND_RETRY;
    if (request->kind != ACTION_KIND_APPLY && !submits && report->done <= PREVIEW_ROWS)
        print_effects(call, report, PREVIEW_ROWS);
    size_t listed = print_refusals(report);
    if (report->stage != STAGE_FINISHED)
        return;
    if (listed < report->refused)
        output_remark("and %zu more refusals, which --dry-run lists", report->refused - listed);
    output_line("%s: %u done, %u refused", call->command->name, report->done, report->refused);
    if (submits && report->n_attempts < report->done)
        output_remark("`rondo series history` will show the outcomes that are not yet known");
}

static bool act(const struct call *call, const struct caller *caller, GError **error)
{
    ActionRequest request = ACTION_REQUEST__INIT;
    if (!read_request(call, &request, error))
        return false;
    if (dry_run) {
        Report sum = REPORT__INIT;
        if (!sum_dry_run(call, caller, request, &sum, error))
            return false;
        if (!call->json)
            output_line("dry run: %u would be done, %u refused", sum.done, sum.refused);
        return sum.refused == 0;
    }
    if (request.kind == ACTION_KIND_APPLY && !confirm_apply(call, caller, &request, error))
        return false;
    const Report *report = actions_submit(caller, &request, error);
    if (!report)
        return false;
    bool succeeded = print_attempts(call, report);
    if (!call->json)
        print_outcome(call, &request, report);
    return operator_report(call, report) && succeeded;
}

#define OPTIONS(...)                                                                               \
    ((const GOptionEntry[]){__VA_ARGS__ OPTION_FLAG("dry-run", &dry_run,                           \
                                                    "Change nothing, and list what would happen"), \
                            OPTION_WAIT,                                                           \
                            {0}})

/* An action on named series, or on those that a filter chooses. */
#define ACTION(kind, ...)                                                                          \
    {{.max_arguments = ARGUMENTS_ANY,                                                              \
      .options = selection_options,                                                                \
      .run = operation_run,                                                                        \
      .variant = ACTION_KIND_##kind,                                                               \
      __VA_ARGS__},                                                                                \
     act}
#define OPTIONS_OF_CHOICE                                                                          \
    OPTION_FLAG("all", &all, "Every series, if there is no other filter"),                         \
        OPTION_TEXT("expected-target", &expected_target, "INSTANT",                                \
                    "Refuse unless this is still the series' target")

const struct operation start_operation = {
    {
        .name = "start",
        .arguments = "NAME...",
        .min_arguments = 1,
        .max_arguments = ARGUMENTS_ANY,
        .summary = "Start a series for an existing entry, as if it were submitted now",
        .example = "rondo series start acme/7/3/102 --values '{\"1.3\":\"Ada\"}' --anchor "
                   "2026-01-31 --successes 4",
        .options = OPTIONS(
            OPTION_TEXT("values", &values, "JSON", "The entry's values, or a file that holds them"),
            OPTION_TEXT("document", &document, "JSON", "Instead: any JSON object, or a file"),
            OPTION_TEXT("next-run", &next_run, "TIME", "The first target, which may be overdue"),
            OPTION_TEXT("anchor", &when, "TIME", "Count the slots from then"),
            OPTION_NUMBER("successes", &successes, "Those that another system has already had"),
            OPTION_FLAG("only-new", &only_new, "Refuse to start an ended series afresh"), ),
        .run = operation_run,
        .variant = ACTION_KIND_START,
    },
    act,
};

const struct operation run_operation = ACTION(
    RUN, .name = "run", .arguments = "[NAME...]", .summary = "Submit now, using up the next slot",
    .details = "The status is 1 if an attempt that it waited for failed.",
    .example = "rondo series run acme/7/3/101",
    .shared_options = OPTIONS(OPTIONS_OF_CHOICE,
                              OPTION_FLAG("reanchor", &reanchor, "Restart the rhythm from now"), ));

const struct operation retry_operation = ACTION(
    RETRY, .name = "retry", .arguments = "[NAME...]", .summary = "Submit a failed occurrence again",
    .details = "It takes a series' latest unsent run, or with --unsent all of them, oldest first.\n"
               "The status is 1 if an attempt that it waited for failed.",
    .example = "rondo series retry --site acme --unsent",
    .shared_options =
        OPTIONS(OPTIONS_OF_CHOICE,
                OPTION_TEXT("occurrence", &occurrence, "ID", "This one, and not the latest"), ));

const struct operation dismiss_operation =
    ACTION(DISMISS, .name = "dismiss", .arguments = "[NAME...]",
           .summary = "Give an unsent run up, or say that its child was made",
           .details = "It takes a series' latest unsent run, or with --unsent all of them.",
           .example = "rondo series dismiss acme/7/3/101 --child 5012",
           .shared_options = OPTIONS(
               OPTIONS_OF_CHOICE,
               OPTION_TEXT("occurrence", &occurrence, "ID", "This one, and not the latest"),
               OPTION_TEXT("child", &child, "ENTRY", "The site has its child, as this entry"), ));

const struct operation move_operation = ACTION(
    MOVE, .name = "move", .arguments = "[NAME...] TIME", .min_arguments = 1,
    .summary = "Move the target, which becomes the anchor",
    .details = "A TIME without an offset is read in each series' zone.",
    .example = "rondo series move acme/7/3/101 \"2030-03-01 09:00\"",
    .shared_options = OPTIONS(OPTION_FLAG("once", &once, "Move only this run, and keep the anchor"),
                              OPTIONS_OF_CHOICE, ));

const struct operation skip_operation =
    ACTION(SKIP, .name = "skip", .arguments = "[NAME...]",
           .summary = "Use up the next slot without submitting",
           .example = "rondo series skip acme/7/3/101",
           .shared_options =
               OPTIONS(OPTION_TEXT("date", &when, "DATE", "The run on that date, and not the next"),
                       OPTIONS_OF_CHOICE, ));

const struct operation pause_operation =
    ACTION(PAUSE, .name = "pause", .arguments = "[NAME...]", .summary = "Take the target away",
           .example = "rondo series pause --site acme --form 7 --status active --until 2030-01-01",
           .shared_options =
               OPTIONS(OPTIONS_OF_CHOICE,
                       OPTION_TEXT("until", &when, "TIME", "Resume then, in each series' zone"), ));

const struct operation resume_operation =
    ACTION(RESUME, .name = "resume", .arguments = "[NAME...]",
           .summary = "End a pause or a stop, and go on with the next slot",
           .example = "rondo series resume --site acme --status stopped",
           .shared_options = OPTIONS(OPTIONS_OF_CHOICE, ));

const struct operation cancel_operation =
    ACTION(CANCEL, .name = "cancel", .arguments = "[NAME...]",
           .summary = "End a series; its children stay",
           .example = "rondo series cancel acme/7/3/101 acme/7/3/102",
           .shared_options = OPTIONS(OPTIONS_OF_CHOICE, ));

const struct operation apply_operation = ACTION(
    APPLY, .name = "apply", .arguments = "[NAME...]",
    .summary = "Give series their feed's saved schedule, after a preview",
    .example = "rondo series apply --site acme --form 7 --feed 3 --status active",
    .shared_options = OPTIONS(
        OPTION_FLAG("settings", &settings, "Also overrides, omit, the run condition and the rest"),
        OPTIONS_OF_CHOICE, OPTION_FLAG("yes", &yes, "Do not ask"), ));

const struct operation reschedule_operation = {
    {
        .name = "reschedule",
        .arguments = "NAME...",
        .min_arguments = 1,
        .max_arguments = ARGUMENTS_ANY,
        .summary = "Give a series a schedule of its own; its anchor and counts stay",
        .details = "Only what is given changes, and a later `apply` leaves it.",
        .example = "rondo series reschedule acme/7/3/101 --every \"2 weeks\" --on mon,thu",
        .options = schedule_options,
        .shared_options = OPTIONS(),
        .run = operation_run,
        .variant = ACTION_KIND_RESCHEDULE,
    },
    act,
};
