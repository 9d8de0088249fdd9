/* Many HTTP/1.1 requests at once on one thread, over kept-alive connections. Redirects are not
 * followed, and certificates are verified. */
#pragma once

#include "proto/answer.h"
#include "sinks/poller.h"
#include "sinks/url.h"

typedef struct http Http;

enum { HTTP_ANSWER_MAX_BYTES = 4 * 1024 * 1024 };

/* Valid only during `done`. */
struct http_response {
    int status;             /* 0 if none came */
    bool sent;              /* some of the request may have reached the server */
    enum reason failure;    /* REASON_NONE if the whole answer came */
    bool on_old_connection; /* the failure was that of a kept connection */
    const char *why;        /* the failure in words */
    const char *body;       /* as much as came, and a NUL */
    size_t size;
    const char *retry_after; /* the header of a status other than 2xx, or NULL */
};

/* How a URL's server is reached. */
struct http_server {
    guint hash;  /* of its host */
    bool direct; /* ignores the environment's proxy */
    char *ca;    /* PEM certificates to trust, or "" for the system's */
};

/* What it points to must last until `done`. */
struct http_request {
    CURLU *url;
    const struct http_server *server;
    struct curl_slist *headers;
    const char *body; /* NULL for a GET */
    size_t size;
    bool needs_new_connection; /* because a kept one may have died unnoticed */
    /* Called exactly once, from http_wait. It may start another request. */
    void (*done)(void *owner, const struct http_response *response);
    void *owner;
};

/* Sets curl up for the process. Any thread may call it, any number of times. */
bool http_init(GError **error);

/* `timeout_ms` limits each request, from the name's look-up to the answer's last byte. */
Http *http_new(int64_t timeout_ms, unsigned max_in_flight, GError **error);

/* No request may be running. */
void http_free(Http *http);

Poller *http_poller(Http *http);

/* Puts `line`, which is not copied, in front of a list of headers. */
struct curl_slist *http_header(Arena *arena, const char *line, struct curl_slist *rest);

void http_start(Http *http, const struct http_request *request);

/* Sends what was started, waits for the sockets, and reports what has ended. It may
 * return before `timeout_us` with nothing ended. */
void http_wait(Http *http, int64_t timeout_us);
