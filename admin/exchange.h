/* One HTTP request and its answer, as plain data that any one thread may work on. */
#pragma once

#include "proto/admin.pb-c.h"
#include "runtime/error.h"

struct exchange {
    const char *method;        /* HEAD reads as GET */
    const char *path;          /* still percent-encoded */
    const char *query;         /* likewise; empty if there is none */
    const char *authorization; /* NULL if there is none */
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
