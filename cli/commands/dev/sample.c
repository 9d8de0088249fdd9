#include "cli/commands/dev/dev.h"

#include "control/intake.h"
#include "proto/instant.h"

#include <string.h>

/* The files are written as if `rondo dev` started at this instant. */
#define SAMPLE_START "2027-03-01T12:00:00Z"

enum { SEND_TIMEOUT_MS = 10000 };

static const char feeds[] = {
#include "cli/sample/feeds.jsonl.inc"
};
static const char entries[] = {
#include "cli/sample/entries.jsonl.inc"
};
/* Published as of their own times, as if they had waited in Kafka while Rondo was down. */
static const char outage[] = {
#include "cli/sample/outage.jsonl.inc"
};

static bool publish_file(Publisher *publisher, const char *text, int64_t shift_ms, bool backdate,
                         GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Intake) intake = intake_from_text(text, strlen(text));
    Event *event;
    enum intake_result result;
    while ((result = intake_next(intake, arena, &event, error)) == INTAKE_EVENT) {
        if (event->time)
            event->time += shift_ms;
        ProtobufCBinaryData bytes;
        if (!intake_prepare(arena, event, &bytes, error))
            return false;
        intake_publish(publisher, event, bytes, backdate);
    }
    return result == INTAKE_END;
}

bool dev_send_sample(const struct settings *settings, GError **error)
{
    int64_t start_ms;
    g_autoptr(Publisher) publisher = publisher_new(settings, SEND_TIMEOUT_MS, error);
    if (!publisher || !instant_parse(SAMPLE_START, &start_ms, error))
        return false;
    int64_t shift_ms = (g_get_real_time() / G_USEC_PER_SEC + 1) * 1000 - start_ms;
    return publish_file(publisher, feeds, shift_ms, false, error) &&
           publish_file(publisher, entries, shift_ms, false, error) &&
           publish_file(publisher, outage, shift_ms, true, error) &&
           publisher_flush(publisher, error);
}
