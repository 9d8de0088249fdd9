#include "scheduler/series/form.h"

#include "proto/codec.h"

#include <string.h>

bool is_superseded(struct times times, int64_t stored_ms)
{
    /* A stored time that lies ahead came from a wrong clock, and must not block what follows. */
    return times.event_ms < stored_ms && stored_ms <= times.now_ms + 1000;
}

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

bool form_has_active_feed(const Form *form)
{
    for (size_t i = 0; form && i < form->n_feeds; i++)
        if (form->feeds[i]->active)
            return true;
    return false;
}

static int64_t starts_since_ms(const SavedFeed *saved)
{
    return saved->starts_since_ms ?: saved->saved_ms;
}

bool feed_precedes_entry(const SavedFeed *saved, int64_t submitted_ms, int64_t published_ms)
{
    return starts_since_ms(saved) < published_ms ||
           starts_since_ms(saved) <= MIN(submitted_ms, published_ms);
}

bool parent_had_series(const Parent *parent, const char *feed)
{
    for (size_t i = 0; parent && i < parent->n_ended_feeds; i++)
        if (strcmp(parent->ended_feeds[i], feed) == 0)
            return true;
    return false;
}

bool form_has_room(const Form *form, const Feed *feed, GError **error)
{
    const SavedFeed *replaced = find(form, feed->feed);
    size_t count = 1;
    size_t bytes = feed__get_packed_size(feed);
    size_t most_bytes = MAX(bytes, replaced ? replaced->most_bytes : 0);
    for (size_t i = 0; i < form->n_feeds; i++) {
        if (form->feeds[i] == replaced)
            continue;
        most_bytes += form->feeds[i]->most_bytes;
        count += !form->feeds[i]->deleted_ms;
        bytes += saved_feed__get_packed_size(form->feeds[i]);
    }
    if (count > FORM_MAX_FEEDS)
        return fail(error, ERROR_TOO_LARGE, "a form has at most %d feeds", FORM_MAX_FEEDS);
    if (bytes > EVENT_MAX_BYTES)
        return fail(error, ERROR_TOO_LARGE, "a form's feeds take at most 512 KiB together");
    /* An event for an entry reads its series under every feed, the deleted ones too. */
    if (!replaced && form->n_feeds >= 10 * FORM_MAX_FEEDS)
        return fail(error, ERROR_TOO_LARGE,
                    "a form has at most %d feeds, with the deleted ones that are still kept",
                    10 * FORM_MAX_FEEDS);
    if (most_bytes / 8 > EVENT_MAX_BYTES)
        return fail(
            error, ERROR_TOO_LARGE,
            "a form's feeds, each at the largest that it has been, take at most 4 MiB together");
    return true;
}

bool form_switch_feed(SavedFeed *saved, bool active, struct times times)
{
    if (is_superseded(times, saved->switched_ms))
        return false;
    saved->switched_ms = times.event_ms;
    if (saved->active == active)
        return false;
    saved->active = active;
    saved->toggled_ms = times.now_ms;
    saved->starts_since_ms = times.event_ms;
    return true;
}

static bool is_same_condition(Arena *arena, const Condition *a, const Condition *b)
{
    if (!a || !b)
        return a == b;
    ProtobufCBinaryData x = codec_encode(arena, a), y = codec_encode(arena, b);
    return x.len == y.len && memcmp(x.data, y.data, x.len) == 0;
}

bool form_save_feed(Arena *arena, Form *form, const Feed *feed, struct times times)
{
    SavedFeed *saved = find(form, feed->feed);
    bool is_new = !saved || saved->deleted_ms;
    if (!saved) {
        saved = ARENA_NEW(arena, SavedFeed, SAVED_FEED__INIT);
        saved->created_ms = times.now_ms;
        ARENA_APPEND(arena, form, feeds, saved);
    } else if (is_superseded(times, saved->saved_ms)) {
        return false;
    }
    bool starts_the_same =
        !is_new && is_same_condition(arena, saved->feed->start_condition, feed->start_condition);
    saved->starts_since_ms = starts_the_same ? starts_since_ms(saved) : times.event_ms;
    saved->feed = ARENA_COPY(arena, feed);
    saved->feed->switched_case = FEED__SWITCHED__NOT_SET;
    saved->most_bytes = MAX(saved->most_bytes, (uint32_t)feed__get_packed_size(feed));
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
    if (saved->generation && is_superseded(times, saved->saved_ms))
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
