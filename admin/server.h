/* An HTTP listener with limits on everything that a client can hold. */
#pragma once

#include "proto/admin.pb-c.h"
#include "runtime/error.h"

enum { CONNECTIONS_MAX = 512 };

/* One request and its answer, as plain data that any one thread may work on. */
struct exchange {
    const char *method;          /* HEAD reads as GET */
    const char *path;            /* still percent-encoded */
    const char *query;           /* likewise; empty if there is none */
    const char *authorization;   /* NULL if there is none */
    const char *idempotency_key; /* likewise */
    const char *body;
    size_t body_size;

    int status;
    const char *media_type;
    GString *answer;
    char allow[32]; /* the methods that a 405 names */
};

#define MEDIA_JSON "application/json"
#define MEDIA_PROBLEM "application/problem+json"
#define MEDIA_TEXT "text/plain; charset=utf-8"

/* "Not Found" for 404. */
const char *status_phrase(int status);
int status_of_error(const GError *error);

/* It points to `detail`. */
Problem problem_of(int status, const char *detail);

void exchange_answer_text(struct exchange *exchange, int status, const char *media_type,
                          const char *text);
void exchange_answer(struct exchange *exchange, int status, const void *message);

/* Answers with RFC 9457 problem details. */
void exchange_refuse(struct exchange *exchange, int status, const char *detail);

/* Refuses the exchange's method, and adds `method` to those that the path takes. */
void exchange_allow(struct exchange *exchange, const char *method);

typedef struct server Server;

/* Called within server_step. It must not block, and must lead to exactly one server_reply. */
typedef void server_fn(struct exchange *exchange, void *data);

/* In PEM form. The texts must outlive the server. */
struct server_tls {
    char *certificates, *key;
};

/* `address` is HOST:PORT, and `tls` may be NULL. ERROR_CONFLICT if it is taken. */
Server *server_new(const char *address, const struct server_tls *tls, size_t body_max_bytes,
                   server_fn *handle, void *data, GError **error);

/* Stops accepting, and serves until every exchange has had its reply. */
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

/* "http://HOST:PORT/", with the port that the system chose for a 0. The text is never freed. */
const char *server_url(const Server *server);

/* Serves for a tenth of a second at most. One thread calls it in a loop. */
void server_step(Server *server);

/* Sends the answer and frees the exchange. Any thread may call, and the client may be gone. */
void server_reply(struct exchange *exchange);
