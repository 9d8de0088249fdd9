/* A series' rules: (series, input, now) -> (series, entries). Pure: no clock and no I/O.
 *
 * The caller stores the series and publishes the entries together, or neither. A rule that refuses
 * leaves nothing to store. */
#pragma once

#include "proto/name.h"
#include "proto/state.pb-c.h"
#include "scheduler/calendar/calendar.h"

/* A series at one moment, with all that its rules may look at. */
struct series_context {
    Arena *arena;
    struct name name;
    Series *series; /* NULL before it starts */
    const Site *site;
    const Form *form;     /* NULL if there is none, or the rule does not need it */
    const Parent *parent; /* likewise */
    bool is_claimed;      /* a worker has claimed it */
    int64_t doubt_ms;     /* Redis may have forgotten requests that were made until then */
    bool is_read_again;   /* the event may have been applied before Redis lost data */
    int64_t now_ms;
    size_t *steps; /* the work of one event's start conditions so far, or NULL */

    const struct calendar *calendar;
    bool changed;
    HistoryEntry **entries;
    size_t n_entries;
};

/* docs/architecture.md draws these, and machine.c steps through them. */
enum occurrence_state {
    STATE_CLAIMED, /* a worker has the series, and has done nothing for it */

    /* A request is out. */
    STATE_LOOKING_UP,
    STATE_READING_PARENT,
    STATE_SENDING,

    /* It is stored, and waits for a claim. */
    STATE_DUE,      /* it has had no try */
    STATE_WAITING,  /* a try met an error, and made no child */
    STATE_IN_DOUBT, /* a request may have made the child */
    STATE_SETTLING, /* the same, but a first look-up found none */

    /* Its attempt is over. */
    STATE_RESOLVED,    /* with an outcome */
    STATE_DROPPED,     /* an action took it away before anything was sent */
    STATE_PARENT_GONE, /* the destination says that the parent is deleted for good */
};

/* Call it before any rule, once the fields above `calendar` are set. */
bool context_open(struct series_context *context, GError **error);

bool series_has_ended(const Series *series);
bool series_has_open_issue(const Series *series);
bool series_is_at_limit(const Series *series);

/* Whether it will send a child without being asked to. */
bool series_may_still_send(const Series *series);

/* The failures in a row that stop it. 0: none do. */
unsigned series_failure_threshold(const Series *series);

/* 0 if there is no series, or it has no target. */
int64_t series_target_ms(const Series *series);

/* When a worker must next look at it: the score of its one member. 0 if it has none. */
int64_t series_due_ms(const Series *series);

/* Brings it in line with its form, feed and parent, and ends a pause whose time is up. */
void series_follow(struct series_context *context);

/* Stops it if its target has come, and runs in doubt take up the rest of its limit. */
void series_stop_without_room(struct series_context *context);

/* Corrects a target that the tz database or a list of closed dates has moved. */
void series_correct(struct series_context *context);

/* Ends it, unless it has ended and has no retry to come. */
void series_cancel(struct series_context *context, Cause cause);

/* Cancels it, and removes whatever may echo the parent's values. */
void series_erase(struct series_context *context, Cause cause);

/* The rest are the small steps that the rules in this folder are made of. */

/* Hours and minutes, whose clock is UTC. */
bool schedule_is_elapsed(const Schedule *schedule);

/* Adds a change to the entries, with the series as it now stands. */
Change *series_note(struct series_context *context, Cause cause);

/* Sets the status without a note. Only an active series keeps its target. */
void series_become(struct series_context *context, Status status, Cause cause);

/* Takes the first target after `after_ms`, or completes. No note either. */
void series_advance(struct series_context *context, int64_t after_ms);

/* Uses the target up, and takes the first slot ahead. Returns how many slots have passed between
 * the two, and stops counting at 10,000. */
unsigned series_pass_target(struct series_context *context);

/* Makes a paused or stopped series active from `as_of_ms`. */
void series_reopen(struct series_context *context, Cause cause, int64_t as_of_ms);

/* Marks a slot as used up, unless a later one is. */
void series_use_slot(struct series_context *context, const Slot *slot);

/* A UUID of version 8. */
char *uuid_of_checksum(Arena *arena, const char *hex_digits);

char *occurrence_id(Arena *arena, const char *series, uint64_t origin, int64_t clock_s,
                    bool is_elapsed);

/* A copy of the occurrence that a claim is for, or NULL if none is due. */
Occurrence *series_due_occurrence(const struct series_context *context);

/* The state of a stored occurrence: due, waiting, in doubt or settling. */
enum occurrence_state occurrence_state(const Occurrence *occurrence);

/* Whether a person asked for it, so that the run condition and missed-run policy have no say. */
bool occurrence_is_by_hand(const Occurrence *occurrence);

bool occurrence_is_auto_retry(const Occurrence *occurrence);

/* Whether its present attempt has had a try, or may have made the child. It must then be recorded,
 * whatever becomes of the series. */
bool occurrence_has_begun(const Series *series, const Occurrence *occurrence);

/* Whether a request for it may have gone out in the moments that Redis then lost. */
bool occurrence_may_be_forgotten(const struct series_context *context,
                                 const Occurrence *occurrence);

/* Notes that a request may have made its child, and that it has had at least so many tries. */
void occurrence_doubt(Occurrence *occurrence, unsigned tries);

/* The occurrence of one of the series' slots, not yet tried. */
Occurrence *occurrence_new(const struct series_context *context, const Slot *slot, Trigger trigger);

/* Another attempt at an unsent run. */
Occurrence *occurrence_again(const struct series_context *context, const Occurrence *unsent,
                             Trigger trigger, int64_t due_ms);

/* Whether the occurrence is that of the series' target. */
bool occurrence_is_current(const Series *series, const Occurrence *occurrence);

/* Whether a request may still go out for it. */
bool occurrence_may_be_sent(const Series *series, const Occurrence *occurrence);

/* Before a change: writes down the occurrence for which a request may be out, so that it is
 * recorded even if no worker reports on it, and uses its slot up. */
void series_before_change(struct series_context *context);

/* After a change: gives the series the status that its limit calls for, without a note, and drops
 * the attempts that may no longer be made and have not begun. */
void series_after_change(struct series_context *context);

/* Adds an attempt to the entries. Call series_close_attempt once the series has moved on. */
Attempt *series_open_attempt(struct series_context *context, const Occurrence *occurrence,
                             Outcome outcome);
void series_close_attempt(const struct series_context *context, Attempt *attempt);

/* How many attempts its occurrence had before it, which its id tells. */
unsigned attempt_earlier_count(const Attempt *attempt);
