#include "scheduler/store/stats.h"

#include "runtime/metrics.h"

#include <inttypes.h>

enum { HOUR_S = 3600, OUTCOME_COUNT = COUNTER_ATTEMPTS_SKIPPED_ACTION + 1 };

/* A period is the hash stats/SECONDS/N, for the Nth such period since 1970. Its fields are the
 * outcomes below, and the upper bounds of the lateness buckets in milliseconds. */
static const struct scale {
    unsigned period_s, hours;
} scales[] = {{60, 3}, {HOUR_S, STATS_MAX_HOURS}};

static const char *const outcomes[OUTCOME_COUNT] = {
    [COUNTER_ATTEMPTS_SUCCESS] = "success",
    [COUNTER_ATTEMPTS_FAILURE] = "failure",
    [COUNTER_ATTEMPTS_SKIPPED_CONDITION] = "skipped_condition",
    [COUNTER_ATTEMPTS_SKIPPED_MISSED] = "skipped_missed",
    [COUNTER_ATTEMPTS_SKIPPED_ACTION] = "skipped_action",
};

enum { FIGURE_COUNT = OUTCOME_COUNT + BUCKET_COUNT };

struct figures {
    uint64_t counts[FIGURE_COUNT]; /* the outcomes, then the buckets */
};

/* The last bucket has no bound. It reads as a millisecond more than the one before it. */
static int64_t bound_ms(size_t bucket)
{
    return bucket_bounds_ms[MIN(bucket, BUCKET_COUNT - 2)] + (bucket == BUCKET_COUNT - 1);
}

static size_t queue_command(Store *store, const char *verb, const struct scale *scale,
                            int64_t period)
{
    g_autofree char *name = g_strdup_printf("%u/%" PRId64, scale->period_s, period);
    return store_command(store, 0, verb, "stats", name);
}

static void queue_field(Store *store, size_t figure)
{
    if (figure < OUTCOME_COUNT)
        redis_text(store->redis, outcomes[figure]);
    else if (figure < FIGURE_COUNT - 1)
        redis_number(store->redis, bound_ms(figure - OUTCOME_COUNT));
    else
        redis_text(store->redis, "more");
}

static bool read_clock(Store *store, int64_t *now_s, GError **error)
{
    bool reached = redis_replication_id(store->redis, 0, error);
    *now_s = store_now_ms(store, 0) / 1000;
    return reached;
}

static void queue_increments(Store *store, const struct scale *scale, int64_t now_s,
                             const struct figures *before, const struct figures *after)
{
    int64_t period = now_s / scale->period_s;
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        if (after->counts[i] == before->counts[i])
            continue;
        queue_command(store, "HINCRBY", scale, period);
        queue_field(store, i);
        redis_number(store->redis, (int64_t)(after->counts[i] - before->counts[i]));
    }
    queue_command(store, "EXPIRE", scale, period);
    redis_number(store->redis, scale->hours * HOUR_S);
}

bool stats_flush(Store *store, GError **error)
{
    static struct figures flushed;
    struct figures counted;
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        counted.counts[i] = metrics_read(i);
    metrics_read_buckets(HISTOGRAM_LATENESS, counted.counts + OUTCOME_COUNT);
    if (memcmp(&counted, &flushed, sizeof counted) == 0)
        return true;

    int64_t now_s = 0;
    if (!read_clock(store, &now_s, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(scales); i++)
        queue_increments(store, &scales[i], now_s, &flushed, &counted);
    /* A call that fails may still have been applied. It is not repeated, so nothing counts twice.
     */
    flushed = counted;
    return redis_run(store->redis, error);
}

static int64_t percentile_ms(const uint64_t *buckets, unsigned percent)
{
    uint64_t total = 0;
    for (size_t i = 0; i < BUCKET_COUNT; i++)
        total += buckets[i];
    uint64_t below = 0;
    for (size_t i = 0; i < BUCKET_COUNT && total > 0; i++) {
        below += buckets[i];
        if (below * 100 >= total * percent)
            return bound_ms(i);
    }
    return 0;
}

static Period *period_of(Arena *arena, int64_t start_s, const struct figures *figures)
{
    const uint64_t *counts = figures->counts;
    Period *period = ARENA_NEW(arena, Period, PERIOD__INIT);
    period->start = start_s * 1000;
    period->success = counts[COUNTER_ATTEMPTS_SUCCESS];
    period->failure = counts[COUNTER_ATTEMPTS_FAILURE];
    period->skipped_condition = counts[COUNTER_ATTEMPTS_SKIPPED_CONDITION];
    period->skipped_missed = counts[COUNTER_ATTEMPTS_SKIPPED_MISSED];
    period->skipped_action = counts[COUNTER_ATTEMPTS_SKIPPED_ACTION];
    period->lateness_p50_ms = percentile_ms(counts + OUTCOME_COUNT, 50);
    period->lateness_p99_ms = percentile_ms(counts + OUTCOME_COUNT, 99);
    return period;
}

static Activity *gather(Store *store, Arena *arena, unsigned period_s, int64_t first, size_t count)
{
    Activity *activity = ARENA_NEW(arena, Activity, ACTIVITY__INIT);
    activity->step_s = period_s;
    activity->periods = ARENA_ARRAY(arena, Period *, count);
    activity->n_periods = count;
    struct figures total = {0};
    for (size_t i = 0; i < count; i++) {
        const redisReply *reply = redis_reply(store->redis, i, NULL);
        struct figures figures = {0};
        for (size_t k = 0; k < FIGURE_COUNT && k < reply->elements; k++) {
            figures.counts[k] = reply_number(reply->element[k]);
            total.counts[k] += figures.counts[k];
        }
        activity->periods[i] = period_of(arena, (first + (int64_t)i) * period_s, &figures);
    }
    activity->total = period_of(arena, first * period_s, &total);
    return activity;
}

Activity *stats_read(Store *store, Arena *arena, unsigned hours, GError **error)
{
    if (hours > STATS_MAX_HOURS) {
        fail(error, ERROR_INVALID, "hours is at most %d", STATS_MAX_HOURS);
        return NULL;
    }
    int64_t now_s = 0;
    if (!read_clock(store, &now_s, error))
        return NULL;
    const struct scale *scale = &scales[hours > scales[0].hours];
    unsigned count = hours * HOUR_S / scale->period_s;
    int64_t first = now_s / scale->period_s - count + 1;
    for (unsigned i = 0; i < count; i++) {
        queue_command(store, "HMGET", scale, first + i);
        for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
            queue_field(store, figure);
    }
    return redis_run(store->redis, error) ? gather(store, arena, scale->period_s, first, count)
                                          : NULL;
}
