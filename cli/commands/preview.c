/* rondo preview: when a schedule would run. It needs no server. */
#include "scheduler/calendar/preview.h"
#include "cli/operator.h"
#include "cli/output.h"
#include "cli/schedule_options.h"
#include "proto/instant.h"
#include "proto/json.h"
#include "runtime/text.h"

#include <stdio.h>

static char *from, *after, *anchor;
static int count = PREVIEW_DEFAULT_COUNT;
static gboolean batch;

static const GOptionEntry options[] = {
    OPTION_TEXT("from", &from, "TIME", "When the parent was submitted (default: now)"),
    OPTION_TEXT("anchor", &anchor, "DATE", "Count from this value of a date field instead"),
    OPTION_TEXT("after", &after, "TIME", "List only targets after this"),
    OPTION_NUMBER("count", &count, "How many targets to list (default 10)"),
    OPTION_FLAG("batch", &batch, "Answer JSON requests from standard input, one a line"),
    {0},
};

static Preview *preview_options(Arena *arena, GError **error)
{
    if (count == 0) {
        fail(error, ERROR_USAGE, "--count must be at least 1");
        return NULL;
    }
    Schedule schedule = SCHEDULE__INIT;
    PreviewRequest request = PREVIEW_REQUEST__INIT;
    request.schedule = &schedule;
    request.from = or_empty(from);
    request.after = or_empty(after);
    request.anchor = or_empty(anchor);
    request.count = count;
    if (!schedule_options_apply(arena, &schedule, error))
        return NULL;
    if (!*schedule.timezone) {
        fail(error, ERROR_USAGE, "--tz, such as America/New_York, is missing");
        return NULL;
    }
    return preview_schedule(arena, &request, NULL, g_get_real_time() / 1000, error);
}

static void print_preview(const Preview *preview, bool json)
{
    if (!json)
        output_remark("%s", preview->summary);
    for (size_t i = 0; i < preview->n_warnings; i++)
        output_remark("warning: %s", preview->warnings[i]);
    for (size_t i = 0; i < preview->n_targets; i++) {
        const PreviewTarget *target = preview->targets[i];
        char instant[INSTANT_TEXT_SIZE];
        if (json)
            output_json(target);
        else
            output_line("%s  %s%s%s", instant_format(target->target, instant), target->local,
                        *target->remark ? "  " : "", target->remark);
    }
    if (preview->ends && !json)
        output_remark(preview->n_targets > 0 ? "the series ends there"
                                             : "no slot is left before the end date");
}

/* False if the request was refused. */
static bool answer_request(const char *line, size_t size)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    const PreviewRequest *request =
        json_read(arena, &preview_request__descriptor, line, size, &error);
    Preview *preview =
        request ? preview_schedule(arena, request, NULL, g_get_real_time() / 1000, &error) : NULL;
    if (!preview) {
        preview = ARENA_NEW(arena, Preview, PREVIEW__INIT);
        preview->refusal = error->message;
    }
    output_json(preview);
    return error == NULL;
}

static bool answer_batch(void)
{
    g_autofree char *line = NULL;
    size_t capacity = 0;
    bool all_answered = true;
    for (ssize_t size; !output_closed() && (size = getline(&line, &capacity, stdin)) >= 0;)
        if (line[strspn(line, " \t\r\n")] != '\0' && !answer_request(line, size))
            all_answered = false;
    return all_answered;
}

static bool run_preview(const struct call *call, GError **error)
{
    if (batch && (schedule_options_given() || from || anchor || after))
        return fail(error, ERROR_USAGE, "--batch takes its schedules from standard input alone");
    if (batch)
        return answer_batch();
    const Preview *preview = preview_options(call->arena, error);
    if (preview)
        print_preview(preview, call->json);
    else if (error_is(*error, ERROR_INVALID) || error_is(*error, ERROR_TOO_LARGE))
        (*error)->code = ERROR_USAGE; /* every value came from the command line */
    return preview != NULL;
}

const struct command preview_command = {
    .name = "preview",
    .summary = "List when a schedule would run",
    .details = "A TIME without an offset is read in the schedule's zone. No server is needed.",
    .example = "rondo preview --every \"1 month\" --on \"last day\" --at 09:00 --tz Europe/London "
               "--weekdays mon-fri --roll back",
    .options = schedule_options,
    .shared_options = options,
    .run = run_preview,
};
