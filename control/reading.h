/* Reads across shards: a transaction for each, made when first needed and never committed. */
#pragma once

#include "scheduler/store/txn.h"

typedef struct {
    Store *store;
    Txn *txns[SHARD_COUNT];
} Reading;

Txn *reading_txn(Reading *reading, const char *site);
bool reading_fetch(Reading *reading, GError **error);
void reading_clear(Reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)
