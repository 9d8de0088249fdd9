/* Every destination behind one interface. A sink gets a self-contained request and never sees the
 * store. One thread owns a `Sinks`, with its connections. */
#pragma once

#include "proto/answer.h"
#include "proto/state.pb-c.h"
#include "proto/submission.pb-c.h"
#include "runtime/arena.h"
#include "runtime/error.h"
#include "runtime/settings.h"

typedef struct sinks Sinks;

/* The caller keeps it, and all that it points to, until `done`. But a destination that cannot find
 * a child reads the submission's values only during sinks_start. */
struct sink_request {
    enum sink_request_kind kind;
    Arena *arena;
    const Site *site;
    const Submission *submission; /* with values only for a send */
    int64_t now_ms;               /* Redis's clock: a worker's own decides nothing */
    bool possibly_sent;           /* an earlier request may have made the child */
    bool needs_new_connection;    /* for a send whose last try lost its connection */
    const Attempt *attempt;       /* for a note: outcome, reason and child_entry */
    const char *detail;           /* for a note: the failure in words */

    struct answer answer; /* its parts live in the arena */
    /* Called exactly once, from sinks_wait. It may start the request again as another kind. */
    void (*done)(struct sink_request *request);
    void *owner;
};

/* Sets curl up for the process, and checks the default webhook, its secrets and the sealing keys.
 * Call it before any thread starts. */
bool sinks_check_settings(const struct settings *settings, GError **error);

Sinks *sinks_new(const struct settings *settings, GError **error);

/* No request may be running. */
void sinks_free(Sinks *sinks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sinks, sinks_free)

/* Every destination can send. One that cannot find a child drops repeats by their id instead. */
bool sinks_can(const Site *site, enum sink_request_kind kind);

/* Never fails, and never blocks: any trouble comes back as the answer, within a bounded time. */
void sinks_start(Sinks *sinks, struct sink_request *request);

/* Drives the running requests. Returns once some have finished, or after `timeout_us`, to the
 * microsecond. With none running it just sleeps. */
void sinks_wait(Sinks *sinks, int64_t timeout_us);
