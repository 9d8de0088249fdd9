/* A request while a sink works on it. */
#pragma once

#include "sinks/endpoint.h"
#include "sinks/http.h"
#include "sinks/sinks.h"

/* It lives in the request's arena. */
struct delivery {
    struct sink_request *request;
    Endpoint *endpoint;
    GQueue *finished;
    GList link;
};

/* Each delivery ends in one call of either. The request's `done` follows from sinks_wait. */
void delivery_answer(struct delivery *delivery, struct answer answer);
void delivery_end(struct delivery *delivery, enum reason reason, const char *detail);

/* What a response means, going by its status alone. A sink may know better. */
struct answer answer_of_response(Arena *arena, const struct http_response *response,
                                 int64_t now_ms);
