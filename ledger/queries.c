/* What reports and histories ask the ledger. */
#include "ledger/ledger.h"
#include "ledger/postgres.h"
#include "proto/codec.h"

#define IN_RANGE "site = $1 AND target >= instant($2) AND target < instant($3)"
#define IN_UTC(time) "to_char(" time ", 'YYYY-MM-DD HH24:MI \"UTC\"')"

static const char RUNS[] =
    "SELECT record, parent_entry, passed_slots FROM occurrences WHERE " IN_RANGE
    " AND $4 IN ('', outcome)"
    " AND (site, target, series) >= ($1, instant($2), $5)"
    " AND (target, series, occurrence) > (instant($2), $5, $6)"
    " ORDER BY target, series, occurrence LIMIT $7";

static const char TOTALS[] = "SELECT outcome, count(*) FROM occurrences WHERE " IN_RANGE
                             " GROUP BY outcome ORDER BY outcome DESC";

/* An attempt is not always made at its target, so any gap after the range's start may matter. */
static const char WARNINGS[] =
    /* clang-format off */
    "SELECT CASE WHEN count(*) = 0 OR count(caught_up) < count(*)"
    "  THEN 'the ledger has yet to read all that Kafka holds'"
    "  ELSE 'the ledger is behind, and complete only until ' || " IN_UTC("min(caught_up)") " END"
    " FROM positions WHERE topic LIKE '%.attempts'"
    " HAVING count(*) = 0 OR bool_or(caught_up IS NULL OR caught_up < now() - interval '1 minute')"
    " UNION ALL"
    " SELECT 'Kafka dropped attempts before the ledger read them, from '"
    "  || coalesce(" IN_UTC("nullif(min(after), 'epoch')") ", 'its start')"
    "  || ' until ' || " IN_UTC("max(before)")
    " FROM gaps WHERE topic LIKE '%.attempts' AND before >= instant($1) HAVING count(*) > 0";
/* clang-format on */

/* The message in a row's first column. */
static void *decode(Arena *arena, const ProtobufCMessageDescriptor *type, const PGresult *result,
                    int row, GError **error)
{
    size_t size = 0;
    unsigned char *bytes = PQunescapeBytea((unsigned char *)PQgetvalue(result, row, 0), &size);
    void *message = codec_decode(arena, type, bytes, size, error);
    PQfreemem(bytes);
    return message;
}

static Run *run_of(Arena *arena, const Attempt *attempt, const char *parent_entry,
                   uint32_t passed_slots)
{
    Run *run = ARENA_NEW(arena, Run, RUN__INIT);
    run->series = attempt->series;
    run->parent_entry = arena_strdup(arena, parent_entry);
    run->target = attempt->target_ms;
    run->outcome = attempt->outcome;
    run->child_entry = attempt->child_entry;
    run->reason = attempt->reason;
    run->trigger = attempt->trigger;
    run->started = attempt->started_ms;
    run->occurrence = attempt->occurrence;
    run->number = attempt->number;
    run->in_doubt = attempt->in_doubt;
    run->passed_slots = passed_slots;
    run->next_retry = attempt->next_retry_ms;
    return run;
}

static bool add_summary(Postgres *postgres, Arena *arena, const struct run_range *range,
                        RunPage *page, GError **error)
{
    const char *from = postgres_value(arena, range->from_ms),
               *before = postgres_value(arena, range->before_ms);
    g_autoptr(PGresult) totals =
        postgres_query(postgres, TOTALS, VALUES(range->site, from, before), error);
    g_autoptr(PGresult) warnings =
        totals ? postgres_query(postgres, WARNINGS, VALUES(from), error) : NULL;
    if (!warnings)
        return false;
    for (int row = 0; row < PQntuples(totals); row++) {
        int outcome = OUTCOME_UNSPECIFIED;
        codec_enum_parse(&outcome__descriptor, PQgetvalue(totals, row, 0), &outcome, NULL);
        RunTotal *total = ARENA_NEW(arena, RunTotal, RUN_TOTAL__INIT);
        total->outcome = outcome;
        total->runs = (uint64_t)postgres_number(totals, row, 1);
        ARENA_APPEND(arena, page, totals, total);
    }
    for (int row = 0; row < PQntuples(warnings); row++)
        ARENA_APPEND(arena, page, warnings, arena_strdup(arena, PQgetvalue(warnings, row, 0)));
    return true;
}

bool ledger_read_runs(const struct settings *settings, Arena *arena, const struct run_range *range,
                      RunPage *page, GError **error)
{
    g_autoptr(Postgres) postgres = postgres_connect(settings, error);
    if (!postgres || (!range->after && !add_summary(postgres, arena, range, page, error)))
        return false;
    const Run *after = range->after ? range->after : &(Run)RUN__INIT;
    int64_t after_ms = MAX(after->target, range->from_ms);
    g_autoptr(PGresult) found = postgres_query(
        postgres, RUNS,
        VALUES(range->site, postgres_value(arena, after_ms),
               postgres_value(arena, range->before_ms), range->outcome, after->series,
               after->occurrence, postgres_value(arena, range->limit)),
        error);
    if (!found)
        return false;
    page->runs = ARENA_ARRAY(arena, Run *, PQntuples(found));
    for (int row = 0; row < PQntuples(found); row++) {
        const Attempt *attempt = decode(arena, &attempt__descriptor, found, row, error);
        if (!attempt)
            return false;
        page->runs[page->n_runs++] = run_of(arena, attempt, PQgetvalue(found, row, 1),
                                            (uint32_t)postgres_number(found, row, 2));
    }
    return true;
}

static PGresult *ask(const struct settings *settings, const char *sql, const char *const *values,
                     GError **error)
{
    g_autoptr(Postgres) postgres = postgres_connect(settings, error);
    return postgres ? postgres_query(postgres, sql, values, error) : NULL;
}

GPtrArray *ledger_read_history(const struct settings *settings, Arena *arena, const char *series,
                               GError **error)
{
    g_autoptr(PGresult) found = ask(settings,
                                    "SELECT record, 1 FROM attempts WHERE series = $1 UNION ALL "
                                    "SELECT record, 0 FROM changes WHERE series = $1",
                                    VALUES(series), error);
    g_autoptr(GPtrArray) entries = found ? g_ptr_array_new() : NULL;
    for (int row = 0; found && row < PQntuples(found); row++) {
        HistoryEntry *entry = ARENA_NEW(arena, HistoryEntry, HISTORY_ENTRY__INIT);
        if (postgres_number(found, row, 1)) {
            entry->entry_case = HISTORY_ENTRY__ENTRY_ATTEMPT;
            entry->attempt = decode(arena, &attempt__descriptor, found, row, error);
        } else {
            entry->entry_case = HISTORY_ENTRY__ENTRY_CHANGE;
            entry->change = decode(arena, &change__descriptor, found, row, error);
        }
        if (*error)
            return NULL;
        g_ptr_array_add(entries, entry);
    }
    return g_steal_pointer(&entries);
}

/* The first column of a result, which may be NULL. */
static GPtrArray *texts_of(Arena *arena, const PGresult *result)
{
    GPtrArray *texts = result ? g_ptr_array_new() : NULL;
    for (int row = 0; result && row < PQntuples(result); row++)
        g_ptr_array_add(texts, arena_strdup(arena, PQgetvalue(result, row, 0)));
    return texts;
}

GPtrArray *ledger_read_warnings(const struct settings *settings, Arena *arena, int64_t since_ms,
                                GError **error)
{
    g_autoptr(PGresult) found =
        ask(settings, WARNINGS, VALUES(postgres_value(arena, since_ms)), error);
    return texts_of(arena, found);
}

GPtrArray *ledger_read_feeds(const struct settings *settings, Arena *arena, const char *site,
                             const char *form, const char *entry, GError **error)
{
    g_autoptr(PGresult) found =
        ask(settings,
            "SELECT DISTINCT split_part(series, '/', 3)"
            " FROM (SELECT series FROM attempts UNION ALL SELECT series FROM changes) AS known"
            " WHERE series >= $1 || '/' AND series < $1 || '0' AND split_part(series, '/', 4) = $2",
            VALUES(arena_join(arena, site, "/", form), entry), error);
    return texts_of(arena, found);
}
