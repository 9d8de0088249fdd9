/* Applies the defaults, the file, the environment and the flags, each over the one before. A bad
 * value is an error even where a later source would replace it. */
#include "cli/settings.h"

#include "cli/duration.h"
#include "runtime/kafka.h"
#include "runtime/log.h"
#include "runtime/text.h"

#include <string.h>

#define VARIABLE_PREFIX "RONDO_"
#define PROPERTY_PREFIX "RONDO_X_"

struct loader {
    Arena *arena;
    struct settings *settings;
    GPtrArray *properties;
};

static char *key_of(const char *name)
{
    return g_strdelimit(g_strdup(name), "-", '_');
}

static char *variable_of(const char *name)
{
    g_autofree char *key = key_of(name);
    g_autofree char *upper = g_ascii_strup(key, -1);
    return g_strconcat(VARIABLE_PREFIX, upper, NULL);
}

/* By a key or a variable. */
static const struct setting *find_spelled(const char *spelling)
{
    g_autofree char *name = g_strdelimit(g_ascii_strdown(spelling, -1), "_", '-');
    return setting_find(g_str_has_prefix(name, "rondo-") ? name + strlen("rondo-") : name);
}

static bool names_file(const char *spelling)
{
    const struct setting *setting = find_spelled(spelling);
    return setting && setting->secret &&
           g_regex_match_simple("file$", spelling, G_REGEX_CASELESS, 0);
}

static char *suggest(const char *word, char *(*spell)(const char *name))
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const struct setting *setting = settings_table; setting->name; setting++)
        g_ptr_array_add(names, spell(setting->name));
    return text_suggest(word, (const char *const *)names->pdata, names->len);
}

static char *name_in(const char *pair)
{
    return g_strndup(pair, strcspn(pair, "="));
}

static const char *value_in(const char *pair)
{
    const char *sign = strchr(pair, '=');
    return sign ? sign + 1 : "";
}

/* Lines become words, so a file can hold the old and the new secret during a rotation. */
static char *read_secret(Arena *arena, const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    char *text = text_read_file(arena, path, &cause);
    if (text && g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    if (text && *g_strstrip(text))
        return g_strdelimit(text, "\r\n", ' ');
    /* Someone may have put the secret itself here, so only what is plainly a path is quoted. */
    g_autoptr(GString) message = g_string_new(text ? "the file is empty" : cause->message);
    if (!strchr("/.", *path))
        g_string_replace(message, path, "the file", 1);
    fail(error, ERROR_USAGE, "%s", message->str);
    return NULL;
}

static bool add_property(struct loader *loader, const char *name, const char *value, GError **error)
{
    if (g_str_has_suffix(name, ".file")) {
        name = arena_strndup(loader->arena, name, strlen(name) - strlen(".file"));
        value = read_secret(loader->arena, value, error);
        if (!value)
            return false;
    }
    if (!kafka_check_property(name, value, error))
        return false;
    g_ptr_array_add(loader->properties, arena_printf(loader->arena, "%s=%s", name, value));
    return true;
}

/* An empty value counts as not given, which is how Compose and Helm leave one out. */
static bool apply(struct loader *loader, const char *spelling, const char *value, GError **error)
{
    const struct setting *setting = find_spelled(spelling);
    char *text = g_strstrip(arena_strdup(loader->arena, value));
    if (!*text)
        return true;
    if (names_file(spelling))
        text = read_secret(loader->arena, text, error);
    if (!text)
        return false;
    if (setting->parse)
        return setting->parse(setting, text, (char *)loader->settings + setting->offset, error);
    if (!strchr(text, '='))
        return fail(error, ERROR_USAGE, "must be name=value");
    g_autofree char *name = name_in(text);
    return add_property(loader, name, value_in(text), error);
}

static bool check_section(const char *section, GError **error)
{
    static const char *const sections[] = {"rondo", "kafka", NULL};
    if (g_strv_contains(sections, section))
        return true;
    g_autofree char *hint = text_suggest(section, sections, 2);
    return fail(error, ERROR_USAGE, "the sections are [rondo] and [kafka], not [%s]%s", section,
                hint);
}

static bool check_repeat(GHashTable *seen, const char *name, const struct ini_entry *entry,
                         GError **error)
{
    const struct ini_entry *earlier = g_hash_table_lookup(seen, name);
    if (earlier && !g_str_equal(earlier->value, entry->value))
        return fail(error, ERROR_USAGE, "%s has another value at %s", entry->key, earlier->origin);
    g_hash_table_insert(seen, (void *)name, (void *)entry);
    return true;
}

static bool apply_entry(struct loader *loader, const struct ini_entry *entry, GHashTable *seen,
                        GError **error)
{
    if (!entry->key)
        return check_section(entry->section, error);
    if (g_str_equal(entry->section, "kafka"))
        return check_repeat(seen, entry->key, entry, error) &&
               add_property(loader, entry->key, entry->value, error);

    const struct setting *setting = find_spelled(entry->key);
    if (!setting) {
        g_autofree char *hint = suggest(entry->key, key_of);
        bool is_property = !*hint && strchr(entry->key, '.');
        return fail(error, ERROR_USAGE, "unknown setting \"%s\"%s", entry->key,
                    is_property ? "; Kafka properties go under [kafka]" : hint);
    }
    if (g_str_equal(setting->name, "config"))
        return fail(error, ERROR_USAGE, "a file of settings cannot name another");
    if (setting->parse && !check_repeat(seen, setting->name, entry, error))
        return false;
    if (apply(loader, entry->key, entry->value, error))
        return true;
    g_prefix_error(error, "%s: ", entry->key);
    return false;
}

static bool apply_file(struct loader *loader, const char *path, GError **error)
{
    g_autoptr(GArray) entries = ini_read(loader->arena, path, error);
    if (!entries)
        return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < entries->len; i++) {
        const struct ini_entry *entry = &g_array_index(entries, struct ini_entry, i);
        if (!apply_entry(loader, entry, seen, error)) {
            g_prefix_error(error, "%s: ", entry->origin);
            return false;
        }
    }
    return true;
}

static bool apply_variable(struct loader *loader, const char *name, const char *value,
                           GError **error)
{
    if (g_str_has_prefix(name, PROPERTY_PREFIX)) {
        g_autofree char *property = g_ascii_strdown(name + strlen(PROPERTY_PREFIX), -1);
        return !*value || add_property(loader, g_strdelimit(property, "_", '.'), value, error);
    }
    return !find_spelled(name) || apply(loader, name, value, error);
}

static bool apply_environment(struct loader *loader, char **environment, GError **error)
{
    for (char **pair = environment; *pair; pair++) {
        g_autofree char *name = name_in(*pair);
        if (!g_str_has_prefix(name, VARIABLE_PREFIX))
            continue;
        g_autofree char *file = g_strconcat(name, "_FILE", NULL);
        if (*value_in(*pair) && *or_empty(g_environ_getenv(environment, file)))
            return fail(error, ERROR_USAGE, "%s and %s are both set: keep one", name, file);
        if (!apply_variable(loader, name, value_in(*pair), error)) {
            g_prefix_error(error, "%s: ", name);
            return false;
        }
    }
    return true;
}

static bool apply_flags(struct loader *loader, char **flags, GError **error)
{
    for (char **pair = flags; *pair; pair++) {
        g_autofree char *name = name_in(*pair);
        if (!apply(loader, name, value_in(*pair), error)) {
            g_prefix_error(error, "--%s: ", name);
            return false;
        }
    }
    return true;
}

static bool apply_defaults(struct loader *loader, GError **error)
{
    for (const struct setting *setting = settings_table; setting->name; setting++)
        if (setting->fallback && !apply(loader, setting->name, setting->fallback, error))
            return false;
    return true;
}

static bool settle_grace(Arena *arena, struct settings *settings, GError **error)
{
    if (settings->missed_grace_ms == 0)
        settings->missed_grace_ms = 2 * settings->worker_interval_ms;
    return settings->missed_grace_ms >= settings->worker_interval_ms ||
           fail(error, ERROR_USAGE, "missed_grace (%s) must be at least worker_interval (%s)",
                duration_format(arena, settings->missed_grace_ms),
                duration_format(arena, settings->worker_interval_ms));
}

static bool check_pairs(const struct settings *settings, GError **error)
{
    if (settings->kafka_token_file && settings->kafka_token_command)
        return fail(error, ERROR_USAGE,
                    "kafka_token_file and kafka_token_command are both set: keep one");
    return !settings->tls_cert_file == !settings->tls_key_file ||
           fail(error, ERROR_USAGE, "tls_cert_file and tls_key_file go together");
}

struct settings *settings_load(Arena *arena, char **flags, char **environment, GError **error)
{
    g_autoptr(GPtrArray) properties = g_ptr_array_new();
    struct loader loader = {arena, ARENA_NEW(arena, struct settings, {0}), properties};
    const char *path =
        g_environ_getenv(flags, "config") ?: g_environ_getenv(environment, "RONDO_CONFIG");
    if (!apply_defaults(&loader, error))
        return NULL;
    const char *default_listen = loader.settings->listen;
    if ((path && *path && !apply_file(&loader, path, error)) ||
        !apply_environment(&loader, environment, error) || !apply_flags(&loader, flags, error) ||
        !settle_grace(arena, loader.settings, error) || !check_pairs(loader.settings, error))
        return NULL;
    loader.settings->listen_is_default = loader.settings->listen == default_listen;
    g_ptr_array_add(properties, NULL);
    loader.settings->kafka_properties =
        arena_memdup(arena, properties->pdata, properties->len * sizeof(char *));
    return loader.settings;
}

/* The tests' own variables, and those that Kubernetes makes for services named rondo or rondo-*. */
static bool is_foreign(const char *name)
{
    return g_regex_match_simple("^RONDO_(BINARY$|TEST_|(.*_)?(PORT($|_[0-9])|SERVICE_(HOST|PORT)))",
                                name, G_REGEX_RAW, 0);
}

void settings_warn_of_unknown(char **environment)
{
    for (char **pair = environment; *pair; pair++) {
        g_autofree char *name = name_in(*pair);
        if (!g_str_has_prefix(name, VARIABLE_PREFIX) || g_str_has_prefix(name, PROPERTY_PREFIX) ||
            find_spelled(name) || is_foreign(name))
            continue;
        g_autofree char *hint = suggest(name, variable_of);
        log_warning("%s is no setting, and is ignored%s", name, hint);
    }
}
