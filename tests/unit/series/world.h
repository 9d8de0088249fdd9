/* One series with its site, form and parent, a clock, and a worker whose answers the test gives.
 *
 * Its worker carries out the same state machine as the service's, and the record passes through
 * protobuf between any two steps. Messages are given as the members of their JSON form, with ' for
 * ". */
#pragma once

#include "scheduler/series/machine.h"
#include "tests/unit/series/quoted.h"

enum {
    SECOND_MS = 1000,
    MINUTE_MS = 60 * SECOND_MS,
    HOUR_MS = 60 * MINUTE_MS,
    DAY_MS = 24 * HOUR_MS,
    GRACE_MS = 30 * MINUTE_MS,
    BACKOFF_MS = 5 * SECOND_MS,
    SETTLE_MS = 2 * MINUTE_MS,
};

#define DAILY_AT_11 "'every':1,'unit':'day','at':'11:00'"

enum reply {
    REPLY_OK, /* to a look-up: the child exists */
    REPLY_422,
    REPLY_500,
    REPLY_403,
    REPLY_504,
    REPLY_404,
    REPLY_NO_CONNECTION,
    REPLY_ABSENT, /* these two only to a look-up */
    REPLY_SPAM,
    REPLY_TRASHED, /* the form is in the trash, so the run must wait */
};

typedef struct world {
    Arena *arena;
    struct name name;
    int64_t now_ms;
    Site *site; /* in UTC */
    Form *form;
    Parent *parent;
    Series *series;
    struct circumstances circumstances;
    int64_t doubt_ms;       /* when Redis last lost data */
    int64_t retry_after_ms; /* goes with every answer that is no success */

    int64_t claim_ms; /* 0 unless the series is claimed, by a live worker or a dead one */
    enum sink_request_kind request; /* what the worker waits to hear about */
    struct machine machine;

    unsigned events, sends;
    GPtrArray *attempts, *changes;
} World;

int64_t time_ms(const char *text);

/* A form without feeds. */
World *world_at(const char *now);
void world_free(World *w);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

/* A series submitted on Monday 2027-06-07 at 09:00 UTC, with the values {'1':'Ada'}. */
World *series_with(const char *schedule, const char *feed);

/* The same, daily at 11:00, so first due on Tuesday the 8th. `schedule` adds to that. */
World *daily_series(const char *schedule);

/* Events. Those that return text give the refusal, or "". */
void save_feed(World *w, const char *schedule, const char *feed);
void switch_feed(World *w, bool active);
void delete_feed(World *w);
void edit_entry(World *w, const char *values);
void delete_entry(World *w);
void close_dates(World *w, const char *dates); /* the site's list "holidays" */
const char *submit_as_of(World *w, const char *values, int64_t submitted_ms, int64_t published_ms);
const char *submit(World *w, const char *values);
const char *ask(World *w, const char *kind, const char *action);
const char *ask_by_event(World *w, const Event *event);
#define act(w, kind, action) assert_string_equal(ask(w, kind, action), "")

/* What a paged job, such as the sweep, does to each series. */
void fan_out(World *w);

/* Time passes with workers alive but busy, or with all of them down. */
void wait_until(World *w, const char *time);
void outage(World *w, int64_t end_ms);

/* When a worker may next claim the series, or 0. */
int64_t next_claim_ms(const World *w);

/* A worker's steps. It reads the parent and leaves notes by itself, and commits once no request is
 * left to make. */
void claim(World *w);
enum sink_request_kind begin(World *w);
enum sink_request_kind answer(World *w, enum reply reply);
void crash(World *w);

/* Waits until the series can be claimed, claims it and begins. */
enum sink_request_kind claim_next(World *w);

/* One claim, which must make a request that gets this reply. */
void try_once(World *w, enum reply reply);

/* Tries until an attempt is recorded. */
const Attempt *attempt_with(World *w, enum reply reply);

const Attempt *last_attempt(const World *w);
const Change *last_change(const World *w);

/* Whether the stored record has these bytes anywhere. */
bool record_holds(const World *w, const char *text);

/* For assertions: an instant in RFC 3339, or "none" for 0. */
const char *time_text(const World *w, int64_t instant_ms);
int64_t target_ms(const Series *series);

#define assert_time(w, instant_ms, expected)                                                       \
    assert_string_equal(time_text(w, instant_ms), time_text(w, time_ms(expected)))
#define assert_target(w, expected) assert_time(w, target_ms((w)->series), expected)
#define assert_status(w, expected, why)                                                            \
    do {                                                                                           \
        assert_int_equal((w)->series->status, STATUS_##expected);                                  \
        assert_int_equal((w)->series->cause, CAUSE_##why);                                         \
        assert_int_equal(last_change(w)->status, STATUS_##expected);                               \
        assert_int_equal(!(w)->series->target, STATUS_##expected != STATUS_ACTIVE);                \
    } while (0)
#define assert_refused(refusal, words)                                                             \
    do {                                                                                           \
        const char *given = (refusal);                                                             \
        assert_string_equal(strstr(given, words) ? (words) : given, words);                        \
    } while (0)
