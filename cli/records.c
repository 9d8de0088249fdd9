#include "cli/records.h"

#include "cli/duration.h"
#include "cli/output.h"
#include "control/view.h"
#include "proto/change.pb-c.h"
#include "proto/codec.h"
#include "proto/instant.h"
#include "proto/rejection.pb-c.h"
#include "proto/submission.pb-c.h"
#include "runtime/log.h"

#include <inttypes.h>

static const char *time_text(Arena *arena, int64_t instant_ms)
{
    return view_time(arena, "", instant_ms);
}

/* `text` between `before` and `after`, or nothing if it is empty. */
static const char *unless_empty(Arena *arena, const char *before, const char *text,
                                const char *after)
{
    return *text ? arena_printf(arena, "%s%s%s", before, text, after) : "";
}

static const char *outlook(Arena *arena, Status status, int64_t target_ms)
{
    if (target_ms)
        return arena_printf(arena, "next %s", time_text(arena, target_ms));
    return arena_printf(arena, "now %s", codec_enum_word(&status__descriptor, (int)status));
}

static void print_line(Arena *arena, int64_t time_ms, const char *what, const char *subject,
                       const char *details)
{
    output_line("%s  %-17s  %-28s  %s", time_text(arena, time_ms), what, subject, details);
}

static void print_attempt(Arena *arena, const void *message, int64_t time_ms)
{
    const Attempt *attempt = message;
    const char *trigger = attempt->trigger == TRIGGER_SCHEDULE
                              ? ""
                              : codec_enum_word(&trigger__descriptor, (int)attempt->trigger);
    print_line(arena, time_ms, codec_enum_word(&outcome__descriptor, (int)attempt->outcome),
               attempt->series,
               arena_printf(arena, "%s%s%s%s late; %s", unless_empty(arena, "by ", trigger, ", "),
                            unless_empty(arena, "child ", attempt->child_entry, ", "),
                            unless_empty(arena, "", attempt->reason, ", "),
                            duration_format(arena, attempt->lateness_ms),
                            outlook(arena, attempt->status, attempt->next_target_ms)));
}

static void print_change(Arena *arena, const void *message, int64_t time_ms)
{
    const Change *change = message;
    print_line(arena, time_ms, wording_change_code(change), change->series,
               arena_printf(arena, "%s%s", unless_empty(arena, "by ", change->by, "; "),
                            outlook(arena, change->status, change->target)));
}

static void print_rejection(Arena *arena, const void *message, int64_t time_ms)
{
    const Rejection *rejection = message;
    const char *subject = arena_printf(arena, "%s%s", *rejection->site ? rejection->site : "-",
                                       unless_empty(arena, "/", rejection->form, ""));
    print_line(arena, time_ms, rejection->code, subject,
               arena_printf(arena, "%s (%spartition %" PRId32 ", offset %" PRId64 ")",
                            rejection->cause, unless_empty(arena, "event ", rejection->event, ", "),
                            rejection->partition, rejection->offset));
}

static void print_submission(Arena *arena, const void *message, int64_t time_ms)
{
    const Submission *child = message;
    const char *progress = child->meta ? child->meta->resubmission_progress : "";
    const char *content = *child->document ? "a document"
                                           : arena_printf(arena, "%zu field%s", child->n_values,
                                                          child->n_values == 1 ? "" : "s");
    print_line(arena, time_ms, "submission", child->series,
               arena_printf(arena, "%s%s, due %s, occurrence %s",
                            unless_empty(arena, "number ", progress, ", "), content,
                            time_text(arena, child->target), child->occurrence));
}

static const struct {
    const ProtobufCMessageDescriptor *type;
    void (*print)(Arena *arena, const void *message, int64_t time_ms);
} forms[TOPIC_COUNT] = {
    [TOPIC_ATTEMPTS] = {&attempt__descriptor, print_attempt},
    [TOPIC_SERIES] = {&change__descriptor, print_change},
    [TOPIC_REJECTED] = {&rejection__descriptor, print_rejection},
    [TOPIC_SUBMISSIONS] = {&submission__descriptor, print_submission},
};

static int64_t time_of(enum topic topic, const void *message, const rd_kafka_message_t *record)
{
    if (topic == TOPIC_ATTEMPTS)
        return ((const Attempt *)message)->started_ms;
    if (topic == TOPIC_SERIES)
        return ((const Change *)message)->time;
    if (topic == TOPIC_REJECTED)
        return ((const Rejection *)message)->time;
    return rd_kafka_message_timestamp(record, NULL);
}

void records_print(enum topic topic, const rd_kafka_message_t *record, struct period period,
                   bool json)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    const void *message =
        codec_decode_stored(arena, forms[topic].type, record->payload, record->len, &error);
    if (!message) {
        log_warning("passing over %s, partition %" PRId32 ", offset %" PRId64 ": %s",
                    rd_kafka_topic_name(record->rkt), record->partition, record->offset,
                    error->message);
        return;
    }
    int64_t time_ms = time_of(topic, message, record);
    if (time_ms < period.since_ms || time_ms >= period.before_ms)
        return;
    if (json)
        output_json(message);
    else
        forms[topic].print(arena, message, time_ms);
}
