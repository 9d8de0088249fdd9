/* Actions on stored series. A dry run is the same call in a transaction that is never committed. */
#pragma once

#include "scheduler/store/txn.h"

/* Names the rows that acting on this series will read. */
void action_want(Txn *txn, const Event *event, const struct name *name);

/* Does the event's action to one series, and says what came of it. NULL if the action has a filter
 * that does not choose the series. */
Effect *action_do(Txn *txn, const Event *event, const struct name *name);

/* Counts an effect, and lists it while there is room. */
void verdict_add(Arena *arena, Verdict *verdict, Effect *effect);
