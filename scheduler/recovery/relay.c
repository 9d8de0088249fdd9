#include "scheduler/recovery/relay.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"
#include "scheduler/store/job_queue.h"
#include "scheduler/store/shard.h"
#include "sinks/publisher.h"

#include <string.h>

enum {
    /* A dead relay's lease ends before the outbox is old enough to stop claims. A publication times
     * out well within the lease. */
    LEASE_MS = 7000,
    PUBLISH_MS = 3000,
    DRAIN_US = 8 * 1000 * 1000,
    PAUSE_MS = 100, /* a round costs Kafka a request for each partition, however little it holds */
    ROUND_BYTES = 3 * 1024 * 1024,
    REPAIR_PAGE = 200,
    REPORT_MAX_BYTES = 1024, /* of the rejection that tells of a record that is set aside */
};

struct relay {
    const struct settings *settings;
    Store *store;
    Publisher *publisher;
    char *token;
    unsigned next_shard;
    unsigned leased_shards; /* in this round, a bit for each */
    bool lost_lease;
    int64_t renew_us;
    unsigned
        suspects; /* a bit for each shard whose last round failed, and which is relayed alone */
    GPtrArray *stale[SHARD_COUNT]; /* paths whose last record on the topic may be an old one */
};

/* One shard's part of a round. */
struct part {
    unsigned shard;
    struct outbox_id last;
    GPtrArray *records;
};

struct round {
    Arena *arena;
    struct part parts[SHARD_COUNT];
    size_t count;
    bool more;
};

static void round_clear(struct round *round)
{
    for (size_t i = 0; i < round->count; i++)
        g_ptr_array_unref(round->parts[i].records);
    arena_free(round->arena);
}
typedef struct round Round;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Round, round_clear)

static void relay_clear(struct relay *relay)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        g_clear_pointer(&relay->stale[shard], g_ptr_array_unref);
    g_clear_pointer(&relay->publisher, publisher_free);
    g_clear_pointer(&relay->store, store_free);
    g_free(relay->token);
}
typedef struct relay Relay;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Relay, relay_clear)

/* While a quota holds a round back, its leases are renewed, so that no other relay repeats it. */
static bool keep_leases(void *context)
{
    struct relay *relay = context;
    if (g_get_monotonic_time() >= relay->renew_us) {
        relay->renew_us = g_get_monotonic_time() + G_USEC_PER_SEC;
        metrics_beat(ROLE_RELAY);
        for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
            bool kept = !(relay->leased_shards >> shard & 1);
            if (!kept)
                shard_take(relay->store, shard, DUTY_RELAY, relay->token, LEASE_MS, &kept, NULL);
            relay->lost_lease |= !kept;
        }
    }
    return !relay->lost_lease && !stop_requested();
}

static bool relay_open(struct relay *relay, const struct settings *settings, GError **error)
{
    relay->settings = settings;
    relay->token = g_uuid_string_random();
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        relay->stale[shard] = g_ptr_array_new_with_free_func(g_free);
    relay->store = store_new(settings, error);
    relay->publisher = relay->store
                           ? publisher_new_patient(settings, PUBLISH_MS, keep_leases, relay, error)
                           : NULL;
    return relay->publisher != NULL;
}

/* A shard in trouble must not keep the others from being relayed, so its error is only noted.
 * A lease that another holds and a closed shard are no trouble. */
static void note_trouble(GError **first, GError *error)
{
    if (error_is(error, ERROR_CONFLICT) || error_is(error, ERROR_REBUILDING))
        g_error_free(error);
    else
        error_keep_first(first, error);
}

static void read_shard(struct relay *relay, struct round *round, unsigned shard, GError **first)
{
    GError *error = NULL;
    if (shard_take(relay->store, shard, DUTY_RELAY, relay->token, LEASE_MS, NULL, &error)) {
        relay->leased_shards |= 1U << shard;
        struct part *part = &round->parts[round->count++];
        *part = (struct part){shard, .records = g_ptr_array_new()};
        bool more = true;
        while (more && arena_used(round->arena) < ROUND_BYTES &&
               outbox_read(relay->store, shard, round->arena, &part->last, part->records, &more,
                           &error)) {
        }
    }
    note_trouble(first, error);
}

static void publish_checkpoint(struct relay *relay, Arena *arena, const struct part *part)
{
    Checkpoint checkpoint = CHECKPOINT__INIT;
    checkpoint.format = STORE_FORMAT;
    checkpoint.outbox_ms = part->last.ms;
    checkpoint.outbox_sequence = part->last.sequence;
    ProtobufCBinaryData bytes = codec_encode(arena, &checkpoint);
    const char *key = arena_join(arena, relay->store->state_starts[part->shard], CHECKPOINT_PATH);
    publisher_add(relay->publisher, &(struct publication){TOPIC_STATE, (int)part->shard, key,
                                                          strlen(key), bytes.data, bytes.len});
}

static enum topic topic_of(Channel channel)
{
    static const enum topic topics[] = {
        [CHANNEL_STATE] = TOPIC_STATE,
        [CHANNEL_ATTEMPTS] = TOPIC_ATTEMPTS,
        [CHANNEL_SERIES] = TOPIC_SERIES,
        [CHANNEL_REJECTED] = TOPIC_REJECTED,
    };
    return (size_t)channel < G_N_ELEMENTS(topics) ? topics[channel] : TOPIC_REJECTED;
}

static void add_records(struct relay *relay, unsigned shard, Outgoing **records, size_t count,
                        bool state)
{
    for (size_t i = 0; i < count; i++) {
        const Outgoing *record = records[i];
        if ((record->channel == CHANNEL_STATE) == state)
            publisher_add(relay->publisher,
                          &(struct publication){
                              topic_of(record->channel), state ? (int)shard : PARTITION_BY_KEY,
                              record->key.data, record->key.len,
                              record->value.len ? record->value.data : NULL, record->value.len});
    }
}

static bool report_set_aside(Txn *txn, void *cause, G_GNUC_UNUSED GError **error)
{
    Rejection rejection = REJECTION__INIT;
    rejection.time = txn_now_ms(txn);
    rejection.code = "too_large";
    rejection.cause = cause;
    txn_reject(txn, (ProtobufCBinaryData){1, (uint8_t *)"/"}, &rejection);
    return true;
}

/* Redis keeps a record of the state topic in any case, and the next sweep offers it again. */
static bool set_aside(struct relay *relay, unsigned shard, const Outgoing *record,
                      const GError *refusal, GError **error)
{
    bool is_rejection = record->channel == CHANNEL_REJECTED; /* its key is the sender's bytes */
    g_autofree char *cause = g_strdup_printf(
        "%.*s%s%zu bytes were set aside: %s", is_rejection ? 0 : (int)record->key.len,
        (char *)record->key.data, is_rejection ? "" : ": ", record->value.len, refusal->message);
    log_error("%s", cause);
    if (is_rejection && record->value.len <= REPORT_MAX_BYTES)
        return true; /* a report of it would be refused too, without end */
    return txn_run(relay->store, shard, TXN_URGENT, report_set_aside, cause, error) &&
           (record->channel != CHANNEL_STATE ||
            shard_set_number(relay->store, shard, "incomplete", 1, error));
}

/* Halves the records until it has found each one that Kafka will never take. */
// NOLINTNEXTLINE(misc-no-recursion): it is as deep as the count has bits
static bool publish_what_fits(struct relay *relay, unsigned shard, Outgoing **records, size_t count,
                              bool state, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    add_records(relay, shard, records, count, state);
    if (publisher_flush(relay->publisher, &refusal))
        return true;
    if (!error_is(refusal, ERROR_TOO_LARGE)) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    if (!shard_take(relay->store, shard, DUTY_RELAY, relay->token, LEASE_MS, NULL, error))
        return false;
    if (count <= 1)
        return !count || set_aside(relay, shard, records[0], refusal, error);
    size_t half = count / 2;
    return publish_what_fits(relay, shard, records, half, state, error) &&
           publish_what_fits(relay, shard, records + half, count - half, state, error);
}

static bool publish(struct relay *relay, const struct round *round, bool state, GError **error)
{
    for (const struct part *part = round->parts; part < round->parts + round->count; part++) {
        Outgoing **records = (Outgoing **)part->records->pdata;
        if (state && part->last.ms)
            publish_checkpoint(relay, round->arena, part);
        if (relay->suspects >> part->shard & 1)
            return publisher_flush(relay->publisher, error) &&
                   publish_what_fits(relay, part->shard, records, part->records->len, state, error);
        add_records(relay, part->shard, records, part->records->len, state);
    }
    return publisher_flush(relay->publisher, error);
}

static void note_stale(struct relay *relay, const struct part *part)
{
    size_t start = strlen(relay->store->state_starts[part->shard]);
    for (unsigned i = 0; i < part->records->len; i++) {
        const Outgoing *record = part->records->pdata[i];
        if (record->channel == CHANNEL_STATE && record->key.len > start)
            g_ptr_array_add(relay->stale[part->shard],
                            g_strndup((char *)record->key.data + start, record->key.len - start));
    }
}

static bool mirror_stale(Txn *txn, void *context, G_GNUC_UNUSED GError **error)
{
    const GPtrArray *paths = context;
    for (int mirror = 0; mirror <= 1; mirror++)
        for (unsigned i = paths->len - MIN(paths->len, REPAIR_PAGE); i < paths->len; i++) {
            struct row *row = txn_row_at(txn, paths->pdata[i]);
            if (row && mirror)
                txn_mirror(txn, row);
        }
    return true;
}

/* A relay that lost its lease may have published old records after its successor's new ones. So it
 * has each of them published once more, as it is now. */
static void repair(struct relay *relay, unsigned shard, GError **first)
{
    GPtrArray *paths = relay->stale[shard];
    GError *error = NULL;
    while (paths->len && txn_run(relay->store, shard, TXN_URGENT, mirror_stale, paths, &error))
        g_ptr_array_set_size(paths, (int)(paths->len - MIN(paths->len, REPAIR_PAGE)));
    note_trouble(first, error);
}

static bool add_mirror_job(Txn *txn, G_GNUC_UNUSED void *context, G_GNUC_UNUSED GError **error)
{
    job_add(txn, JOB_KIND_SWEEP, "", "", "")->mirror = true;
    return true;
}

bool relay_fill_new_topic(Store *store, unsigned shard, GError **error)
{
    log_warning("the state topic has begun anew; shard %u is published again", shard);
    return txn_run(store, shard, TXN_URGENT, add_mirror_job, NULL, error);
}

static void end_lease(struct relay *relay, const struct part *part, bool touched, bool published,
                      GError **first)
{
    GError *error = NULL;
    bool is_new_topic = false;
    int64_t offset = publisher_state_offset(relay->publisher, (int)part->shard);
    const struct outbox_id *last = published && part->last.ms ? &part->last : NULL;
    bool trimmed =
        outbox_trim(relay->store, part->shard, relay->token, last, offset, &is_new_topic, &error);
    if (touched && (!trimmed || relay->lost_lease))
        note_stale(relay, part);
    if (is_new_topic) {
        relay_fill_new_topic(relay->store, part->shard, &error);
    }
    note_trouble(first, error);
}

/* One round over these shards, a bit for each. Returns false if Kafka seems to be away. */
static bool relay_shards(struct relay *relay, unsigned shards, bool *more, GError **first)
{
    g_auto(Round) round = {arena_new()};
    relay->leased_shards = 0;
    relay->lost_lease = false;
    unsigned start = relay->next_shard;
    for (unsigned i = 0; i < SHARD_COUNT && arena_used(round.arena) < ROUND_BYTES; i++) {
        unsigned shard = (start + i) % SHARD_COUNT;
        if (!(shards >> shard & 1))
            continue;
        read_shard(relay, &round, shard, first);
        relay->next_shard = shard + 1;
    }

    /* Attempts first: a rebuild must never restore a count whose attempt is missing. */
    GError *refusal = NULL;
    bool touched = round.count && publish(relay, &round, false, &refusal);
    bool published = touched && publish(relay, &round, true, &refusal);
    *more |= published && arena_used(round.arena) >= ROUND_BYTES;
    for (const struct part *part = round.parts; part < round.parts + round.count; part++) {
        end_lease(relay, part, touched, published, first);
        relay->suspects &= ~(1U << part->shard);
        relay->suspects |= (unsigned)!published << part->shard;
    }
    bool is_away = error_is(refusal, ERROR_UNAVAILABLE);
    if (refusal) {
        note_trouble(first, refusal);
        kafka_ensure_topics(relay->settings, NULL);
    }
    return !is_away;
}

/* Relays the shards together, except that each suspect has a round of its own, so that what Kafka
 * refuses of one does not hold up the others. `*more` says that a round was full. */
static bool relay_round(struct relay *relay, bool *more, GError **error)
{
    GError *first = NULL;
    unsigned waiting = 0;
    *more = false;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        repair(relay, shard, &first);
    outboxes_find(relay->store, &waiting, first ? NULL : &first);
    unsigned suspects = waiting & relay->suspects, start = relay->next_shard;
    bool goes_on = relay_shards(relay, waiting & ~suspects, more, &first);
    for (unsigned i = 0; i < SHARD_COUNT && goes_on; i++) {
        unsigned alone = suspects & 1U << (start + i) % SHARD_COUNT;
        goes_on = !alone || relay_shards(relay, alone, more, &first);
    }
    if (first)
        g_propagate_error(error, first);
    return !first;
}

bool relay_run(const struct settings *settings, GError **error)
{
    g_auto(Relay) relay = {0};
    struct trouble trouble = {.subject = "relay"};
    if (!relay_open(&relay, settings, error))
        return false;
    bool more = false;
    do {
        g_autoptr(GError) cause = NULL;
        if (relay_round(&relay, &more, &cause)) {
            metrics_beat(ROLE_RELAY);
            log_trouble_over(&trouble);
        } else {
            log_trouble(&trouble, cause);
        }
    } while (stop_sleep(more ? 0 : PAUSE_MS));
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        g_autoptr(GError) ignored = NULL;
        repair(&relay, shard, &ignored);
    }
    return true;
}

/* Whether all that was in the outboxes at `since_ms` has left them. */
static bool is_drained(Store *store, const int64_t since_ms[SHARD_COUNT])
{
    struct shard shards[SHARD_COUNT];
    bool drained = shards_read(store, shards, NULL);
    for (unsigned i = 0; i < SHARD_COUNT; i++)
        drained &= !shards[i].outbox_since_ms || shards[i].outbox_since_ms > since_ms[i];
    return drained;
}

bool relay_drain(const struct settings *settings)
{
    g_auto(Relay) relay = {0};
    int64_t since_ms[SHARD_COUNT];
    int64_t until_us = g_get_monotonic_time() + DRAIN_US;
    bool more = false;
    if (!relay_open(&relay, settings, NULL) || !relay_round(&relay, &more, NULL))
        return false;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        since_ms[shard] = store_now_ms(relay.store, shard);
    while (!is_drained(relay.store, since_ms)) {
        g_usleep(more ? 0 : 5000);
        if (g_get_monotonic_time() > until_us || !relay_round(&relay, &more, NULL))
            return false;
    }
    return true;
}
