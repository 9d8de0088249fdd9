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
    int64_t now_ms;

    const struct calendar *calendar;
    bool changed;
    HistoryEntry **entries;
    size_t n_entries;
};

/* Call it before any rule, once the fields above `calendar` are set. */
bool context_open(struct series_context *context, GError **error);

bool series_has_ended(const Series *series);
bool series_has_open_issue(const Series *series);
bool series_is_at_limit(const Series *series);

/* The failures in a row that stop it. 0: none do. */
unsigned series_failure_threshold(const Series *series);

/* 0 if there is no series, or it has no target. */
int64_t series_target_ms(const Series *series);

/* When a worker must next look at it: the score of its one member. 0 if it has none. */
int64_t series_due_ms(const Series *series);

/* Brings it in line with its form, feed and parent, and ends a pause whose time is up. */
void series_follow(struct series_context *context);

/* Corrects a target that the tz database or a list of closed dates has moved. */
void series_correct(struct series_context *context);

/* Ends it, unless it has ended. */
void series_cancel(struct series_context *context, Cause cause);

/* Cancels it, and removes whatever may echo the parent's values. */
void series_erase(struct series_context *context, Cause cause);

/* Keeps the label that lists show in step with the parent's values. */
void series_relabel(struct series_context *context);

/* Requests the sweep's one more attempt at the latest occurrence, if that deserves it. */
void series_sweep(struct series_context *context, int64_t grace_ms);
