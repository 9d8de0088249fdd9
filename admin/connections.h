/* Keeps a listener's clients within limits of number, time and memory.
 *
 * evhttp 2.1 limits only the size of one request, and words its own errors in HTML. It does let us
 * supply each connection's bufferevent, so this module watches those. */
#pragma once

#include <event2/bufferevent.h>
#include <stdbool.h>

enum {
    CONNECTIONS_MAX = 512,
    HEADERS_MAX_BYTES = 16 * 1024,
};

typedef struct connections Connections;

Connections *connections_new(size_t body_max_bytes);

/* After evhttp_free. */
void connections_free(Connections *connections);

/* For evhttp_set_bevcb. At the limit, it closes the connection that has waited longest. */
struct bufferevent *connections_open(struct event_base *base, void *connections);

/* A connection is busy, and left alone, from a whole request until its reply is queued. */
void connections_set_busy(Connections *connections, struct bufferevent *socket, bool busy);

/* Closes those that are past a limit. To be called several times a second, outside evhttp. */
void connections_sweep(Connections *connections);

/* Whether any reply has yet to be written. */
bool connections_are_writing(Connections *connections);
