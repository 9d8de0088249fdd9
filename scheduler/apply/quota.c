#include "scheduler/apply/quota.h"

#include "proto/codec.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"

#include <string.h>

enum { SLOTS_COMPARED = 64, MIB = 1024 * 1024 };

/* 0 is no limit. */
struct quotas {
    int64_t min_interval_s, series, mib, jobs;
};

static struct quotas quotas_of(Txn *txn, const Site *site)
{
    const struct settings *settings = txn_store(txn)->settings;
    return (struct quotas){
        site->min_interval_s ?: settings->min_interval_ms / 1000,
        site->max_series ?: settings->max_series,
        site->max_stored_mib ?: settings->max_stored_mib,
        site->max_jobs ?: settings->max_jobs,
    };
}

/* Slots are compared on the schedule's clock, so a daily one is a day apart across a clock change.
 */
static bool check_interval(const struct calendar *calendar, struct anchor anchor, int64_t now_ms,
                           int64_t min_interval_s, GError **error)
{
    Slot slot = SLOT__INIT, next = SLOT__INIT;
    if (!min_interval_s || !calendar_next(calendar, anchor, now_ms, NULL, &slot))
        return true;
    for (int i = 0;
         i < SLOTS_COMPARED && calendar_next(calendar, anchor, slot.target_ms, &slot, &next); i++) {
        if (next.clock_s - slot.clock_s < min_interval_s)
            return fail(error, ERROR_QUOTA,
                        "the schedule has runs %" G_GINT64_FORMAT
                        " minutes apart, and the site's shortest interval is %" G_GINT64_FORMAT
                        " minutes",
                        (next.clock_s - slot.clock_s) / 60, (min_interval_s + 59) / 60);
        slot = next;
    }
    return true;
}

bool quota_allows_feed(Txn *txn, const char *site, const struct calendar *calendar, GError **error)
{
    int64_t now_ms = txn_now_ms(txn);
    return check_interval(calendar, (struct anchor){calendar_anchor_s(calendar, now_ms)}, now_ms,
                          quotas_of(txn, site_read(txn, site)).min_interval_s, error);
}

bool quota_allows_bytes(Txn *txn, const char *site, int64_t bytes, GError **error)
{
    int64_t mib = quotas_of(txn, site_read(txn, site)).mib;
    return !mib || bytes <= 0 || txn_usage(txn, site).bytes + bytes <= mib * MIB ||
           fail(error, ERROR_QUOTA,
                "the site may store at most %" G_GINT64_FORMAT " MiB of values and feeds", mib);
}

bool quota_allows_job(Txn *txn, const char *site, bool cancels, GError **error)
{
    int64_t most = quotas_of(txn, site_read(txn, site)).jobs;
    return !most || site_jobs(txn, site).all < (cancels ? 2 * most : most) ||
           fail(error, ERROR_QUOTA,
                "the site may have at most %" G_GINT64_FORMAT " jobs waiting: send it again later",
                most);
}

static bool limits_series(struct quotas quotas)
{
    return quotas.min_interval_s || quotas.series;
}

Series *quota_begin(Txn *txn, struct series_context *context)
{
    Series *before = context->series;
    if (before && limits_series(quotas_of(txn, context->site)))
        context->series = codec_copy(context->arena, before);
    return before;
}

/* A series from before a quota was set goes on, and can be paused, edited and canceled. */
static bool check_series(Txn *txn, const struct series_context *context, const Series *before,
                         GError **error)
{
    const Series *series = context->series;
    const char *site = context->name.site;
    struct quotas quotas = quotas_of(txn, context->site);
    bool starts = (!before || series_has_ended(before)) && !series_has_ended(series);
    if (starts && quotas.series && txn_usage(txn, site).series >= quotas.series)
        return fail(error, ERROR_QUOTA,
                    "the site may have at most %" G_GINT64_FORMAT " series that have not ended",
                    quotas.series);
    if (!starts && (!before || codec_equal(before->feed->schedule, series->feed->schedule)))
        return true;
    return check_interval(context->calendar, series_anchor(series), context->now_ms,
                          quotas.min_interval_s, error);
}

bool quota_admit(Txn *txn, struct series_context *context, Series *before, GError **error)
{
    if (!context->changed || !limits_series(quotas_of(txn, context->site)) ||
        check_series(txn, context, before, error))
        return true;
    context->series = before;
    context->changed = false;
    context->n_entries = 0;
    return false;
}
