/* Notices on their way to a site's owner. scheduler/jobs/notifier.c sends them.
 *
 * A commit stores its notices with what they tell of, in a new record, so that none is lost and no
 * two commits conflict. Its path is notices/RECIPIENT/ID, and ids sort by time. The recipient is a
 * site with a URL of its own, or "" for the deployment's default. */
#pragma once

#include "proto/notice.pb-c.h"
#include "scheduler/store/txn.h"

enum {
    /* One record lists this many notices of a kind, and counts the rest. */
    NOTICES_LISTED = 100,
    /* Reminders are all listed, so a record takes no more than this. */
    REMINDERS_PER_RECORD = 250,
};

/* The sorted sets of what is due: RECIPIENT/ID, and series' names. */
#define NOTICES_DUE "notify"
#define REMINDERS_DUE "remind"

/* Each does nothing unless there is something to tell, and a URL to tell it to. */
void notices_of_entry(Txn *txn, const Site *site, const HistoryEntry *entry);
void notices_of_rejection(Txn *txn, const Rejection *rejection);
void notices_of_health(Txn *txn, const char *name, const Site *site, bool was_down);

/* Adds the later record's notices to the earlier's, unless they are too many reminders. */
bool notices_merge(Arena *arena, Notices *earlier, const Notices *later);

/* When the commit with that id was made. */
int64_t notices_time_ms(const char *id);
