/* How a series begins, and what it takes from its feed and its parent. */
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
};

/* Replaces context->series with a new one. It adds no entry: the caller knows why it started. */
bool series_start(struct series_context *context, const SavedFeed *feed, const struct start *start,
                  GError **error);

/* Starts it for a submitted entry whose event was published at `published_ms`. */
bool series_submit(struct series_context *context, const SavedFeed *feed, const Event *event,
                   int64_t published_ms, int64_t grace_ms, GError **error);

/* Gives it the feed's saved schedule. Anchor date and counts stay, and an overdue target too. */
bool series_apply(struct series_context *context, const SavedFeed *feed, GError **error);

/* Keeps the label that lists show in step with the parent's values. */
void series_relabel(struct series_context *context);

/* Whether an entry that was submitted then is the child of the attempt that left this mark. */
bool child_mark_fits(const ChildMark *mark, int64_t submitted_ms);
