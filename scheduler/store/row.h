/* The inside of a transaction. commit.c writes it, with the indexes that members.c derives from the
 * rows that txn.c has read. packing.c and shared.c give records their stored form, and bulk.c
 * batches commands. */
#pragma once

#include "scheduler/store/job_queue.h"

/* Even, so that no pair is split, and well below what Lua can unpack. */
enum { BULK_MAX_ARGUMENTS = 1000 };

struct argument {
    const void *bytes;
    size_t size;
    void *tag; /* the caller's */
};

/* One Redis command with many arguments. */
struct bulk {
    const char *verb;
    const char *key; /* without the shard's start */
    struct argument *arguments;
    size_t count, capacity;
    struct bulk *next;
};

/* Commands in the order in which they were begun. Start from {.arena = ...}. */
struct bulks {
    Arena *arena;
    struct bulk *first, *last;
    GHashTable *open;
};

void bulks_clear(struct bulks *bulks);
typedef struct bulks Bulks;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bulks, bulks_clear)

/* A command with room for a pair of arguments. `verb` and `key` must last; likewise below. */
struct bulk *bulks_find(struct bulks *bulks, const char *verb, const char *key);

/* A command of its own, whatever others there are. */
struct bulk *bulks_begin(struct bulks *bulks, const char *verb, const char *key);

struct argument *bulk_add(struct bulks *bulks, struct bulk *bulk, const void *bytes, size_t size);
struct argument *bulk_add_text(struct bulks *bulks, struct bulk *bulk, const char *text);
void bulk_add_number(struct bulks *bulks, struct bulk *bulk, int64_t number);

/* Adds the key and the arguments to the command being queued. */
void bulk_queue(const struct bulk *bulk, Store *store, unsigned shard);

/* Every encoded record begins with its revision. */
enum { REVISION_TAG = 1 << 3 | PROTOBUF_C_WIRE_TYPE_64BIT, REVISION_BYTES = 9 };

/* The sets that a series can be in: one for each status, for an open issue, for unsent runs. */
enum { GROUP_ISSUE = STATUS_CANCELED + 1, GROUP_UNSENT, GROUP_COUNT };

/* Where a series is listed: in which sets, and at which times. */
struct indexing {
    unsigned groups; /* a bit for each */
    int64_t due_ms;
    int64_t target_ms;
    int64_t remind_ms;
};

/* What a transaction keeps for each site whose records it touches. */
struct site_change {
    const char *name;
    const char *due_key, *claimed_key;
    int64_t turn_ms; /* the earliest reason for a claim to look at the site again, or 0 */
    int counts[GROUP_COUNT];
    bool knows_jobs;
    struct site_jobs jobs;
    struct usage usage;     /* what the transaction adds */
    struct usage stored;    /* and what Redis has counted, */
    bool knows_usage;       /* once that is read */
    struct largest largest; /* as it was read with the site's record, */
    struct largest seen;    /* and among the rows */
    bool is_quick;
    struct sharing *last_sharing;

    /* An entry's snapshots mostly have the same values, which are then decoded and encoded once. */
    const Parent *last_decoded, *last_encoded;
    const struct sharing *last_decoded_from;
    ProtobufCBinaryData last_encoding;
};

struct row {
    enum kind kind;
    const char *path, *table, *field;

    bool fetched, decoded, damaged;
    ProtobufCBinaryData stored; /* without data if it is absent */
    void *message;

    bool put;      /* `message` replaces it; NULL deletes */
    bool restored; /* the message keeps its revision */
    bool mirror;

    struct site_change *site; /* of a site, form, shared record, parent, snapshot or series */
    struct sharing *sharing;  /* of a snapshot or series: what it refers to, or NULL */
    bool holds_feed;          /* of a shared record */
    bool assumed;
    struct usage usage;          /* of `message` */
    ProtobufCBinaryData written; /* once it is restored, or the commit has encoded it */

    /* Of a site, as it was read. */
    bool was_down, was_purging;

    /* Of a series. */
    const char *member;
    struct indexing before;
    int64_t lease_ms;
    bool place, release, erred;
    int64_t defer_ms;
};

struct txn {
    Store *store;
    unsigned shard;
    enum txn_mode mode;
    Arena *arena;
    GError *error;
    int64_t now_ms;
    int64_t doubt_ms;
    bool knows_doubt;
    const char *recovery_token;
    bool recovery_mirrors;

    GHashTable *by_path;
    struct row *last_named[KIND_COUNT];
    GHashTable *sites;
    GHashTable *sharings; /* NULL until there is one */
    GPtrArray *rows;
    unsigned fetched; /* rows from here on have not been */

    struct early_count *early_count;
    GPtrArray *entries; /* HistoryEntry, for the metrics */

    struct bulks lists; /* of rejections */
    GPtrArray *told;    /* Outgoing, for every topic except the state topic */
};

/* The site's entry in `sites`, which is made if there is none. */
struct site_change *txn_site(Txn *txn, const char *start, size_t length);

/* With KIND_COUNT, a field of any hash, which is read and checked like a record. */
struct row *txn_find_row(Txn *txn, enum kind kind, const char *path);

/* The stored form of the row's message, and the whole message of its stored form. */
ProtobufCBinaryData row_encode(Txn *txn, struct row *row);
void *row_decode(Txn *txn, struct row *row, Arena *arena);

/* Without what the record leaves to a shared one. */
void *record_decode(Arena *arena, enum kind kind, ProtobufCBinaryData bytes);

/* Notes what a row that has been read or assumed refers to, and names that if it must be read. */
void shared_want(Txn *txn, struct row *row);

/* NULL if it is missing or damaged. */
const Shared *shared_get(Txn *txn, struct sharing *sharing);
size_t shared_size(const struct sharing *sharing);
void shared_mirror(Txn *txn, const struct sharing *sharing);

/* The id under which a row that is put refers to this content. */
uint64_t shared_use(Txn *txn, struct row *row, ProtobufCBinaryData content);

/* Once the rows are encoded: counts sharers, and puts or deletes shared records. */
void shared_settle(Txn *txn, struct bulks *additions);

/* When the keeper must look at the entry's early events, or 0 if it has none. */
int64_t parent_due_ms(const Parent *parent);

struct indexing series_indexing(const Series *series);

/* The revision of a record's bytes, or 0. */
uint64_t record_revision(const void *bytes, size_t size);

/* Every record has its revision as its first field. */
uint64_t *message_revision(void *message);

/* Adds the commands that keep members, indexes and limits in step with the rows. */
void members_derive(Txn *txn, struct bulks *additions, struct bulks *removals);
