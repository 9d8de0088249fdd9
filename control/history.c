#include "control/view.h"
#include "ledger/ledger.h"
#include "proto/codec.h"
#include "runtime/reader.h"
#include "runtime/stop.h"
#include "scheduler/store/context.h"

enum { READ_WAIT_MS = 200, SITE_READ_S = 20 };

static HistoryEntry *entry_of(Arena *arena, enum topic topic, void *message)
{
    HistoryEntry *entry = ARENA_NEW(arena, HistoryEntry, HISTORY_ENTRY__INIT);
    if (topic == TOPIC_ATTEMPTS) {
        entry->entry_case = HISTORY_ENTRY__ENTRY_ATTEMPT;
        entry->attempt = message;
    } else {
        entry->entry_case = HISTORY_ENTRY__ENTRY_CHANGE;
        entry->change = message;
    }
    return entry;
}

static bool is_start(const HistoryEntry *entry)
{
    return entry->entry_case == HISTORY_ENTRY__ENTRY_CHANGE &&
           (entry->change->cause == CAUSE_SUBMITTED || entry->change->action == ACTION_KIND_START);
}

/* To save memory, a start by submission is kept in the record, and not as an entry. */
static void add_start(Arena *arena, const struct name *name, const Series *series, History *history)
{
    Change *start = ARENA_NEW(arena, Change, CHANGE__INIT);
    start->series = name->text;
    start->site = name->site;
    start->time = series->started_ms;
    start->cause = CAUSE_SUBMITTED;
    start->target = series->first_target_ms;
    start->status = history->n_entries ? STATUS_ACTIVE : series->status;

    ARENA_APPEND(arena, history, entries, NULL);
    memmove(history->entries + 1, history->entries,
            (history->n_entries - 1) * sizeof *history->entries);
    history->entries[0] = entry_of(arena, TOPIC_SERIES, start);
}

/* A skip's attempt is stored just before the action that asked for it. */
static void put_skips_in_order(History *history)
{
    for (size_t i = 0; i + 1 < history->n_entries; i++) {
        HistoryEntry *entry = history->entries[i], *next = history->entries[i + 1];
        if (entry->entry_case != HISTORY_ENTRY__ENTRY_ATTEMPT ||
            entry->attempt->trigger != TRIGGER_SKIP ||
            next->entry_case != HISTORY_ENTRY__ENTRY_CHANGE ||
            next->change->action != ACTION_KIND_SKIP)
            continue;
        history->entries[i++] = next;
        history->entries[i] = entry;
    }
}

static bool begins_with_start(const History *history)
{
    return history->n_entries && is_start(history->entries[0]);
}

/* Whether Redis has every entry that followed the series' start by a submission. */
static bool lacks_only_start(const struct caller *caller, const Series *series,
                             const History *history)
{
    for (size_t i = 0; i < history->n_entries; i++)
        if (is_start(history->entries[i]))
            return false;
    /* A rebuild brings back the count of entries, but not the entries. */
    return history->n_entries >= series->history_length &&
           history->n_entries < caller_settings(caller)->history;
}

static int64_t entry_time_ms(const HistoryEntry *entry)
{
    if (entry->entry_case == HISTORY_ENTRY__ENTRY_CHANGE)
        return entry->change->time;
    return entry->attempt->started_ms + entry->attempt->duration_ms;
}

/* Within one instant a start comes first, then an action, its attempt, and what follows from it. */
static int entry_rank(const HistoryEntry *entry)
{
    if (entry->entry_case == HISTORY_ENTRY__ENTRY_ATTEMPT)
        return 2;
    if (is_start(entry))
        return 0;
    return entry->change->cause == CAUSE_ACTION ? 1 : 3;
}

static int compare_entries(const void *a, const void *b)
{
    const HistoryEntry *x = *(HistoryEntry *const *)a, *y = *(HistoryEntry *const *)b;
    int64_t difference = entry_time_ms(x) - entry_time_ms(y);
    return difference ? (difference > 0) - (difference < 0) : entry_rank(x) - entry_rank(y);
}

struct story {
    Arena *arena;
    const char *series;
    GPtrArray *entries;
    GHashTable *seen;
    int64_t until_us;
};

/* Drops repeats, since a record may be published more than once. A change that an event made is
 * known by that event, as applying it again after a rebuild gives the change a new time. */
static void story_add(struct story *story, HistoryEntry *entry)
{
    const Change *change = entry->change;
    char *key = NULL;
    if (entry->entry_case == HISTORY_ENTRY__ENTRY_ATTEMPT)
        key = entry->attempt->id;
    else if (*change->event)
        key = arena_printf(story->arena, "%d/%s", change->cause, change->event);
    else
        key = arena_printf(story->arena, "%d@%" G_GINT64_FORMAT, change->cause, change->time);
    if (g_hash_table_add(story->seen, key))
        g_ptr_array_add(story->entries, entry);
}

static bool story_read(struct story *story, const struct settings *settings, enum topic topic,
                       GError **error)
{
    size_t size = strlen(story->series);
    g_autoptr(Reader) reader = reader_new(settings, topic, error);
    if (!reader)
        return false;
    int partition = rd_kafka_msg_partitioner_murmur2(NULL, story->series, size,
                                                     reader_partition_count(reader), NULL, NULL);
    if (!reader_seek(reader, partition, RD_KAFKA_OFFSET_BEGINNING, false, error))
        return false;
    while (!reader_done(reader)) {
        g_autoptr(GError) cause = NULL;
        const rd_kafka_message_t *record = reader_next(reader, READ_WAIT_MS, &cause);
        if (cause) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        if (stop_requested())
            return fail(error, ERROR_UNAVAILABLE, "the process is stopping");
        if (g_get_monotonic_time() > story->until_us)
            return fail(error, ERROR_TOO_LARGE,
                        "the topics take more than %d s to read; the operator has no such limit",
                        SITE_READ_S);
        if (!record || record->key_len != size || memcmp(record->key, story->series, size) != 0)
            continue;
        void *message = codec_decode(
            story->arena, topic == TOPIC_ATTEMPTS ? &attempt__descriptor : &change__descriptor,
            record->payload, record->len, NULL);
        if (message)
            story_add(story, entry_of(story->arena, topic, message));
    }
    return true;
}

static bool story_read_all(struct story *story, const struct settings *settings, GError **error)
{
    if (!settings->ledger)
        return story_read(story, settings, TOPIC_SERIES, error) &&
               story_read(story, settings, TOPIC_ATTEMPTS, error);
    g_autoptr(GPtrArray) found = ledger_read_history(settings, story->arena, story->series, error);
    for (guint i = 0; found && i < found->len; i++)
        story_add(story, found->pdata[i]);
    return found != NULL;
}

/* What Redis has is added too: it may not have reached Kafka yet, or have outlived it there. */
static bool add_older(const struct caller *caller, History *history, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_sized_new(1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    struct story story = {caller->arena, history->series, entries, seen, INT64_MAX};
    if (caller->site)
        story.until_us = g_get_monotonic_time() + SITE_READ_S * G_TIME_SPAN_SECOND;
    if (!story_read_all(&story, caller_settings(caller), error))
        return false;
    for (size_t i = 0; i < history->n_entries; i++)
        story_add(&story, history->entries[i]);
    g_ptr_array_sort(entries, compare_entries);
    history->entries = arena_memdup(caller->arena, entries->pdata, entries->len * sizeof(void *));
    history->n_entries = entries->len;

    return true;
}

History *history_read(const struct caller *caller, const char *series, bool all, GError **error)
{
    struct name name;
    if (!caller_name(caller, series, &name, error))
        return NULL;
    History *history = ARENA_NEW(caller->arena, History, HISTORY__INIT);
    history->series = name.text;
    g_autoptr(Txn) txn = txn_new(caller_store(caller), shard_of(name.site), TXN_PLAIN);
    struct row *row = series_row(txn, &name);
    if (!txn_fetch(txn, error) ||
        !survey_history(caller_store(caller), caller->arena, name.site, history, error))
        return NULL;
    put_skips_in_order(history);
    const Series *record = txn_take(txn, row, caller->arena);
    if (view_is_whole(record))
        history->timezone = record->feed->schedule->timezone;
    bool knows_start = record && lacks_only_start(caller, record, history);
    if (all && !add_older(caller, history, error))
        return NULL;
    if (knows_start && !begins_with_start(history))
        add_start(caller->arena, &name, record, history);
    history->truncated = !all && !begins_with_start(history);
    if (!record && !history->n_entries)
        return caller_miss(caller, shard_of(name.site), "series", name.text, error);
    for (size_t i = 0; i < history->n_entries; i++) {
        HistoryEntry *entry = history->entries[i];
        entry->words = entry->entry_case == HISTORY_ENTRY__ENTRY_ATTEMPT
                           ? wording_attempt(caller->arena, history->timezone, entry->attempt)
                           : wording_change(caller->arena, history->timezone, entry->change);
    }
    return history;
}
