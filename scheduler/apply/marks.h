/* Old marks of children. A mark starts out as its entry's own record, where Redis spends more on
 * the record than on the mark. So the sweep moves those that are rarely needed any more into shared
 * records, `children/SITE/FORM/ID`. Each has the ten ids from that one on, which ends in 0. */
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

/* Copies a mark that was moved back into the entry's record, unless that knows better. */
void marks_bring_back(Txn *txn, const struct name *entry);
