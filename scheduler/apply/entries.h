/* What happens to an entry, and so to each of its series. */
#pragma once

#include "scheduler/series/condition.h"
#include "scheduler/store/txn.h"

/* An entry of a form. `feed` and `text` are unset. */
struct name entry_name(const char *site, const char *form, const char *entry);

/* Names the entry's row and those of its series. It fetches the form. */
void entry_want(Txn *txn, const struct name *entry);

/* Starts its series. If one feed cannot start, the others still do, and `error` names it. An entry
 * that is known, or `has_waited`, starts only under the feeds that there were when it was sent. */
bool entry_submit(Txn *txn, const Event *event, int64_t published_ms, bool has_waited,
                  GError **error);

/* Stores the values of an entry that has none yet. */
Parent *entry_store(Txn *txn, const struct name *entry, struct values values, int64_t submitted_ms);

/* Replaces the values of an entry that has series. ERROR_SUPERSEDED after a later edit. */
bool entry_edit(Txn *txn, const struct name *entry, struct values values, int64_t edited_ms,
                GError **error);

/* Cancels its series and erases its values. */
void entry_delete(Txn *txn, const struct name *entry);

/* Notes that a destination has named it as the child of an attempt. */
void entry_mark_child(Txn *txn, const struct name *entry, const ChildMark *mark);

/* Whether any feed of the form, even a deleted one, has a series for it. */
bool entry_has_series(Txn *txn, const struct name *entry);

/* Notes that the series is about to be removed, so that nothing takes the entry for a new one. */
void entry_note_ended(Txn *txn, const struct name *series);

/* Removes all that is stored of an entry without series, except that note. */
void entry_forget(Txn *txn, const struct name *entry);

/* Whether its submission has not been seen, or is itself still waiting. */
bool entry_may_yet_come(Txn *txn, const struct name *entry);

/* Keeps an event with the entry. False if the entry or the shard has no room for it. */
bool entry_add_early(Txn *txn, const struct name *entry, EarlyEvent *early);

/* Replaces the events that it keeps. */
void entry_set_early(Txn *txn, const struct name *entry, EarlyEvent **early, size_t count);

/* Whether the site's quota allows these values for the entry. A snapshot may keep its old ones. */
bool entry_has_room(Txn *txn, const struct name *entry, struct values values, GError **error);
