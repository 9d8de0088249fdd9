#include "scheduler/apply/marks.h"

#include "scheduler/series/start.h"
#include "scheduler/store/context.h"

#include <string.h>

/* A daily import brings entries that are over a day old. Those should need no second record. */
static const int64_t OLD_MS = INT64_C(36) * 60 * 60 * 1000;

static bool is_number(const char *id)
{
    return *id && !id[strspn(id, G_CSET_DIGITS)];
}

static uint32_t last_digit(const char *id)
{
    return (uint32_t)g_ascii_digit_value(id[strlen(id) - 1]);
}

struct row *marks_row(Txn *txn, const struct name *entry)
{
    if (!is_number(entry->entry))
        return NULL;
    char *first = arena_strdup(txn_arena(txn), entry->entry);
    first[strlen(first) - 1] = '0';
    return txn_row(txn, KIND_CHILDREN, entry->site, entry->form, first);
}

bool marks_cover(Txn *txn, int64_t submitted_ms)
{
    return submitted_ms < txn_now_ms(txn) - OLD_MS;
}

static ChildMark **find_mark(const Children *children, uint32_t digit)
{
    for (size_t i = 0; children && i < children->n_marks; i++)
        if (children->marks[i]->digit == digit)
            return &children->marks[i];
    return NULL;
}

bool marks_can_take(Txn *txn, const struct name *entry)
{
    const Parent *parent = txn_get(txn, parent_row(txn, entry));
    return parent && parent->child && !parent->submitted_ms && !parent->deleted_ms &&
           !parent->n_early && !parent->n_ended_feeds &&
           marks_cover(txn, child_mark_end_ms(parent->child)) && is_number(entry->entry);
}

void marks_take(Txn *txn, const struct name *entry)
{
    Arena *arena = txn_arena(txn);
    struct row *own = parent_row(txn, entry), *row = marks_row(txn, entry);
    ChildMark *mark = ((Parent *)txn_get(txn, own))->child;
    Children *children = txn_get(txn, row) ?: ARENA_NEW(arena, Children, CHILDREN__INIT);
    mark->digit = last_digit(entry->entry);
    ChildMark **older = find_mark(children, mark->digit);
    if (older)
        *older = mark;
    else
        ARENA_APPEND(arena, children, marks, mark);
    txn_put(txn, row, children);
    txn_delete(txn, own);
}

void marks_bring_back(Txn *txn, const struct name *entry)
{
    struct row *own = parent_row(txn, entry), *row = marks_row(txn, entry);
    ChildMark **mark = row ? find_mark(txn_get(txn, row), last_digit(entry->entry)) : NULL;
    if (!mark || txn_is_damaged(txn, own))
        return;
    Parent *parent = txn_get(txn, own) ?: ARENA_NEW(txn_arena(txn), Parent, PARENT__INIT);
    if (parent->child || parent->submitted_ms || parent->deleted_ms)
        return;
    parent->child = ARENA_COPY(txn_arena(txn), *mark);
    parent->child->digit = 0;
    txn_put(txn, own, parent);
}
