/* An errand while a sink works on it, and what an HTTP answer means for it. */
#pragma once

#include "sinks/endpoint.h"
#include "sinks/sinks.h"

/* It lives in the errand's arena. */
struct call {
    struct errand *errand;
    Endpoint *endpoint;
    GQueue *finished;
    GList link;
};

/* Ends the call. `done` follows from sinks_wait, so the rest of the answer may still be filled in.
 * `reason` is not copied; `detail` may be any bytes, and is cut to size. */
void call_finish(struct call *call, enum answer_class class, const char *reason,
                 const char *detail);

/* The class of an answer by its status alone. */
enum answer_class call_class_of(const struct http_response *response);

/* Ends the call with a response that is no success, going by its status alone. */
void call_finish_failed(struct call *call, const struct http_response *response);
