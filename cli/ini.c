/* INI files as people save them. GKeyFile will not do: it knows no line numbers, and refuses a
 * byte order mark and keys outside a section. */
#include "cli/settings.h"

#include "runtime/text.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

/* Text that was pasted or joined brings no-break spaces and byte order marks. */
static char *trim(char *text)
{
    while (g_str_has_prefix(text = text_trim(text), BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    return text;
}

static bool is_blank(char *text)
{
    text = trim(text);
    return !*text || *text == '#' || *text == ';';
}

static const char *lower_case(Arena *arena, const char *text)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return arena_strdup(arena, lower);
}

/* A comment starts after a space, so that a password or a URL may hold # and ;. */
static char *cut_comment(char *text)
{
    for (char *at = text; *at; at++) {
        if (g_ascii_isspace(*at) && (at[1] == '#' || at[1] == ';')) {
            *at = '\0';
            break;
        }
    }
    return trim(text);
}

static const char *read_value(char *text, GError **error)
{
    char *value = trim(text);
    if (g_str_has_prefix(value, "“") || g_str_has_prefix(value, "‘")) {
        fail(error, ERROR_USAGE, "the value is in curly quotes: use straight ones, or none");
        return NULL;
    }
    if (*value != '"' && *value != '\'')
        return cut_comment(text);
    char *end = strchr(value + 1, *value);
    if (!end || !is_blank(end + 1)) {
        fail(error, ERROR_USAGE, "the value starts with a quote, but does not end with it");
        return NULL;
    }
    *end = '\0';
    return value + 1;
}

static bool read_heading(Arena *arena, char *line, struct ini_entry *entry, GError **error)
{
    char *end = strchr(line, ']');
    if (!end || !is_blank(end + 1))
        return fail(error, ERROR_USAGE, "expected [section]");
    *end = '\0';
    entry->section = lower_case(arena, trim(line + 1));
    return true;
}

static bool read_pair(Arena *arena, char *line, struct ini_entry *entry, GError **error)
{
    char *sign = line + strcspn(line, "=:");
    bool has_sign = *sign != '\0';
    *sign = '\0';
    const char *key = trim(line);
    if (!has_sign || !*key || key[strspn(key, NAME_CHARACTERS)])
        return fail(error, ERROR_USAGE, "expected key = value");
    const char *value = read_value(sign + 1, error);
    if (!value)
        return false;
    entry->key = lower_case(arena, key);
    entry->value = arena_strdup(arena, value);
    return true;
}

/* Cuts the next line off `*rest`, whichever way it ends. */
static char *take_line(char **rest)
{
    char *line = *rest;
    char *end = line + strcspn(line, "\r\n");
    *rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return trim(line);
}

GArray *ini_read(Arena *arena, const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    char *rest = text_read_file(arena, path, &cause);
    if (!rest) {
        fail(error, ERROR_USAGE, "%s", cause->message);
        return NULL;
    }
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct ini_entry));
    const char *section = "";
    for (int number = 1; *rest; number++) {
        char *line = take_line(&rest);
        if (is_blank(line))
            continue;
        struct ini_entry entry = {arena_printf(arena, "%s line %d", path, number), section};
        if (!(*line == '[' ? read_heading : read_pair)(arena, line, &entry, error)) {
            g_prefix_error(error, "%s: ", entry.origin);
            return NULL;
        }
        section = entry.section;
        g_array_append_val(entries, entry);
    }
    return g_steal_pointer(&entries);
}
