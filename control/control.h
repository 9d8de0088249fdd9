/* Every operation that people ask for, once: the command line and the HTTP API both call this
 * folder, with the messages of api.proto. Results live in the caller's arena; NULL is an error.
 *
 * A caller that is confined to a site gets ERROR_NOT_FOUND for another's, and ERROR_FORBIDDEN for
 * what only the operator may do. An empty site in its queries and filters means its own. */
#pragma once

#include "proto/api.pb-c.h"
#include "runtime/arena.h"
#include "scheduler/store/keys.h"
#include "sinks/publisher.h"

/* One thread's connections. Each is made when it is first needed. */
typedef struct control Control;

Control *control_new(const struct settings *settings, GError **error);
void control_free(Control *control);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Control, control_free)

Store *control_store(Control *control);
Publisher *control_publisher(Control *control, GError **error);

struct caller {
    Control *control;
    Arena *arena;
    const char *site; /* NULL for the operator */
    const char *by;   /* who asks, for the history */

    /* How long to wait for a first answer, and for work that is seen to go on. */
    int64_t patience_ms, stay_ms;
    /* May be NULL. Called while it waits for work that has begun. */
    void (*progress)(const Report *so_far);
};

/* Whether it is a valid site id that the caller may see. */
bool caller_may_see(const struct caller *caller, const char *site, GError **error);

/* `what` completes "only the operator may". */
bool caller_is_operator(const struct caller *caller, const char *what, GError **error);

/* Opens the shards that need it, creating the topics first. It waits for another process's turn. */
struct recovery;
bool caller_recover(const struct caller *caller, const struct recovery *how, GError **error);
