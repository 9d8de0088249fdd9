#include "scheduler/apply/entries.h"

#include "runtime/log.h"
#include "scheduler/series/start.h"
#include "scheduler/store/context.h"

/* Steps through the names that an entry's series would have. */
struct feeds {
    Txn *txn;
    const struct name *entry;
    const Form *form;
    size_t next;

    const SavedFeed *feed;
    struct name name;
    size_t steps; /* of their start conditions, which share one limit */
};

struct name entry_name(const char *site, const char *form, const char *entry)
{
    return (struct name){.site = (char *)site, .form = (char *)form, .entry = (char *)entry};
}

static struct feeds feeds_of(Txn *txn, const struct name *entry)
{
    return (struct feeds){txn, entry,
                          txn_get(txn, txn_row(txn, KIND_FORM, entry->site, entry->form))};
}

static bool next_feed(struct feeds *feeds)
{
    const struct name *entry = feeds->entry;
    while (feeds->form && feeds->next < feeds->form->n_feeds) {
        feeds->feed = feeds->form->feeds[feeds->next++];
        if (!feeds->feed->feed)
            continue;
        feeds->name = name_of(txn_arena(feeds->txn), entry->site, entry->form,
                              feeds->feed->feed->feed, entry->entry);
        return true;
    }
    return false;
}

static bool next_series(struct feeds *feeds, struct series_context *context)
{
    while (next_feed(feeds)) {
        g_autoptr(GError) error = NULL;
        if (!context_read(feeds->txn, &feeds->name, WITH_ALL, context, &error))
            log_error("series %s cannot follow its entry: %s", feeds->name.text, error->message);
        else if (context->series)
            return true;
    }
    return false;
}

void entry_want(Txn *txn, const struct name *entry)
{
    struct feeds feeds = feeds_of(txn, entry);
    parent_row(txn, entry);
    while (next_feed(&feeds))
        series_row(txn, &feeds.name);
}

bool entry_has_series(Txn *txn, const struct name *entry)
{
    for (struct feeds feeds = feeds_of(txn, entry); next_feed(&feeds);) {
        struct row *row = series_row(txn, &feeds.name);
        if (txn_get(txn, row) || txn_is_damaged(txn, row))
            return true;
    }
    return false;
}

/* Cancels the series that a child has started by mistake. Returns whether there was any. */
static bool cancel_as_child(Txn *txn, const struct name *entry, int64_t started_since_ms)
{
    bool any = false;
    struct series_context context;
    for (struct feeds feeds = feeds_of(txn, entry); next_series(&feeds, &context);) {
        if (context.series->started_ms < started_since_ms)
            continue;
        series_cancel(&context, CAUSE_PARENT_IS_CHILD);
        context_write(txn, &context);
        any = true;
    }
    return any;
}

void entry_mark_child(Txn *txn, const struct name *entry, const ChildMark *mark)
{
    struct row *row = parent_row(txn, entry);
    Parent *parent = txn_get(txn, row);
    bool seen = parent != NULL;
    /* An entry whose series is older than the attempt is no child of it, whatever its id. */
    if (parent && (parent->child || !child_mark_fits(mark, parent->submitted_ms) ||
                   !cancel_as_child(txn, entry, mark->started_ms)))
        return;
    if (!parent)
        parent = ARENA_NEW(txn_arena(txn), Parent, PARENT__INIT);
    parent->child = ARENA_COPY(txn_arena(txn), mark);
    parent->child->seen = seen;
    txn_put(txn, row, parent);
}

static bool is_child(Txn *txn, const struct name *entry, const Event *event)
{
    struct row *row = parent_row(txn, entry);
    Parent *parent = txn_get(txn, row);
    if (event->entry_submitted->occurrence[0]) {
        /* This platform says which entries are children, so the mark is not needed. */
        if (parent && parent->submitted_ms)
            cancel_as_child(txn, entry, 0);
        else if (parent && !parent->deleted_ms)
            txn_delete(txn, row);
        return true;
    }
    if (!parent || !child_mark_fits(parent->child, event->time))
        return false;
    if (!parent->child->seen) {
        parent->child->seen = true;
        txn_put(txn, row, parent);
    }
    return true;
}

static void store_values(Txn *txn, const struct name *entry, const Event *event)
{
    Parent *parent = ARENA_NEW(txn_arena(txn), Parent, PARENT__INIT);
    VALUES_PUT(parent, VALUES_OF(event->entry_submitted));
    parent->submitted_ms = event->time;
    txn_put(txn, parent_row(txn, entry), parent);
}

static bool submit_to_feed(struct feeds *feeds, const Event *event, int64_t published_ms,
                           GError **error)
{
    Txn *txn = feeds->txn;
    const struct settings *settings = txn_store(txn)->settings;
    struct series_context context;
    if (!context_read(txn, &feeds->name, WITH_PARENT, &context, error))
        return false;
    context.steps = &feeds->steps;
    if (!series_submit(&context, feeds->feed, event, published_ms, settings->missed_grace_ms,
                       error))
        return false;
    if (!context.changed)
        return true;
    /* Its series may have ended and been forgotten, and a repeat must not revive that. */
    if (event->time < context.now_ms - settings->keep_ended_ms)
        return fail(error, ERROR_REFUSED,
                    "the submission is older than ended series are kept; use the start action");
    if (!context.parent || !context.parent->submitted_ms)
        store_values(txn, feeds->entry, event);
    context_write(txn, &context);
    return true;
}

bool entry_submit(Txn *txn, const Event *event, int64_t published_ms, GError **error)
{
    struct name entry = entry_name(event->site, event->form, event->entry_submitted->entry);
    const Parent *parent = txn_get(txn, parent_row(txn, &entry));
    if (is_child(txn, &entry, event) || (parent && parent->deleted_ms))
        return true;

    g_autoptr(GString) causes = NULL;
    enum error_code code = ERROR_INVALID;
    for (struct feeds feeds = feeds_of(txn, &entry); next_feed(&feeds);) {
        g_autoptr(GError) cause = NULL;
        if (!feeds.feed->active || submit_to_feed(&feeds, event, published_ms, &cause))
            continue;
        causes = causes ? g_string_append(causes, "; ") : g_string_new(NULL);
        g_string_append_printf(causes, "feed %s starts no series: %s", feeds.name.feed,
                               cause->message);
        code = (enum error_code)cause->code;
    }
    return !causes || fail(error, code, "%s", causes->str);
}

/* A snapshot series shares the entry's values until they are edited, and only then gets a copy. */
static void keep_snapshot(Txn *txn, struct series_context *context, struct values values)
{
    Parent *snapshot = ARENA_NEW(txn_arena(txn), Parent, PARENT__INIT);
    VALUES_PUT(snapshot, values);
    txn_put(txn, snapshot_row(txn, &context->name), snapshot);
    context->series->has_snapshot = context->changed = true;
}

bool entry_edit(Txn *txn, const struct name *entry, struct values values, int64_t edited_ms,
                GError **error)
{
    Parent *parent = txn_get(txn, parent_row(txn, entry));
    if (!parent || !parent->submitted_ms || edited_ms < parent->edited_ms)
        return true;
    struct values old = VALUES_OF(parent);
    VALUES_PUT(parent, values);
    parent->edited_ms = edited_ms;
    txn_put(txn, parent_row(txn, entry), parent);

    bool followed = true;
    struct series_context context;
    for (struct feeds feeds = feeds_of(txn, entry); next_series(&feeds, &context);) {
        g_autoptr(GError) cause = NULL;
        if (!context.series->feed->snapshot)
            series_follow_edit(&context, old, &cause);
        else if (!context.series->has_snapshot && !context.series->erased)
            keep_snapshot(txn, &context, old);
        context_write(txn, &context);
        if (cause && followed)
            followed =
                fail(error, cause->code,
                     "the values are edited, but the series of feed %s keeps its schedule: %s",
                     feeds.name.feed, cause->message);
    }
    return followed;
}

void entry_delete(Txn *txn, const struct name *entry)
{
    if (form_establish(txn, entry->site, entry->form)->deleted_ms)
        return;
    const Parent *parent = txn_get(txn, parent_row(txn, entry));
    if (!parent || !parent->deleted_ms) {
        Parent *deleted = ARENA_NEW(txn_arena(txn), Parent, PARENT__INIT);
        deleted->deleted_ms = txn_now_ms(txn);
        txn_put(txn, parent_row(txn, entry), deleted);
    }
    struct series_context context;
    for (struct feeds feeds = feeds_of(txn, entry); next_series(&feeds, &context);) {
        series_erase(&context, CAUSE_ENTRY_DELETED);
        context_write(txn, &context);
    }
}
