#include "cli/commands/dev/dev.h"
#include "proto/json_tree.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <stdatomic.h>

enum { BODY_MAX_BYTES = 4 * 1024 * 1024, FIRST_CHILD = 5001, HTTP_UNPROCESSABLE = 422 };

struct dev_receiver {
    struct event_base *base;
    struct evhttp *http;
    GThread *thread;
    atomic_bool stopping;
    char *url;
    unsigned next_child;
};

static bool has_expired_card(struct evbuffer *body)
{
    g_autoptr(Arena) arena = arena_new();
    const struct node *request = json_tree_parse(arena, (const char *)evbuffer_pullup(body, -1),
                                                 evbuffer_get_length(body), NULL);
    const struct node *card =
        node_member(node_member(node_member(request, "data"), "values"), "card");
    return card && g_str_equal(card->text, "expired");
}

static void on_request(struct evhttp_request *request, void *data)
{
    DevReceiver *receiver = data;
    struct evbuffer *answer = evhttp_request_get_output_buffer(request);
    if (has_expired_card(evhttp_request_get_input_buffer(request))) {
        evbuffer_add_printf(answer, "{\"message\":\"The card on file has expired.\"}");
        evhttp_send_reply(request, HTTP_UNPROCESSABLE, "Unprocessable Content", NULL);
    } else {
        evbuffer_add_printf(answer, "{\"entry_id\":%u}", receiver->next_child++);
        evhttp_send_reply(request, HTTP_OK, "OK", NULL);
    }
}

/* It outlasts the process's request to stop, so that requests in flight get their answers. */
static void *serve(void *data)
{
    DevReceiver *receiver = data;
    while (!receiver->stopping) {
        event_base_loopexit(receiver->base, &(struct timeval){.tv_usec = 100000});
        event_base_dispatch(receiver->base);
    }
    return NULL;
}

DevReceiver *dev_receiver_start(GError **error)
{
    g_autoptr(DevReceiver) receiver = g_new0(DevReceiver, 1);
    receiver->next_child = FIRST_CHILD;
    receiver->base = event_base_new();
    receiver->http = receiver->base ? evhttp_new(receiver->base) : NULL;
    struct evhttp_bound_socket *bound =
        receiver->http ? evhttp_bind_socket_with_handle(receiver->http, "127.0.0.1", 0) : NULL;
    struct sockaddr_in address = {0};
    if (!bound || getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address,
                              &(socklen_t){sizeof address}) != 0) {
        fail(error, ERROR_FAILED, "the sample's receiver cannot listen on loopback");
        return NULL;
    }
    evhttp_set_max_body_size(receiver->http, BODY_MAX_BYTES);
    evhttp_set_allowed_methods(receiver->http, EVHTTP_REQ_POST);
    evhttp_set_default_content_type(receiver->http, "application/json");
    evhttp_set_gencb(receiver->http, on_request, receiver);
    receiver->url = g_strdup_printf("http://127.0.0.1:%u/", ntohs(address.sin_port));
    receiver->thread = g_thread_new("receiver", serve, receiver);
    return g_steal_pointer(&receiver);
}

const char *dev_receiver_url(const DevReceiver *receiver)
{
    return receiver->url;
}

void dev_receiver_stop(DevReceiver *receiver)
{
    receiver->stopping = true;
    g_clear_pointer(&receiver->thread, g_thread_join);
    g_clear_pointer(&receiver->http, evhttp_free);
    g_clear_pointer(&receiver->base, event_base_free);
    g_free(receiver->url);
    g_free(receiver);
}
