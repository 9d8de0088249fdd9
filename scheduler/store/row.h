/* The inside of a transaction, shared by the files that read (txn.c), derive (members.c) and write
 * (commit.c). */
#pragma once

#include "scheduler/store/bulk.h"
#include "scheduler/store/txn.h"

/* How every record begins. */
enum { REVISION_TAG = 1 << 3 | PROTOBUF_C_WIRE_TYPE_64BIT, REVISION_BYTES = 9 };

/* The sets that a series can be in: one for each status, and one for an open issue. */
enum { GROUP_ISSUE = STATUS_CANCELED + 1, GROUP_COUNT };

/* What the members and indexes say of a series. */
struct standing {
    unsigned groups; /* a bit for each */
    int64_t due_ms;
    int64_t target_ms;
};

/* What a transaction keeps for each site whose series it touches. */
struct tenant {
    const char *site;
    const char *due_key, *claimed_key;
    int64_t turn_ms; /* the earliest reason for a claim to look at the site again, or 0 */
    int counts[GROUP_COUNT];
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

    /* Of a series. */
    struct tenant *tenant;
    const char *member;
    struct standing before;
    int64_t lease_ms;
    bool place, release;
    int64_t defer_ms;
};

struct txn {
    Store *store;
    unsigned shard;
    enum txn_mode mode;
    Arena *arena;
    GError *error;
    int64_t now_ms;
    const char *recovery_token;
    bool recovery_mirrors;

    GHashTable *by_path;
    GHashTable *tenants;
    GPtrArray *rows;
    unsigned fetched; /* rows from here on have not been */

    struct page *jobs;
    GPtrArray *entries; /* HistoryEntry, for the metrics */

    struct bulks lists; /* histories and rejections */
    GPtrArray *told;    /* Outgoing, but for the state topic */
};

struct standing series_standing(const Series *series);

/* The revision of a record's bytes, or 0. */
uint64_t record_revision(const void *bytes, size_t size);

/* Every record has its revision as its first field. */
uint64_t *message_revision(void *message);

/* Adds the commands that keep members, indexes and limits in step with the rows. */
void members_derive(Txn *txn, struct bulks *additions, struct bulks *removals);
