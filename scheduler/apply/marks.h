/* A child's mark says that an entry id is a child's. It starts out as the entry's own record, which
 * costs Redis far more than the mark's few bytes. So the sweep moves old marks into records that
 * hold ten ids each: `children/SITE/FORM/120` has those of the entries 120 to 129. */
#pragma once

#include "scheduler/store/txn.h"

/* Names the row that may hold the entry's mark. NULL unless the entry's id is a number. */
struct row *marks_row(Txn *txn, const struct name *entry);

/* Whether an entry that was submitted then may have its mark there. */
bool marks_cover(Txn *txn, int64_t submitted_ms);

/* Whether the entry's record is nothing but a mark that may be moved. */
bool marks_can_take(Txn *txn, const struct name *entry);

/* Moves the entry's mark, and deletes its record. */
void marks_take(Txn *txn, const struct name *entry);

/* Copies a mark that was moved back into the entry's record, unless that has a mark, an
 * entry or a deletion already. */
void marks_bring_back(Txn *txn, const struct name *entry);
