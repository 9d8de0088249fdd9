/* What happens to an entry, and so to each of its series. */
#pragma once

#include "scheduler/series/condition.h"
#include "scheduler/store/txn.h"

/* An entry of a form. `feed` and `text` are unset. */
struct name entry_name(const char *site, const char *form, const char *entry);

/* Names the entry's row and those of its series. It fetches the form. */
void entry_want(Txn *txn, const struct name *entry);

/* Starts its series. If one feed cannot start, the others still do, and `error` names it. */
bool entry_submit(Txn *txn, const Event *event, int64_t published_ms, GError **error);

/* Replaces the values of an entry that has series, unless the edit is older than the last. */
bool entry_edit(Txn *txn, const struct name *entry, struct values values, int64_t edited_ms,
                GError **error);

/* Cancels its series and erases its values. */
void entry_delete(Txn *txn, const struct name *entry);

/* Notes that a destination has named it as the child of an attempt. */
void entry_mark_child(Txn *txn, const struct name *entry, const ChildMark *mark);

/* Whether any feed of the form, even a deleted one, has a series for it. */
bool entry_has_series(Txn *txn, const struct name *entry);
