/* GOption knows no subcommands, suggests no names, and quotes a mistyped option with its value,
 * which may be a secret. So the words are sorted here, and GOption gets only what it will accept.
 */
#include "cli/command_line.h"

#include "cli/settings.h"
#include "runtime/text.h"

#include <string.h>

struct flag {
    const char *name;  /* without dashes */
    const char *value; /* or NULL */
};

static const GOptionEntry *find_entry(const GOptionEntry *entry, const char *name)
{
    for (; entry && entry->long_name; entry++)
        if (g_str_equal(entry->long_name, name))
            return entry;
    return NULL;
}

const GOptionEntry *command_line_option(const struct command_line *line, const char *name)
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

static struct flag split_flag(Arena *arena, const char *word)
{
    if (word[1] == 'X')
        return (struct flag){SETTING_PROPERTY, word[2] ? word + 2 : NULL};
    if (g_str_equal(word, "-h"))
        return (struct flag){"help", NULL};
    const char *name = word + (word[1] == '-' ? 2 : 1);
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

static bool store_option(Arena *arena, const GOptionEntry *entry, const char *value,
                         GPtrArray *words, GError **error)
{
    if (entry->arg == G_OPTION_ARG_INT) {
        /* GOption would read 010 as octal. */
        guint64 number;
        if (!g_ascii_string_to_unsigned(value, 10, 0, G_MAXINT, &number, NULL))
            return fail(error, ERROR_USAGE, "--%s takes a whole number from 0 to %d, not \"%s\"",
                        entry->long_name, G_MAXINT, value);
        value = arena_printf(arena, "%d", (int)number);
    }
    g_ptr_array_add(
        words, arena_printf(arena, "--%s%s%s", entry->long_name, value ? "=" : "", value ?: ""));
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

static bool take_flag(struct command_line *line, struct flag flag, GPtrArray *words, GError **error)
{
    const GOptionEntry *entry = command_line_option(line, flag.name);
    bool *frame_switch = find_switch(line, flag.name);
    if (!entry && !frame_switch && !setting_find(flag.name))
        return fail_unknown_option(line, flag.name, error);

    bool wants_value = takes_value(line, flag.name);
    if (wants_value && !flag.value)
        return fail(error, ERROR_USAGE, "--%s needs a value", flag.name);
    /* --prefix "$UNSET" must not fall back on another deployment. */
    if (!entry && flag.value && !*flag.value)
        return fail(error, ERROR_USAGE, "--%s is empty", flag.name);
    if (!wants_value && flag.value && (entry || frame_switch))
        return fail(error, ERROR_USAGE, "--%s takes no value", flag.name);

    if (entry)
        return store_option(line->arena, entry, flag.value, words, error);
    if (frame_switch)
        *frame_switch = true;
    else
        g_ptr_array_add(line->settings,
                        arena_printf(line->arena, "%s=%s", flag.name, flag.value ?: "true"));
    return true;
}

static bool store_options(const struct command_line *line, GPtrArray *words, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    for (guint i = 0; i < line->options->len; i++) {
        GOptionEntry entries[2] = {*(const GOptionEntry *)line->options->pdata[i]};
        g_option_context_add_main_entries(context, entries, NULL);
    }
    int count = (int)words->len;
    char **argv = (char **)words->pdata;
    g_autoptr(GError) cause = NULL;
    return g_option_context_parse(context, &count, &argv, &cause) ||
           fail(error, ERROR_USAGE, "%s", cause->message);
}

bool command_line_parse(struct command_line *line, const struct command *root, char **argv,
                        GError **error)
{
    *line = (struct command_line){
        .arena = arena_new(),
        .command = root,
        .path = root->name,
        .options = g_ptr_array_new(),
        .arguments = g_ptr_array_new_null_terminated(1, NULL, true),
        .settings = g_ptr_array_new_null_terminated(1, NULL, true),
    };
    g_autoptr(GArray) flags = g_array_new(false, false, sizeof(struct flag));
    if (!sort_words(line, argv, flags, error))
        return false;

    g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(1, NULL, true);
    g_ptr_array_add(words, (void *)root->name);
    for (guint i = 0; i < flags->len; i++)
        if (!take_flag(line, g_array_index(flags, struct flag, i), words, error))
            return false;
    return store_options(line, words, error);
}

void command_line_clear(struct command_line *line)
{
    g_ptr_array_unref(line->options);
    g_ptr_array_unref(line->arguments);
    g_ptr_array_unref(line->settings);
    arena_free(line->arena);
}
