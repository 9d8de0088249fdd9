/* One request to Gravity Forms' REST API, version 2, and what its answer means by its body. */
#pragma once

#include "sinks/answer.h"
#include "sinks/endpoint.h"
#include "sinks/gravity_forms/node.h"

/* A child's user agent is this and its occurrence's id. The plugin stores it with the entry. */
#define CHILD_AGENT_PREFIX "Rondo occurrence/"

struct reply {
    /* A success is a whole 2xx answer in JSON. Nothing in it is `possibly_sent`. */
    struct answer answer;
    /* The rest is valid only during `done`. */
    const struct http_response *response;
    const struct node *body; /* NULL unless it is JSON */
    const char *code;        /* of WordPress's error object, or "" */
};

/* What it points to must last until `done`. */
struct api_request {
    Http *http;
    const Endpoint *endpoint;
    Arena *arena;
    int64_t now_ms;
    const char *route;        /* "forms/7", with its query if it has one */
    const char *content_type; /* NULL for a GET */
    const char *body;
    size_t size;
    const char *occurrence; /* of a submission */
    void (*done)(void *owner, const struct reply *reply);
    void *owner;
};

void api_start(const struct api_request *request);

/* Text for a part of a route. */
const char *api_escape(Arena *arena, const char *text);

/* Makes `request` add a note to an entry. */
void api_prepare_note(struct api_request *request, const char *entry, const char *text);

/* The plugin's messages are HTML. Appends their words alone. */
void api_append_plain(GString *out, const char *html);
