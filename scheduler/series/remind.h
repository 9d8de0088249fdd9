/* The reminder that a schedule's `remind` asks for. Pure, like the other rules of a series.
 *
 * Its time follows from the target alone, so whatever changes the target changes the reminder. */
#pragma once

#include "scheduler/series/series.h"

/* When the reminder of its target is due; 0 if it gets none, or has had it. */
int64_t series_remind_ms(const Series *series);

/* Notes the reminder, if that is due. One whose target has come meanwhile is left out. */
void series_remind(struct series_context *context);
