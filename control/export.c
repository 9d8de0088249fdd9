#include "control/export.h"

#include "control/view.h"
#include "ledger/ledger.h"
#include "proto/json.h"
#include "proto/validate.h"
#include "runtime/stop.h"
#include "runtime/text.h"
#include "scheduler/apply/entries.h"
#include "scheduler/apply/marks.h"
#include "scheduler/recovery/relay.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"

#include <errno.h>
#include <inttypes.h>

enum {
    PAGE_RECORDS = 400,
    PAGE_BYTES = 1024 * 1024,
    LINE_MAX_BYTES = 16 * 1024 * 1024,
    RECORD_MAX_BYTES = 900 * 1024,
    RELAY_EVERY_PAGES = 25,
    JOBS_POLL_MS = 100,
};

/* The lines that hold a record. `parts` counts the ids in its name. */
static const struct record_line {
    ExportLine__HoldsCase holds;
    enum kind kind;
    unsigned parts;
} RECORD_LINES[] = {
    {EXPORT_LINE__HOLDS_SITE, KIND_SITE, 1},     {EXPORT_LINE__HOLDS_FORM, KIND_FORM, 2},
    {EXPORT_LINE__HOLDS_PARENT, KIND_PARENT, 3}, {EXPORT_LINE__HOLDS_SNAPSHOT, KIND_SNAPSHOT, 4},
    {EXPORT_LINE__HOLDS_SERIES, KIND_SERIES, 4}, {EXPORT_LINE__HOLDS_CHILDREN, KIND_CHILDREN, 3},
};

static const struct record_line *record_line_of(ExportLine__HoldsCase holds)
{
    for (size_t i = 0; i < G_N_ELEMENTS(RECORD_LINES); i++)
        if (RECORD_LINES[i].holds == holds)
            return &RECORD_LINES[i];
    return NULL;
}

static struct row *row_of(Txn *txn, ExportLine__HoldsCase holds, const char *name)
{
    return txn_row(txn, record_line_of(holds)->kind, name);
}

/* ---- Export ---- */

struct exporter {
    const struct caller *caller;
    const struct export_request *request;
    const char *server; /* the Redis that it began on */
    uint64_t lines;
};

static bool write_line(struct exporter *exporter, ExportLine__HoldsCase holds, const char *name,
                       void *message)
{
    ExportLine line = EXPORT_LINE__INIT;
    line.name = (char *)name;
    line.holds_case = holds;
    line.start = message; /* the members of a oneof share their place */
    exporter->lines++;
    return exporter->request->write(&line);
}

/* An absent record gets no line. */
static bool write_record(struct exporter *exporter, Txn *txn, ExportLine__HoldsCase holds,
                         const char *name, GError **error)
{
    struct row *row = row_of(txn, holds, name);
    if (!txn_fetch(txn, error))
        return false;
    if (txn_is_damaged(txn, row))
        return fail(error, ERROR_FAILED, "the record of %s is damaged: run `rondo restore`", name);
    return !txn_get(txn, row) || write_line(exporter, holds, name, txn_get(txn, row));
}

static Txn *export_txn(const struct exporter *exporter)
{
    return txn_new(caller_store(exporter->caller), shard_of(exporter->request->site), TXN_PLAIN);
}

static void want_series(Txn *txn, const struct name *name)
{
    snapshot_row(txn, name);
    series_row(txn, name);
}

static bool write_series(struct exporter *exporter, Txn *txn, const struct name *name,
                         GError **error)
{
    return write_record(exporter, txn, EXPORT_LINE__HOLDS_SNAPSHOT, name->text, error) &&
           write_record(exporter, txn, EXPORT_LINE__HOLDS_SERIES, name->text, error);
}

struct form_export {
    const char *id;
    GPtrArray *feeds; /* ids */
};

static struct name series_name(const struct exporter *exporter, Txn *txn,
                               const struct form_export *form, size_t feed, const char *entry)
{
    return name_of(txn_arena(txn), exporter->request->site, form->id, form->feeds->pdata[feed],
                   entry);
}

/* An entry is read together with its series, so that they agree although the site goes on. */
static bool write_entries(struct exporter *exporter, Txn *txn, const struct form_export *form,
                          struct page entries, GError **error)
{
    const char *site = exporter->request->site;
    for (size_t i = 0; i < entries.count; i++) {
        txn_row(txn, KIND_PARENT, site, form->id, entries.fields[i]);
        for (size_t feed = 0; feed < form->feeds->len; feed++) {
            struct name name = series_name(exporter, txn, form, feed, entries.fields[i]);
            want_series(txn, &name);
        }
    }
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = arena_join(txn_arena(txn), site, "/", form->id, "/", entries.fields[i]);
        if (!write_record(exporter, txn, EXPORT_LINE__HOLDS_PARENT, entry, error))
            return false;
        for (size_t feed = 0; feed < form->feeds->len; feed++) {
            struct name name = series_name(exporter, txn, form, feed, entries.fields[i]);
            if (!write_series(exporter, txn, &name, error))
                return false;
        }
    }
    return true;
}

/* A deleted form's series outlast its entries. */
static bool write_series_without_entry(struct exporter *exporter, Txn *txn,
                                       const struct form_export *form, size_t feed,
                                       struct page entries, GError **error)
{
    for (size_t i = 0; i < entries.count; i++)
        txn_row(txn, KIND_PARENT, exporter->request->site, form->id, entries.fields[i]);
    for (size_t i = 0; i < entries.count; i++) {
        struct name name = series_name(exporter, txn, form, feed, entries.fields[i]);
        if (!txn_size(txn, parent_row(txn, &name)) && !write_series(exporter, txn, &name, error))
            return false;
    }
    return true;
}

static bool write_children(struct exporter *exporter, Txn *txn, const struct form_export *form,
                           struct page ids, GError **error)
{
    const char *site = exporter->request->site;
    for (size_t i = 0; i < ids.count; i++)
        txn_row(txn, KIND_CHILDREN, site, form->id, ids.fields[i]);
    for (size_t i = 0; i < ids.count; i++) {
        const char *name = arena_join(txn_arena(txn), site, "/", form->id, "/", ids.fields[i]);
        if (!write_record(exporter, txn, EXPORT_LINE__HOLDS_CHILDREN, name, error))
            return false;
    }
    return true;
}

static bool write_page(struct exporter *exporter, Txn *txn, const struct form_export *form,
                       enum kind kind, size_t feed, struct page page, GError **error)
{
    switch (kind) {
    case KIND_PARENT:
        return write_entries(exporter, txn, form, page, error);
    case KIND_CHILDREN:
        return write_children(exporter, txn, form, page, error);
    default:
        return write_series_without_entry(exporter, txn, form, feed, page, error);
    }
}

/* Walks the form's table of that kind. `feed` counts only for series. */
static bool write_table(struct exporter *exporter, const struct form_export *form, enum kind kind,
                        size_t feed, GError **error)
{
    const char *site = exporter->request->site;
    g_autofree char *table =
        g_strjoin("/", kind_word(kind), site, form->id,
                  kind == KIND_SERIES ? (char *)form->feeds->pdata[feed] : NULL, NULL);
    uint64_t cursor = 0;
    do {
        g_autoptr(Txn) txn = export_txn(exporter);
        struct largest largest = txn_largest(txn, site);
        size_t entry_bytes = (form->feeds->len + 1) * (largest.values + largest.feeds + 1024);
        struct page page = txn_scan(txn, table, cursor, MAX(PAGE_BYTES / entry_bytes, 1));
        if (!write_page(exporter, txn, form, kind, feed, page, error) || !txn_fetch(txn, error))
            return false;
        if (strcmp(txn_server(txn), exporter->server) != 0)
            return fail(error, ERROR_UNAVAILABLE, "Redis has restarted meanwhile: export again");
        cursor = page.cursor;
    } while (cursor);
    return true;
}

/* Adds those of the form's feeds that are not listed yet. */
static void add_feeds(Txn *txn, const char *site, struct form_export *form)
{
    const Form *record = txn_get(txn, txn_row(txn, KIND_FORM, site, form->id));
    for (size_t i = 0; record && i < record->n_feeds; i++) {
        const Feed *feed = record->feeds[i]->feed;
        if (feed && !g_ptr_array_find_with_equal_func(form->feeds, feed->feed, g_str_equal, NULL))
            g_ptr_array_add(form->feeds, feed->feed);
    }
}

static bool write_form(struct exporter *exporter, const char *id, GError **error)
{
    g_autoptr(Txn) txn = export_txn(exporter);
    g_autoptr(GPtrArray) feeds = g_ptr_array_new();
    struct form_export form = {id, feeds};
    const char *name = arena_join(txn_arena(txn), exporter->request->site, "/", id);
    if (!write_record(exporter, txn, EXPORT_LINE__HOLDS_FORM, name, error))
        return false;
    add_feeds(txn, exporter->request->site, &form);
    /* In this order, a mark that the sweep moves meanwhile is still found. */
    if (!write_table(exporter, &form, KIND_PARENT, 0, error) ||
        !write_table(exporter, &form, KIND_CHILDREN, 0, error))
        return false;
    for (size_t feed = 0; feed < feeds->len; feed++)
        if (!write_table(exporter, &form, KIND_SERIES, feed, error))
            return false;
    return true;
}

/* A URL may hold a token, so it is left out too. The kind stays: without it, the site's children
 * would go to the default destination. */
static void strip_secrets(Site *site)
{
    if (site->destination) {
        site->destination->url = "";
        site->destination->secret = (ProtobufCBinaryData){0};
    }
    site->notify = NULL;
    site->health = NULL;
}

static bool write_site(struct exporter *exporter, Txn *txn, Site *site, GError **error)
{
    const char *name = exporter->request->site;
    struct page forms = txn_list(txn, arena_join(txn_arena(txn), kind_word(KIND_FORM), "/", name));
    strip_secrets(site);
    if (!txn_fetch(txn, error) || !write_line(exporter, EXPORT_LINE__HOLDS_SITE, name, site))
        return false;
    for (size_t i = 0; i < forms.count; i++)
        if (!write_form(exporter, forms.fields[i], error))
            return false;
    return true;
}

/* The ledger also knows series that Redis has long forgotten, and their feeds. */
static bool write_entry(struct exporter *exporter, Txn *txn, GError **error)
{
    const struct export_request *request = exporter->request;
    const struct settings *settings = caller_settings(exporter->caller);
    g_autoptr(GPtrArray) feeds = settings->ledger
                                     ? ledger_read_feeds(settings, txn_arena(txn), request->site,
                                                         request->form, request->entry, error)
                                     : g_ptr_array_new();
    struct form_export form = {request->form, feeds};
    if (!feeds)
        return false;
    add_feeds(txn, request->site, &form);
    struct name entry = entry_name(request->site, request->form, request->entry);
    marks_bring_back(txn, &entry); /* the transaction is never committed */
    if (!write_entries(exporter, txn, &form, (struct page){(char **)&request->entry, 1}, error))
        return false;
    for (size_t feed = 0; feed < feeds->len; feed++) {
        g_autoptr(GError) cause = NULL;
        const char *name = series_name(exporter, txn, &form, feed, request->entry).text;
        History *history = history_read(exporter->caller, name, true, &cause);
        if (history && !write_line(exporter, EXPORT_LINE__HOLDS_HISTORY, name, history))
            return false;
        if (cause && !error_is(cause, ERROR_NOT_FOUND)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
    return exporter->lines || fail(error, ERROR_NOT_FOUND, "nothing is held of entry %s of form %s",
                                   request->entry, request->form);
}

static bool has_job(const struct exporter *exporter)
{
    g_autoptr(Txn) txn = export_txn(exporter);
    return site_jobs(txn, exporter->request->site).for_events > 0;
}

/* The series that a bulk cancel has yet to reach would run again wherever they are loaded. */
static bool await_jobs(const struct exporter *exporter, GError **error)
{
    for (int64_t waited_ms = 0; has_job(exporter); waited_ms += JOBS_POLL_MS)
        if (waited_ms >= exporter->caller->patience_ms || !stop_sleep(JOBS_POLL_MS))
            return fail(error, ERROR_UNAVAILABLE,
                        "a bulk action is still on its way through the site's "
                        "series: export again once it has ended, or give a longer --wait");
    return true;
}

bool export_write(const struct caller *caller, const struct export_request *request, GError **error)
{
    struct exporter exporter = {caller, request};
    if (!caller_is_operator(caller, "export", error) ||
        !caller_may_see(caller, request->site, error) ||
        (request->entry && (!validate_id("form", request->form, error) ||
                            !validate_id("entry", request->entry, error))) ||
        (!request->entry && !await_jobs(&exporter, error)))
        return false;
    g_autoptr(Txn) txn = export_txn(&exporter);
    exporter.server = txn_server(txn);
    Site *site = NULL;
    if (!caller_require_open(caller, (int)txn_shard(txn), error) ||
        !caller_site(caller, request->site, &site, error))
        return false;
    if (!site)
        return fail(error, ERROR_NOT_FOUND, "there is no site %s", request->site);

    ExportStart start = EXPORT_START__INIT;
    start.format = STORE_FORMAT;
    start.site = (char *)request->site;
    start.time = txn_now_ms(txn);
    start.form = or_empty(request->form);
    start.entry = or_empty(request->entry);
    if (!write_line(&exporter, EXPORT_LINE__HOLDS_START, "", &start))
        return false;
    exporter.lines = 0;
    if (!(request->entry ? write_entry(&exporter, txn, error)
                         : write_site(&exporter, txn, site, error)) ||
        !caller_require_open(caller, (int)txn_shard(txn), error))
        return false;
    ExportEnd end = EXPORT_END__INIT;
    end.lines = exporter.lines;
    return write_line(&exporter, EXPORT_LINE__HOLDS_END, "", &end);
}

/* ---- Load ---- */

typedef struct load {
    const struct caller *caller;
    FILE *file;
    char *text; /* room for one line */
    uint64_t line_number;
    ExportStart *start;
    Site *site;
    struct load_result *result;

    /* The page that is yet to be stored. */
    Arena *arena;
    GPtrArray *page; /* of ExportLine */
    uint64_t added_series;
    unsigned pages;
} Load;

static void load_clear(Load *load)
{
    g_free(load->text);
    arena_free(load->arena);
    g_ptr_array_unref(load->page);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Load, load_clear)

static void *blame_line(const Load *load, GError **error)
{
    if (error_is(*error, ERROR_INVALID))
        (*error)->code = ERROR_MALFORMED; /* the file is at fault, and not the command line */
    g_prefix_error(error, "line %" PRIu64 ": ", load->line_number);
    return NULL;
}

/* The next line that is not blank, or NULL at the end. */
static char *read_text(Load *load)
{
    while (fgets(load->text, LINE_MAX_BYTES, load->file)) {
        bool has_mark = load->line_number++ == 0 && g_str_has_prefix(load->text, BYTE_ORDER_MARK);
        char *text = g_strstrip(load->text + (has_mark ? strlen(BYTE_ORDER_MARK) : 0));
        if (*text)
            return text;
    }
    return NULL;
}

static ExportLine *read_line(Load *load, Arena *arena, GError **error)
{
    const char *text = read_text(load);
    if (text && !g_utf8_validate(text, -1, NULL))
        fail(error, ERROR_MALFORMED, "it is not UTF-8 text; unpack or convert the file first");
    else if (text)
        return json_read(arena, &export_line__descriptor, text, strlen(text), error)
                   ?: blame_line(load, error);
    else if (ferror(load->file))
        fail(error, ERROR_FAILED, "cannot read the file: %s", g_strerror(errno));
    else
        fail(error, ERROR_MALFORMED, "the file ends before the export does");
    return text ? blame_line(load, error) : NULL;
}

static bool check_record(const Load *load, const ExportLine *line, GError **error)
{
    const struct record_line *form = record_line_of(line->holds_case);
    g_auto(GStrv) ids = g_strsplit(line->name, "/", 0);
    if (!form || (form->kind == KIND_SITE) != (load->site == NULL) ||
        g_strv_length(ids) != form->parts || strcmp(ids[0], load->start->site) != 0)
        return fail(error, ERROR_MALFORMED, "no export of site %s has such a line here",
                    load->start->site);
    for (char **id = ids; *id; id++)
        if (!validate_id("each part of the name", *id, error))
            return false;
    /* A record that Kafka refuses would stay in the outbox, and so stop every site. */
    if (export_line__get_packed_size(line) > RECORD_MAX_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the record is larger than any that Rondo writes");
    struct series_context context = {load->arena, .series = line->series, .site = load->site};
    return form->kind != KIND_SERIES || context_open(&context, error);
}

static bool read_start(Load *load, GError **error)
{
    Arena *arena = load->caller->arena;
    const ExportLine *line = read_line(load, arena, error);
    if (!line || line->holds_case != EXPORT_LINE__HOLDS_START) {
        if (line)
            fail(error, ERROR_MALFORMED, "the file lacks an export's first line");
        else
            g_prefix_error(error, "this is no export: ");
        return false;
    }
    load->start = line->start;
    if (load->start->format > STORE_FORMAT)
        return fail(error, ERROR_REFUSED, "the export has format %u, which needs a newer Rondo",
                    load->start->format);
    if (*load->start->entry)
        return fail(error, ERROR_REFUSED, "the export of one entry cannot be loaded");
    line = read_line(load, arena, error);
    if (!line || (!check_record(load, line, error) && !blame_line(load, error)))
        return false;
    load->site = line->site;
    return true;
}

/* Only an empty site takes a load, so that an old export can never bring back what has ended. */
static bool begin_site(Txn *txn, void *context, GError **error)
{
    const Load *load = context;
    const char *name = load->start->site;
    struct row *row = txn_row(txn, KIND_SITE, name);
    const Site *old = site_read(txn, name);
    bool has_forms =
        txn_table_exists(txn, arena_join(txn_arena(txn), kind_word(KIND_FORM), "/", name));
    bool is_same = old->exported_ms && old->exported_ms == load->start->time;
    if (old->purging || (has_forms && !is_same))
        return fail(error, ERROR_REFUSED,
                    "site %s has feeds or series here already: to replace them, purge it first",
                    name);
    load->result->was_loaded = has_forms && old->loaded_ms;
    Site *site = ARENA_COPY(txn_arena(txn), load->site);
    strip_secrets(site);
    if (old->destination)
        site->destination = old->destination;
    DestinationKind kind = site->destination ? site->destination->kind : DESTINATION_KIND_DEFAULT;
    load->result->lacks_destination = kind != DESTINATION_KIND_DEFAULT &&
                                      kind != DESTINATION_KIND_TOPIC && !*site->destination->url;
    if (has_forms)
        return true;
    site->notify = old->notify;
    site->purging = false;
    site->exported_ms = load->start->time;
    site->loaded_ms = 0;
    /* Nothing was sent from here since the export, which for missed targets is a hold. */
    site->held_ms = site->held_ms ?: MIN(load->start->time, txn_now_ms(txn)) ?: 1;
    txn_put(txn, row, site);
    return true;
}

/* The site's record, unless it was purged meanwhile. */
static Site *loading_site(Txn *txn, const Load *load, GError **error)
{
    Site *site = site_read(txn, load->start->site);
    if (site->exported_ms == load->start->time && !site->purging)
        return site;
    fail(error, ERROR_REFUSED, "the site was purged meanwhile");
    return NULL;
}

static bool put_page(Txn *txn, void *context, GError **error)
{
    Load *load = context;
    ExportLine **lines = (ExportLine **)load->page->pdata;
    for (guint i = 0; i < load->page->len; i++)
        row_of(txn, lines[i]->holds_case, lines[i]->name);
    if (!loading_site(txn, load, error))
        return false;
    load->added_series = 0;
    for (guint i = 0; i < load->page->len; i++) {
        struct row *row = row_of(txn, lines[i]->holds_case, lines[i]->name);
        if (txn_get(txn, row))
            continue;
        txn_put(txn, row, lines[i]->start);
        load->added_series += lines[i]->holds_case == EXPORT_LINE__HOLDS_SERIES;
    }
    return true;
}

static bool end_site(Txn *txn, void *context, GError **error)
{
    const Load *load = context;
    Site *site = loading_site(txn, load, error);
    if (!site)
        return false;
    site->loaded_ms = txn_now_ms(txn);
    txn_put(txn, txn_row(txn, KIND_SITE, load->start->site), site);
    /* This deployment's tz database may differ. */
    job_add(txn, JOB_KIND_FOLLOW, load->start->site, "", "");
    return true;
}

static bool write_shard(Load *load, txn_fn *work, GError **error)
{
    return caller_write(load->caller, shard_of(load->start->site), work, load, error);
}

static bool store_page(Load *load, GError **error)
{
    if (!write_shard(load, put_page, error))
        return false;
    load->result->series += load->added_series;
    g_ptr_array_set_size(load->page, 0);
    arena_free(load->arena);
    load->arena = arena_new();
    /* An outbox that falls behind holds up the shard's other sites. */
    return ++load->pages % RELAY_EVERY_PAGES || relay_drain(caller_settings(load->caller)) ||
           fail(error, ERROR_UNAVAILABLE, "Kafka does not take the records");
}

static bool load_records(Load *load, GError **error)
{
    for (uint64_t lines = 1;; lines++) {
        ExportLine *line = read_line(load, load->arena, error);
        if (!line)
            return false;
        if (line->holds_case == EXPORT_LINE__HOLDS_END) {
            if (line->end->lines != lines)
                return fail(error, ERROR_MALFORMED,
                            "the export had %" PRIu64 " records, and the file has %" PRIu64,
                            line->end->lines, lines);
            if (read_text(load))
                return fail(error, ERROR_MALFORMED, "more follows the export: load each alone");
            return store_page(load, error) && write_shard(load, end_site, error);
        }
        if (!check_record(load, line, error))
            return blame_line(load, error);
        g_ptr_array_add(load->page, line);
        if ((load->page->len == PAGE_RECORDS || arena_used(load->arena) > PAGE_BYTES) &&
            !store_page(load, error))
            return false;
    }
}

bool export_load(const struct caller *caller, FILE *file, struct load_result *result,
                 GError **error)
{
    g_auto(Load) load = {caller,
                         file,
                         g_malloc(LINE_MAX_BYTES),
                         .result = result,
                         .arena = arena_new(),
                         .page = g_ptr_array_new()};
    if (!caller_is_operator(caller, "load", error) || !read_start(&load, error) ||
        !write_shard(&load, begin_site, error))
        return false;
    result->site = load.start->site;
    return result->was_loaded || load_records(&load, error);
}
