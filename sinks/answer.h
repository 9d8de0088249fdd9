/* What an HTTP response means, going by its status alone. A sink may know better. */
#pragma once

#include "sinks/http.h"
#include "sinks/sinks.h"

/* `reason` is not copied. `detail` may be any bytes: it is copied, mended and cut to size. */
struct answer answer_new(Arena *arena, enum answer_class class, const char *reason,
                         const char *detail);

/* `possibly_sent` is set as if the request had been a send. */
struct answer answer_of_response(Arena *arena, const struct http_response *response,
                                 int64_t now_ms);
