/* The webhook: a signed POST, whose receiver drops repeats by the occurrence's id. */
#pragma once

#include "sinks/delivery.h"

struct webhook_message {
    const char *id;
    int64_t now_ms;
    void (*write_body)(GString *out, const void *content);
    const void *content;
};

/* A request as the Standard Webhooks specification has it. The caller adds `done` and its owner. */
struct http_request webhook_request(Arena *arena, GString *scratch, const Endpoint *endpoint,
                                    const struct webhook_message *message);

/* `scratch` is overwritten. Sharing it saves each request its allocations. */
void webhook_send(Http *http, GString *scratch, struct delivery *delivery);
