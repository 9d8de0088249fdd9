#include "consumer/batch.h"

#include "proto/codec.h"
#include "proto/validate.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "scheduler/apply/events.h"

enum {
    BATCH_RECORDS = 2000,
    BATCH_BYTES = 6 * 1024 * 1024,
    /* These keep a commit script to a few milliseconds. */
    COMMIT_ROWS = 800,
    COMMIT_BYTES = 512 * 1024,
    FORMS_BYTES = 8 * COMMIT_BYTES, /* that are read to judge the events */
    CAREFUL_COMMITS = 32,
};

struct item {
    struct arrival arrival;
    struct partition *partition;
    Position after;
    const char *code, *cause; /* NULL if it is valid */
};

struct partition_end {
    struct partition *partition;
    Position reached;
};

struct batch {
    Arena *arena;
    GPtrArray *messages;
    size_t bytes, count;
    GPtrArray *items[SHARD_COUNT];
    struct partition_end *ends;
    size_t end_count;
};

/* One transaction's worth of a shard's items. */
struct slice {
    const Batch *batch;
    struct item **items;
    size_t left, most;
    bool is_careful;

    unsigned rounds;
    size_t count;
    unsigned applied, rejected;
};

Batch *batch_new(void)
{
    Batch *batch = g_new0(Batch, 1);
    batch->arena = arena_new();
    batch->messages = g_ptr_array_new_with_free_func((GDestroyNotify)rd_kafka_message_destroy);
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        batch->items[shard] = g_ptr_array_new();
    return batch;
}

void batch_free(Batch *batch)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        g_ptr_array_unref(batch->items[shard]);
    g_ptr_array_unref(batch->messages);
    arena_free(batch->arena);
    g_free(batch);
}

unsigned batch_shards(const Batch *batch)
{
    unsigned shards = 0;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        shards |= (unsigned)(batch->items[shard]->len > 0) << shard;
    return shards;
}

bool batch_is_full(const Batch *batch)
{
    return batch->count >= BATCH_RECORDS || batch->bytes + arena_used(batch->arena) >= BATCH_BYTES;
}

static void add_item(Batch *batch, const struct item *item)
{
    const Event *event = item->arrival.event;
    unsigned shard = event ? shard_of(event->site) : (unsigned)item->partition->id % SHARD_COUNT;
    g_ptr_array_add(batch->items[shard], ARENA_COPY(batch->arena, item));
    batch->count++;
}

static bool is_stray(const Event *event, const struct partition *partition)
{
    char key[2 * ID_MAX_BYTES + 2];
    char *end = g_stpcpy(g_stpcpy(g_stpcpy(key, event->site), "/"), event->form);
    return partition->id != rd_kafka_msg_partitioner_murmur2(NULL, key, (size_t)(end - key),
                                                             partition->count, NULL, NULL);
}

void batch_add(Batch *batch, struct partition *partition, rd_kafka_message_t *message)
{
    g_autoptr(GError) error = NULL;
    struct item item = {
        {NULL, partition->id, message->offset, rd_kafka_message_timestamp(message, NULL),
         .key = {message->key_len, message->key}, .payload = {message->len, message->payload}},
        partition,
        partition->reached,
    };
    if (message->len > EVENT_MAX_BYTES)
        fail(&error, ERROR_TOO_LARGE, "the event has %zu bytes; the limit is 512 KiB",
             message->len);
    else
        item.arrival.event =
            codec_decode(batch->arena, &event__descriptor, message->payload, message->len, &error);
    if (!item.arrival.event || !validate_event(item.arrival.event, &error)) {
        item.code = error_word(error);
        item.cause = arena_strdup(batch->arena, error->message);
    } else {
        item.arrival.is_stray = is_stray(item.arrival.event, partition);
        item.arrival.not_before_ms = partition->action_ms;
        if (item.arrival.event->body_case == EVENT__BODY_ACTION)
            partition->action_ms = MAX(partition->action_ms, item.arrival.published_ms);
    }
    add_item(batch, &item);
    g_ptr_array_add(batch->messages, message);
    batch->bytes += message->len;
}

void batch_add_loss(Batch *batch, struct partition *partition, int64_t offset)
{
    int64_t first = partition->reached.offset;
    struct item item = {{NULL, partition->id, offset - 1}, partition, partition->reached, "lost"};
    item.after.offset = offset;
    item.cause =
        arena_printf(batch->arena,
                     "offsets %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT
                     " of partition %d passed the topic's retention before they were applied",
                     first, offset - 1, partition->id);
    log_error("%s", item.cause);
    add_item(batch, &item);
}

void batch_close(Batch *batch, const GPtrArray *partitions)
{
    batch->ends = ARENA_ARRAY(batch->arena, struct partition_end, partitions->len);
    batch->end_count = partitions->len;
    for (unsigned i = 0; i < partitions->len; i++) {
        struct partition *partition = partitions->pdata[i];
        batch->ends[i] = (struct partition_end){partition, partition->reached};
    }
}

static bool is_new(Txn *txn, const struct item *item)
{
    return item->arrival.offset >= partition_position(txn, item->partition);
}

/* Names the sites of the first items, and returns for how many. They are read before the forms,
 * since they tell how large those may be. */
static size_t want_sites(Txn *txn, const struct slice *slice)
{
    size_t most_rows = txn_row_count(txn) + COMMIT_ROWS / 4;
    size_t count = 0;
    for (; count < MIN(slice->most, COMMIT_ROWS) && txn_row_count(txn) < most_rows; count++)
        if (!slice->items[count]->code)
            txn_row(txn, KIND_SITE, slice->items[count]->arrival.event->site);
    return count;
}

/* Names the forms of the first items, and returns for how many. An event's cost is estimated from
 * its stored form, so a slice ends after feeds are saved, which may make the form larger. */
static size_t want_forms(Txn *txn, const struct slice *slice)
{
    size_t most_rows = txn_row_count(txn) + COMMIT_ROWS / 2;
    size_t most = want_sites(txn, slice);
    size_t bytes = 0;
    bool saves_feed = false;
    size_t count = 0;
    for (; count < most && txn_row_count(txn) < most_rows && bytes < FORMS_BYTES; count++) {
        const struct item *item = slice->items[count];
        if (item->code)
            continue;
        if (saves_feed && item->arrival.event->body_case != EVENT__BODY_FEED_SAVED)
            break;
        saves_feed = item->arrival.event->body_case == EVENT__BODY_FEED_SAVED;
        size_t rows = txn_row_count(txn);
        size_t form_bytes = event_want_form(txn, item->arrival.event);
        bytes += txn_row_count(txn) > rows ? form_bytes : 0;
    }
    return count;
}

/* Takes as many items as fit in a commit, and reads all that they need. */
static void want_slice(Txn *txn, struct slice *slice)
{
    for (size_t i = 0; i < slice->batch->end_count; i++)
        partition_row(txn, slice->batch->ends[i].partition);
    size_t most_rows = txn_row_count(txn) + COMMIT_ROWS;
    size_t most = want_forms(txn, slice);
    size_t bytes = 0;
    for (slice->count = 0; slice->count < most; slice->count++) {
        const struct item *item = slice->items[slice->count];
        if (slice->count && (bytes >= COMMIT_BYTES || txn_row_count(txn) >= most_rows))
            break;
        bytes += item->arrival.payload.len;
        if (!is_new(txn, item) || item->code)
            continue;
        size_t rows = txn_row_count(txn);
        bytes += event_want_rest(txn, item->arrival.event);
        if (!slice->is_careful && item->arrival.event->body_case == EVENT__BODY_ENTRY_SUBMITTED)
            txn_assume_absent(txn, rows);
    }
}

static void apply_item(Txn *txn, struct slice *slice, const struct item *item)
{
    if (item->code)
        event_reject(txn, &item->arrival, item->code, item->cause);
    if (!item->code && event_apply(txn, &item->arrival))
        slice->applied++;
    else
        slice->rejected++;
    partition_advance(txn, item->partition, &item->after);
}

static bool apply_slice(Txn *txn, void *context, GError **error)
{
    struct slice *slice = context;
    const Batch *batch = slice->batch;
    slice->is_careful |= slice->rounds++ > 0;
    want_slice(txn, slice);
    if (!txn_fetch(txn, error))
        return false;
    for (size_t i = 0; i < batch->end_count; i++)
        if (!partition_is_as_loaded(txn, batch->ends[i].partition))
            return fail(error, ERROR_REBUILDING,
                        "Redis has forgotten events, which are read again");
    slice->applied = slice->rejected = 0;
    for (size_t i = 0; i < slice->count; i++)
        if (is_new(txn, slice->items[i]))
            apply_item(txn, slice, slice->items[i]);
    for (size_t i = 0; i < batch->end_count && slice->count == slice->left; i++)
        partition_advance(txn, batch->ends[i].partition, &batch->ends[i].reached);
    /* After a conflict with a worker this runs again, and a smaller slice conflicts less. */
    slice->most = MAX(slice->count / 2, MIN(slice->left, 1));
    return true;
}

bool batch_apply(const Batch *batch, Store *store, unsigned shard, unsigned *careful_commits,
                 GError **error)
{
    const GPtrArray *items = batch->items[shard];
    size_t done = 0;
    do {
        struct slice slice = {batch, items->len ? (struct item **)items->pdata + done : NULL,
                              .left = items->len - done, .most = items->len - done,
                              .is_careful = *careful_commits > 0};
        if (!txn_run(store, shard, TXN_PACED, apply_slice, &slice, error))
            return false;
        for (size_t i = 0; i < slice.count; i++) {
            int64_t *stored = &slice.items[i]->partition->stored[shard];
            *stored = MAX(*stored, slice.items[i]->after.offset);
        }
        done += slice.count;
        if (slice.rounds > 1)
            *careful_commits = CAREFUL_COMMITS;
        else if (slice.is_careful && slice.count)
            --*careful_commits;
        metrics_add(COUNTER_EVENTS_APPLIED, slice.applied);
        metrics_add(COUNTER_EVENTS_REJECTED, slice.rejected);
    } while (done < items->len);

    for (size_t i = 0; i < batch->end_count; i++) {
        int64_t *stored = &batch->ends[i].partition->stored[shard];
        *stored = MAX(*stored, batch->ends[i].reached.offset);
    }
    return true;
}
