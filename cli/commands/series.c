#include "cli/commands/series/series.h"

#include "proto/codec.h"
#include "runtime/text.h"

static char *site, *form, *feed, *status;
static gboolean open_issue, unsent;

const GOptionEntry selection_options[] = {
    OPTION_TEXT("site", &site, "NAME", "Only this site's series"),
    OPTION_TEXT("form", &form, "ID", "Only this form's"),
    OPTION_TEXT("feed", &feed, "ID", "Only this feed's"),
    OPTION_TEXT("status", &status, "active|paused|stopped|completed|canceled", "Only these"),
    OPTION_FLAG("open-issue", &open_issue, "Only those with an open issue"),
    OPTION_FLAG("unsent", &unsent, "Only those with failed runs that nobody has settled"),
    {0},
};

bool selection_read(Arena *arena, Selection **selection, GError **error)
{
    int value = STATUS_UNSPECIFIED;
    *selection = NULL;
    /* An unset shell variable must not widen an action to everything else. */
    if ((site && !*site) || (form && !*form) || (feed && !*feed))
        return fail(error, ERROR_USAGE, "--site, --form and --feed cannot be empty");
    if (status && !codec_enum_parse(&status__descriptor, status, &value, error)) {
        g_prefix_error(error, "--status: ");
        return false;
    }
    if (!site && !form && !feed && !status && !open_issue && !unsent)
        return true;
    *selection = ARENA_NEW(arena, Selection, SELECTION__INIT);
    (*selection)->site = or_empty(site);
    (*selection)->form = or_empty(form);
    (*selection)->feed = or_empty(feed);
    (*selection)->status = value;
    (*selection)->open_issue = open_issue;
    (*selection)->unsent = unsent;
    return true;
}

const struct command series_command = {
    .name = "series",
    .summary = "Look at series, and act on them",
    .details = "NAME has the form site/form/feed/entry.",
    .example = "rondo series list --site acme --open-issue\n"
               "rondo series show acme/7/3/101\n"
               "rondo series pause --site acme --status active --dry-run",
    .subcommands =
        SUBCOMMANDS(&list_operation.command, &show_operation.command, &history_operation.command,
                    &start_operation.command, &run_operation.command, &retry_operation.command,
                    &dismiss_operation.command, &move_operation.command, &skip_operation.command,
                    &pause_operation.command, &resume_operation.command, &cancel_operation.command,
                    &apply_operation.command, &reschedule_operation.command),
};
