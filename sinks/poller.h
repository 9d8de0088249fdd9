/* Waits on curl's sockets with epoll, to the microsecond.
 *
 * curl asks to watch a kept-alive connection at the start of each request and to stop at its end.
 * Those two system calls are saved by leaving the connection registered while it is quiet. */
#pragma once

#include "runtime/error.h"

#include <stdint.h>
#include <sys/epoll.h>

typedef struct poller Poller;

Poller *poller_new(GError **error);
void poller_free(Poller *poller);

/* Between these two calls `fd` is a connection, and is known to stay open. */
void poller_adopt(Poller *poller, int fd);
void poller_release(Poller *poller, int fd);

/* `events` is EPOLLIN, EPOLLOUT, both, or 0 to stop watching. */
void poller_watch(Poller *poller, int fd, uint32_t events, void *owner);

/* NULL unless it is being watched. */
void *poller_owner(Poller *poller, int fd);

/* Ends a wait whenever the eventfd is written to, without reporting it. */
void poller_wake_on(Poller *poller, int fd);

/* Fills `ready` with watched sockets and returns their number. It may return early. */
int poller_wait(Poller *poller, int64_t timeout_us, struct epoll_event *ready, int room);
