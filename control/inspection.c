#include "control/inspection.h"

#include "scheduler/store/txn.h"

struct walk {
    const struct caller *caller;
    const char *site;
    bool repair;
    struct inspection *result;
    GHashTable *faulty; /* the site's members, since both walks may meet one */
};

static bool place_again(Txn *txn, void *context, G_GNUC_UNUSED GError **error)
{
    const struct names *series = context;
    for (size_t i = 0; i < series->count; i++)
        txn_row(txn, KIND_SERIES, series->items[i]);
    for (size_t i = 0; i < series->count; i++)
        txn_place(txn, txn_row(txn, KIND_SERIES, series->items[i]));
    return true;
}

static bool inspect(struct walk *walk, Arena *arena, struct names members, GError **error)
{
    struct inspection *result = walk->result;
    const enum member_fault *faults =
        audit_members(caller_store(walk->caller), arena, walk->site, members, error);
    if (!faults)
        return false;
    struct names faulty = {ARENA_ARRAY(arena, char *, members.count)};
    for (size_t i = 0; i < members.count; i++) {
        if (faults[i] == MEMBER_SOUND ||
            !g_hash_table_add(walk->faulty, g_strdup(members.items[i])))
            continue;
        char *name = arena_printf(arena, "%s/%s", walk->site, members.items[i]);
        faulty.items[faulty.count++] = name;
        if (result->counts[faults[i]]++ == 0)
            result->examples[faults[i]] = arena_strdup(walk->caller->arena, name);
    }
    return !walk->repair || !faulty.count ||
           caller_write(walk->caller, shard_of(walk->site), place_again, &faulty, error);
}

static bool walk_feed(struct walk *walk, const char *form, const char *feed, GError **error)
{
    g_autofree char *table = g_strjoin("/", kind_word(KIND_SERIES), walk->site, form, feed, NULL);
    uint64_t cursor = 0;
    do {
        g_autoptr(Txn) txn = txn_new(caller_store(walk->caller), shard_of(walk->site), TXN_PLAIN);
        struct page page = txn_scan(txn, table, cursor, AUDIT_PAGE);
        for (size_t i = 0; i < page.count; i++)
            page.fields[i] = arena_printf(txn_arena(txn), "%s/%s/%s", form, feed, page.fields[i]);
        if (!txn_fetch(txn, error) ||
            !inspect(walk, txn_arena(txn), (struct names){page.fields, page.count}, error))
            return false;
        walk->result->series += page.count;
        cursor = page.cursor;
    } while (cursor);
    return true;
}

static bool walk_records(struct walk *walk, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    struct names site = {(char **)&walk->site, 1};
    g_autoptr(GArray) forms = survey_forms(caller_store(walk->caller), arena, site, "", error);
    for (size_t i = 0; forms && i < forms->len; i++) {
        const struct stored *stored = &g_array_index(forms, struct stored, i);
        const Form *form = stored->message;
        for (size_t k = 0; k < form->n_feeds; k++)
            if (form->feeds[k]->feed &&
                !walk_feed(walk, stored->id, form->feeds[k]->feed->feed, error))
                return false;
    }
    return forms != NULL;
}

static bool walk_due(struct walk *walk, GError **error)
{
    uint64_t cursor = 0;
    do {
        g_autoptr(Arena) arena = arena_new();
        struct names members;
        if (!audit_scan_due(caller_store(walk->caller), arena, walk->site, &cursor, &members,
                            error) ||
            !inspect(walk, arena, members, error))
            return false;
    } while (cursor);
    return true;
}

bool inspection_run(const struct caller *caller, const char *site, bool repair,
                    struct inspection *result, GError **error)
{
    struct names sites;
    if (!caller_sites(caller, site, caller->arena, &sites, error))
        return false;
    for (size_t i = 0; i < sites.count; i++) {
        g_autoptr(GHashTable) faulty = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        struct walk walk = {caller, sites.items[i], repair, result, faulty};
        if (!walk_records(&walk, error) || !walk_due(&walk, error))
            return false;
    }
    return true;
}
