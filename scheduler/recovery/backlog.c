#include "scheduler/recovery/backlog.h"

#include "runtime/reader.h"
#include "scheduler/store/txn.h"

enum { ASK_EVERY_US = 3 * 1000 * 1000 };

void backlog_clear(struct backlog *backlog)
{
    g_clear_pointer(&backlog->ends, g_free);
}

char *backlog_ends(const struct settings *settings, GError **error)
{
    g_autoptr(Reader) reader = reader_new(settings, TOPIC_EVENTS, error);
    if (!reader)
        return NULL;
    g_autoptr(GString) ends = g_string_new(NULL);
    for (int partition = 0; partition < reader_partition_count(reader); partition++) {
        int64_t low = 0, high = 0;
        if (!reader_bounds(reader, partition, &low, &high, error))
            return NULL;
        if (high > low)
            g_string_append_printf(ends, "%d:%" G_GINT64_FORMAT " ", partition, high);
    }
    return g_string_free(g_steal_pointer(&ends), false);
}

static bool has_reached(Store *store, unsigned shard, const char *ends, GError **error)
{
    g_autoptr(Txn) txn = txn_new(store, shard, TXN_PLAIN);
    g_auto(GStrv) parts = g_strsplit_set(ends, ": ", -1);
    bool reached = true;
    for (char **part = parts; part[0] && part[1]; part += 2)
        txn_row(txn, KIND_POSITION, part[0]);
    for (char **part = parts; part[0] && part[1]; part += 2) {
        const Position *position = txn_get(txn, txn_row(txn, KIND_POSITION, part[0]));
        reached &= position && position->offset >= g_ascii_strtoll(part[1], NULL, 10);
    }
    return txn_fetch(txn, error) && reached;
}

bool backlog_has_reached(struct backlog *backlog, Store *store, unsigned shard, const char *ends,
                         GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    if (has_reached(store, shard, ends, error)) {
        backlog->ask_us = 0;
        return true;
    }
    if (!backlog->ask_us)
        backlog->ask_us = now_us + ASK_EVERY_US;
    if (*error || now_us < backlog->ask_us)
        return false;
    /* Those offsets never come if the topic was re-created, so its present ends count too. */
    backlog->ask_us = now_us + ASK_EVERY_US;
    g_autofree char *present = backlog_ends(store->settings, error);
    return present && has_reached(store, shard, present, error);
}

bool backlog_is_past(struct backlog *backlog, Store *store, unsigned shard, int64_t time_ms,
                     GError **error)
{
    if (time_ms < backlog->applied_ms)
        return true;
    if (!backlog->ends) {
        backlog->noted_ms = store_now_ms(store, shard);
        backlog->ends = backlog_ends(store->settings, error);
    }
    if (backlog->ends && backlog_has_reached(backlog, store, shard, backlog->ends, error)) {
        backlog->applied_ms = backlog->noted_ms;
        backlog_clear(backlog);
    }
    return time_ms < backlog->applied_ms;
}
