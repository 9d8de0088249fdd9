/* A transaction on one shard: read records, change them, and commit unless one has changed.
 *
 * Reads are batched: txn_row only names a record, and the first txn_get fetches all that are named
 * by then. A failed read looks like an absent record and fails the commit, so code in between needs
 * no error handling. Members, indexes and the state topic follow from the records by themselves. */
#pragma once

#include "proto/rejection.pb-c.h"
#include "scheduler/series/series.h"
#include "scheduler/series/values.h"
#include "scheduler/store/keys.h"

typedef struct txn Txn;
struct row;

enum txn_mode {
    TXN_PLAIN,
    TXN_PACED,  /* waits while the outbox is behind: for events and jobs */
    TXN_URGENT, /* records what has already happened, so it works on a full Redis too */
};

Txn *txn_new(Store *store, unsigned shard, enum txn_mode mode);
void txn_free(Txn *txn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Txn, txn_free)

/* Rows and their messages live as long as the transaction, in this arena. */
Arena *txn_arena(Txn *txn);
Store *txn_store(Txn *txn);
unsigned txn_shard(const Txn *txn);

/* Redis's clock. It is read at the first call, and then stands still. */
int64_t txn_now_ms(Txn *txn);

/* Until when the shard may have forgotten requests, because its Redis lost data; or 0. */
int64_t txn_doubt_ms(Txn *txn);

/* Moves that time on by a millisecond, so that what follows is later than what came before. Many
 * calls in a row take it no more than a moment ahead of Redis. */
void txn_tick(Txn *txn);

/* The same clock in microseconds, higher with each call in this thread. */
int64_t txn_stamp_us(Txn *txn);

/* The record with this path: txn_row(txn, KIND_FORM, site, form). */
#define txn_row(txn, kind, ...) txn_row_of(txn, kind, (const char *const[]){__VA_ARGS__, NULL})
struct row *txn_row_of(Txn *txn, enum kind kind, const char *const *parts);

/* The same for a whole path, as the state topic has it. NULL if it names no known record. */
struct row *txn_row_at(Txn *txn, const char *path);

/* Saves reading a row, by assuming that it is still this message, or absent if NULL.
 * If it is not, the commit conflicts. A row that is already known stays as it is. */
void txn_assume(Txn *txn, struct row *row, void *message, int64_t lease_ms);
bool txn_knows(const struct row *row);

size_t txn_row_count(const Txn *txn);

/* Assumes that the rows which were named since the count was `first_row` are absent. */
void txn_assume_absent(Txn *txn, size_t first_row);

/* Fetches the rows named so far. False, with the first error, if any read has failed. */
bool txn_fetch(Txn *txn, GError **error);

/* The message, which the caller may change and put; or NULL. A record that does not decode counts
 * as absent, and txn_is_damaged says so. */
void *txn_get(Txn *txn, struct row *row);
bool txn_is_damaged(Txn *txn, struct row *row);

/* The bytes of the stored record, or 0. */
size_t txn_size(Txn *txn, struct row *row);

/* The bytes of a site's largest records, or 0 where none is large. Only a purge lowers them. */
struct largest {
    size_t values; /* of a parent or snapshot */
    size_t feeds;  /* of a form, a series or the site itself */
};

/* It is read along with the site's row. */
struct largest txn_largest(Txn *txn, const char *site);

/* What counts toward a site's quotas. */
struct usage {
    int64_t series;     /* that have not ended */
    int64_t bytes;      /* of values and feeds; what is shared counts once, from the commit on */
    int64_t form_bytes; /* of those, the forms' */
};

/* With what the transaction has put so far. Other transactions may add to it meanwhile. */
struct usage txn_usage(Txn *txn, const char *name);

/* What one record adds to its site's bytes. */
size_t txn_usage_bytes(Txn *txn, struct row *row);

/* The size of values, as it counts there. */
int64_t values_bytes(struct values values);

/* The stored message, decoded anew into an arena that may outlive the transaction; or NULL. */
void *txn_take(Txn *txn, struct row *row, Arena *arena);

struct page {
    char **fields;
    size_t count;
    uint64_t cursor; /* of the next page; 0 after the last */
};

/* The table is a record's path without its last part, such as series/acme/7/3. A field that stays
 * throughout is on at least one page. A failure gives an empty last page, and fails the commit. */
struct page txn_scan(Txn *txn, const char *table, uint64_t cursor, unsigned count);

/* Each start of Redis orders a table anew, so a cursor holds only while this text stays the same.
 */
const char *txn_server(Txn *txn);

/* All fields, sorted. For tables that stay small: sites, forms, jobs and tokens. */
struct page txn_list(Txn *txn, const char *table);

/* The first members of a sorted set whose scores are no later than that. */
struct page txn_due(Txn *txn, const char *key, int64_t until_ms, unsigned count);

/* The shard's watermark, and how many of its entries have early events. Redis is asked once, and
 * the caller counts the entries that it adds. */
struct early_count {
    int64_t watermark_ms, entries;
};
struct early_count *txn_early_count(Txn *txn);

bool txn_table_exists(Txn *txn, const char *table);

/* The message is encoded at the commit, so it must last until then. */
void txn_put(Txn *txn, struct row *row, void *message);
void txn_delete(Txn *txn, struct row *row);

/* When a series' lease ends, or 0 if it is not claimed. */
int64_t txn_lease_ms(Txn *txn, struct row *series);

/* Puts the series' member where its record says. A claimed one stays, unless it is released.
 * For a site, it writes again what claims must know of it. */
void txn_place(Txn *txn, struct row *series);
void txn_release(Txn *txn, struct row *series);

/* Releases a series that cannot be worked on now, and has it claimed again at `due_ms`. */
void txn_defer(Txn *txn, struct row *series, int64_t due_ms);

/* For later claims: the series' site has answered it quickly, or the series has drawn an error. */
void txn_note_quick(struct row *series);
void txn_note_error(struct row *series);

/* Publishes an attempt or a change, and adds it to the series' history. */
void txn_tell(Txn *txn, const struct series_context *context, HistoryEntry *entry);

/* Takes a series that cannot be reminded of off the set of reminders. */
void txn_drop_reminder(Txn *txn, const char *series);

void txn_reject(Txn *txn, ProtobufCBinaryData key, const Rejection *rejection);

/* Publishes the record, or its absence, to the state topic again. */
void txn_mirror(Txn *txn, struct row *row);

/* For a rebuild by the holder of the shard's recovery lock. It takes the state topic's record if
 * that is the newer one; NULL deletes. The bytes must last until the commit. With `mirror`, what it
 * takes is published again. Such a transaction reads series and snapshots without what they share.
 */
void txn_recover(Txn *txn, const char *token, bool mirror);
void txn_restore(Txn *txn, struct row *row, const void *bytes, size_t size);

/* Deletes those of a page of shared records that nothing refers to. A rebuild can leave such, if
 * Kafka got only part of a commit. */
void txn_drop_unshared(Txn *txn, struct page shared);

/* Makes the commit fail, as a failed read does. It takes the error over. */
void txn_fail(Txn *txn, GError *error);

/* ERROR_CONFLICT if a record that was read has changed, or a series was claimed or released. */
bool txn_commit(Txn *txn, GError **error);

/* Runs `work` in a new transaction and commits, again and again while that conflicts. */
typedef bool txn_fn(Txn *txn, void *context, GError **error);
bool txn_run(Store *store, unsigned shard, enum txn_mode mode, txn_fn *work, void *context,
             GError **error);
