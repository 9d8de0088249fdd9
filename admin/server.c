/* libmicrohttpd speaks HTTP. This file adds the limits that it lacks: a deadline for a whole
 * request, a cap on the bodies held at once, and room for a new connection when all are taken. */
#include "admin/server.h"

#include "runtime/text.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    TICK_MS = 100,
    HEADERS_MAX_BYTES = 16 * 1024,
    IDLE_US = 60 * G_USEC_PER_SEC,
    /* A request has this long, and a second more for each SLOWEST_BYTES_PER_S that it has sent. */
    REQUEST_US = 10 * G_USEC_PER_SEC,
    SLOWEST_BYTES_PER_S = 64 * 1024,
    /* Closing on a client that is still sending would reset it before it has read the refusal. */
    LINGER_US = 2 * G_USEC_PER_SEC,
    /* When all bodies together are past HELD_MAX_BYTES, only small ones are taken. */
    HELD_MAX_BYTES = 128 * 1024 * 1024,
    SMALL_BYTES = 64 * 1024,
    TLS_HANDSHAKE = 0x16, /* the first byte that a TLS client sends */
};

#define NOT_HTTP "this is not HTTP/1.1 with at most 16 KiB of headers"

struct server {
    server_fn *handle;
    void *data;
    size_t body_max_bytes, held_bytes;
    int listener; /* -1 once the server is stopping */
    bool has_tls;
    int64_t accept_after_us;
    struct MHD_Daemon *daemon;
    GHashTable *connections; /* by socket */
    int replied;     /* an eventfd, since resuming a connection does not end the loop's poll */
    GMutex replying; /* keeps the daemon alive during another thread's server_reply */
};

enum state {
    NEW, /* it has sent nothing, and the daemon does not have it yet */
    IDLE,
    READING,
    HANDLING, /* the exchange belongs to the handler, until server_reply */
    WRITING,
    REFUSED, /* whatever it still sends is thrown away */
    CLOSED,  /* shut down; the daemon has yet to notice */
};

struct connection {
    struct exchange exchange; /* first, so that server_reply can find the connection */
    Server *server;
    int socket;
    bool has_tls;
    struct MHD_Connection *http; /* NULL until the first request line */
    enum state state;
    int64_t since_us;
    char *target;  /* the path and the query */
    GString *body; /* NULL until the headers have arrived */
};

static const char *const safe_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
     "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

static void enter(struct connection *connection, enum state state)
{
    connection->state = state;
    connection->since_us = g_get_monotonic_time();
}

static void drop_request(struct connection *connection)
{
    if (connection->body) {
        connection->server->held_bytes -= connection->body->len;
        g_string_free(g_steal_pointer(&connection->body), true);
    }
    if (connection->exchange.answer)
        g_string_free(g_steal_pointer(&connection->exchange.answer), true);
    g_clear_pointer(&connection->target, g_free);
}

/* libmicrohttpd cannot answer in the middle of a request, so this writes to the socket. */
static void refuse(struct connection *connection, int status, const char *detail)
{
    g_autoptr(GString) answer = g_string_new(NULL);
    exchange_refuse(&(struct exchange){.answer = answer}, status, detail);
    g_autofree char *reply =
        g_strdup_printf("HTTP/1.1 %d %s\r\nContent-Type: " MEDIA_PROBLEM "\r\n%s"
                        "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                        status, status_phrase(status), status == 503 ? "Retry-After: 1\r\n" : "",
                        answer->len, answer->str);
    if (!connection->has_tls)
        send(connection->socket, reply, strlen(reply), MSG_NOSIGNAL);
    else if (connection->http)
        gnutls_record_send(
            MHD_get_connection_info(connection->http, MHD_CONNECTION_INFO_GNUTLS_SESSION)
                ->tls_session,
            reply, strlen(reply));
    shutdown(connection->socket, SHUT_WR);
    drop_request(connection);
    enter(connection, REFUSED);
}

static void refuse_as_too_large(struct connection *connection)
{
    g_autofree char *detail =
        g_strdup_printf("a body is at most %zu KiB", connection->server->body_max_bytes / 1024);
    refuse(connection, 413, detail);
}

static struct connection *find_connection(Server *server, struct MHD_Connection *http)
{
    int socket = MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    return g_hash_table_lookup(server->connections, &socket);
}

/* Only this callback sees the target before libmicrohttpd has decoded its percent signs. */
static void *on_request_line(void *server, const char *target, struct MHD_Connection *http)
{
    struct connection *connection = find_connection(server, http);
    if (connection->state == IDLE)
        enter(connection, READING);
    connection->http = http;
    target = or_empty(target);
    /* A proxy may send a whole URL. */
    if (g_uri_peek_scheme(target) && strstr(target, "://"))
        target = strchrnul(strstr(target, "://") + strlen("://"), '/');
    connection->target = g_strdup(target);
    return connection;
}

static const char *header(const struct connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection->http, MHD_HEADER_KIND, name);
}

static void read_headers(struct connection *connection)
{
    connection->body = g_string_new(NULL);
    if (MHD_get_connection_info(connection->http, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
            ->header_size > HEADERS_MAX_BYTES)
        refuse(connection, 400, NOT_HTTP);
    else if (g_ascii_strtoull(or_empty(header(connection, "Content-Length")), NULL, 10) >
             connection->server->body_max_bytes)
        refuse_as_too_large(connection);
}

static void read_body(struct connection *connection, const char *bytes, size_t size)
{
    Server *server = connection->server;
    g_string_append_len(connection->body, bytes, (gssize)size);
    server->held_bytes += size;
    if (connection->body->len > server->body_max_bytes)
        refuse_as_too_large(connection);
    else if (connection->body->len > SMALL_BYTES && server->held_bytes > HELD_MAX_BYTES)
        refuse(connection, 503, "too many large requests at once: try again");
}

static void hand_to_handler(struct connection *connection, const char *method)
{
    Server *server = connection->server;
    char *query = strchr(connection->target, '?');
    if (query)
        *query++ = '\0';
    connection->exchange = (struct exchange){
        .method = g_str_equal(method, "HEAD") ? "GET" : method,
        .path = connection->target,
        .query = or_empty(query),
        .authorization = header(connection, "Authorization"),
        .idempotency_key = header(connection, "Idempotency-Key"),
        .body = connection->body->str,
        .body_size = connection->body->len,
        .answer = g_string_new(NULL),
    };
    enter(connection, HANDLING);
    MHD_suspend_connection(connection->http);
    if (server->listener >= 0) {
        server->handle(&connection->exchange, server->data);
    } else {
        exchange_refuse(&connection->exchange, 503, "this process is stopping: try again");
        server_reply(&connection->exchange);
    }
}

void server_reply(struct exchange *exchange)
{
    struct connection *connection = (struct connection *)exchange;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&connection->server->replying);
    int replied = connection->server->replied; /* the connection may end once it is resumed */
    MHD_resume_connection(connection->http);
    eventfd_write(replied, 1);
}

static enum MHD_Result write_answer(struct connection *connection)
{
    const struct exchange *exchange = &connection->exchange;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        exchange->answer->len, exchange->answer->str, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", exchange->media_type);
    for (size_t i = 0; i < G_N_ELEMENTS(safe_headers); i++)
        MHD_add_response_header(response, safe_headers[i][0], safe_headers[i][1]);
    if (exchange->status == 401)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (exchange->status == 405)
        MHD_add_response_header(response, "Allow", exchange->allow);
    if (exchange->status == 429 || exchange->status == 503)
        MHD_add_response_header(response, "Retry-After", "1");
    enum MHD_Result queued = MHD_queue_response(connection->http, exchange->status, response);
    MHD_destroy_response(response);
    drop_request(connection);
    enter(connection, WRITING);
    return queued;
}

/* Called for the headers, for each part of the body, at its end, and again after server_reply. */
static enum MHD_Result on_progress(G_GNUC_UNUSED void *server,
                                   G_GNUC_UNUSED struct MHD_Connection *http,
                                   G_GNUC_UNUSED const char *path, const char *method,
                                   G_GNUC_UNUSED const char *version, const char *bytes,
                                   size_t *size, void **context)
{
    struct connection *connection = *context;
    size_t arrived = *size;
    *size = 0;
    if (connection->state == HANDLING)
        return write_answer(connection);
    if (connection->state != READING)
        return connection->state == REFUSED && arrived ? MHD_YES : MHD_NO;
    if (!connection->body)
        read_headers(connection);
    else if (arrived)
        read_body(connection, bytes, arrived);
    else
        hand_to_handler(connection, method);
    return MHD_YES;
}

static void on_request_end(void *server, struct MHD_Connection *http, G_GNUC_UNUSED void **context,
                           G_GNUC_UNUSED enum MHD_RequestTerminationCode code)
{
    struct connection *connection = find_connection(server, http);
    drop_request(connection);
    enter(connection, connection->state == WRITING ? IDLE : CLOSED);
}

static void free_connection(void *data)
{
    struct connection *connection = data;
    drop_request(connection);
    if (connection->state == NEW)
        close(connection->socket);
    g_free(connection);
}

static void on_connection(void *data, struct MHD_Connection *http, G_GNUC_UNUSED void **context,
                          enum MHD_ConnectionNotificationCode code)
{
    Server *server = data;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED)
        g_hash_table_remove(server->connections, &find_connection(server, http)->socket);
}

static void close_connection(struct connection *connection)
{
    shutdown(connection->socket, SHUT_RDWR);
    if (connection->state == NEW)
        g_hash_table_remove(connection->server->connections, &connection->socket);
    else
        enter(connection, CLOSED);
}

/* Looks at the first line before the daemon does, which would hang up on it without a word. */
static void hand_to_daemon(struct connection *connection)
{
    Server *server = connection->server;
    char start[256] = "";
    recv(connection->socket, start, sizeof start - 1, MSG_PEEK);
    const char *line_end = strchr(start, '\n');
    enter(connection, READING);
    connection->has_tls = server->has_tls && *start == TLS_HANDSHAKE;
    if (server->has_tls != (*start == TLS_HANDSHAKE))
        refuse(connection, 400,
               server->has_tls ? "this address speaks only TLS: use https://" : NOT_HTTP);
    else if (!server->has_tls && line_end && line_end - start > 1 &&
             !g_strstr_len(start, line_end - start, " HTTP/1."))
        refuse(connection, 400, NOT_HTTP);
    struct sockaddr_in unused_peer = {.sin_family = AF_INET};
    if (!MHD_add_connection(server->daemon, connection->socket, (struct sockaddr *)&unused_peer,
                            sizeof unused_peer))
        g_hash_table_remove(server->connections, &connection->socket);
}

/* Fewer calls can be with the handler than there may be connections, so one can always go. */
static void make_room(Server *server)
{
    g_autoptr(GList) all = g_hash_table_get_values(server->connections);
    struct connection *oldest = NULL;
    unsigned open = 0;
    for (GList *each = all; each; each = each->next) {
        struct connection *connection = each->data;
        open += connection->state != CLOSED;
        if (connection->state != HANDLING && connection->state != CLOSED &&
            (!oldest || connection->since_us < oldest->since_us))
            oldest = connection;
    }
    if (oldest && open >= CONNECTIONS_MAX)
        close_connection(oldest);
}

static void accept_connection(Server *server)
{
    int socket = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    /* Without a descriptor to spare, trying again at once would spin. */
    if (socket < 0 && (errno == EMFILE || errno == ENFILE))
        server->accept_after_us = g_get_monotonic_time() + TICK_MS * G_TIME_SPAN_MILLISECOND;
    if (socket < 0)
        return;
    make_room(server);
    struct connection *connection = g_new(struct connection, 1);
    *connection = (struct connection){.server = server, .socket = socket};
    enter(connection, NEW);
    g_hash_table_insert(server->connections, &connection->socket, connection);
}

static void check_deadline(void *data, G_GNUC_UNUSED void *unused)
{
    struct connection *connection = data;
    int64_t age_us = g_get_monotonic_time() - connection->since_us;
    int64_t bytes = connection->body ? (int64_t)connection->body->len : 0;
    if (connection->state == READING) {
        if (age_us > REQUEST_US + bytes * G_USEC_PER_SEC / SLOWEST_BYTES_PER_S)
            refuse(connection, 408, "the request arrived too slowly");
    } else if (connection->state != HANDLING &&
               age_us > (connection->state == REFUSED ? LINGER_US : IDLE_US)) {
        close_connection(connection);
    }
}

void server_step(Server *server)
{
    g_autoptr(GList) all = g_hash_table_get_values(server->connections);
    struct pollfd watched[3 + CONNECTIONS_MAX] = {
        {g_get_monotonic_time() < server->accept_after_us ? -1 : server->listener, POLLIN},
        {MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN},
        {server->replied, POLLIN},
    };
    nfds_t count = 3;
    for (GList *each = all; each; each = each->next) {
        const struct connection *connection = each->data;
        if (connection->state == NEW)
            watched[count++] = (struct pollfd){connection->socket, POLLIN};
    }
    MHD_UNSIGNED_LONG_LONG wait_ms = TICK_MS;
    MHD_get_timeout(server->daemon, &wait_ms);
    poll(watched, count, (int)MIN(wait_ms, TICK_MS));

    eventfd_read(server->replied, &(eventfd_t){0});
    for (nfds_t i = 3; i < count; i++)
        if (watched[i].revents)
            hand_to_daemon(g_hash_table_lookup(server->connections, &watched[i].fd));
    if (watched[0].revents)
        accept_connection(server);
    MHD_run(server->daemon);
    g_autoptr(GList) remaining = g_hash_table_get_values(server->connections);
    g_list_foreach(remaining, check_deadline, NULL);
}

static int listen_on(const char *address, GError **error)
{
    const char *colon = strrchr(address, ':');
    bool bracketed = *address == '[';
    g_autofree char *host = g_strndup(address + bracketed, colon - address - 2 * bracketed);
    struct addrinfo wanted = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int code = getaddrinfo(*host ? host : NULL, colon + 1, &wanted, &found);
    if (code != 0) {
        fail(error, ERROR_FAILED, "cannot listen on %s: %s", address, gai_strerror(code));
        return -1;
    }
    int listener = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, found->ai_addr, found->ai_addrlen) || listen(listener, SOMAXCONN)) {
        fail(error, errno == EADDRINUSE ? ERROR_CONFLICT : ERROR_FAILED, "cannot listen on %s: %s",
             address, g_strerror(errno));
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    freeaddrinfo(found);
    return listener;
}

Server *server_new(const char *address, const struct server_tls *tls, size_t body_max_bytes,
                   server_fn *handle, void *data, GError **error)
{
    g_autofree Server *server = g_new(Server, 1);
    *server = (Server){handle, data, body_max_bytes, .listener = listen_on(address, error)};
    if (server->listener < 0)
        return NULL;
    server->has_tls = tls;
    const struct MHD_OptionItem no_tls[] = {{MHD_OPTION_END}};
    const struct MHD_OptionItem with_tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? tls->certificates : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key : NULL},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
            (tls ? MHD_USE_TLS : 0),
        0, NULL, NULL, on_progress, server,
        MHD_OPTION_ARRAY, tls ? with_tls : no_tls,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, server,
        MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_CONNECTION_LIMIT, 2U * CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)4 * HEADERS_MAX_BYTES,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon) {
        fail(error, ERROR_FAILED, "cannot serve on %s: %s", address,
             tls ? "the certificate and the key must be a matching pair in PEM form, without a "
                   "passphrase"
                 : g_strerror(errno));
        close(server->listener);
        return NULL;
    }
    server->connections = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, free_connection);
    server->replied = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    g_mutex_init(&server->replying);
    return g_steal_pointer(&server);
}

const char *server_url(const Server *server)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(server->listener, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    g_autofree char *url = g_strdup_printf(strchr(host, ':') ? "%s://[%s]:%s/" : "%s://%s:%s/",
                                           server->has_tls ? "https" : "http", host, port);
    return g_intern_string(url);
}

static gboolean awaits_answer(G_GNUC_UNUSED void *socket, void *value, G_GNUC_UNUSED void *unused)
{
    const struct connection *connection = value;
    return connection->state == HANDLING ||
           (connection->state == WRITING &&
            g_get_monotonic_time() - connection->since_us < LINGER_US);
}

void server_free(Server *server)
{
    close(server->listener);
    server->listener = -1;
    while (g_hash_table_find(server->connections, awaits_answer, NULL))
        server_step(server);
    g_mutex_lock(&server->replying);
    MHD_stop_daemon(server->daemon);
    g_mutex_unlock(&server->replying);
    g_mutex_clear(&server->replying);
    close(server->replied);
    g_hash_table_unref(server->connections);
    g_free(server);
}
