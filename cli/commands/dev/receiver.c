#include "admin/server.h"
#include "cli/commands/dev/dev.h"
#include "proto/json_tree.h"

#include <stdatomic.h>

enum { BODY_MAX_BYTES = 4 * 1024 * 1024, FIRST_CHILD = 5001 };

struct dev_receiver {
    Server *server;
    GThread *thread;
    atomic_bool stopping;
    unsigned next_child;
};

static void answer(struct exchange *exchange, void *data)
{
    DevReceiver *receiver = data;
    g_autoptr(Arena) arena = arena_new();
    const struct node *request = json_tree_parse(arena, exchange->body, exchange->body_size, NULL);
    const struct node *card =
        node_member(node_member(node_member(request, "data"), "values"), "card");
    if (card && g_str_equal(card->text, "expired"))
        exchange_answer_text(exchange, 422, MEDIA_JSON,
                             "{\"message\":\"The card on file has expired.\"}");
    else
        exchange_answer_text(exchange, 200, MEDIA_JSON,
                             arena_printf(arena, "{\"entry_id\":%u}", receiver->next_child++));
    server_reply(exchange);
}

/* It outlasts the process's request to stop, so that requests in flight get their answers. */
static void *serve(void *data)
{
    DevReceiver *receiver = data;
    while (!receiver->stopping)
        server_step(receiver->server);
    return NULL;
}

DevReceiver *dev_receiver_start(GError **error)
{
    g_autofree DevReceiver *receiver = g_new0(DevReceiver, 1);
    receiver->next_child = FIRST_CHILD;
    receiver->server = server_new("127.0.0.1:0", NULL, BODY_MAX_BYTES, answer, receiver, error);
    if (!receiver->server)
        return NULL;
    receiver->thread = g_thread_new("receiver", serve, receiver);
    return g_steal_pointer(&receiver);
}

const char *dev_receiver_url(const DevReceiver *receiver)
{
    return server_url(receiver->server);
}

void dev_receiver_stop(DevReceiver *receiver)
{
    receiver->stopping = true;
    g_thread_join(receiver->thread);
    server_free(receiver->server);
    g_free(receiver);
}
