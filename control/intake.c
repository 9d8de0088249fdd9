#include "control/intake.h"

#include "proto/validate.h"
#include "proto/walk.h"
#include "runtime/clock.h"
#include "scheduler/series/feed.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

/* One UUID for the process, plus a counter: making a UUID takes longer than parsing an event. */
static char *fresh_id(Arena *arena)
{
    static char *process;
    static atomic_uint_fast64_t count;
    if (g_once_init_enter(&process))
        g_once_init_leave(&process, g_uuid_string_random());
    char id[ID_MAX_BYTES];
    int length = snprintf(id, sizeof id, "%s-%" PRIuFAST64, process, ++count);
    return arena_strndup(arena, id, (size_t)length);
}

/* Of two edits the one with the later time wins, so a clock that is set back must not make
 * a later event look older. */
static int64_t steady_now_ms(void)
{
    static _Atomic int64_t latest_ms;
    int64_t now_ms = clock_now_ms();
    int64_t seen_ms = latest_ms;
    /* A large step back is a wrong clock being put right. */
    if (seen_ms > now_ms + 60 * 1000) {
        latest_ms = now_ms;
        return now_ms;
    }
    while (seen_ms < now_ms && !atomic_compare_exchange_weak(&latest_ms, &seen_ms, now_ms))
        ;
    return MAX(seen_ms, now_ms);
}

bool intake_prepare(Arena *arena, Event *event, ProtobufCBinaryData *bytes, GError **error)
{
    if (!*event->id)
        event->id = fresh_id(arena);
    if (!event->time)
        event->time = steady_now_ms();
    if (!validate_event(event, error))
        return false;
    *bytes = codec_encode(arena, event);
    if (!codec_check_event_size(bytes->len, error))
        return false;
    return event->body_case != EVENT__BODY_FEED_SAVED ||
           feed_validate(event->feed_saved, NULL, error) ||
           path_blame(&(struct path){.name = "feed_saved"}, error);
}

void intake_publish(Publisher *publisher, const Event *event, ProtobufCBinaryData bytes,
                    bool backdate)
{
    char key[2 * ID_MAX_BYTES + 2];
    int key_size = snprintf(key, sizeof key, "%s/%s", event->site, event->form);
    struct publication record = {
        .topic = TOPIC_EVENTS,
        .partition = PARTITION_BY_KEY,
        .key = key,
        .key_size = (size_t)key_size,
        .value = bytes.data,
        .value_size = bytes.len,
        /* Kafka may refuse a record from the future. */
        .time_ms = backdate && event->time < steady_now_ms() ? event->time : 0,
    };
    publisher_add(publisher, &record);
}

bool intake_submit(Arena *arena, Publisher *publisher, Event *event, GError **error)
{
    ProtobufCBinaryData bytes;
    if (!intake_prepare(arena, event, &bytes, error))
        return false;
    intake_publish(publisher, event, bytes, false);
    return publisher_flush(publisher, error);
}
