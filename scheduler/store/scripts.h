/* The Lua scripts. Each is a file in this folder, and runs after prelude.lua. */
#pragma once

#include "scheduler/store/keys.h"

enum script_name {
    SCRIPT_CLAIM,
    SCRIPT_RENEW,
    SCRIPT_COMMIT,
    SCRIPT_COMMIT_WHEN_FULL,
    SCRIPT_TAKE,
    SCRIPT_TRIM,
    SCRIPT_OPEN,
    SCRIPT_COUNT,
};

/* Queues a script with what the prelude expects; its own arguments follow. False if the shard's
 * server cannot be reached. */
bool script_queue(Store *store, unsigned shard, enum script_name name, size_t *index,
                  GError **error);
