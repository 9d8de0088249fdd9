/* The small steps that the rules in this folder are made of. */
#pragma once

#include "scheduler/series/series.h"

struct anchor series_anchor(const Series *series);

/* Hours and minutes, whose clock is UTC. */
bool schedule_is_elapsed(const Schedule *schedule);

/* Adds a change to the entries, with the series as it now stands. */
Change *step_note(struct series_context *context, Cause cause);

/* Sets the status without a note. Only an active series keeps its target. */
void step_become(struct series_context *context, Status status, Cause cause);

/* Takes the first target after `after_ms`, or completes. No note either. */
void step_advance(struct series_context *context, int64_t after_ms);

/* Makes a paused or stopped series active from `as_of_ms`. */
void step_reopen(struct series_context *context, Cause cause, int64_t as_of_ms);

/* Marks a slot as used up, unless a later one is. */
void step_use(struct series_context *context, const Slot *slot);

/* The occurrence of one of the series' slots, not yet tried. */
Occurrence *step_occurrence(const struct series_context *context, const Slot *slot,
                            Trigger trigger);

/* Requests another attempt at a failed occurrence. */
void step_repeat(struct series_context *context, const Occurrence *failed, Trigger trigger);

/* Whether the occurrence is that of the series' target. */
bool step_is_current(const Series *series, const Occurrence *occurrence);

/* Whether a request may still go out for it. */
bool step_may_send(const Series *series, const Occurrence *occurrence);

/* Before a change: writes down which occurrence is in flight, in case its worker never reports, and
 * uses up a slot for which a request may have gone out. */
void step_pin(struct series_context *context);

/* After a change: forgets an occurrence that may no longer be sent, and never was. */
void step_unpin(struct series_context *context);

/* Adds an attempt to the entries. Call step_close_attempt once the series has moved on. */
Attempt *step_open_attempt(struct series_context *context, const Occurrence *occurrence,
                           Outcome outcome);
void step_close_attempt(const struct series_context *context, Attempt *attempt);
