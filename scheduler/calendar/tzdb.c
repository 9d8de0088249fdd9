#include "scheduler/calendar/tzdb.h"

#include "runtime/text.h"
#include "scheduler/calendar/scan.h"

#include <fts.h>
#include <sys/stat.h>

static guint name_hash(gconstpointer name)
{
    guint hash = 5381;
    for (const unsigned char *letter = name; *letter; letter++)
        hash = hash * 33 + (*letter | 0x20U);
    return hash;
}

static gboolean name_equal(gconstpointer a, gconstpointer b)
{
    return strcmp(a, b) == 0 || g_ascii_strcasecmp(a, b) == 0;
}

/* Beside its zones the folder holds tables, copies (posix, right) and the machine's localtime. */
static bool is_part_of_a_name(const char *file)
{
    return g_ascii_isupper(file[0]) && !strchr(file, '.') && strcmp(file, "Factory") != 0 &&
           strcmp(file, "SECURITY") != 0;
}

static void add_entry(struct tzdb *database, const char *name, const struct stat *file)
{
    struct tzdb_entry *entry = g_new0(struct tzdb_entry, 1);
    entry->name = g_strdup(name);
    g_hash_table_replace(database->entries, entry->name, entry);
    /* A sum, as the order of a folder's files means nothing. */
    database->stamp += (g_str_hash(name) | 1U) *
                       (file->st_ino + file->st_size + (uint64_t)file->st_mtim.tv_sec * 1000000000 +
                        file->st_mtim.tv_nsec);
}

static void add_entries(struct tzdb *database)
{
    FTS *walk = fts_open((char *[]){database->folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return;
    for (FTSENT *file = fts_read(walk); file; file = fts_read(walk)) {
        if (file->fts_level == FTS_ROOTLEVEL)
            continue;
        if (!is_part_of_a_name(file->fts_name))
            fts_set(walk, file, FTS_SKIP);
        else if (file->fts_info == FTS_F)
            add_entry(database, file->fts_path + strlen(database->folder) + 1, file->fts_statp);
    }
    fts_close(walk);
}

/* 2026f is 2026006. After z, releases go on with za. */
static unsigned read_version(const char *folder, const char *file, const char *prefix)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    g_autofree char *contents = NULL;
    if (!g_file_get_contents(path, &contents, NULL, NULL))
        return 0;
    const char *text = contents;
    int year = 0;
    if (!scan_word(&text, prefix) || !scan_number(&text, 9999, &year))
        return 0;
    unsigned version = year * 1000;
    for (; g_ascii_islower(*text); text++)
        version += *text - 'a' + 1;
    return version;
}

struct tzdb *tzdb_scan(void)
{
    const char *folder = g_getenv("TZDIR");
    struct tzdb *database = g_new0(struct tzdb, 1);
    database->folder =
        g_canonicalize_filename(folder && *folder ? folder : "/usr/share/zoneinfo", NULL);
    database->entries = g_hash_table_new_full(name_hash, name_equal, g_free, g_free);
    database->version = read_version(database->folder, "tzdata.zi", "# version ");
    if (database->version == 0)
        database->version = read_version(database->folder, "+VERSION", "");
    database->stamp = database->version;
    add_entries(database);
    return database;
}

void tzdb_free(struct tzdb *database)
{
    g_hash_table_unref(database->entries);
    g_free(database->folder);
    g_free(database);
}

/* People often give the city alone. */
static char *suggest_name(const struct tzdb *database, const char *name)
{
    guint count = 0;
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(database->entries, &count);
    g_autofree char *city = g_strdelimit(g_strdup(name), " ", '_');
    for (guint i = 0; i < count; i++) {
        const char *slash = strrchr(names[i], '/');
        if (slash && g_ascii_strcasecmp(slash + 1, city) == 0)
            return text_suggest(names[i], &names[i], 1);
    }
    return text_suggest(name, names, count);
}

struct tzdb_entry *tzdb_find(const struct tzdb *database, const char *name, GError **error)
{
    struct tzdb_entry *entry = g_hash_table_lookup(database->entries, name);
    if (entry)
        return entry;
    if (g_hash_table_size(database->entries) == 0) {
        fail(error, ERROR_FAILED, "%s holds no time zones: install tzdata, or set TZDIR",
             database->folder);
        return NULL;
    }
    g_autofree char *shown = text_excerpt(name);
    g_autofree char *hint = suggest_name(database, name);
    fail(error, ERROR_INVALID, "\"%s\" is not a time zone%s", shown,
         *hint ? hint : "; give a name such as America/New_York, or an offset such as -05:00");
    return NULL;
}
