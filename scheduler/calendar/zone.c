/* Zones are loaded once and never freed or changed, so a look-up takes no lock. */
#include "scheduler/calendar/zone.h"

#include "runtime/text.h"
#include "scheduler/calendar/days.h"
#include "scheduler/calendar/scan.h"
#include "scheduler/calendar/tzif.h"

#include <fts.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum { FIXED_MAX_MINUTES = 18 * 60 };

struct zone {
    const char *name;
    bool fixed;
    size_t period_count;
    struct period periods[];
};

struct tzdb_entry {
    char *name;
    _Atomic(const struct zone *) zone; /* NULL until it is first asked for */
};

/* The tz database's folder as it was at one moment: $TZDIR, or /usr/share/zoneinfo. */
struct tzdb {
    char *folder;
    GHashTable *entries; /* by name, in any letter case */
    unsigned version;
    uint64_t stamp; /* changes when any zone's file does */
};

static GMutex loading;
static _Atomic(struct tzdb *) current;
static GSList *replaced; /* earlier databases, whose zones may still be in use */
static _Atomic(const struct zone *) fixed_zones[2 * FIXED_MAX_MINUTES + 1];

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

/* Lists the zones, without reading them. A missing folder has none. */
static struct tzdb *tzdb_scan(void)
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

static void tzdb_free(struct tzdb *database)
{
    g_hash_table_unref(database->entries);
    g_free(database->folder);
    g_free(database);
}

/* Abbreviations and Windows' names that mean one zone. CST, IST and BST each mean several. */
static const char *const other_names[][2] = {
    {"PST", "America/Los_Angeles"},
    {"PDT", "America/Los_Angeles"},
    {"MDT", "America/Denver"},
    {"EDT", "America/New_York"},
    {"JST", "Asia/Tokyo"},
    {"Pacific Standard Time", "America/Los_Angeles"},
    {"Mountain Standard Time", "America/Denver"},
    {"Central Standard Time", "America/Chicago"},
    {"Eastern Standard Time", "America/New_York"},
    {"GMT Standard Time", "Europe/London"},
    {"W. Europe Standard Time", "Europe/Berlin"},
    {"Romance Standard Time", "Europe/Paris"},
    {"India Standard Time", "Asia/Kolkata"},
    {"China Standard Time", "Asia/Shanghai"},
    {"Tokyo Standard Time", "Asia/Tokyo"},
    {"AUS Eastern Standard Time", "Australia/Sydney"},
};

/* People often give the city alone. Otherwise only a name with a region is taken for a slip of the
 * hand: PST is one letter from EST, and three hours. */
static char *suggest_name(const struct tzdb *database, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(other_names); i++)
        if (g_ascii_strcasecmp(name, other_names[i][0]) == 0)
            return text_suggest(other_names[i][1], &other_names[i][1], 1);
    guint count = 0;
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(database->entries, &count);
    g_autofree char *city = g_strdelimit(g_strdup(name), " ", '_');
    for (guint i = 0; i < count; i++) {
        const char *slash = strrchr(names[i], '/');
        if (slash && g_ascii_strcasecmp(slash + 1, city) == 0)
            return text_suggest(names[i], &names[i], 1);
    }
    return text_suggest(name, names,
                        strchr(name, '/') && !strpbrk(name, "+0123456789") ? count : 0);
}

static struct tzdb_entry *tzdb_find(const struct tzdb *database, const char *name, GError **error)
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

static const struct tzdb *database_get(void)
{
    if (!current) {
        g_mutex_lock(&loading);
        if (!current)
            current = tzdb_scan();
        g_mutex_unlock(&loading);
    }
    return current;
}

unsigned zone_database_version(void)
{
    return database_get()->version;
}

bool zone_database_refresh(void)
{
    database_get();
    g_mutex_lock(&loading);
    struct tzdb *found = tzdb_scan();
    /* An empty folder is one that is being replaced. */
    bool changed = found->stamp != current->stamp && g_hash_table_size(found->entries) > 0;
    if (changed)
        replaced = g_slist_prepend(replaced, atomic_exchange(&current, found));
    else
        tzdb_free(found);
    g_mutex_unlock(&loading);
    return changed;
}

/* Puts a new zone in `place`, unless another thread was first. */
static const struct zone *zone_publish(_Atomic(const struct zone *) *place, const char *name,
                                       bool fixed, const struct period *periods, size_t count)
{
    struct zone *zone = g_malloc(sizeof *zone + count * sizeof *periods);
    *zone = (struct zone){g_intern_string(name), fixed, count};
    memcpy(zone->periods, periods, count * sizeof *periods);
    const struct zone *none = NULL;
    if (!atomic_compare_exchange_strong(place, &none, zone))
        g_free(zone);
    return *place;
}

static const struct zone *zone_load(const char *folder, struct tzdb_entry *entry, GError **error)
{
    g_autofree char *path = g_build_filename(folder, entry->name, NULL);
    g_autofree char *bytes = NULL;
    g_autoptr(GError) cause = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &bytes, &size, &cause)) {
        fail(error, ERROR_UNAVAILABLE, "%s", cause->message);
        return NULL;
    }
    g_autoptr(GArray) table = tzif_read(bytes, size);
    if (!table) {
        fail(error, ERROR_FAILED, "%s is damaged, or counts leap seconds", path);
        return NULL;
    }
    /* Etc/GMT+5 and EST are offsets under a name. */
    const struct period *periods = &g_array_index(table, struct period, 0);
    bool fixed =
        table->len == 1 && periods->offset_s != 0 &&
        (g_str_has_prefix(entry->name, "Etc/") || strcmp(entry->name, periods->abbreviation) == 0);
    return zone_publish(&entry->zone, entry->name, fixed, periods, table->len);
}

/* 5, 05, 05:30 or 0530. */
static bool parse_minutes(const char *text, int *minutes)
{
    const char *rest = text;
    int hour = 0, minute = 0;
    if (!scan_number(&rest, 9999, &hour))
        return false;
    if (rest - text == 4) {
        minute = hour % 100;
        hour /= 100;
    } else if (scan_char(&rest, ':') && (strlen(rest) != 2 || !scan_number(&rest, 99, &minute))) {
        return false;
    }
    *minutes = hour * 60 + minute;
    return *rest == '\0' && minute < 60 && *minutes <= FIXED_MAX_MINUTES;
}

static const struct zone *zone_find_fixed(const char *text, GError **error)
{
    int minutes = 0;
    if (!parse_minutes(text + 1, &minutes)) {
        fail(error, ERROR_INVALID, "a fixed offset is written like -05:00, and is at most 18:00");
        return NULL;
    }
    int east = text[0] == '-' ? -minutes : minutes;
    _Atomic(const struct zone *) *place = &fixed_zones[FIXED_MAX_MINUTES + east];
    if (*place)
        return *place;
    struct period period = {INT64_MIN, east * 60};
    g_snprintf(period.abbreviation, sizeof period.abbreviation, "%c%02d:%02d", east < 0 ? '-' : '+',
               minutes / 60, minutes % 60);
    return zone_publish(place, period.abbreviation, true, &period, 1);
}

const struct zone *zone_find(const char *name, GError **error)
{
    /* GMT+2 is two hours east, as people mean it. Only the database's Etc/GMT+2 is west. */
    const char *offset = name;
    if (scan_word(&offset, "UTC") || scan_word(&offset, "GMT"))
        scan_spaces(&offset);
    if ((*offset == '+' || *offset == '-') && (offset == name || strcmp(offset + 1, "0") != 0))
        return zone_find_fixed(offset, error);
    const struct tzdb *database = database_get();
    struct tzdb_entry *entry = tzdb_find(database, name, error);
    if (!entry)
        return NULL;
    return entry->zone ? entry->zone : zone_load(database->folder, entry, error);
}

const char *zone_name(const struct zone *zone)
{
    return zone->name;
}

bool zone_is_fixed(const struct zone *zone)
{
    return zone->fixed;
}

static const struct period *period_at(const struct zone *zone, int64_t instant_s)
{
    const struct period *period = zone->periods;
    for (size_t count = zone->period_count; count > 1; count -= count / 2)
        if (period[count / 2].start_s <= instant_s)
            period += count / 2;
    return period;
}

static bool period_is_last(const struct zone *zone, const struct period *period)
{
    return period == &zone->periods[zone->period_count - 1];
}

int64_t zone_clock_s(const struct zone *zone, int64_t instant_ms)
{
    int64_t instant_s = floor_divide(instant_ms, 1000);
    return instant_s + period_at(zone, instant_s)->offset_s;
}

int64_t zone_instant_ms(const struct zone *zone, int64_t clock_s)
{
    const struct period *period = period_at(zone, clock_s - OFFSET_MAX_S);
    while (!period_is_last(zone, period) && clock_s - period->offset_s >= period[1].start_s)
        period++;
    return MAX(clock_s - period->offset_s, period->start_s) * 1000;
}

int64_t zone_next_change_ms(const struct zone *zone, int64_t instant_ms)
{
    const struct period *period = period_at(zone, floor_divide(instant_ms, 1000));
    return period_is_last(zone, period) ? INT64_MAX : period[1].start_s * 1000;
}

bool zone_parse_time(const struct zone *zone, const char *text, int64_t *instant_ms, GError **error)
{
    struct moment moment;
    if (!moment_parse(text, &moment, error))
        return false;
    if (moment.has_offset)
        *instant_ms = moment.clock_ms - (int64_t)moment.offset_s * 1000;
    else
        *instant_ms = zone_instant_ms(zone, moment.clock_ms / 1000) + moment.clock_ms % 1000;
    return true;
}

char *zone_format(const struct zone *zone, int64_t instant_ms)
{
    int64_t clock_s = zone_clock_s(zone, instant_ms);
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%.3s ", weekday_names[weekday_of(day_of(clock_s))]);
    day_append(out, day_of(clock_s));
    g_string_append_c(out, ' ');
    time_append(out, clock_s);
    g_string_append_printf(out, " %s",
                           period_at(zone, floor_divide(instant_ms, 1000))->abbreviation);
    return g_string_free(out, false);
}
