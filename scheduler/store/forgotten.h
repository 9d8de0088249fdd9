/* Successes that the attempts topic has and their series lack, by occurrence id. A rebuild notes
 * them, so that a worker records each one again and does not send it again. */
#pragma once

#include "scheduler/store/txn.h"

/* They are kept for a day. Only what the worker needs is stored, and so no name. */
bool forgotten_add(Store *store, unsigned shard, const GPtrArray *attempts, GError **error);

struct row *forgotten_row(Txn *txn, const char *occurrence);

/* The success, in `arena`; or NULL. */
const Attempt *forgotten_take(Txn *txn, struct row *row, Arena *arena);
