#include "tests/unit/sinks/origin.h"

#include <arpa/inet.h>
#include <unistd.h>

struct origin {
    int listener;
    char *url;
    GThread *acceptor;
    GMutex lock; /* of the rest */
    GPtrArray *servers;
    char *answer, *request;
    size_t filler;
    bool then_close;
};

struct connection {
    Origin *origin;
    int fd;
};

static bool is_whole(const GString *request)
{
    const char *end = strstr(request->str, "\r\n\r\n");
    const char *length = strstr(request->str, "Content-Length: ");
    return end && strlen(end + 4) >= (length ? strtoul(strchr(length, ' '), NULL, 10) : 0);
}

static bool serve_one(Origin *origin, int fd)
{
    g_autoptr(GString) request = g_string_new(NULL);
    static const char filler[65536];
    for (char bytes[65536]; !is_whole(request);) {
        ssize_t size = read(fd, bytes, sizeof bytes);
        if (size <= 0)
            return false;
        g_string_append_len(request, bytes, size);
    }
    g_mutex_lock(&origin->lock);
    g_free(origin->request);
    origin->request = g_strdup(request->str);
    g_autofree char *answer = g_strdup(origin->answer);
    size_t left = origin->filler;
    bool then_close = origin->then_close;
    g_mutex_unlock(&origin->lock);
    ssize_t sent = send(fd, answer, strlen(answer), MSG_NOSIGNAL);
    for (; sent >= 0 && left > 0; left -= sent)
        sent = send(fd, filler, MIN(left, sizeof filler), MSG_NOSIGNAL);
    return sent >= 0 && !then_close;
}

static void *serve(void *data)
{
    g_autofree struct connection *connection = data;
    while (serve_one(connection->origin, connection->fd))
        continue;
    close(connection->fd);
    return NULL;
}

static void *accept_all(void *data)
{
    Origin *origin = data;
    for (int fd; (fd = accept(origin->listener, NULL, NULL)) >= 0;) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&origin->lock);
        struct connection connection = {origin, fd};
        g_ptr_array_add(origin->servers,
                        g_thread_new("serve", serve, g_memdup2(&connection, sizeof connection)));
    }
    return NULL;
}

Origin *origin_new(void)
{
    Origin *origin = g_new0(Origin, 1);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    origin->listener = socket(AF_INET, SOCK_STREAM, 0);
    g_assert_no_errno(bind(origin->listener, (struct sockaddr *)&address, size));
    g_assert_no_errno(listen(origin->listener, SOMAXCONN));
    g_assert_no_errno(getsockname(origin->listener, (struct sockaddr *)&address, &size));
    origin->url = g_strdup_printf("http://127.0.0.1:%d/hook", ntohs(address.sin_port));
    origin->servers = g_ptr_array_new();
    origin->acceptor = g_thread_new("accept", accept_all, origin);
    return origin;
}

/* The clients must have closed their connections. */
void origin_free(Origin *origin)
{
    shutdown(origin->listener, SHUT_RDWR);
    g_thread_join(origin->acceptor);
    close(origin->listener);
    for (guint i = 0; i < origin->servers->len; i++)
        g_thread_join(origin->servers->pdata[i]);
    g_ptr_array_unref(origin->servers);
    g_free(origin->url);
    g_free(origin->answer);
    g_free(origin->request);
    g_free(origin);
}

const char *origin_url(const Origin *origin)
{
    return origin->url;
}

void origin_answer(Origin *origin, const char *bytes, size_t filler, bool then_close)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&origin->lock);
    g_free(origin->answer);
    origin->answer = g_strdup(bytes);
    origin->filler = filler;
    origin->then_close = then_close;
}

char *origin_request(Origin *origin)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&origin->lock);
    return g_strdup(origin->request);
}

unsigned origin_connections(Origin *origin)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&origin->lock);
    return origin->servers->len;
}
