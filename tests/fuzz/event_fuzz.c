/* Records of rondo.events. A valid event can be stored, and has a JSON form. */
#include "tests/fuzz/fuzz.h"

#include "proto/validate.h"
#include "scheduler/series/feed.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Arena) arena = arena_new();
    GError *error = NULL;
    Event *event = codec_decode(arena, &event__descriptor, data, size, &error);
    if (!explained(event, &error) || !explained(validate_event(event, &error), &error))
        return 0;
    if (event->body_case == EVENT__BODY_FEED_SAVED)
        explained(feed_validate(event->feed_saved, NULL, &error), &error);
    g_assert_true(validate_event(codec_copy(arena, event), NULL));
    g_assert_true(validate_event(through_json(arena, event), NULL));
    return 0;
}
