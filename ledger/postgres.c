#include "ledger/postgres.h"

#include "ledger/ledger.h"
#include "runtime/log.h"
#include "runtime/stop.h"

#include <poll.h>
#include <string.h>

enum {
    CONNECT_MS = 5000,
    STATEMENT_MS = 30000,
    POLL_MS = 100,
    OLDEST_SERVER = 140000,
    NAME_MAX_BYTES = 63,
};

/* The server ends what a dead or frozen process has left open, so that its locks are freed.
 * Compiling a query takes longer than ours run. */
static const char SESSION[] = "SELECT set_config('search_path', quote_ident($1), false),"
                              " set_config('idle_in_transaction_session_timeout', '30s', false),"
                              " set_config('client_connection_check_interval', '1s', false),"
                              " set_config('timezone', 'UTC', false),"
                              " set_config('jit', 'off', false)";

bool ledger_check_settings(const struct settings *settings, GError **error)
{
    if (!settings->ledger)
        return fail(error, ERROR_REFUSED,
                    "there is no ledger: set RONDO_LEDGER to the URL of a PostgreSQL database, "
                    "such as postgresql://rondo@localhost/rondo, for `rondo run` and for commands");
    /* libpq's own message would quote the URL, and so its password. */
    PQconninfoOption *options = PQconninfoParse(settings->ledger, NULL);
    if (!options)
        return fail(error, ERROR_USAGE,
                    "ledger: must be a URL such as postgresql://USER:PASSWORD@HOST/DATABASE, with "
                    "special characters percent-encoded");
    bool splits_password = false;
    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (option->val && g_strv_contains(VALUES("host", "port", "dbname"), option->keyword))
            splits_password |= option->val[0] && strchr(option->val + 1, '@');
    PQconninfoFree(options);
    if (splits_password)
        return fail(error, ERROR_USAGE, "ledger: write a password's @ as %%40, and its / as %%2F");
    return strlen(settings->prefix) <= NAME_MAX_BYTES ||
           fail(error, ERROR_USAGE,
                "ledger: the prefix names its schema, so it must be at most %d characters",
                NAME_MAX_BYTES);
}

static bool fail_with_first_line(GError **error, const char *message)
{
    return fail(error, ERROR_UNAVAILABLE, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

static bool fail_connection(const Postgres *postgres, GError **error)
{
    return fail_with_first_line(error, PQerrorMessage(postgres->connection));
}

static bool await_socket(const Postgres *postgres, short events, int64_t since_us, GError **error)
{
    struct pollfd socket = {PQsocket(postgres->connection), events};
    if (socket.fd < 0)
        return fail_connection(postgres, error);
    while (poll(&socket, 1, POLL_MS) <= 0) {
        if (stop_requested())
            return fail(error, ERROR_UNAVAILABLE, "the process is stopping");
        if (g_get_monotonic_time() - since_us > postgres->patience_ms * 1000)
            return fail(error, ERROR_UNAVAILABLE, "PostgreSQL has not answered within %d s",
                        (int)(postgres->patience_ms / 1000));
    }
    return true;
}

static void on_notice(G_GNUC_UNUSED void *unused, const char *message)
{
    log_debug("PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

static bool check_server(const Postgres *postgres, GError **error)
{
    if (PQserverVersion(postgres->connection) < OLDEST_SERVER)
        return fail(error, ERROR_FAILED, "the ledger needs PostgreSQL %d or later",
                    OLDEST_SERVER / 10000);
    return g_strcmp0(PQparameterStatus(postgres->connection, "server_encoding"), "UTF8") == 0 ||
           fail(error, ERROR_FAILED, "the ledger needs a database whose encoding is UTF8");
}

Postgres *postgres_connect(const struct settings *settings, GError **error)
{
    if (!ledger_check_settings(settings, error))
        return NULL;
    g_autoptr(Postgres) postgres = g_new0(Postgres, 1);
    postgres->patience_ms = CONNECT_MS;
    postgres->connection =
        PQconnectStartParams(VALUES("fallback_application_name", "dbname", "client_encoding"),
                             VALUES("rondo", settings->ledger, "UTF8"), true);
    PQsetNoticeProcessor(postgres->connection, on_notice, NULL);
    int64_t since_us = g_get_monotonic_time();
    for (PostgresPollingStatusType state = PGRES_POLLING_WRITING; state != PGRES_POLLING_OK;
         state = PQconnectPoll(postgres->connection)) {
        if (state == PGRES_POLLING_FAILED) {
            fail_connection(postgres, error);
            return NULL;
        }
        if (!await_socket(postgres, state == PGRES_POLLING_READING ? POLLIN : POLLOUT, since_us,
                          error))
            return NULL;
    }
    PQsetnonblocking(postgres->connection, true);
    postgres->patience_ms = STATEMENT_MS;
    if (!check_server(postgres, error) ||
        !postgres_run(postgres, SESSION, VALUES(settings->prefix), error))
        return NULL;
    return g_steal_pointer(&postgres);
}

void postgres_close(Postgres *postgres)
{
    PQfinish(postgres->connection);
    g_free(postgres);
}

/* Sends what is left to send, and returns once PQgetResult would not block. */
static bool await_result(const Postgres *postgres, int64_t since_us, GError **error)
{
    for (;;) {
        int unsent = PQflush(postgres->connection);
        if (unsent == 0 && !PQisBusy(postgres->connection))
            return true;
        if (unsent >= 0 &&
            !await_socket(postgres, unsent ? POLLIN | POLLOUT : POLLIN, since_us, error))
            return false;
        if (unsent < 0 || !PQconsumeInput(postgres->connection))
            return fail_connection(postgres, error);
    }
}

static bool check_result(const PGresult *result, GError **error)
{
    static const char UNDEFINED_TABLE[] = "42P01";
    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return true;
    if (g_strcmp0(PQresultErrorField(result, PG_DIAG_SQLSTATE), UNDEFINED_TABLE) == 0)
        return fail(error, ERROR_UNAVAILABLE,
                    "the ledger has no tables yet: check the prefix, or start \"rondo run\" with "
                    "the role ledger, which creates them");
    return fail_with_first_line(error, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                                           ?: PQresultErrorMessage(result));
}

PGresult *postgres_query(Postgres *postgres, const char *sql, const char *const *values,
                         GError **error)
{
    PGconn *connection = postgres->connection;
    int64_t since_us = g_get_monotonic_time();
    if (!(values ? PQsendQueryParams(connection, sql, (int)g_strv_length((char **)values), NULL,
                                     values, NULL, NULL, 0)
                 : PQsendQuery(connection, sql))) {
        fail_connection(postgres, error);
        return NULL;
    }
    g_autoptr(PGresult) last = NULL;
    while (await_result(postgres, since_us, error)) {
        PGresult *next = PQgetResult(connection);
        if (!next)
            return g_steal_pointer(&last);
        PQclear(last);
        last = next;
        if (!check_result(last, error))
            break;
    }
    return NULL;
}

bool postgres_run(Postgres *postgres, const char *sql, const char *const *values, GError **error)
{
    g_autoptr(PGresult) result = postgres_query(postgres, sql, values, error);
    return result != NULL;
}

const char *postgres_value(Arena *arena, int64_t number)
{
    return arena_printf(arena, "%" G_GINT64_FORMAT, number);
}

int64_t postgres_number(const PGresult *result, int row, int column)
{
    return g_ascii_strtoll(PQgetvalue(result, row, column), NULL, 10);
}
