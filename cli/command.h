/* The commands. cli/commands/NAME.c defines `const struct command NAME_command`:
 *
 *     static char *site;
 *     static const GOptionEntry options[] = {
 *         OPTION_TEXT("site", &site, "NAME", "Only this site's feeds"),
 *         {0},
 *     };
 *     static const struct command list = {.name = "list", .summary = "List the feeds",
 *         .example = "rondo feed list --site acme", .options = options, .run = list_feeds};
 *     const struct command feed_command = {.name = "feed", .summary = "Look at feeds",
 *         .example = "rondo feed list", .subcommands = SUBCOMMANDS(&list)};
 *
 * Every command also takes --help, --json and the settings' flags. Its own option hides a setting
 * of the same name. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"
#include "runtime/settings.h"

#define OPTION_FLAG(name, gboolean_pointer, help)                                                  \
    {name, 0, 0, G_OPTION_ARG_NONE, gboolean_pointer, help, NULL}
#define OPTION_TEXT(name, text_pointer, placeholder, help)                                         \
    {name, 0, 0, G_OPTION_ARG_STRING, text_pointer, help, placeholder}
/* May be repeated, and fills a NULL-terminated `char **`. */
#define OPTION_TEXTS(name, list_pointer, placeholder, help)                                        \
    {name, 0, 0, G_OPTION_ARG_STRING_ARRAY, list_pointer, help, placeholder}
/* A whole number from 0 up, so -1 can stand for "not given". */
#define OPTION_NUMBER(name, int_pointer, help)                                                     \
    {name, 0, 0, G_OPTION_ARG_INT, int_pointer, help, "N"}

#define SUBCOMMANDS(...) ((const struct command *const[]){__VA_ARGS__, NULL})

enum { ARGUMENTS_ANY = G_MAXINT };

struct call {
    const struct command *command;
    const struct settings *settings;
    Arena *arena; /* lasts until the command returns */
    bool json;
    char **arguments; /* what is neither command nor option; NULL-terminated */
    int argument_count;
};

struct command {
    const char *name;
    const char *arguments; /* for the usage line: "NAME TIME" */
    int min_arguments, max_arguments;
    const char *summary; /* one line, without a full stop */
    const char *details; /* further lines for --help, or NULL */
    const char *example; /* one or more lines */
    bool lists_settings; /* --help shows every setting, and not only the connections */

    const GOptionEntry *options;        /* a group's options hold for all its subcommands */
    const GOptionEntry *shared_options; /* a second list, for those that several commands take */

    /* command_main prints the error. The status is 2 for ERROR_USAGE, and otherwise 1. A command
     * that has said all there is to say may return false without an error. */
    bool (*run)(const struct call *call, GError **error);
    int variant; /* for commands that share one `run` */

    const struct command *const *subcommands; /* instead of `run` */
};

/* Runs the one of `root`'s subcommands that `argv` names, and returns the exit status. */
int command_main(const struct command *root, char **argv);
