/* An HTTP listener with limits on everything that a client can hold. One thread turns it. */
#pragma once

#include "admin/exchange.h"

typedef struct server Server;

/* Called on the turning thread. It must not block, and has to see to one server_reply. */
typedef void server_fn(struct exchange *exchange, void *data);

/* `address` is HOST:PORT. ERROR_CONFLICT if it is taken. */
Server *server_new(const char *address, size_t body_max_bytes, server_fn *handle, void *data,
                   GError **error);

/* Stops accepting, and turns until every exchange has had its reply. */
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

/* HOST:PORT, with the port that the system chose for a 0. The text is never freed. */
const char *server_address(const Server *server);

/* Serves for a tenth of a second at most. */
void server_turn(Server *server);

/* Sends the answer and frees the exchange. Any thread may call, and the client may be gone. */
void server_reply(struct exchange *exchange);
