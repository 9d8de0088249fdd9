#include "sinks/poller.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { WAKE_UP = -1 };

struct watch {
    void *owner; /* NULL while nobody wants its events */
    uint32_t registered;
    bool connection;
};

struct poller {
    int epoll;
    GArray *watches; /* by descriptor */
};

Poller *poller_new(GError **error)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0) {
        fail(error, ERROR_FAILED, "cannot create an epoll instance: %s", g_strerror(errno));
        return NULL;
    }
    Poller *poller = g_new(Poller, 1);
    *poller = (Poller){.epoll = epoll, .watches = g_array_new(false, true, sizeof(struct watch))};
    return poller;
}

void poller_free(Poller *poller)
{
    close(poller->epoll);
    g_array_unref(poller->watches);
    g_free(poller);
}

static struct watch *watch_of(Poller *poller, int fd)
{
    if ((guint)fd >= poller->watches->len)
        g_array_set_size(poller->watches, fd + 1);
    return &g_array_index(poller->watches, struct watch, fd);
}

/* If the kernel refuses, the transfer ends at its timeout. */
static void register_events(Poller *poller, int fd, uint32_t events)
{
    struct watch *watch = watch_of(poller, fd);
    if (watch->registered == events)
        return;
    int change = watch->registered ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    epoll_ctl(poller->epoll, events ? change : EPOLL_CTL_DEL, fd,
              &(struct epoll_event){.events = events, .data.fd = fd});
    watch->registered = events;
}

void poller_adopt(Poller *poller, int fd)
{
    *watch_of(poller, fd) = (struct watch){.connection = true};
}

void poller_release(Poller *poller, int fd)
{
    register_events(poller, fd, 0);
    *watch_of(poller, fd) = (struct watch){0};
}

void poller_watch(Poller *poller, int fd, uint32_t events, void *owner)
{
    struct watch *watch = watch_of(poller, fd);
    watch->owner = events ? owner : NULL;
    if (events || !watch->connection)
        register_events(poller, fd, events);
}

void *poller_owner(Poller *poller, int fd)
{
    return watch_of(poller, fd)->owner;
}

void poller_wake_on(Poller *poller, int fd)
{
    epoll_ctl(poller->epoll, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET, .data.fd = WAKE_UP});
}

int poller_wait(Poller *poller, int64_t timeout_us, struct epoll_event *ready, int room)
{
    /* epoll counts whole milliseconds, so the last fraction is waited out on its descriptor. */
    if (timeout_us > 0 && timeout_us < 1000)
        ppoll(&(struct pollfd){.fd = poller->epoll, .events = POLLIN}, 1,
              &(struct timespec){.tv_nsec = timeout_us * 1000}, NULL);
    int count = epoll_wait(poller->epoll, ready, room, (int)CLAMP(timeout_us / 1000, 0, INT_MAX));
    int kept = 0;
    for (int i = 0; i < count; i++) {
        int fd = ready[i].data.fd;
        if (fd == WAKE_UP)
            continue;
        if (poller_owner(poller, fd))
            ready[kept++] = ready[i];
        else
            register_events(poller, fd, 0);
    }
    return kept;
}
