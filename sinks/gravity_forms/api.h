/* One request to Gravity Forms' REST API, version 2, and what its answer means by its body. */
#pragma once

#include "sinks/delivery.h"
#include "sinks/endpoint.h"
#include "sinks/gravity_forms/node.h"

/* A child's user agent is this and its occurrence's id. Gravity Forms stores it. */
#define CHILD_AGENT_PREFIX "Rondo occurrence/"

/* Part of the note on each child. Unlike the user agent, notes outlive the personal-data eraser. */
#define CHILD_NOTE_WORDS ": submitted automatically from entry #"

/* The companion plugin's own route. A GET shows that it is there, and a POST drains its outbox. */
#define COMPANION_ROUTE "rondo"

struct reply {
    /* A success is a whole 2xx answer in JSON. Only a submission can be `possibly_sent`, so that is
     * left false here. */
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

/* Appends one of Gravity Forms' messages, which are HTML, as plain text. */
void api_append_plain(GString *out, const char *html);

/* Whether the answer to "entries/ID" says that the entry is deleted for good. */
bool api_entry_is_gone(const struct reply *reply);

/* The route that finds an occurrence's child by its user agent, in every entry status. The
 * companion plugin answers it from its own table instead. */
const char *api_search_route(const struct sink_request *request);

/* A success or ANSWER_UNFIT names the child. A refusal means that the site cannot be searched. */
struct answer api_search_answer(const struct sink_request *request, const struct reply *reply);

/* Reads the companion plugin's answer to a submission or a search. False if it is not one. */
bool api_companion_answer(Arena *arena, const struct reply *reply, struct answer *answer);
