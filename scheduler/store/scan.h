/* Lists a table's fields, a page at a time. */
#pragma once

#include "scheduler/store/txn.h"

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

/* The ids of the shard's jobs, oldest first. Redis is asked once, and the caller may add to them.
 */
struct page *txn_jobs(Txn *txn);

bool txn_table_exists(Txn *txn, const char *table);
