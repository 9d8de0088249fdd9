#include "scheduler/worker/worker.h"

#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"
#include "scheduler/store/shard.h"
#include "scheduler/worker/landing.h"

#include <unistd.h>

enum {
    POLL_US = 50 * 1000,  /* the longest that a new target goes unnoticed */
    LINGER_US = 2 * 1000, /* a landed flight waits so long for others to share its commit */
    REPORT_US = 2000 * 1000,
    BATCH = 256,                  /* keeps a script to a few milliseconds */
    MAX_WEIGHT = 5 * 1024 * 1024, /* of the records in flight */
    FIRST_GUESS_WEIGHT = 1024 * 1024,
};

/* The worker's dealings with one shard. Times are monotonic. */
struct runway {
    GQueue flying, landed;
    int64_t claim_us;  /* when a site's turn comes */
    int64_t commit_us; /* when the landed flights stop waiting */
    int64_t retry_us;  /* after a failed commit */
    size_t weight, usual_weight;
};

struct worker {
    struct airfield airfield; /* first, so that a flight leads back here */
    const struct settings *settings;
    char *name;
    struct runway runways[SHARD_COUNT];
    unsigned next_shard;
    size_t flights, weight;
    int64_t poll_us, renew_us, report_us;
    struct trouble trouble;
};

static void on_landed(struct flight *flight)
{
    struct runway *runway = &((struct worker *)flight->airfield)->runways[flight->shard];
    if (!runway->landed.length)
        runway->commit_us = g_get_monotonic_time() + LINGER_US;
    g_queue_unlink(&runway->flying, &flight->link);
    g_queue_push_tail_link(&runway->landed, &flight->link);
}

static void drive_requests(void *context)
{
    const struct worker *worker = context;
    if (worker->flights)
        sinks_wait(worker->airfield.sinks, 0);
}

static void discard(struct worker *worker, struct flight *flight)
{
    struct runway *runway = &worker->runways[flight->shard];
    g_queue_unlink(&runway->landed, &flight->link);
    runway->weight -= flight->weight;
    worker->flights--;
    worker->weight -= flight->weight;
    flight_free(flight);
}

/* When the landed flights are to be committed. */
static int64_t commit_time_us(const struct runway *runway)
{
    if (!runway->landed.length)
        return INT64_MAX;
    bool worth_waiting = runway->flying.length && runway->landed.length < BATCH;
    return MAX(runway->retry_us, worth_waiting ? runway->commit_us : 0);
}

static void commit(struct worker *worker, unsigned shard)
{
    struct runway *runway = &worker->runways[shard];
    Store *store = worker->airfield.store;
    struct flight *flights[BATCH];
    size_t count = 0;
    for (GList *link = runway->landed.head; link && count < BATCH; link = link->next)
        flights[count++] = link->data;

    g_autoptr(GError) error = NULL;
    if (flights_commit(flights, count, &error)) {
        runway->claim_us = 0;
        runway->commit_us = g_get_monotonic_time() + LINGER_US;
    } else {
        log_trouble(&worker->trouble, error);
        runway->retry_us = g_get_monotonic_time() + POLL_US;
    }
    for (size_t i = 0; i < count; i++) {
        bool too_late = error && flights[i]->lease.end_ms <= store_now_ms(store, shard);
        if (too_late)
            metrics_add(COUNTER_LEASES_LOST, 1);
        if (!error || too_late)
            discard(worker, flights[i]);
    }
}

static void renew(struct worker *worker, unsigned shard)
{
    Store *store = worker->airfield.store;
    const GQueue *queues[] = {&worker->runways[shard].flying, &worker->runways[shard].landed};
    int64_t soon_ms = store_now_ms(store, shard) + worker->settings->lease_ms * 3 / 4;
    g_autoptr(GPtrArray) leases = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++)
        for (GList *link = queues[i]->head; link; link = link->next) {
            struct lease *lease = &((struct flight *)link->data)->lease;
            if (lease->end_ms && lease->end_ms < soon_ms)
                g_ptr_array_add(leases, lease);
        }
    g_autoptr(GError) error = NULL;
    if (leases->len &&
        !leases_renew(store, shard, (struct lease **)leases->pdata, leases->len, &error))
        log_trouble(&worker->trouble, error);
}

/* Returns false after trouble. */
static bool note_claim(struct worker *worker, struct claim *claim)
{
    g_autoptr(GError) error = claim->error;
    int64_t wait_us = error ? INT64_MAX : claim->wait_us;
    worker->runways[claim->shard].claim_us =
        wait_us == INT64_MAX ? INT64_MAX : g_get_monotonic_time() + wait_us;
    /* The keeper says why a shard is closed, and a new one always is for a moment. */
    if (error && !error_is(error, ERROR_REBUILDING))
        log_trouble(&worker->trouble, error);
    return !error;
}

/* A pass over all shards, in one exchange: the heartbeat, and news of what is due. */
static void poll_shards(struct worker *worker, int64_t now_us)
{
    g_autoptr(Arena) arena = arena_new();
    struct claim claims[SHARD_COUNT];
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        claims[shard] = (struct claim){.shard = shard};
    claims_make(worker->airfield.store, arena, claims, SHARD_COUNT);
    bool well = true;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        well &= note_claim(worker, &claims[shard]);
    worker->poll_us = now_us + POLL_US;
    if (!well)
        return;
    metrics_beat(ROLE_WORKER);
    log_trouble_over(&worker->trouble);
    if (now_us >= worker->report_us &&
        worker_report(worker->airfield.store, worker->name, true, NULL))
        worker->report_us = now_us + REPORT_US;
}

static size_t rest_of(size_t limit, size_t used)
{
    return limit - MIN(limit, used);
}

static unsigned room(const struct worker *worker, const struct runway *runway)
{
    /* Each shard has a little of its own, which large entries that hang elsewhere cannot take. */
    size_t weight = MAX(rest_of(MAX_WEIGHT, worker->weight),
                        rest_of(MAX_WEIGHT / SHARD_COUNT / 4, runway->weight));
    size_t flights = rest_of(worker->settings->max_in_flight, worker->flights);
    if (!weight || stop_requested())
        return 0;
    return (unsigned)MIN(MIN(flights, MAX(weight / runway->usual_weight, 1)), BATCH);
}

static size_t claim_and_start(struct worker *worker, unsigned shard, unsigned limit)
{
    struct runway *runway = &worker->runways[shard];
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) flights = g_ptr_array_sized_new(limit);
    g_autoptr(GError) error = NULL;
    struct claim claim = {.shard = shard, .limit = limit};
    claims_make(worker->airfield.store, arena, &claim, 1);
    if (!note_claim(worker, &claim) || !claim.count)
        return 0;
    if (!flights_board(&worker->airfield, &claim, flights, &error))
        log_trouble(&worker->trouble, error);

    /* Sizes are known only after reading, so the guess comes down slowly and goes up at once. */
    runway->usual_weight = MAX(runway->usual_weight / 2, 1);
    for (unsigned i = 0; i < flights->len; i++) {
        struct flight *flight = flights->pdata[i];
        runway->usual_weight = MAX(runway->usual_weight, flight->weight);
        worker->flights++;
        worker->weight += flight->weight;
        runway->weight += flight->weight;
        g_queue_push_tail_link(&runway->flying, &flight->link);
        flight_start(flight);
    }
    return claim.count;
}

/* Shards take turns. A pass claims little more than one's worth, so that commits and requests
 * alternate with claims. */
static void claim_due(struct worker *worker, int64_t now_us)
{
    size_t claimed = 0;
    unsigned first = worker->next_shard;
    for (unsigned i = 0; i < SHARD_COUNT && claimed < BATCH / 16; i++) {
        unsigned shard = (first + i) % SHARD_COUNT;
        unsigned limit = room(worker, &worker->runways[shard]);
        if (!limit || worker->runways[shard].claim_us > now_us)
            continue;
        worker->next_shard = (shard + 1) % SHARD_COUNT;
        claimed += claim_and_start(worker, shard, limit);
    }
}

static int64_t next_chore_us(const struct worker *worker)
{
    int64_t next_us = worker->poll_us;
    for (const struct runway *runway = worker->runways; runway < worker->runways + SHARD_COUNT;
         runway++) {
        next_us = MIN(next_us, commit_time_us(runway));
        if (runway->claim_us < next_us && room(worker, runway))
            next_us = runway->claim_us;
    }
    return next_us;
}

static void pass(struct worker *worker)
{
    int64_t now_us = g_get_monotonic_time();
    bool renews = now_us >= worker->renew_us;
    if (renews)
        worker->renew_us = now_us + worker->settings->lease_ms * 1000 / 8;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        if (commit_time_us(&worker->runways[shard]) <= now_us)
            commit(worker, shard);
        if (renews)
            renew(worker, shard);
    }
    if (now_us >= worker->poll_us)
        poll_shards(worker, now_us);
    claim_due(worker, g_get_monotonic_time());
    /* With a chore at hand, the requests are driven while Redis works on that. */
    int64_t wait_us = next_chore_us(worker) - g_get_monotonic_time();
    if (wait_us > 0)
        sinks_wait(worker->airfield.sinks, wait_us);
}

bool worker_run(const struct settings *process_settings, GError **error)
{
    struct settings share = *process_settings;
    const struct settings *settings = &share;
    share.max_in_flight = MAX(share.max_in_flight / share.worker_threads, 1);
    g_autoptr(Store) store = store_new(settings, error);
    g_autoptr(Sinks) sinks = store ? sinks_new(settings, error) : NULL;
    if (!sinks)
        return false;
    g_autofree char *name = g_strdup_printf("%s:%d", g_get_host_name(), gettid());
    struct worker worker = {
        {store, sinks, .landed = on_landed}, settings, name, .trouble.subject = "worker"};
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        worker.runways[shard].usual_weight = FIRST_GUESS_WEIGHT;
    redis_set_meanwhile(store->redis, drive_requests, &worker);

    while (!stop_requested() || worker.flights)
        pass(&worker);
    worker_report(store, name, false, NULL);
    return true;
}
