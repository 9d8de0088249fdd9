/* One of curl's easy handles, which serves one request after another. */
#pragma once

#include "sinks/http.h"

/* What a thread's transfers have in common. */
struct transfer_commons {
    Poller *poller;
    CURLSH *share;
    int64_t timeout_ms;
    size_t shared_bytes; /* of answers, beyond their own buffers */
};

typedef struct transfer Transfer;

Transfer *transfer_new(struct transfer_commons *commons);
void transfer_free(Transfer *transfer);

/* Returns the handle, ready to be added to a multi handle. */
CURL *transfer_prepare(Transfer *transfer, const struct http_request *request);

/* Calls the request's `done`, and returns the transfer for the next one. */
Transfer *transfer_finish(CURL *easy, CURLcode result);
