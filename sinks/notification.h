/* A notification as a signed webhook, whose `text` a chat can show. */
#pragma once

#include "proto/notice.pb-c.h"
#include "sinks/endpoint.h"

/* What to pass to http_start, once `done` is set. It lives in `arena`, and points to `endpoint`.
 * `site` is "" for the deployment's default URL. */
struct http_request notification_request(Arena *arena, const Endpoint *endpoint, const char *id,
                                         const char *site, const Notices *notices, int64_t now_ms);
