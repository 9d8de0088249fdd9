#include "cli/operator.h"
#include "cli/output.h"
#include "control/overview.h"
#include "scheduler/recovery/recovery.h"

static gboolean hold;

static void show_progress(G_GNUC_UNUSED void *context, unsigned shard, int64_t read,
                          int64_t expected)
{
    output_progress("shard %u of %d: %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " records",
                    shard + 1, SHARD_COUNT, read, expected);
}

static bool restore(const struct call *call, const struct caller *caller, GError **error)
{
    struct recovery how = {.from_start = true, .hold_sites = hold, .progress = show_progress};
    const Overview *overview =
        caller_recover(caller, &how, error) ? overview_read(caller, "", error) : NULL;
    if (!overview)
        return false;
    operator_relay(call);
    if (call->json)
        output_json(overview);
    else
        output_line("restored %u site%s (%u held); series: %s", overview->sites,
                    overview->sites == 1 ? "" : "s", overview->sites_held,
                    operator_counts(call, overview->counts));
    return true;
}

static bool run(const struct call *call, GError **error)
{
    return operator_run(call, restore, error);
}

static const GOptionEntry options[] = {
    OPTION_FLAG("hold", &hold, "Hold every site, so that a staging copy calls no customer"),
    {0},
};

const struct command restore_command = {
    .name = "restore",
    .summary = "Rebuild Redis from the state topic",
    .details =
        "Of two versions of a record the newer stays. A running service does this by itself\n"
        "when Redis has lost something.",
    .example = "rondo restore --hold",
    .options = options,
    .run = run,
};
