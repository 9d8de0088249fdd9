#include "scheduler/series/form.h"

#include "proto/codec.h"

#include <string.h>

static SavedFeed *find(const Form *form, const char *id)
{
    for (size_t i = 0; form && i < form->n_feeds; i++)
        if (form->feeds[i]->feed && strcmp(form->feeds[i]->feed->feed, id) == 0)
            return form->feeds[i];
    return NULL;
}

SavedFeed *form_feed(const Form *form, const char *id)
{
    SavedFeed *saved = find(form, id);
    return saved && !saved->deleted_ms ? saved : NULL;
}

bool form_has_room(const Form *form, const Feed *feed, GError **error)
{
    const SavedFeed *replaced = find(form, feed->feed);
    size_t count = 1;
    size_t bytes = feed__get_packed_size(feed);
    for (size_t i = 0; i < form->n_feeds; i++) {
        if (form->feeds[i] == replaced)
            continue;
        count += !form->feeds[i]->deleted_ms;
        bytes += saved_feed__get_packed_size(form->feeds[i]);
    }
    if (count > FORM_MAX_FEEDS)
        return fail(error, ERROR_TOO_LARGE, "a form has at most %d feeds", FORM_MAX_FEEDS);
    if (bytes > EVENT_MAX_BYTES)
        return fail(error, ERROR_TOO_LARGE, "a form's feeds take at most 512 KiB together");
    return true;
}

bool form_switch_feed(SavedFeed *saved, bool active, struct times times)
{
    if (times.event_ms < saved->switched_ms)
        return false;
    saved->switched_ms = times.event_ms;
    if (saved->active == active)
        return false;
    saved->active = active;
    saved->toggled_ms = times.now_ms;
    return true;
}

bool form_save_feed(Arena *arena, Form *form, const Feed *feed, struct times times)
{
    SavedFeed *saved = find(form, feed->feed);
    bool is_new = !saved || saved->deleted_ms;
    if (!saved) {
        saved = ARENA_NEW(arena, SavedFeed, SAVED_FEED__INIT);
        saved->created_ms = times.now_ms;
        ARENA_APPEND(arena, form, feeds, saved);
    } else if (times.event_ms < saved->saved_ms) {
        return false;
    }
    saved->feed = ARENA_COPY(arena, feed);
    saved->feed->switched_case = FEED__SWITCHED__NOT_SET;
    saved->saved_ms = times.event_ms;
    /* A preview names the saves that it saw by this time, so no two may share one. */
    saved->changed_ms = MAX(times.now_ms, saved->changed_ms + 1);
    saved->deleted_ms = 0;
    saved->active |= is_new;

    bool switched = feed->switched_case == FEED__SWITCHED_ACTIVE &&
                    form_switch_feed(saved, feed->active, times);
    return switched && !is_new;
}

static void remove_feed(Arena *arena, SavedFeed *saved, struct times times)
{
    Feed *remains = ARENA_NEW(arena, Feed, FEED__INIT);
    remains->feed = saved->feed->feed;
    saved->feed = remains;
    saved->active = false;
    saved->deleted_ms = times.now_ms;
    saved->saved_ms = MAX(saved->saved_ms, times.event_ms);
    saved->generation++;
}

bool form_delete_feed(Arena *arena, SavedFeed *saved, struct times times)
{
    /* A repeat of the deletion must not take a feed that was saved anew under the id. */
    if (saved->generation && times.event_ms < saved->saved_ms)
        return false;
    remove_feed(arena, saved, times);
    return true;
}

void form_delete(Arena *arena, Form *form, struct times times)
{
    form->deleted_ms = times.now_ms;
    for (size_t i = 0; i < form->n_feeds; i++)
        if (form->feeds[i]->feed && !form->feeds[i]->deleted_ms)
            remove_feed(arena, form->feeds[i], times);
}
