#include "scheduler/jobs/keeper.h"

#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"
#include "scheduler/calendar/days.h"
#include "scheduler/jobs/jobs.h"
#include "scheduler/recovery/owner.h"
#include "scheduler/recovery/recovery.h"
#include "scheduler/store/job_queue.h"
#include "scheduler/store/shard.h"
#include "scheduler/store/stats.h"

enum {
    PAUSE_MS = 100,
    JOBS_LEASE_MS = 2000,
    TZ_REFRESH_US = 5 * 1000 * 1000,
    TZ_SILENCE_MS = 30 * 1000, /* then the process with the newest tz data counts as gone */
    TZ_CORRECTION_US = 60 * 1000 * 1000,
    STATS_US = 1000 * 1000,
    FORGET_WORKERS_US = 60 * 1000 * 1000,
};

struct keeper {
    Store *store;
    char *token;
    bool busy;
    int64_t refresh_us, stats_us, forget_us;
    int64_t correct_us[SHARD_COUNT];
};

static bool add_correction(Txn *txn, G_GNUC_UNUSED void *context, G_GNUC_UNUSED GError **error)
{
    job_add(txn, JOB_KIND_FOLLOW, "", "", "");
    return true;
}

static bool add_sweep(Txn *txn, void *shard, G_GNUC_UNUSED GError **error)
{
    job_add(txn, JOB_KIND_SWEEP, "", "", "")->mirror = ((const struct shard *)shard)->incomplete;
    return true;
}

/* Returns whether this process has the newest tz data of all. One with older data may compute wrong
 * targets, so while it runs it keeps asking for a correction. */
static bool declare_tz(struct keeper *keeper, unsigned index, const struct shard *shard)
{
    Store *store = keeper->store;
    unsigned mine = zone_database_version();
    int64_t silence_ms = store_now_ms(store, index) - shard->tz_seen_ms;
    if (mine < shard->tz_newest && silence_ms < TZ_SILENCE_MS) {
        if (shard->tz_corrected)
            shard_set_number(store, index, "tz_corrected", 0, NULL);
        return false;
    }
    if (mine != shard->tz_newest || silence_ms > TZ_SILENCE_MS / 6) {
        shard_set_number(store, index, "tz_newest", mine, NULL);
        shard_set_number(store, index, "tz_seen_ms", store_now_ms(store, index), NULL);
    }
    return true;
}

static bool needs_correction(const struct keeper *keeper, unsigned index, const struct shard *shard)
{
    unsigned mine = zone_database_version();
    bool is_new = shard->tz_newest != mine || shard->tz_corrected;
    return shard->tz_corrected != mine &&
           (is_new || (!shard->jobs && g_get_monotonic_time() >= keeper->correct_us[index]));
}

static bool start_correction(struct keeper *keeper, unsigned index, GError **error)
{
    keeper->correct_us[index] = g_get_monotonic_time() + TZ_CORRECTION_US;
    return txn_run(keeper->store, index, TXN_PLAIN, add_correction, NULL, error) &&
           shard_set_number(keeper->store, index, "tz_corrected", zone_database_version(), error);
}

/* The first sweep is one interval from now, or at the next `sweep_at`. */
static int64_t first_sweep_ms(const struct settings *settings, int64_t now_ms)
{
    int at_s = 0;
    if (!settings->sweep_at || !time_parse(settings->sweep_at, &at_s))
        return now_ms + settings->sweep_interval_ms;

    g_autoptr(GDateTime) now = g_date_time_new_from_unix_local(now_ms / 1000);
    g_autoptr(GDateTime) today =
        g_date_time_new_local(g_date_time_get_year(now), g_date_time_get_month(now),
                              g_date_time_get_day_of_month(now), at_s / 3600, at_s / 60 % 60, 0);
    g_autoptr(GDateTime) next = g_date_time_add_days(today, g_date_time_compare(today, now) <= 0);
    return g_date_time_to_unix(next) * 1000;
}

/* A time that is later than a first sweep's could be is from before the clock was set back. */
static bool has_sweep_time(Store *store, unsigned index, const struct shard *shard)
{
    int64_t now_ms = store_now_ms(store, index);
    return shard->sweep_ms &&
           (shard->sweep_ms <= now_ms || shard->sweep_ms < first_sweep_ms(store->settings, now_ms));
}

static bool needs_sweep(const struct keeper *keeper, unsigned index, const struct shard *shard)
{
    int64_t due_ms = shard->sweep_ms + keeper->store->settings->sweep_interval_ms;
    return !has_sweep_time(keeper->store, index, shard) ||
           (!shard->jobs && store_now_ms(keeper->store, index) >= due_ms);
}

static bool start_sweep(Store *store, unsigned index, const struct shard *shard, GError **error)
{
    int64_t interval_ms = store->settings->sweep_interval_ms;
    int64_t now_ms = store_now_ms(store, index);
    if (!has_sweep_time(store, index, shard))
        return shard_set_number(store, index, "sweep_ms",
                                first_sweep_ms(store->settings, now_ms) - interval_ms, error);
    return txn_run(store, index, TXN_PLAIN, add_sweep, (void *)shard, error) &&
           shard_set(store, index, "incomplete", NULL, error) &&
           shard_set_number(store, index, "sweep_ms",
                            now_ms - (now_ms - shard->sweep_ms) % interval_ms, error);
}

static bool keep_shard(struct keeper *keeper, unsigned index, const struct shard *shard,
                       GError **error)
{
    Store *store = keeper->store;
    /* Jobs correct targets, so they are left to those with the newest tz data. */
    if (!declare_tz(keeper, index, shard))
        return true;
    bool corrects = needs_correction(keeper, index, shard);
    bool sweeps = needs_sweep(keeper, index, shard);
    bool has_early = jobs_early_are_due(shard);
    if (corrects || sweeps || has_early || shard->jobs) {
        if (!shard_take(store, index, DUTY_JOBS, keeper->token, JOBS_LEASE_MS, NULL, error) ||
            (corrects && !start_correction(keeper, index, error)) ||
            (sweeps && !start_sweep(store, index, shard, error)) ||
            (has_early && !jobs_apply_early(store, index, shard, error)))
            return false;
        keeper->busy |= corrects || sweeps || has_early;
    }
    return !shard->jobs || jobs_work(store, index, shard, &keeper->busy, error);
}

static void do_periodic_work(struct keeper *keeper)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us >= keeper->refresh_us) {
        keeper->refresh_us = now_us + TZ_REFRESH_US;
        if (zone_database_refresh())
            log_info("the tz database has changed, and targets will be corrected");
    }
    if (now_us >= keeper->stats_us) {
        keeper->stats_us = now_us + STATS_US;
        stats_flush(keeper->store, NULL);
    }
    if (now_us >= keeper->forget_us) {
        Store *store = keeper->store;
        keeper->forget_us = now_us + FORGET_WORKERS_US;
        workers_forget(store, store_now_ms(store, 0) - 4 * store->settings->worker_interval_ms,
                       NULL);
    }
}

static void keep_worst(GError **worst, GError *error)
{
    if (error_is(error, ERROR_CONFLICT) || (*worst && error_is_passing(error))) {
        g_error_free(error);
        return;
    }
    g_clear_error(worst);
    *worst = error;
}

/* `*fatal` says that the store itself is unfit, as with a wrong password or a newer format. */
static bool keep(struct keeper *keeper, bool *fatal, GError **error)
{
    struct shard shards[SHARD_COUNT];
    bool closed = false;
    *fatal = !shards_read(keeper->store, shards, error) && !error_is_passing(*error);
    for (unsigned i = 0; i < SHARD_COUNT && !*fatal; i++) {
        GError *cause = NULL;
        closed |= shards[i].reachable && !shards[i].open;
        if (shards[i].open && !keep_shard(keeper, i, &shards[i], &cause))
            keep_worst(error, cause);
    }
    GError *cause = NULL;
    if (closed && recovery_run(keeper->store, &(struct recovery){0}, &cause))
        keeper->busy = true;
    else if (cause && error_is(cause, ERROR_REBUILDING))
        g_clear_error(&cause); /* another process is rebuilding, and logs its own errors */
    else if (cause)
        keep_worst(error, cause);
    /* A newcomer that waited would take over at the other deployment's next restart. */
    *fatal |= error_is(*error, ERROR_REFUSED) && !owner_has_announced();
    do_periodic_work(keeper);
    return !*error;
}

bool keeper_run(const struct settings *settings, GError **error)
{
    g_autoptr(Store) store = store_new(settings, error);
    g_autofree char *token = g_uuid_string_random();
    struct keeper keeper = {store, token};
    struct trouble trouble = {.subject = "keeper"};
    if (!store)
        return false;
    do {
        g_autoptr(GError) cause = NULL;
        bool fatal = false;
        keeper.busy = false;
        if (keep(&keeper, &fatal, &cause)) {
            metrics_beat(ROLE_KEEPER);
            log_trouble_over(&trouble);
        } else if (fatal) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        } else {
            log_trouble(&trouble, cause);
            keeper.busy &= error_is(cause, ERROR_REBUILDING);
        }
    } while (stop_sleep(keeper.busy ? 0 : PAUSE_MS));
    return true;
}
