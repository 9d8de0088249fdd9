#include "scheduler/worker/worker.h"

#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"
#include "scheduler/store/pool.h"
#include "scheduler/store/shard.h"
#include "scheduler/worker/pools.h"
#include "scheduler/worker/run.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    POLL_US = 50 * 1000,  /* the longest that a new target goes unnoticed */
    LINGER_US = 2 * 1000, /* a finished run waits so long for others to share its commit */
    LONGEST_LINGER_US = 20 * 1000,
    HELP_AFTER_US = 200 * 1000, /* then a shard that is overdue gets help from the other threads */
    REPORT_US = 2000 * 1000,
    BATCH = 256,       /* keeps a script to a few milliseconds */
    OTHER_FILES = 256, /* descriptors that requests must leave to the rest of the process */
};

/* The worker's runs in one shard. Times are monotonic. */
struct shard_runs {
    GQueue running, finished;
    int64_t claim_us;  /* when the next site's turn comes */
    int64_t commit_us; /* when the finished runs stop waiting */
    int64_t retry_us;  /* after a failed commit */
};

struct worker {
    struct runner runner; /* first, so that a pointer to it is one to the worker */
    const struct settings *settings;
    char *name;
    struct shard_runs shards[SHARD_COUNT];
    unsigned own_shards; /* a bit for each */
    unsigned next_shard;
    Pools *pools;
    struct load load;
    int64_t poll_us, poll_all_us, renew_us, report_us;
    struct trouble trouble;
};

static void on_finished(struct run *run)
{
    struct worker *worker = (struct worker *)run->runner;
    struct shard_runs *work = &worker->shards[run->shard];
    pools_leave(worker->pools, run->pool);
    int64_t now_us = g_get_monotonic_time();
    /* After a slow answer a longer wait costs its site little, and saves Redis many small calls. */
    int64_t took_us = run->request_started_us ? now_us - run->request_started_us : 0;
    int64_t commit_us = now_us + CLAMP(took_us / 100, LINGER_US, LONGEST_LINGER_US);
    work->commit_us = work->finished.length ? MIN(work->commit_us, commit_us) : commit_us;
    g_queue_unlink(&work->running, &run->link);
    g_queue_push_tail_link(&work->finished, &run->link);
}

static void drive_requests(void *context)
{
    const struct worker *worker = context;
    if (worker->load.runs)
        sinks_wait(worker->runner.sinks, 0);
}

static void discard(struct worker *worker, struct run *run)
{
    struct shard_runs *work = &worker->shards[run->shard];
    g_queue_unlink(&work->finished, &run->link);
    worker->load.runs--;
    worker->load.bytes -= run->bytes;
    run_free(run);
}

/* When the finished runs are to be committed. */
static int64_t commit_time_us(const struct shard_runs *work)
{
    if (!work->finished.length)
        return INT64_MAX;
    bool worth_waiting = work->running.length && work->finished.length < BATCH;
    return MAX(work->retry_us, worth_waiting ? work->commit_us : 0);
}

static void commit(struct worker *worker, unsigned shard)
{
    struct shard_runs *work = &worker->shards[shard];
    Store *store = worker->runner.store;
    struct run *runs[BATCH];
    size_t count = 0;
    for (GList *link = work->finished.head; link && count < BATCH; link = link->next)
        runs[count++] = link->data;

    g_autoptr(GError) error = NULL;
    if (runs_commit(runs, count, &error)) {
        if (worker->own_shards >> shard & 1)
            work->claim_us = 0;
        work->commit_us = g_get_monotonic_time() + LINGER_US;
    } else {
        log_trouble(&worker->trouble, error);
        work->retry_us = g_get_monotonic_time() + POLL_US;
    }
    for (size_t i = 0; i < count; i++) {
        bool too_late = error && runs[i]->lease.end_ms <= store_now_ms(store, shard);
        if (too_late)
            metrics_add(COUNTER_LEASES_LOST, 1);
        if (!error || too_late)
            discard(worker, runs[i]);
    }
}

static void renew(struct worker *worker, unsigned shard)
{
    Store *store = worker->runner.store;
    const GQueue *queues[] = {&worker->shards[shard].running, &worker->shards[shard].finished};
    int64_t soon_ms = store_now_ms(store, shard) + worker->settings->lease_ms * 3 / 4;
    g_autoptr(GPtrArray) leases = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++)
        for (GList *link = queues[i]->head; link; link = link->next) {
            struct lease *lease = &((struct run *)link->data)->lease;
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
    bool is_for_it = worker->own_shards >> claim->shard & 1 || claim->wait_us < -HELP_AFTER_US;
    int64_t wait_us = error || !is_for_it ? INT64_MAX : MAX(claim->wait_us, 0);
    worker->shards[claim->shard].claim_us =
        wait_us == INT64_MAX ? INT64_MAX : g_get_monotonic_time() + wait_us;
    pools_note_waiting(worker->pools, claim);
    /* The keeper says why a shard is closed, and a new one always is for a moment. */
    if (error && !error_is(error, ERROR_REBUILDING))
        log_trouble(&worker->trouble, error);
    return !error;
}

/* A pass over the shards, in one exchange: the heartbeat, and news of what is due. Those of other
 * threads are asked only often enough to help them. */
static void poll_shards(struct worker *worker, int64_t now_us)
{
    g_autoptr(Arena) arena = arena_new();
    struct claim claims[SHARD_COUNT];
    size_t count = 0;
    bool asks_all = now_us >= worker->poll_all_us;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        if (asks_all || worker->own_shards >> shard & 1)
            claims[count++] = (struct claim){.shard = shard};
    claims_make(worker->runner.store, arena, claims, count);
    g_autoptr(GError) error = NULL;
    bool well = !asks_all || pools_read(worker->pools, &claims[POOL_SHARD], &error);
    if (!well)
        log_trouble(&worker->trouble, error);
    for (size_t i = 0; i < count; i++)
        well &= note_claim(worker, &claims[i]);
    worker->poll_us = now_us + POLL_US;
    if (!well || !asks_all)
        return;
    worker->poll_all_us = now_us + HELP_AFTER_US;
    metrics_beat(ROLE_WORKER);
    log_trouble_over(&worker->trouble);
    if (now_us >= worker->report_us &&
        worker_report(worker->runner.store, worker->name, true, NULL))
        worker->report_us = now_us + REPORT_US;
}

static size_t rest_of(size_t limit, size_t used)
{
    return limit - MIN(limit, used);
}

/* The claim judges a run's bytes by its site's records. A template or the parent that a destination
 * gives can make it larger, so there is a stop far beyond what the claim allows. */
static unsigned room(const struct worker *worker)
{
    if (stop_requested() || pools_are_awaited(worker->pools) ||
        worker->load.bytes / 4 > LOAD_MAX_BYTES)
        return 0;
    return (unsigned)MIN(rest_of(worker->settings->max_in_flight, worker->load.runs), BATCH);
}

static size_t claim_and_start(struct worker *worker, unsigned shard, unsigned limit)
{
    struct shard_runs *work = &worker->shards[shard];
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) runs = g_ptr_array_sized_new(limit);
    g_autoptr(GError) error = NULL;
    struct claim claim = {.shard = shard, .limit = limit, .load = worker->load};
    pools_offer(worker->pools, arena, &claim);
    claims_make(worker->runner.store, arena, &claim, 1);
    if (!note_claim(worker, &claim) || !claim.count)
        return 0;
    g_autoptr(Txn) txn = txn_new(worker->runner.store, shard, TXN_PLAIN);
    if (!runs_load(&worker->runner, txn, &claim, runs, &error))
        log_trouble(&worker->trouble, error);

    for (unsigned i = 0; i < runs->len; i++) {
        struct run *run = runs->pdata[i];
        run->pool = pools_enter(worker->pools, &claim.leases[i]);
        g_queue_push_tail_link(&work->running, &run->link);
        run_start(run);
        /* The kernel holds a second copy of a request that the receiver does not read. */
        run->bytes = 2 * rest_of(arena_used(run->arena), RUN_USUAL_BYTES);
        worker->load.runs++;
        worker->load.bytes += run->bytes;
    }
    return claim.count;
}

/* Goes round these shards. It stops once it has enough, so that commits and requests get their
 * time between claims. */
static size_t claim_due(struct worker *worker, unsigned shards, size_t enough, int64_t now_us)
{
    size_t claimed = 0;
    unsigned first = worker->next_shard;
    for (unsigned i = 0; i < SHARD_COUNT && claimed < enough; i++) {
        unsigned shard = (first + i) % SHARD_COUNT;
        unsigned limit = room(worker);
        bool is_due = shards >> shard & 1 && worker->shards[shard].claim_us <= now_us;
        if (!limit || !(is_due || pools_ready_shards(worker->pools) >> shard & 1))
            continue;
        worker->next_shard = (shard + 1) % SHARD_COUNT;
        claimed += claim_and_start(worker, shard, limit);
    }
    return claimed;
}

static int64_t next_work_us(const struct worker *worker)
{
    if (room(worker) && pools_ready_shards(worker->pools))
        return 0;
    int64_t next_us = MIN(pools_next_renewal_us(worker->pools), worker->poll_us);
    for (const struct shard_runs *work = worker->shards; work < worker->shards + SHARD_COUNT;
         work++) {
        next_us = MIN(next_us, commit_time_us(work));
        if (work->claim_us < next_us && room(worker))
            next_us = work->claim_us;
    }
    return next_us;
}

static void pass(struct worker *worker)
{
    int64_t now_us = g_get_monotonic_time();
    bool renews = now_us >= worker->renew_us;
    size_t runs_before = worker->load.runs;
    if (renews)
        worker->renew_us = now_us + worker->settings->lease_ms * 1000 / 8;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        if (commit_time_us(&worker->shards[shard]) <= now_us)
            commit(worker, shard);
        if (renews)
            renew(worker, shard);
    }
    if (now_us >= worker->poll_us)
        poll_shards(worker, now_us);
    g_autoptr(GError) error = NULL;
    if (!pools_renew(worker->pools, room(worker) > 0, &error))
        log_trouble(&worker->trouble, error);
    now_us = g_get_monotonic_time();
    size_t enough = MAX(runs_before - worker->load.runs, BATCH / 16);
    if (!claim_due(worker, worker->own_shards, enough, now_us))
        claim_due(worker, ~worker->own_shards, enough, now_us);
    /* If there is work for Redis already, the requests are driven while Redis does it. */
    int64_t wait_us = next_work_us(worker) - g_get_monotonic_time();
    if (wait_us > 0)
        sinks_wait(worker->runner.sinks, wait_us);
}

/* Each request takes a socket, and a third as many again are kept open for later ones. */
static unsigned most_in_flight(const struct settings *settings)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return settings->max_in_flight;
    size_t most = rest_of(MIN(files.rlim_cur, G_MAXINT), OTHER_FILES) / 4 * 3;
    if (most >= settings->max_in_flight)
        return settings->max_in_flight;
    log_warning("the limit on open files allows only %zu requests at once", most);
    return (unsigned)most;
}

/* The threads of a process divide the shards, so that a site's requests mostly go through one
 * thread, which has its connections. */
static unsigned take_own_shards(unsigned threads)
{
    static atomic_uint started;
    unsigned shards = 0;
    for (unsigned shard = started++ % threads; shard < SHARD_COUNT; shard += threads)
        shards |= 1U << shard;
    return shards;
}

bool worker_run(const struct settings *process_settings, GError **error)
{
    struct settings share = *process_settings;
    const struct settings *settings = &share;
    share.max_in_flight = MAX(most_in_flight(&share) / share.worker_threads, 1);
    g_autoptr(Store) store = store_new(settings, error);
    g_autoptr(Sinks) sinks = store ? sinks_new(settings, error) : NULL;
    if (!sinks)
        return false;
    g_autofree char *name = g_strdup_printf("%s:%d", g_get_host_name(), gettid());
    g_autoptr(Pools) pools = pools_new(store);
    struct worker worker = {{store, sinks, .finished = on_finished},
                            settings,
                            name,
                            .own_shards = take_own_shards(share.worker_threads),
                            .pools = pools,
                            .trouble.subject = "worker"};
    redis_set_meanwhile(store->redis, drive_requests, &worker);

    while (!stop_requested() || worker.load.runs)
        pass(&worker);
    worker_report(store, name, false, NULL);
    return true;
}
