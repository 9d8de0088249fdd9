#include "admin/connections.h"

#include "admin/exchange.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/socket.h>

enum {
    IDLE_US = 60 * G_USEC_PER_SEC,
    /* A request has this long, and a second more for each SLOWEST_BYTES_PER_S that it has sent. */
    REQUEST_US = 10 * G_USEC_PER_SEC,
    SLOWEST_BYTES_PER_S = 64 * 1024,
    /* Closing on a client that is still sending would reset it before it reads why. */
    LINGER_US = 2 * G_USEC_PER_SEC,
    /* Past this much in all requests, those that are not small are refused. */
    HELD_MAX_BYTES = 128 * 1024 * 1024,
    SMALL_BYTES = 64 * 1024,
};

struct connections {
    GHashTable *by_socket;
    size_t body_max_bytes;
};

struct connection {
    const Connections *all;
    struct bufferevent *socket;
    enum { WAITING, BUSY, REFUSED } state;
    int64_t since_us; /* of the state, or of the request's first byte */
    size_t received_bytes;
};

/* evhttp clears the callbacks when it is done with a connection. Our reference keeps it open. */
static bool is_released(const struct connection *connection)
{
    bufferevent_event_cb on_event = NULL;
    bufferevent_getcb(connection->socket, NULL, NULL, &on_event, NULL);
    return !on_event;
}

static void release(struct connection *connection)
{
    if (!is_released(connection))
        bufferevent_trigger_event(connection->socket, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
}

/* Answers behind evhttp's back. Whatever evhttp writes afterwards fails, and it lets go. */
static void refuse(struct connection *connection, int status, const char *detail)
{
    g_autoptr(GString) answer = g_string_new(NULL);
    exchange_refuse(&(struct exchange){.answer = answer}, status, detail);
    g_autofree char *reply =
        g_strdup_printf("HTTP/1.1 %d %s\r\nContent-Type: " MEDIA_PROBLEM "\r\n"
                        "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                        status, status_phrase(status), answer->len, answer->str);
    int descriptor = bufferevent_getfd(connection->socket);
    send(descriptor, reply, strlen(reply), MSG_NOSIGNAL);
    shutdown(descriptor, SHUT_WR);
    connection->state = REFUSED;
    connection->since_us = g_get_monotonic_time();
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *data)
{
    struct connection *connection = data;
    if (change->n_added == 0)
        return;
    if (connection->state == REFUSED && is_released(connection)) {
        evbuffer_drain(input, evbuffer_get_length(input));
        return;
    }
    if (connection->state == WAITING && connection->received_bytes == 0)
        connection->since_us = g_get_monotonic_time();
    connection->received_bytes += change->n_added;
}

/* What evhttp writes without having passed on a request is "100 Continue" or an error page. */
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *data)
{
    struct connection *connection = data;
    char start[sizeof "HTTP/1.1 400"] = "";
    if (connection->state != WAITING || change->n_added == 0 || change->orig_size > 0)
        return;
    memcpy(start, evbuffer_pullup(output, -1), MIN(change->n_added, sizeof start - 1));
    int64_t status = g_ascii_strtoll(start + strlen("HTTP/1.1 "), NULL, 10);
    if (status < 400)
        return;
    g_autofree char *detail =
        status == 413
            ? g_strdup_printf("a body is at most %zu KiB, and any chunks must be well formed",
                              connection->all->body_max_bytes / 1024)
            : g_strdup_printf("this is not HTTP/1.1 with a usual method and at most "
                              "%d KiB of headers",
                              HEADERS_MAX_BYTES / 1024);
    refuse(connection, status == 413 ? 413 : 400, detail);
}

static void connection_free(void *data)
{
    struct connection *connection = data;
    evbuffer_remove_cb(bufferevent_get_input(connection->socket), on_input, connection);
    evbuffer_remove_cb(bufferevent_get_output(connection->socket), on_output, connection);
    release(connection);
    bufferevent_decref(connection->socket);
    g_free(connection);
}

Connections *connections_new(size_t body_max_bytes)
{
    Connections *connections = g_new0(Connections, 1);
    connections->by_socket = g_hash_table_new_full(NULL, NULL, NULL, connection_free);
    connections->body_max_bytes = body_max_bytes;
    return connections;
}

void connections_free(Connections *connections)
{
    g_hash_table_unref(connections->by_socket);
    g_free(connections);
}

/* Fewer calls can be busy than there may be connections, so there is always one to close. */
static void make_room(Connections *connections)
{
    connections_sweep(connections);
    if (g_hash_table_size(connections->by_socket) < CONNECTIONS_MAX)
        return;
    const struct connection *oldest = NULL;
    struct connection *connection = NULL;
    GHashTableIter all;
    g_hash_table_iter_init(&all, connections->by_socket);
    while (g_hash_table_iter_next(&all, NULL, (void **)&connection))
        if (connection->state != BUSY && (!oldest || connection->since_us < oldest->since_us))
            oldest = connection;
    if (oldest)
        g_hash_table_remove(connections->by_socket, oldest->socket);
}

struct bufferevent *connections_open(struct event_base *base, void *connections)
{
    Connections *all = connections;
    if (g_hash_table_size(all->by_socket) >= CONNECTIONS_MAX)
        make_room(all);
    struct bufferevent *socket = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    struct connection *connection = g_new(struct connection, 1);
    *connection = (struct connection){all, socket, WAITING, g_get_monotonic_time()};
    bufferevent_incref(socket);
    evbuffer_add_cb(bufferevent_get_input(socket), on_input, connection);
    evbuffer_add_cb(bufferevent_get_output(socket), on_output, connection);
    g_hash_table_insert(all->by_socket, socket, connection);
    return socket;
}

void connections_set_busy(Connections *connections, struct bufferevent *socket, bool busy)
{
    struct connection *connection = g_hash_table_lookup(connections->by_socket, socket);
    connection->state = busy ? BUSY : WAITING;
    connection->since_us = g_get_monotonic_time();
    if (!busy)
        connection->received_bytes = evbuffer_get_length(bufferevent_get_input(socket));
}

struct sweep {
    int64_t now_us;
    size_t held_bytes;
};

/* Returns whether to close the connection at once. */
static bool check_waiting(struct connection *connection, struct sweep *sweep)
{
    int64_t age_us = sweep->now_us - connection->since_us;
    size_t bytes = connection->received_bytes;
    if (bytes == 0)
        return age_us > IDLE_US;
    bool slow = age_us > REQUEST_US + (int64_t)(bytes * G_USEC_PER_SEC / SLOWEST_BYTES_PER_S);
    bool crowded = bytes > SMALL_BYTES && sweep->held_bytes + bytes > HELD_MAX_BYTES;
    if (!slow && !crowded) {
        sweep->held_bytes += bytes;
        return false;
    }
    if (evbuffer_get_length(bufferevent_get_output(connection->socket)) > 0)
        return true;
    refuse(connection, slow ? 408 : 503,
           slow ? "the request arrived too slowly" : "too many large requests at once: try again");
    release(connection);
    return false;
}

static gboolean check(G_GNUC_UNUSED void *socket, void *value, void *data)
{
    struct connection *connection = value;
    struct sweep *sweep = data;
    if (connection->state == WAITING)
        return is_released(connection) || check_waiting(connection, sweep);
    if (connection->state == REFUSED && is_released(connection))
        bufferevent_enable(connection->socket, EV_READ);
    return connection->state == REFUSED && sweep->now_us - connection->since_us > LINGER_US;
}

static void count_busy(G_GNUC_UNUSED void *socket, void *value, void *data)
{
    const struct connection *connection = value;
    struct sweep *sweep = data;
    if (connection->state == BUSY)
        sweep->held_bytes += connection->received_bytes;
}

void connections_sweep(Connections *connections)
{
    struct sweep sweep = {g_get_monotonic_time()};
    g_hash_table_foreach(connections->by_socket, count_busy, &sweep);
    g_hash_table_foreach_remove(connections->by_socket, check, &sweep);
}

static gboolean is_writing(void *socket, void *connection, G_GNUC_UNUSED void *data)
{
    return !is_released(connection) && evbuffer_get_length(bufferevent_get_output(socket)) > 0;
}

bool connections_are_writing(Connections *connections)
{
    return g_hash_table_find(connections->by_socket, is_writing, NULL);
}
