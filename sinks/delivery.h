/* A request while a sink works on it. */
#pragma once

#include "sinks/answer.h"
#include "sinks/endpoint.h"

/* It lives in the request's arena. */
struct delivery {
    struct sink_request *request;
    Endpoint *endpoint;
    GQueue *finished;
    GList link;
};

/* Each delivery ends in one call of either. The request's `done` follows from sinks_wait. */
void delivery_answer(struct delivery *delivery, struct answer answer);
void delivery_end(struct delivery *delivery, enum answer_class class, const char *reason,
                  const char *detail);
