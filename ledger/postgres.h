/* A connection to the ledger's database. Every wait ends at a deadline, or when a stop is
 * requested. What waiting may mend is ERROR_UNAVAILABLE. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"
#include "runtime/settings.h"

#include <libpq-fe.h>

typedef struct postgres {
    PGconn *connection;
    int64_t patience_ms; /* for one statement */
} Postgres;

/* Names without a schema then mean the one that is called after the prefix. */
Postgres *postgres_connect(const struct settings *settings, GError **error);
void postgres_close(Postgres *postgres);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Postgres, postgres_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/* The values of $1, $2 and so on. */
#define VALUES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A number as one of them. */
const char *postgres_value(Arena *arena, int64_t number);

/* Without `values`, `sql` may be several statements; the result is the last one's. */
PGresult *postgres_query(Postgres *postgres, const char *sql, const char *const *values,
                         GError **error);

/* The same, for a statement whose result does not matter. */
bool postgres_run(Postgres *postgres, const char *sql, const char *const *values, GError **error);

/* NULL is 0. */
int64_t postgres_number(const PGresult *result, int row, int column);
