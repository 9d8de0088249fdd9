#include "control/runs.h"

#include "control/access.h"
#include "ledger/ledger.h"
#include "proto/codec.h"
#include "proto/instant.h"
#include "runtime/text.h"

#include <inttypes.h>

enum { DOWNLOAD_MAX_ROWS = 100000 };

static char *date_text(Arena *arena, int64_t day)
{
    struct date date = date_from_days(day);
    return arena_printf(arena, "%d-%02d-%02d", date.year, date.month, date.day);
}

/* An empty text leaves `*day` as it is. */
static bool read_date(const char *name, const char *text, int64_t *day, GError **error)
{
    struct moment moment;
    g_autoptr(GError) cause = NULL;
    if (!*text)
        return true;
    if (!moment_parse(text, &moment, &cause))
        return fail(error, ERROR_INVALID, "%s: %s", name, cause->message);
    if (moment.has_time)
        return fail(error, ERROR_INVALID, "%s must be a date without a time", name);
    *day = moment.clock_ms / 1000 / DAY_S;
    return true;
}

static bool read_dates(Arena *arena, const RunQuery *query, const struct zone *zone,
                       struct run_range *range, RunPage *page, GError **error)
{
    int64_t last = zone_clock_s(zone, g_get_real_time() / 1000) / DAY_S;
    if (!read_date("to", query->to, &last, error))
        return false;
    int64_t first = last - date_from_days(last).day + 1;
    if (!read_date("from", query->from, &first, error))
        return false;
    page->from = date_text(arena, first);
    page->to = date_text(arena, last);
    page->timezone = (char *)zone_name(zone);
    range->from_ms = zone_instant_ms(zone, first * DAY_S);
    range->before_ms = zone_instant_ms(zone, (last + 1) * DAY_S);
    return first <= last ||
           fail(error, ERROR_INVALID, "from (%s) is after to (%s)", page->from, page->to);
}

static bool read_cursor(Arena *arena, const char *cursor, struct run_range *range, GError **error)
{
    const char *text = cursor_unwrap(arena, cursor, error);
    if (!text || !*text)
        return text != NULL;
    g_auto(GStrv) parts = g_strsplit(text, "/", 3);
    Run *after = ARENA_NEW(arena, Run, RUN__INIT);
    if (g_strv_length(parts) != 3 || !g_utf8_validate(text, -1, NULL) ||
        !g_ascii_string_to_signed(parts[0], 10, 0, INSTANT_END_MS, &after->target, NULL))
        return cursor_refuse(error);
    after->occurrence = arena_strdup(arena, parts[1]);
    after->series = arena_strdup(arena, parts[2]);
    range->after = after;
    return true;
}

static const struct zone *site_zone(const struct caller *caller, const char *site, GError **error)
{
    Site *record = NULL;
    if (!caller_site(caller, site, &record, error))
        return NULL;
    if (!record)
        return caller_miss(caller, shard_of(site), "site", site, error);
    return zone_find(*record->timezone ? record->timezone : "UTC", error);
}

/* In a form that spreadsheets read as a time. */
static char *local_text(Arena *arena, const struct zone *zone, int64_t instant_ms)
{
    int64_t clock_s = zone_clock_s(zone, instant_ms);
    int second = (int)(clock_s % DAY_S);
    return arena_printf(arena, "%s %02d:%02d:%02d", date_text(arena, clock_s / DAY_S),
                        second / 3600, second / 60 % 60, second % 60);
}

static const char *outcome_word(Outcome outcome)
{
    return outcome ? codec_enum_word(&outcome__descriptor, (int)outcome) : "";
}

RunPage *runs_read(const struct caller *caller, const RunQuery *query, GError **error)
{
    Arena *arena = caller->arena;
    const struct settings *settings = caller_settings(caller);
    struct run_range range = {caller_scope(caller, query->site, error),
                              .outcome = outcome_word(query->outcome)};
    if (!range.site || !ledger_check_settings(settings, error) ||
        !caller_may_see(caller, range.site, error))
        return NULL;
    RunPage *page = ARENA_NEW(arena, RunPage, RUN_PAGE__INIT);
    unsigned limit = page_limit(query->limit, RUNS_MAX_LIMIT, error);
    range.limit = limit + 1; /* which shows whether another page follows */
    const struct zone *zone = limit ? site_zone(caller, range.site, error) : NULL;
    if (!zone || !read_dates(arena, query, zone, &range, page, error) ||
        !read_cursor(arena, query->cursor, &range, error) ||
        !ledger_read_runs(settings, arena, &range, page, error))
        return NULL;

    if (page->n_runs > limit) {
        const Run *last = page->runs[limit - 1];
        page->n_runs = limit;
        page->cursor = cursor_wrap(arena, arena_printf(arena, "%" PRId64 "/%s/%s", last->target,
                                                       last->occurrence, last->series));
    }
    for (size_t i = 0; i < page->n_runs; i++)
        page->runs[i]->target_local = local_text(arena, zone, page->runs[i]->target);
    int64_t oldest_ms = g_get_real_time() / 1000 - settings->keep_ledger_ms;
    if (!range.after && range.from_ms < oldest_ms)
        ARENA_APPEND(arena, page, warnings,
                     arena_printf(arena, "the ledger keeps nothing from before %s",
                                  local_text(arena, zone, oldest_ms)));
    return page;
}

bool runs_read_all(const struct caller *caller, const RunQuery *query, run_page_fn *take,
                   void *context, GError **error)
{
    RunQuery next = *query;
    next.limit = RUNS_MAX_LIMIT;
    for (;;) {
        g_autoptr(Arena) arena = arena_new();
        struct caller brief = *caller;
        brief.arena = arena;
        const RunPage *page = runs_read(&brief, &next, error);
        if (!page || !take(page, context) || !*page->cursor)
            return page != NULL;
        /* The default dates would change at midnight. */
        next.from = arena_strdup(caller->arena, page->from);
        next.to = arena_strdup(caller->arena, page->to);
        next.cursor = arena_strdup(caller->arena, page->cursor);
    }
}

/* A spreadsheet runs a cell that begins with = + - or @, even in quotes or after a space, and shows
 * it as text after an apostrophe. In many countries it also begins a cell at each semicolon. */
static void write_cell(GString *out, const char *text)
{
    static const gunichar formula_starts[] = U"=+-@\uff1d\uff0b\uff0d\uff20";
    g_autofree char *printable = text_printable(text);
    bool is_quoted = strpbrk(printable, ",;\" ");
    bool at_start = true;
    g_string_append(out, is_quoted ? "\"" : "");
    for (const char *rest = printable; *rest; rest = g_utf8_next_char(rest)) {
        gunichar character = g_utf8_get_char(rest);
        for (size_t i = 0; at_start && i < G_N_ELEMENTS(formula_starts); i++)
            if (character == formula_starts[i])
                g_string_append_c(out, '\'');
        at_start =
            character == ';' || (at_start && (character == '"' || g_unichar_isspace(character)));
        if (character == '"')
            g_string_append_c(out, '"');
        g_string_append_unichar(out, character);
    }
    g_string_append(out, is_quoted ? "\"" : "");
}

void runs_write_csv(GString *out, const RunPage *page, bool with_headings)
{
    if (with_headings)
        g_string_append(out, "series,parent_entry,target,target_local,outcome,child_entry,number,"
                             "reason,in_doubt,passed_slots,trigger,started,occurrence\r\n");
    for (size_t i = 0; i < page->n_runs; i++) {
        const Run *run = page->runs[i];
        char target[INSTANT_TEXT_SIZE], started[INSTANT_TEXT_SIZE];
        g_autofree char *number = g_strdup_printf("%u", run->number);
        g_autofree char *passed_slots = g_strdup_printf("%u", run->passed_slots);
        const char *cells[] = {
            run->series,
            run->parent_entry,
            instant_format(run->target, target),
            run->target_local,
            outcome_word(run->outcome),
            run->child_entry,
            run->number ? number : "",
            run->reason,
            run->in_doubt ? "true" : "false",
            passed_slots,
            codec_enum_word(&trigger__descriptor, (int)run->trigger),
            instant_format(run->started, started),
            run->occurrence,
        };
        for (size_t k = 0; k < G_N_ELEMENTS(cells); k++) {
            write_cell(out, cells[k]);
            g_string_append(out, k + 1 < G_N_ELEMENTS(cells) ? "," : "\r\n");
        }
    }
}

struct download {
    GString *text;
    size_t rows;
};

static bool add_to_download(const RunPage *page, void *context)
{
    struct download *download = context;
    runs_write_csv(download->text, page, download->rows == 0);
    download->rows += page->n_runs;
    return download->rows <= DOWNLOAD_MAX_ROWS;
}

Download *runs_download(const struct caller *caller, const RunQuery *query, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct download download = {text};
    if (!runs_read_all(caller, query, add_to_download, &download, error))
        return NULL;
    if (download.rows > DOWNLOAD_MAX_ROWS) {
        fail(
            error, ERROR_TOO_LARGE,
            "one file holds at most 100,000 runs: choose fewer dates, or use `rondo report --csv`");
        return NULL;
    }
    Download *file = ARENA_NEW(caller->arena, Download, DOWNLOAD__INIT);
    file->media_type = "text/csv; charset=utf-8";
    file->text = arena_strndup(caller->arena, text->str, text->len);
    return file;
}
