#include "cli/command.h"

#include <signal.h>

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.inc"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.inc"
    NULL,
};

static const struct command rondo = {
    .name = "rondo",
    .summary = "Submit form entries again on a schedule",
    .example = "rondo dev --sample\n"
               "rondo preview --every \"1 month\" --tz America/New_York\n"
               "rondo series --help",
    .subcommands = commands,
};

int main(G_GNUC_UNUSED int argc, char **argv)
{
    /* Text is UTF-8 whatever the locale, which in containers and cron jobs is C. */
    g_setenv("CHARSET", "UTF-8", true);
    /* A peer that hangs up is an error to handle, and not the end of the process. */
    (void)signal(SIGPIPE, SIG_IGN);
    return command_main(&rondo, argv + 1);
}
