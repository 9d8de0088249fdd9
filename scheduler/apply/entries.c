#include "scheduler/apply/entries.h"

#include "runtime/log.h"
#include "scheduler/apply/marks.h"
#include "scheduler/apply/quota.h"
#include "scheduler/series/form.h"
#include "scheduler/series/start.h"
#include "scheduler/store/context.h"

#include <string.h>

enum {
    /* Beside the largest values, an entry's early events must still fit in a Kafka record. */
    EARLY_MAX_BYTES = 480 * 1024,
    EARLY_MAX_COUNT = 32,
    /* No backlog may fill Redis with events that wait for the end of that backlog. */
    EARLY_SHARD_BYTES = 8 * 1024 * 1024,
    EARLY_OVERHEAD_BYTES = 200,
};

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

/* The entry's record, or a new one that is not yet put. */
static Parent *parent_read(Txn *txn, const struct name *entry)
{
    Parent *parent = txn_get(txn, parent_row(txn, entry));
    return parent ? parent : ARENA_NEW(txn_arena(txn), Parent, PARENT__INIT);
}

static bool is_unknown(const Parent *parent)
{
    return !parent->submitted_ms && !parent->deleted_ms && !parent->child && !parent->n_ended_feeds;
}

static void parent_write(Txn *txn, const struct name *entry, Parent *parent)
{
    if (is_unknown(parent) && !parent->n_early)
        txn_delete(txn, parent_row(txn, entry));
    else
        txn_put(txn, parent_row(txn, entry), parent);
}

/* A record without values, times or mark. */
static Parent *parent_cleared(Txn *txn, const struct name *entry)
{
    const Parent *old = parent_read(txn, entry);
    Parent *parent = ARENA_NEW(txn_arena(txn), Parent, PARENT__INIT);
    parent->early = old->early;
    parent->n_early = old->n_early;
    parent->ended_feeds = old->ended_feeds;
    parent->n_ended_feeds = old->n_ended_feeds;
    return parent;
}

void entry_note_ended(Txn *txn, const struct name *series)
{
    Parent *parent = parent_read(txn, series);
    if (parent_had_series(parent, series->feed) || txn_is_damaged(txn, parent_row(txn, series)))
        return;
    ARENA_APPEND(txn_arena(txn), parent, ended_feeds, series->feed);
    parent_write(txn, series, parent);
}

void entry_forget(Txn *txn, const struct name *entry)
{
    parent_write(txn, entry, parent_cleared(txn, entry));
}

bool entry_may_yet_come(Txn *txn, const struct name *entry)
{
    const Parent *parent = txn_get(txn, parent_row(txn, entry));
    if (!parent)
        return !txn_is_damaged(txn, parent_row(txn, entry));
    return is_unknown(parent) || (parent->n_early && !parent->deleted_ms);
}

/* One submission is enough, and of two edits the later. Returns whether `early` is dealt with. */
static bool merge_early(Parent *parent, EarlyEvent *early)
{
    Event__BodyCase body = early->event->body_case;
    for (size_t i = 0; i < parent->n_early && body != EVENT__BODY_ACTION; i++) {
        const Event *kept = parent->early[i]->event;
        if (!kept || kept->body_case != body)
            continue;
        if (body == EVENT__BODY_ENTRY_SUBMITTED || early->event->time < kept->time)
            return true;
        parent->n_early--;
        memmove(parent->early + i, parent->early + i + 1, (parent->n_early - i) * sizeof(void *));
        break;
    }
    return false;
}

bool entry_add_early(Txn *txn, const struct name *entry, EarlyEvent *early)
{
    Parent *parent = parent_read(txn, entry);
    struct early_count *shard = txn_early_count(txn);
    if (txn_is_damaged(txn, parent_row(txn, entry)))
        return false;
    if (merge_early(parent, early))
        return true;
    size_t bytes = early_event__get_packed_size(early);
    for (size_t i = 0; i < parent->n_early; i++)
        bytes += early_event__get_packed_size(parent->early[i]);
    /* The larger an event is, the sooner it counts the shard as full. */
    bool shard_is_full =
        (size_t)shard->entries * (bytes + EARLY_OVERHEAD_BYTES) > EARLY_SHARD_BYTES;
    if (bytes > EARLY_MAX_BYTES || parent->n_early >= EARLY_MAX_COUNT ||
        (!parent->n_early && shard_is_full))
        return false;
    shard->entries += !parent->n_early;
    ARENA_APPEND(txn_arena(txn), parent, early, early);
    parent_write(txn, entry, parent);
    return true;
}

void entry_set_early(Txn *txn, const struct name *entry, EarlyEvent **early, size_t count)
{
    Parent *parent = parent_read(txn, entry);
    parent->early = early;
    parent->n_early = count;
    parent_write(txn, entry, parent);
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
    Parent *parent = parent_read(txn, entry);
    bool seen = parent->submitted_ms;
    if (parent->child || parent->deleted_ms)
        return;
    /* An entry whose series is older than the attempt is no child of it, whatever its id. */
    if (seen && (!child_mark_fits(mark, parent->submitted_ms) ||
                 !cancel_as_child(txn, entry, mark->started_ms)))
        return;
    parent->child = ARENA_COPY(txn_arena(txn), mark);
    parent->child->seen = seen;
    parent_write(txn, entry, parent);
}

static bool has_same_value(const Field *a, const Field *b)
{
    struct texts x = field_texts(a), y = field_texts(b);
    bool same = x.count == y.count;
    for (size_t i = 0; same && i < x.count; i++)
        same = strcmp(x.items[i], y.items[i]) == 0;
    return same;
}

/* A child has its parent's values, except where a feed replaces them. Documents are not compared:
 * a platform that sends them must say which entries are children. */
static bool may_be_copy(Txn *txn, const struct name *entry, const Entry *child,
                        const char *parent_id)
{
    struct name name = entry_name(entry->site, entry->form, parent_id);
    const Parent *parent = parent_read(txn, &name);
    g_autoptr(GHashTable) copied = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < parent->n_values; i++)
        g_hash_table_insert(copied, parent->values[i]->name, parent->values[i]);
    for (struct feeds feeds = feeds_of(txn, entry); next_feed(&feeds);) {
        const Feed *feed = feeds.feed->feed;
        for (size_t i = 0; i < feed->n_overrides; i++)
            g_hash_table_remove(copied, feed->overrides[i]->name);
        for (size_t i = 0; i < feed->n_omit; i++)
            g_hash_table_remove(copied, feed->omit[i]);
    }
    for (size_t i = 0; i < child->n_values; i++) {
        const Field *original = g_hash_table_lookup(copied, child->values[i]->name);
        if (original && !has_same_value(original, child->values[i]))
            return false;
    }
    return !*child->document;
}

/* This platform says which entries are children, so the mark is not needed. */
static void take_named_child(Txn *txn, const struct name *entry)
{
    Parent *parent = parent_read(txn, entry);
    if (parent->submitted_ms) {
        cancel_as_child(txn, entry, 0);
    } else if (parent->child) {
        parent->child = NULL;
        parent_write(txn, entry, parent);
    }
}

/* A receiver may number its own records, and so name a person's entry by chance. Starting a series
 * for a child would bill twice, so a doubtful one is reported instead. */
static bool take_marked_child(Txn *txn, const struct name *entry, const Entry *child,
                              GError **error)
{
    Parent *parent = parent_read(txn, entry);
    ChildMark *mark = parent->child;
    if (mark->seen)
        return true;
    mark->seen = true;
    mark->unlike_parent = mark->parent[0] && !may_be_copy(txn, entry, child, mark->parent);
    parent_write(txn, entry, parent);
    return !mark->unlike_parent ||
           fail(error, ERROR_REFUSED,
                "the destination has just given the id %s to a child of entry %s, and this entry "
                "may be another; it starts no series unless you use the start action",
                entry->entry, mark->parent);
}

Parent *entry_store(Txn *txn, const struct name *entry, struct values values, int64_t submitted_ms)
{
    Parent *parent = parent_cleared(txn, entry);
    VALUES_PUT(parent, values);
    parent->submitted_ms = submitted_ms;
    parent_write(txn, entry, parent);
    return parent;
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
    if (parent_had_series(context.parent, feeds->name.feed))
        return true;
    struct values values = VALUES_OF(event->entry_submitted);
    bool is_new = !context.parent || !context.parent->submitted_ms;
    if ((is_new && !entry_has_room(txn, feeds->entry, values, error)) ||
        !quota_admit(txn, &context, NULL, error))
        return false;
    if (is_new)
        entry_store(txn, feeds->entry, values, event->time)->delay_ms = published_ms - event->time;
    context_write(txn, &context);
    return true;
}

bool entry_submit(Txn *txn, const Event *event, int64_t published_ms, bool has_waited,
                  GError **error)
{
    struct name entry = entry_name(event->site, event->form, event->entry_submitted->entry);
    if (event->entry_submitted->occurrence[0]) {
        take_named_child(txn, &entry);
        return true;
    }
    if (marks_cover(txn, event->time))
        marks_bring_back(txn, &entry);
    Parent *parent = txn_get(txn, parent_row(txn, &entry));
    if (parent && child_mark_fits(parent->child, event->time))
        return take_marked_child(txn, &entry, event->entry_submitted, error);
    if (parent && parent->deleted_ms)
        return true;

    /* The very record that stored the entry is no repeat: a rebuild may have it read again. */
    bool is_known = parent && parent->submitted_ms;
    int64_t first_ms = is_known ? parent->submitted_ms : event->time;
    int64_t first_published_ms = is_known ? first_ms + parent->delay_ms : published_ms;
    bool is_late = has_waited || first_published_ms != published_ms;
    /* A repeat can overtake the first record, whose time says which filters cover the entry. */
    if (is_known && published_ms < first_published_ms) {
        first_published_ms = published_ms;
        parent->delay_ms = published_ms - first_ms;
        txn_put(txn, parent_row(txn, &entry), parent);
    }

    g_autoptr(GString) causes = NULL;
    enum error_code code = ERROR_INVALID;
    for (struct feeds feeds = feeds_of(txn, &entry); next_feed(&feeds);) {
        g_autoptr(GError) cause = NULL;
        if (!feeds.feed->active ||
            (is_late && !feed_precedes_entry(feeds.feed, first_ms, first_published_ms)) ||
            submit_to_feed(&feeds, event, published_ms, &cause))
            continue;
        causes = causes ? g_string_append(causes, "; ") : g_string_new(NULL);
        g_string_append_printf(causes, "feed %s starts no series: %s", feeds.name.feed,
                               cause->message);
        code = (enum error_code)cause->code;
    }
    return !causes || fail(error, code, "%s", causes->str);
}

static bool needs_snapshot(const Series *series)
{
    return series->feed->snapshot && !series->has_snapshot && !series->erased;
}

bool entry_has_room(Txn *txn, const struct name *entry, struct values values, GError **error)
{
    const Parent *parent = txn_get(txn, parent_row(txn, entry));
    int64_t freed = parent ? values_bytes(VALUES_OF(parent)) : 0;
    for (struct feeds feeds = feeds_of(txn, entry); freed && next_feed(&feeds);) {
        const Series *series = txn_get(txn, series_row(txn, &feeds.name));
        if (series && series->feed && needs_snapshot(series))
            freed = 0;
    }
    return quota_allows_bytes(txn, entry->site, values_bytes(values) - freed, error);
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
    if (!parent || !parent->submitted_ms)
        return true;
    if (is_superseded((struct times){edited_ms, txn_now_ms(txn)}, parent->edited_ms))
        return fail(error, ERROR_SUPERSEDED, "the edit is superseded by one with a later time");
    if (!entry_has_room(txn, entry, values, error))
        return false;
    struct values old = VALUES_OF(parent);
    VALUES_PUT(parent, values);
    parent->edited_ms = edited_ms;
    txn_put(txn, parent_row(txn, entry), parent);

    bool followed = true;
    struct series_context context;
    for (struct feeds feeds = feeds_of(txn, entry); next_series(&feeds, &context);) {
        g_autoptr(GError) cause = NULL;
        if (!context.series->feed->snapshot) {
            Series *before = quota_begin(txn, &context);
            if (series_follow_edit(&context, old, &cause))
                quota_admit(txn, &context, before, &cause);
        } else if (needs_snapshot(context.series)) {
            keep_snapshot(txn, &context, old);
        }
        context_write(txn, &context);
        if (cause && followed)
            followed =
                fail(error, cause->code,
                     "the values are edited, but the series of feed %s keeps its schedule: %s",
                     feeds.name.feed, cause->message);
    }
    return followed;
}

/* Early events hold values too. Actions stay, without them, because their verdicts are open. */
static void erase_early(Parent *parent)
{
    size_t kept = 0;
    for (size_t i = 0; i < parent->n_early; i++) {
        const Event *event = parent->early[i]->event;
        if (event && event->body_case == EVENT__BODY_ACTION) {
            VALUES_PUT(event->action, (struct values){0});
            parent->early[kept++] = parent->early[i];
        }
    }
    parent->n_early = kept;
}

void entry_delete(Txn *txn, const struct name *entry)
{
    if (form_establish(txn, entry->site, entry->form)->deleted_ms)
        return;
    const Parent *parent = txn_get(txn, parent_row(txn, entry));
    if (!parent || !parent->deleted_ms) {
        Parent *deleted = parent_cleared(txn, entry);
        erase_early(deleted);
        deleted->deleted_ms = txn_now_ms(txn);
        txn_put(txn, parent_row(txn, entry), deleted);
    }
    struct series_context context;
    for (struct feeds feeds = feeds_of(txn, entry); next_series(&feeds, &context);) {
        series_erase(&context, CAUSE_ENTRY_DELETED);
        context_write(txn, &context);
    }
}
