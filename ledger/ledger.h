/* The ledger: rondo.attempts and rondo.series in PostgreSQL. Nothing that a run needs is here. */
#pragma once

#include "proto/ledger.pb-c.h"
#include "proto/state.pb-c.h"
#include "runtime/arena.h"
#include "runtime/error.h"
#include "runtime/settings.h"

/* Without a ledger, ERROR_REFUSED says how to get one. */
bool ledger_check_settings(const struct settings *settings, GError **error);

/* The role. It waits out every trouble, so that it never ends the process. */
bool ledger_run(const struct settings *settings, GError **error);

/* Each query connects anew, and leaves its result in `arena`. */

/* A site's occurrences whose targets lie in a range, by target, series and id. */
struct run_range {
    const char *site;
    int64_t from_ms, before_ms;
    const char *outcome; /* the word, or "" for any */
    const Run *after;    /* the last of the page before, or NULL for the first page */
    unsigned limit;
};

/* Fills in the runs. The first page also gets the totals, and what the ledger may lack. */
bool ledger_read_runs(const struct settings *settings, Arena *arena, const struct run_range *range,
                      RunPage *page, GError **error);

/* Sentences that say why attempts since then may be missing. */
GPtrArray *ledger_read_warnings(const struct settings *settings, Arena *arena, int64_t since_ms,
                                GError **error);

/* Of HistoryEntry, in no order. */
GPtrArray *ledger_read_history(const struct settings *settings, Arena *arena, const char *series,
                               GError **error);

/* The ids of the feeds under which an entry has ever had a series. */
GPtrArray *ledger_read_feeds(const struct settings *settings, Arena *arena, const char *site,
                             const char *form, const char *entry, GError **error);
