/* The one way in for events that start as JSON or on a command line: `send`, the other commands
 * and the HTTP API. It completes, checks and encodes an event, and publishes it to rondo.events.
 *
 * Whatever passes here can still be refused by the consumer, which knows the site's state. */
#pragma once

#include "proto/event.pb-c.h"
#include "runtime/arena.h"
#include "sinks/publisher.h"

/* Room for the largest event with every character escaped. */
enum { INTAKE_LINE_MAX_BYTES = 4 * 1024 * 1024 };

/* Fills in a missing id and time, checks the event and its feed, and encodes it into `arena`.
 * Filled-in times never go backwards within a process. Any thread may call it. */
bool intake_prepare(Arena *arena, Event *event, ProtobufCBinaryData *bytes, GError **error);

/* Queues a prepared event under the key site/form; publisher_flush tells whether it arrived.
 * With `backdate` the record's time is the event's, unless that lies ahead. */
void intake_publish(Publisher *publisher, const Event *event, ProtobufCBinaryData bytes,
                    bool backdate);

/* For a single event: prepares it, publishes it, and waits until Kafka has it. */
bool intake_submit(Arena *arena, Publisher *publisher, Event *event, GError **error);

/* Reads events as JSON: one a line, or spread over several, alone or in an array. */
typedef struct intake Intake;

/* `text` must outlive the intake. */
Intake *intake_from_text(const char *text, size_t size);

/* Memory stays bounded however long the stream. `before_wait`, which may be NULL, is called when
 * reading has to wait for the writer; its failure ends the reading. The descriptor stays the
 * caller's. */
typedef bool intake_wait_fn(void *data, GError **error);
Intake *intake_from_stream(int descriptor, intake_wait_fn *before_wait, void *data);

void intake_free(Intake *intake);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Intake, intake_free)

enum intake_result {
    INTAKE_EVENT,  /* `*event` is set, and is yet to be prepared */
    INTAKE_BAD,    /* `error` says why; reading can go on */
    INTAKE_BROKEN, /* `error` says why the rest cannot be read */
    INTAKE_END,
};
enum intake_result intake_next(Intake *intake, Arena *arena, Event **event, GError **error);

/* The line, from 1, on which the last result began. */
size_t intake_line(const Intake *intake);
