#include "cli/command.h"

#include "cli/command_line.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/table.h"
#include "runtime/log.h"

#include <stdio.h>

enum { STATUS_DONE, STATUS_FAILED, STATUS_USAGE };

static void add_option_row(Table *table, const char *name, const char *placeholder,
                           const char *help)
{
    g_autofree char *flag = g_strdup_printf("--%s %s", name, placeholder ?: "");
    table_add(table, "", flag, help, NULL);
}

static void print_subcommands(const struct command *group)
{
    g_autoptr(Table) table = table_new(NULL, NULL);
    for (const struct command *const *sub = group->subcommands; *sub; sub++)
        table_add(table, "", (*sub)->name, (*sub)->summary, NULL);
    puts("\nCommands:");
    table_print(table);
}

static void print_options(const struct command_line *line)
{
    g_autoptr(Table) table = table_new(NULL, NULL);
    for (guint i = 0; i < line->options->len; i++) {
        const GOptionEntry *entry = line->options->pdata[i];
        add_option_row(table, entry->long_name, entry->arg_description, entry->description);
    }
    add_option_row(table, "json", NULL, "Print JSON lines");
    add_option_row(table, "help", NULL, "Show this help");
    if (line->command->subcommands)
        add_option_row(table, "version", NULL, "Show the version");
    puts("\nOptions:");
    table_print(table);
}

static void print_settings(const struct command_line *line)
{
    bool all = line->command->lists_settings;
    g_autoptr(Table) table = table_new(NULL, NULL);
    for (const struct setting *setting = settings_table; setting->name; setting++) {
        if (!(all || setting->common) || command_line_option(line, setting->name))
            continue;
        const char *help = setting->help;
        if (setting->fallback)
            help = arena_printf(line->arena, "%s (%s)", help, setting->fallback);
        add_option_row(table, setting->name, setting->placeholder, help);
    }
    printf("\nSettings, each also a variable such as RONDO_REDIS%s:\n",
           all ? " and a key of the --config file" : " (\"rondo run --help\" lists all)");
    table_print(table);
}

static void print_help(const struct command_line *line)
{
    const struct command *command = line->command;
    const char *arguments = command->subcommands ? "COMMAND" : command->arguments;
    printf("%s.\n\nUsage: %s%s%s [OPTION...]\n", command->summary, line->path, arguments ? " " : "",
           arguments ?: "");
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->subcommands)
        print_subcommands(command);
    print_options(line);
    if (!command->subcommands)
        print_settings(line);
    if (command->example) {
        puts("\nExample:");
        g_auto(GStrv) lines = g_strsplit(command->example, "\n", -1);
        for (char **example = lines; *example; example++)
            printf("  %s\n", *example);
    }
}

static bool fail_without_subcommand(const struct command *group, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const struct command *const *sub = group->subcommands; *sub; sub++)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", (*sub)->name);
    return fail(error, ERROR_USAGE, "name a command: %s", names->str);
}

static bool call_command(const struct command_line *line, GError **error)
{
    const struct command *command = line->command;
    struct call call = {
        .command = command,
        .arena = line->arena,
        .json = line->json,
        .arguments = (char **)line->arguments->pdata,
        .argument_count = (int)line->arguments->len,
    };
    if (command->subcommands)
        return fail_without_subcommand(command, error);
    if (call.argument_count < command->min_arguments)
        return fail(error, ERROR_USAGE, "expected %s %s", line->path, command->arguments);
    if (call.argument_count > command->max_arguments)
        return fail(error, ERROR_USAGE, "unexpected argument \"%s\"",
                    call.arguments[command->max_arguments]);

    g_auto(GStrv) environment = g_get_environ();
    call.settings = settings_load(line->arena, (char **)line->settings->pdata, environment, error);
    if (!call.settings)
        return false;
    log_configure(call.settings->log_json || call.json, call.settings->verbose);
    settings_warn_of_unknown(environment);
    return command->run(&call, error);
}

static bool obey(const struct command_line *line, GError **error)
{
    if (line->version)
        puts(line->json ? "{\"version\":\"" RONDO_VERSION "\"}" : "rondo " RONDO_VERSION);
    else if (line->help)
        print_help(line);
    else
        return call_command(line, error);
    return true;
}

int command_main(const struct command *root, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(CommandLine) line;
    if (command_line_parse(&line, root, argv, &error) && obey(&line, &error) &&
        output_finish(&error))
        return STATUS_DONE;
    if (!error)
        return STATUS_FAILED;

    if (log_is_json()) {
        log_error("%s", error->message);
    } else {
        output_remark("rondo: %s", error->message);
        if (error_is(error, ERROR_USAGE))
            output_remark("See \"%s --help\".", line.path);
    }
    return error_is(error, ERROR_USAGE) ? STATUS_USAGE : STATUS_FAILED;
}
