/* The rules for a form's feeds. Those that return bool say whether series must now follow. */
#pragma once

#include "proto/state.pb-c.h"
#include "runtime/arena.h"
#include "runtime/error.h"

enum { FORM_MAX_FEEDS = 100 };

/* When an event happened on the platform, and when Rondo applies it. */
struct times {
    int64_t event_ms;
    int64_t now_ms;
};

/* Whether a change that is stored under that time is later than the event. */
bool is_superseded(struct times times, int64_t stored_ms);

/* NULL if there is no such form, or no such feed, or it was deleted. */
SavedFeed *form_feed(const Form *form, const char *id);

bool form_has_active_feed(const Form *form);

/* Whether the feed was on, with its present start condition, by the time that an entry was
 * submitted or before that entry was published. */
bool feed_precedes_entry(const SavedFeed *saved, int64_t submitted_ms, int64_t published_ms);

/* Whether the entry had a series of that feed, which has ended and been removed. */
bool parent_had_series(const Parent *parent, const char *feed);

/* ERROR_TOO_LARGE if the form has no room for this feed. */
bool form_has_room(const Form *form, const Feed *feed, GError **error);

/* Each ignores an event that is older than the one it would undo. */
bool form_save_feed(Arena *arena, Form *form, const Feed *feed, struct times times);
bool form_switch_feed(SavedFeed *saved, bool active, struct times times);
bool form_delete_feed(Arena *arena, SavedFeed *saved, struct times times);

void form_delete(Arena *arena, Form *form, struct times times);
