/* How a series begins (start.c), and how it gets and changes its schedule (own_schedule.c). */
#pragma once

#include "scheduler/series/condition.h"
#include "scheduler/series/series.h"

struct start {
    const char *event_id;
    struct values values;
    int64_t submitted_ms;
    int64_t after_ms;   /* the first target is later than this */
    const char *anchor; /* as the start action gives it, or "" */
    unsigned successes;
    const char *next_run; /* likewise; or NULL */
};

/* Replaces context->series with a new one. It adds no entry: the caller knows why it started. */
bool series_start(struct series_context *context, const SavedFeed *feed, const struct start *start,
                  GError **error);

/* Starts it for a submitted entry whose event was published at `published_ms`. */
bool series_submit(struct series_context *context, const SavedFeed *feed, const Event *event,
                   int64_t published_ms, int64_t grace_ms, GError **error);

/* Gives a new series the feed's schedule, with what the parent's answers and the site add to it. */
bool series_take_schedule(struct series_context *context, Lookup *parent, GError **error);

/* Gives it the feed's saved schedule, but for the parts that are its own; with `settings`, the rest
 * of the feed too. The anchor's date and the counts stay, and no run is lost or gained. */
bool series_apply(struct series_context *context, const SavedFeed *feed, bool settings,
                  GError **error);

/* The names of the settings besides the schedule in which it differs from `feed`. */
size_t series_settings_left(Arena *arena, const Series *series, const Feed *feed, char ***names);

/* Changes those parts of its schedule, which become its own. */
bool series_reschedule(struct series_context *context, const Schedule *change, uint32_t parts,
                       GError **error);

/* Brings its label and schedule in step with the edited parent. If the new answers cannot be read,
 * the schedule stays, and the error says why. */
bool series_follow_edit(struct series_context *context, struct values before, GError **error);

/* Puts each run that `skip` has left out in its place under a new anchor or schedule. */
void series_carry_skips(struct series_context *context, struct timing old);

/* Whether an entry that was submitted then is the child of the attempt that left this mark. */
bool child_mark_fits(const ChildMark *mark, int64_t submitted_ms);

/* The latest such time. */
int64_t child_mark_end_ms(const ChildMark *mark);
