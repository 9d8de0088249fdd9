#include "admin/server.h"

#include "admin/connections.h"
#include "runtime/text.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define OTHER_METHOD "another"

enum { TICK_US = 100 * 1000, LAST_WRITES_US = 2 * G_USEC_PER_SEC };

struct server {
    server_fn *handle;
    void *data;
    struct event_base *base;
    struct evhttp *http;
    struct evconnlistener *listener;
    Connections *connections;
    struct event *tick;
    struct event *wake; /* on an eventfd, written after each push to `answered` */
    GAsyncQueue *answered;
    unsigned unanswered;
    bool closing;
};

struct pending {
    struct exchange exchange;
    Server *server;
    struct evhttp_request *request;
    struct bufferevent *socket;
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

static const char *method_word(enum evhttp_cmd_type method)
{
    switch (method) {
    case EVHTTP_REQ_GET:
    case EVHTTP_REQ_HEAD:
        return "GET";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_PATCH:
        return "PATCH";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    default:
        return OTHER_METHOD;
    }
}

static void on_request(struct evhttp_request *request, void *data)
{
    Server *server = data;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    struct pending *pending = g_new(struct pending, 1);
    *pending = (struct pending){
        .exchange = {.method = method_word(evhttp_request_get_command(request)),
                     .path = or_empty(evhttp_uri_get_path(uri)),
                     .query = or_empty(evhttp_uri_get_query(uri)),
                     .authorization = evhttp_find_header(evhttp_request_get_input_headers(request),
                                                         "Authorization"),
                     .body = or_empty((const char *)evbuffer_pullup(body, -1)),
                     .body_size = evbuffer_get_length(body),
                     .answer = g_string_new(NULL)},
        .server = server,
        .request = request,
        .socket = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)),
    };
    connections_set_busy(server->connections, pending->socket, true);
    server->unanswered++;
    if (!server->closing) {
        server->handle(&pending->exchange, server->data);
        return;
    }
    exchange_refuse(&pending->exchange, 503, "this process is stopping: try again");
    server_reply(&pending->exchange);
}

static void add_headers(struct evkeyvalq *headers, const struct exchange *exchange)
{
    evhttp_add_header(headers, "Content-Type", exchange->media_type);
    for (size_t i = 0; i < G_N_ELEMENTS(safe_headers); i++)
        evhttp_add_header(headers, safe_headers[i][0], safe_headers[i][1]);
    if (exchange->status == 401)
        evhttp_add_header(headers, "WWW-Authenticate", "Bearer");
    if (exchange->status == 405)
        evhttp_add_header(headers, "Allow", exchange->allow);
    if (exchange->status == 503)
        evhttp_add_header(headers, "Retry-After", "1");
}

static void send_answer(struct pending *pending)
{
    const struct exchange *exchange = &pending->exchange;
    struct evhttp_request *request = pending->request;
    add_headers(evhttp_request_get_output_headers(request), exchange);
    bool head = evhttp_request_get_command(request) == EVHTTP_REQ_HEAD;
    /* evhttp reads no body for some methods, and would take one for the next request. */
    if (head || strcmp(exchange->method, OTHER_METHOD) == 0)
        evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
    if (!head)
        evbuffer_add(evhttp_request_get_output_buffer(request), exchange->answer->str,
                     exchange->answer->len);
    evhttp_send_reply(request, exchange->status, status_phrase(exchange->status), NULL);
    connections_set_busy(pending->server->connections, pending->socket, false);
    pending->server->unanswered--;
    g_string_free(exchange->answer, true);
    g_free(pending);
}

static void on_wake(int descriptor, G_GNUC_UNUSED short events, void *data)
{
    Server *server = data;
    eventfd_read(descriptor, &(eventfd_t){0});
    for (struct pending *pending = NULL; (pending = g_async_queue_try_pop(server->answered));)
        send_answer(pending);
}

void server_reply(struct exchange *exchange)
{
    struct pending *pending = (struct pending *)exchange;
    Server *server = pending->server;
    /* Under the lock, as the server may be freed once it has seen the last reply. */
    g_async_queue_lock(server->answered);
    g_async_queue_push_unlocked(server->answered, pending);
    eventfd_write(event_get_fd(server->wake), 1);
    g_async_queue_unlock(server->answered);
}

/* Without a descriptor to spare, the listener would spin. The next tick enables it again. */
static void on_accept_error(struct evconnlistener *listener, G_GNUC_UNUSED void *data)
{
    evconnlistener_disable(listener);
}

static void on_tick(G_GNUC_UNUSED int descriptor, G_GNUC_UNUSED short events, void *data)
{
    Server *server = data;
    connections_sweep(server->connections);
    if (!server->closing)
        evconnlistener_enable(server->listener);
}

static struct evconnlistener *listen_on(struct event_base *base, const char *address,
                                        GError **error)
{
    const char *colon = strrchr(address, ':');
    bool bracketed = *address == '[';
    g_autofree char *host = g_strndup(address + bracketed, colon - address - 2 * bracketed);
    struct addrinfo wanted = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int code = getaddrinfo(*host ? host : NULL, colon + 1, &wanted, &found);
    if (code != 0) {
        fail(error, ERROR_FAILED, "cannot listen on %s: %s", address, gai_strerror(code));
        return NULL;
    }
    struct evconnlistener *listener = evconnlistener_new_bind(
        base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        SOMAXCONN, found->ai_addr, (int)found->ai_addrlen);
    if (!listener)
        fail(error, errno == EADDRINUSE ? ERROR_CONFLICT : ERROR_FAILED, "cannot listen on %s: %s",
             address, g_strerror(errno));
    freeaddrinfo(found);
    return listener;
}

static void start_http(Server *server, size_t body_max_bytes)
{
    /* Accepted sockets inherit it. */
    setsockopt(evconnlistener_get_fd(server->listener), IPPROTO_TCP, TCP_NODELAY, &(int){1},
               sizeof(int));
    server->connections = connections_new(body_max_bytes);
    server->http = evhttp_new(server->base);
    evhttp_set_max_headers_size(server->http, HEADERS_MAX_BYTES);
    evhttp_set_max_body_size(server->http, (ev_ssize_t)body_max_bytes);
    evhttp_set_allowed_methods(server->http, UINT16_MAX);
    evhttp_set_bevcb(server->http, connections_open, server->connections);
    evhttp_set_gencb(server->http, on_request, server);
    evhttp_bind_listener(server->http, server->listener);
    evconnlistener_set_error_cb(server->listener, on_accept_error);
}

Server *server_new(const char *address, size_t body_max_bytes, server_fn *handle, void *data,
                   GError **error)
{
    struct event_base *base = event_base_new();
    struct evconnlistener *listener = listen_on(base, address, error);
    if (!listener) {
        event_base_free(base);
        return NULL;
    }
    Server *server = g_new(Server, 1);
    *server = (Server){handle, data, base, .listener = listener, .answered = g_async_queue_new()};
    start_http(server, body_max_bytes);
    server->tick = event_new(base, -1, EV_PERSIST, on_tick, server);
    event_add(server->tick, &(struct timeval){.tv_usec = TICK_US});
    server->wake = event_new(base, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), EV_READ | EV_PERSIST,
                             on_wake, server);
    event_add(server->wake, NULL);
    return server;
}

const char *server_address(const Server *server)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(evconnlistener_get_fd(server->listener), (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    g_autofree char *address = g_strdup_printf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    return g_intern_string(address);
}

void server_turn(Server *server)
{
    event_base_loop(server->base, EVLOOP_ONCE);
}

void server_free(Server *server)
{
    server->closing = true;
    evconnlistener_disable(server->listener);
    while (server->unanswered > 0)
        server_turn(server);
    int64_t end_us = g_get_monotonic_time() + LAST_WRITES_US;
    while (server->unanswered > 0 ||
           (connections_are_writing(server->connections) && g_get_monotonic_time() < end_us))
        server_turn(server);

    evhttp_free(server->http);
    connections_free(server->connections);
    int descriptor = event_get_fd(server->wake);
    event_free(server->wake);
    close(descriptor);
    event_free(server->tick);
    event_base_free(server->base);
    g_async_queue_unref(server->answered);
    g_free(server);
}
