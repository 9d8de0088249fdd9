/* A feed's revision is stored once, in a shared record that its series refer to. So are the values
 * of an entry's snapshots. Only this file and packing.c know of it: callers see whole records.
 *
 * A shared record is named by its content, so it never changes, and a thread can keep it. The hash
 * `sharers` counts the records that refer to it, plus one for itself; a count that was lost
 * therefore never says "unused". The commit that takes its last sharer away deletes it. */
#include "proto/codec.h"
#include "scheduler/store/row.h"

#include <string.h>

enum { ID_DIGITS = 16, CACHE_MAX_BYTES = 4 * 1024 * 1024, CACHE_ENTRY_BYTES = 128 };

/* A transaction's dealings with one shared record. */
struct sharing {
    struct site_change *site;
    uint64_t id;
    const char *field;
    const Shared *known; /* from the cache, or from a row that is put; or NULL */
    int joined, left;    /* sharers */
    bool is_needed;      /* it must be made if it does not exist */
    struct row *count;
};

static guint sharing_hash(const void *sharing)
{
    return (guint)((const struct sharing *)sharing)->id +
           g_direct_hash(((const struct sharing *)sharing)->site);
}

static gboolean sharing_equal(const void *left, const void *right)
{
    const struct sharing *a = left, *b = right;
    return a->id == b->id && a->site == b->site;
}

char *shared_field(Arena *arena, uint64_t id, const char *site)
{
    char digits[ID_DIGITS + 1] = {0};
    for (unsigned i = 0; i < ID_DIGITS; i++)
        digits[i] = "0123456789abcdef"[id >> 4 * (ID_DIGITS - 1 - i) & 15];
    return arena_join(arena, digits, ":", site);
}

const char *shared_site(const char *field)
{
    return strlen(field) > ID_DIGITS ? field + ID_DIGITS + 1 : "";
}

static const Shared *shared_new(Arena *arena, const void *bytes, size_t size)
{
    Shared *shared = ARENA_NEW(arena, Shared, SHARED__INIT);
    shared->content = (ProtobufCBinaryData){size, arena_memdup(arena, bytes, size)};
    return shared;
}

static struct sharing *find_sharing(Txn *txn, struct site_change *site, uint64_t id)
{
    if (!txn->sharings)
        txn->sharings = g_hash_table_new(sharing_hash, sharing_equal);
    struct sharing *sharing = g_hash_table_lookup(txn->sharings, &(struct sharing){site, id});
    if (sharing)
        return sharing;
    sharing =
        ARENA_NEW(txn->arena, struct sharing, {site, id, shared_field(txn->arena, id, site->name)});
    GBytes *cached = g_hash_table_lookup(txn->store->feeds, sharing->field);
    if (cached)
        sharing->known =
            shared_new(txn->arena, g_bytes_get_data(cached, NULL), g_bytes_get_size(cached));
    g_hash_table_add(txn->sharings, sharing);
    return sharing;
}

static struct row *shared_row(Txn *txn, const struct sharing *sharing)
{
    return txn_row(txn, KIND_SHARED, sharing->field);
}

static struct row *count_row(Txn *txn, const char *field)
{
    return txn_find_row(txn, KIND_COUNT, arena_join(txn->arena, "sharers/", field));
}

static uint64_t shared_id(const struct row *row, ProtobufCBinaryData bytes)
{
    uint64_t id = 0;
    if (row->kind != KIND_SERIES && row->kind != KIND_SNAPSHOT)
        return 0;
    ProtobufCBinaryData field = codec_find_field(bytes, SHARED_FIELD);
    if (field.len > sizeof id)
        memcpy(&id, field.data + field.len - sizeof id, sizeof id);
    return GUINT64_FROM_LE(id);
}

void shared_want(Txn *txn, struct row *row)
{
    const Series *assumed = row->assumed && row->kind == KIND_SERIES ? row->message : NULL;
    uint64_t id = assumed ? assumed->shared : shared_id(row, row->stored);
    row->sharing = id ? find_sharing(txn, row->site, id) : NULL;
    if (id && !row->sharing->known && !assumed && !txn->recovery_token)
        shared_row(txn, row->sharing)->holds_feed = row->kind == KIND_SERIES;
}

static void cache(Store *store, const char *field, ProtobufCBinaryData content)
{
    if (store->feed_bytes > CACHE_MAX_BYTES) {
        g_hash_table_remove_all(store->feeds);
        store->feed_bytes = 0;
    }
    store->feed_bytes += content.len + CACHE_ENTRY_BYTES;
    g_hash_table_insert(store->feeds, g_strdup(field), g_bytes_new(content.data, content.len));
}

const Shared *shared_get(Txn *txn, struct sharing *sharing)
{
    if (sharing->known)
        return sharing->known;
    struct row *row = shared_row(txn, sharing);
    sharing->known = txn_get(txn, row);
    /* Values are not kept, because they must go when their entry is deleted. */
    if (sharing->known && row->holds_feed)
        cache(txn->store, sharing->field, sharing->known->content);
    return sharing->known;
}

size_t shared_size(const struct sharing *sharing)
{
    return sharing && sharing->known ? sharing->known->content.len : 0;
}

static bool holds(const struct sharing *sharing, ProtobufCBinaryData content)
{
    return sharing && sharing->known && sharing->known->content.len == content.len &&
           memcmp(sharing->known->content.data, content.data, content.len) == 0;
}

static uint64_t id_of_content(ProtobufCBinaryData content)
{
    uint64_t digest[4];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, content.data, (gssize)content.len);
    g_checksum_get_digest(checksum, (guint8 *)digest, &size);
    return GUINT64_FROM_BE(digest[0]) ?: 1;
}

uint64_t shared_use(Txn *txn, struct row *row, ProtobufCBinaryData content)
{
    if (holds(row->sharing, content))
        return row->sharing->id;
    /* A batch of new series mostly has one feed, which is then hashed once. */
    struct sharing *sharing = row->site->last_sharing;
    if (!holds(sharing, content)) {
        sharing = row->site->last_sharing = find_sharing(txn, row->site, id_of_content(content));
        sharing->known = shared_new(txn->arena, content.data, content.len);
    }
    sharing->is_needed |= sharing != row->sharing;
    return sharing->id;
}

/* Were an absent one published, the state topic would lose its copy too. */
static void mirror_if_present(Txn *txn, struct row *row)
{
    row->mirror |= txn_size(txn, row) > 0;
}

void shared_mirror(Txn *txn, const struct sharing *sharing)
{
    mirror_if_present(txn, shared_row(txn, sharing));
}

static int64_t stored_count(Txn *txn, struct row *row)
{
    size_t size = txn_size(txn, row);
    return g_ascii_strtoll(arena_strndup(txn->arena, (char *)row->stored.data, size), NULL, 10);
}

static void count_sharers(Txn *txn, struct row *row)
{
    uint64_t id = shared_id(row, row->written);
    struct sharing *after = id ? find_sharing(txn, row->site, id) : NULL;
    if (after == row->sharing)
        return;
    if (after)
        after->joined++;
    if (row->sharing)
        row->sharing->left++;
    row->sharing = after;
}

static void settle(Txn *txn, const struct sharing *sharing)
{
    if (sharing->is_needed && !txn_get(txn, shared_row(txn, sharing))) {
        txn_put(txn, shared_row(txn, sharing), ARENA_COPY(txn->arena, sharing->known));
    } else if (sharing->count &&
               stored_count(txn, sharing->count) + sharing->joined - sharing->left == 1) {
        txn_delete(txn, shared_row(txn, sharing));
    } else if (sharing->count) {
        /* A job that fills a new state topic may just have missed it by way of this sharer. */
        shared_mirror(txn, sharing);
    }
}

static void add_to_count(struct bulks *additions, const char *field, int change)
{
    if (!change)
        return;
    struct bulk *bulk = bulks_begin(additions, "HINCRBY", "sharers");
    bulk_add_text(additions, bulk, field);
    bulk_add_number(additions, bulk, change);
}

void shared_settle(Txn *txn, struct bulks *additions)
{
    for (unsigned i = 0; i < txn->rows->len; i++)
        if (((struct row *)txn->rows->pdata[i])->put)
            count_sharers(txn, txn->rows->pdata[i]);

    g_autoptr(GList) all = txn->sharings ? g_hash_table_get_keys(txn->sharings) : NULL;
    for (const GList *link = all; link; link = link->next) {
        struct sharing *sharing = link->data;
        /* A rebuild takes deletions from the state topic. */
        if (sharing->left > sharing->joined && !txn->recovery_token)
            sharing->count = count_row(txn, sharing->field);
        if (sharing->count || sharing->is_needed)
            shared_row(txn, sharing);
        add_to_count(additions, sharing->field, sharing->joined - sharing->left);
    }
    for (const GList *link = all; link; link = link->next)
        settle(txn, link->data);

    for (unsigned i = 0; i < txn->rows->len; i++) {
        const struct row *row = txn->rows->pdata[i];
        if (row->kind == KIND_SHARED && row->put)
            add_to_count(additions, row->field,
                         (row->message != NULL) - (row->stored.data != NULL));
    }
}

void txn_drop_unshared(Txn *txn, struct page shared)
{
    for (size_t i = 0; i < shared.count; i++)
        count_row(txn, shared.fields[i]);
    for (size_t i = 0; i < shared.count; i++)
        if (stored_count(txn, count_row(txn, shared.fields[i])) == 1)
            txn_delete(txn, txn_row(txn, KIND_SHARED, shared.fields[i]));
}
