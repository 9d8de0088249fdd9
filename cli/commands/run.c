#include "cli/command.h"
#include "cli/service.h"
#include "runtime/stop.h"

enum { SUMMARY_EVERY_MS = 15000 };

static char *roles;

static const GOptionEntry options[] = {
    OPTION_TEXT("roles", &roles, "ROLE,...", "Any of consumer, worker, admin and ledger (all)"),
    {0},
};

static bool run(const struct call *call, GError **error)
{
    stop_on_signals();
    Service *service = service_start(call->settings, roles, error);
    if (!service)
        return false;
    while (stop_sleep(SUMMARY_EVERY_MS))
        service_summarize(service);
    return service_finish(service, error);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run the service",
    .details =
        "Any number of copies may run side by side. While Kafka or Redis is away, it waits.\n"
        "SIGTERM or Ctrl-C lets the requests in flight finish; a second one ends it at once.",
    .example = "rondo run --config /etc/rondo.ini\n"
               "RONDO_KAFKA=kafka:9092 RONDO_REDIS=redis://redis:6379 rondo run --roles worker",
    .lists_settings = true,
    .options = options,
    .run = run,
};
