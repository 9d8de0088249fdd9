#include "cli/operator.h"
#include "cli/output.h"
#include "control/control.h"
#include "proto/codec.h"
#include "runtime/text.h"

static char *site;
static gboolean repair;

static void print_finding(const Finding *finding, void *call)
{
    if (((const struct call *)call)->json) {
        output_json(finding);
        return;
    }
    output_line("%-8s %-9s %s", codec_enum_word(&severity__descriptor, (int)finding->severity),
                finding->subject, finding->text);
    if (*finding->mend)
        output_line("%-18s to mend: %s", "", finding->mend);
}

static bool check(const struct call *call, const struct caller *caller, GError **error)
{
    return (!site || caller_may_see(caller, site, error)) &&
           check_run(caller,
                     &(struct check_request){or_empty(site), repair, print_finding, (void *)call});
}

static bool run(const struct call *call, GError **error)
{
    return operator_run(call, check, error);
}

static const GOptionEntry options[] = {
    OPTION_TEXT("site", &site, "NAME", "Only this site; its Gravity Forms is called too"),
    OPTION_FLAG("repair", &repair, "Put series back in their places"),
    {0},
};

const struct command check_command = {
    .name = "check",
    .summary = "Test the settings, Kafka, Redis and the queue, and say how to mend them",
    .details =
        "It is safe while workers run. The status is 1 for a problem, but not for a warning.",
    .example = "rondo check\nrondo check --site acme",
    .options = options,
    .run = run,
};
