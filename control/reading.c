#include "control/reading.h"

Txn *reading_txn(Reading *reading, const char *site)
{
    unsigned shard = shard_of(site);
    if (!reading->txns[shard])
        reading->txns[shard] = txn_new(reading->store, shard, TXN_PLAIN);
    return reading->txns[shard];
}

bool reading_fetch(Reading *reading, GError **error)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        if (reading->txns[shard] && !txn_fetch(reading->txns[shard], error))
            return false;
    return true;
}

void reading_clear(Reading *reading)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        g_clear_pointer(&reading->txns[shard], txn_free);
}
