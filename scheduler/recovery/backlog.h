/* Tells when a shard has applied the events that were in the topic at some moment. After a recovery
 * claims wait for that, as Redis may have forgotten a cancel. So does a purge, which an earlier
 * event from another partition would undo. */
#pragma once

#include "scheduler/store/keys.h"

/* One shard's wait. Start from zeros. */
struct backlog {
    char *ends;         /* what backlog_is_past waits for, */
    int64_t noted_ms;   /* and since when */
    int64_t applied_ms; /* all that was published before then is applied */
    int64_t ask_us;     /* when Kafka is next asked */
};

void backlog_clear(struct backlog *backlog);

/* "PARTITION:END " for each partition of the events topic that holds anything. */
char *backlog_ends(const struct settings *settings, GError **error);

/* Whether the shard has come to those ends, or past all that was published by that time. Both are
 * false with an error if they cannot tell. */
bool backlog_has_reached(struct backlog *backlog, Store *store, unsigned shard, const char *ends,
                         GError **error);
bool backlog_is_past(struct backlog *backlog, Store *store, unsigned shard, int64_t time_ms,
                     GError **error);
