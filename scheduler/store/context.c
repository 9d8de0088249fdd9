#include "scheduler/store/context.h"

struct row *series_row(Txn *txn, const struct name *name)
{
    return txn_row(txn, KIND_SERIES, name->text);
}

struct row *snapshot_row(Txn *txn, const struct name *name)
{
    return txn_row(txn, KIND_SNAPSHOT, name->text);
}

struct row *parent_row(Txn *txn, const struct name *name)
{
    return txn_row(txn, KIND_PARENT, name->site, name->form, name->entry);
}

void context_want(Txn *txn, const struct name *name, enum surroundings with)
{
    series_row(txn, name);
    txn_row(txn, KIND_SITE, name->site);
    if (with & WITH_FORM)
        txn_row(txn, KIND_FORM, name->site, name->form);
    if (with & WITH_PARENT)
        parent_row(txn, name);
}

Site *site_read(Txn *txn, const char *site)
{
    Site *stored = txn_get(txn, txn_row(txn, KIND_SITE, site));
    return stored ? stored : ARENA_NEW(txn_arena(txn), Site, SITE__INIT);
}

Form *form_establish(Txn *txn, const char *site, const char *form)
{
    struct row *site_row = txn_row(txn, KIND_SITE, site);
    struct row *form_row = txn_row(txn, KIND_FORM, site, form);
    if (!txn_get(txn, site_row) && !txn_is_damaged(txn, site_row))
        txn_put(txn, site_row, site_read(txn, site));
    if (!txn_get(txn, form_row))
        txn_put(txn, form_row, ARENA_NEW(txn_arena(txn), Form, FORM__INIT));
    return txn_get(txn, form_row);
}

size_t series_bytes(Txn *txn, const char *site, const char *form)
{
    struct row *row = txn_row(txn, KIND_FORM, site, form);
    struct largest largest = txn_largest(txn, site);
    size_t form_bytes = txn_size(txn, row);
    /* Values are mostly just read, which costs less than a write. */
    return MAX(form_bytes, largest.feeds) + largest.values / 4;
}

size_t series_weight(Txn *txn, const char *site, const char *form)
{
    return 1 + series_bytes(txn, site, form) / LARGE_RECORD_BYTES;
}

/* A record that does not decode must not pass for an absent one: that would cancel series, or send
 * a site's children to the default destination. */
static void *read_whole(Txn *txn, struct row *row, bool *damaged)
{
    *damaged |= txn_is_damaged(txn, row);
    return txn_get(txn, row);
}

bool context_read(Txn *txn, const struct name *name, enum surroundings with,
                  struct series_context *context, GError **error)
{
    struct row *row = series_row(txn, name);
    bool damaged = false;
    *context = (struct series_context){.arena = txn_arena(txn), .name = *name};
    context->series = read_whole(txn, row, &damaged);
    context->site = read_whole(txn, txn_row(txn, KIND_SITE, name->site), &damaged);
    if (!context->site)
        context->site = site_read(txn, name->site);
    if (with & WITH_FORM)
        context->form = read_whole(txn, txn_row(txn, KIND_FORM, name->site, name->form), &damaged);
    if (with & WITH_PARENT)
        context->parent = txn_get(txn, parent_row(txn, name));
    context->is_claimed = txn_lease_ms(txn, row) != 0;
    context->now_ms = txn_now_ms(txn);
    /* Only a series that is due and not claimed can have had a request that Redis forgot. */
    int64_t due_ms = context->series && !context->is_claimed ? series_due_ms(context->series) : 0;
    if (due_ms && due_ms <= context->now_ms)
        context->doubt_ms = txn_doubt_ms(txn);
    if (damaged)
        return fail(error, ERROR_MALFORMED, "a stored record of the series is damaged");
    return context_open(context, error);
}

void context_write(Txn *txn, struct series_context *context)
{
    Series *series = context->series;
    if (!context->changed)
        return;
    if (series->erased && series->has_snapshot) {
        txn_delete(txn, snapshot_row(txn, &context->name));
        series->has_snapshot = false;
    }
    for (size_t i = 0; i < context->n_entries; i++)
        txn_tell(txn, context, context->entries[i]);
    txn_put(txn, series_row(txn, &context->name), series);
    context->n_entries = 0;
    context->changed = false;
}

void context_remove(Txn *txn, const struct name *name)
{
    const Series *series = txn_get(txn, series_row(txn, name));
    if (!series || series->has_snapshot)
        txn_delete(txn, snapshot_row(txn, name));
    txn_delete(txn, series_row(txn, name));
}
