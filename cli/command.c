/* Reads the command line, and runs the command or shows its help. GOption's parser is not used: it
 * knows no subcommands, and quotes a mistyped option with its value, which may be a secret. */
#include "cli/command.h"

#include "cli/output.h"
#include "cli/settings.h"
#include "runtime/log.h"
#include "runtime/text.h"

#include <stdio.h>

enum { STATUS_DONE, STATUS_FAILED, STATUS_USAGE };

struct command_line {
    Arena *arena;
    const struct command *command;
    const char *path;     /* "rondo series list" */
    GPtrArray *options;   /* the GOptionEntry of each option of the command and its groups */
    GPtrArray *arguments; /* NULL-terminated */
    GPtrArray *settings;  /* "name=value" for each setting's flag */
    GPtrArray *taken;     /* each option that has been given its one value */
    bool json, help, version;
};

struct flag {
    const char *name; /* without dashes */
    char *value;      /* or NULL */
};

static const GOptionEntry *find_entry(const GOptionEntry *entry, const char *name)
{
    for (; entry && entry->long_name; entry++)
        if (g_str_equal(entry->long_name, name))
            return entry;
    return NULL;
}

static const GOptionEntry *command_line_option(const struct command_line *line, const char *name)
{
    for (guint i = 0; i < line->options->len; i++) {
        const GOptionEntry *entry = line->options->pdata[i];
        if (g_str_equal(entry->long_name, name))
            return entry;
    }
    return NULL;
}

/* An option may come before its command, when it is not yet known which command that is. */
static const GOptionEntry *find_option_below(const struct command *group, const char *name)
{
    g_autoptr(GPtrArray) commands = g_ptr_array_new();
    g_ptr_array_add(commands, (void *)group);
    for (guint i = 0; i < commands->len; i++) {
        const struct command *command = commands->pdata[i];
        const GOptionEntry *entry = find_entry(command->options, name);
        if (!entry)
            entry = find_entry(command->shared_options, name);
        if (entry)
            return entry;
        for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
            g_ptr_array_add(commands, (void *)*sub);
    }
    return NULL;
}

static bool takes_value(const struct command_line *line, const char *name)
{
    const GOptionEntry *entry = command_line_option(line, name);
    const struct setting *setting = setting_find(name);
    if (!entry && setting)
        return setting->placeholder != NULL;
    if (!entry)
        entry = find_option_below(line->command, name);
    return entry && entry->arg != G_OPTION_ARG_NONE;
}

static void add_options(struct command_line *line, const GOptionEntry *entry)
{
    for (; entry && entry->long_name; entry++)
        g_ptr_array_add(line->options, (void *)entry);
}

static bool enter_subcommand(struct command_line *line, const char *word, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const struct command *const *sub = line->command->subcommands; *sub; sub++) {
        if (g_str_equal((*sub)->name, word)) {
            line->command = *sub;
            line->path = arena_printf(line->arena, "%s %s", line->path, word);
            add_options(line, (*sub)->options);
            add_options(line, (*sub)->shared_options);
            return true;
        }
        g_ptr_array_add(names, (void *)(*sub)->name);
    }
    g_autofree char *hint = text_suggest(word, (const char *const *)names->pdata, names->len);
    return fail(error, ERROR_USAGE, "unknown command \"%s\"%s", word, hint);
}

static bool take_word(struct command_line *line, char *word, GError **error)
{
    if (!line->command->subcommands)
        g_ptr_array_add(line->arguments, word);
    else if (g_str_equal(word, "help"))
        line->help = true;
    else
        return enter_subcommand(line, word, error);
    return true;
}

static struct flag split_flag(Arena *arena, char *word)
{
    if (word[1] == 'X')
        return (struct flag){SETTING_PROPERTY, word[2] ? word + 2 : NULL};
    if (g_str_equal(word, "-h"))
        return (struct flag){"help", NULL};
    char *name = word + (word[1] == '-' ? 2 : 1);
    size_t length = strcspn(name, "=");
    return (struct flag){arena_strndup(arena, name, length),
                         name[length] ? name + length + 1 : NULL};
}

static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] && !g_ascii_isdigit(word[1]);
}

static bool sort_words(struct command_line *line, char **argv, GArray *flags, GError **error)
{
    for (char **word = argv; *word; word++)
        if (!g_utf8_validate(*word, -1, NULL))
            return fail(error, ERROR_USAGE, "argument %td is not UTF-8", word - argv + 1);

    bool flags_ended = false;
    for (; *argv; argv++) {
        if (flags_ended || !is_flag(*argv)) {
            if (!take_word(line, *argv, error))
                return false;
        } else if (g_str_equal(*argv, "--")) {
            flags_ended = true;
        } else {
            struct flag flag = split_flag(line->arena, *argv);
            if (!flag.value && takes_value(line, flag.name) && argv[1] &&
                !g_str_has_prefix(argv[1], "--"))
                flag.value = *++argv;
            g_array_append_val(flags, flag);
        }
    }
    return true;
}

static bool fail_unknown_option(const struct command_line *line, const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < line->options->len; i++) {
        const GOptionEntry *entry = line->options->pdata[i];
        g_ptr_array_add(names, arena_printf(line->arena, "--%s", entry->long_name));
    }
    g_ptr_array_add(names, "--json");
    g_ptr_array_add(names, "--help");
    g_ptr_array_add(names, "--version");
    for (const struct setting *setting = settings_table; setting->name; setting++)
        g_ptr_array_add(names, arena_printf(line->arena, "--%s", setting->name));
    const char *typed = arena_printf(line->arena, "%s%s", strlen(name) > 1 ? "--" : "-", name);
    g_autofree char *hint = text_suggest(typed, (const char *const *)names->pdata, names->len);
    return fail(error, ERROR_USAGE, "unknown option %s%s", typed, hint);
}

static bool store_option(Arena *arena, const GOptionEntry *entry, char *value, GError **error)
{
    guint64 number;
    if (entry->arg == G_OPTION_ARG_NONE) {
        *(gboolean *)entry->arg_data = true;
    } else if (entry->arg == G_OPTION_ARG_STRING) {
        *(char **)entry->arg_data = value;
    } else if (entry->arg == G_OPTION_ARG_STRING_ARRAY) {
        char ***list = entry->arg_data;
        size_t count = *list ? g_strv_length(*list) : 0;
        *list = arena_extend(arena, *list ?: (char *[]){NULL}, count + 1);
        (*list)[count] = value;
        (*list)[count + 1] = NULL;
    } else if (g_ascii_string_to_unsigned(value, 10, 0, G_MAXINT, &number, NULL)) {
        *(int *)entry->arg_data = (int)number;
    } else {
        return fail(error, ERROR_USAGE, "--%s takes a whole number from 0 to %d, not \"%s\"",
                    entry->long_name, G_MAXINT, value);
    }
    return true;
}

static bool *find_switch(struct command_line *line, const char *name)
{
    if (g_str_equal(name, "json"))
        return &line->json;
    if (g_str_equal(name, "help"))
        return &line->help;
    return g_str_equal(name, "version") ? &line->version : NULL;
}

static bool take_flag(struct command_line *line, struct flag flag, GError **error)
{
    const GOptionEntry *entry = command_line_option(line, flag.name);
    bool *common_switch = find_switch(line, flag.name);
    if (!entry && !common_switch && !setting_find(flag.name))
        return fail_unknown_option(line, flag.name, error);

    bool wants_value = takes_value(line, flag.name);
    if (wants_value && !flag.value)
        return fail(error, ERROR_USAGE, "--%s needs a value", flag.name);
    /* --prefix "$UNSET" must not fall back on another deployment. */
    if (!entry && flag.value && !*flag.value)
        return fail(error, ERROR_USAGE, "--%s is empty", flag.name);
    if (!wants_value && flag.value && (entry || common_switch))
        return fail(error, ERROR_USAGE, "--%s takes no value", flag.name);

    if (entry && wants_value && entry->arg != G_OPTION_ARG_STRING_ARRAY) {
        if (g_ptr_array_find(line->taken, entry, NULL))
            return fail(error, ERROR_USAGE, "--%s is given twice, and takes only one value",
                        flag.name);
        g_ptr_array_add(line->taken, (gpointer)entry);
    }
    if (entry)
        return store_option(line->arena, entry, flag.value, error);
    /* A wrapper script may set what its caller overrides, so for a setting it is no error. */
    for (guint i = 0; i < line->settings->len && !g_str_equal(flag.name, SETTING_PROPERTY); i++)
        if (g_str_has_prefix(line->settings->pdata[i], arena_join(line->arena, flag.name, "=")))
            output_remark("warning: --%s is given twice, and the last one counts", flag.name);
    if (common_switch)
        *common_switch = true;
    else
        g_ptr_array_add(line->settings,
                        arena_printf(line->arena, "%s=%s", flag.name, flag.value ?: "true"));
    return true;
}

/* Flags are taken after all words are sorted, since one may come before its command. */
static bool parse(struct command_line *line, char **argv, GError **error)
{
    g_autoptr(GArray) flags = g_array_new(false, false, sizeof(struct flag));
    if (!sort_words(line, argv, flags, error))
        return false;
    for (guint i = 0; i < flags->len; i++)
        if (!take_flag(line, g_array_index(flags, struct flag, i), error))
            return false;
    return true;
}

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
    if (all)
        puts("\nA secret can come from a file: add -file to its name, as in --secret-key-file.");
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

static bool run_or_explain(const struct command_line *line, GError **error)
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
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_null_terminated(1, NULL, true);
    g_autoptr(GPtrArray) settings = g_ptr_array_new_null_terminated(1, NULL, true);
    g_autoptr(GPtrArray) taken = g_ptr_array_new();
    struct command_line line = {arena, root, root->name, options, arguments, settings, taken};
    if (parse(&line, argv, &error) && run_or_explain(&line, &error) && output_finish(&error))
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
