#include "scheduler/worker/landing.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "scheduler/apply/entries.h"
#include "scheduler/series/health.h"
#include "scheduler/store/context.h"

#include <string.h>

enum { UNUSABLE_WAIT_MS = 60 * 1000 };

struct landing {
    struct flight *const *flights;
    size_t count;

    /* Of the last round, to be told once it is committed. */
    size_t lost;
    bool child_ids_repeat;
    GPtrArray *news;
};

static bool names_child(const struct flight *flight)
{
    const char *child = flight->effort.child_entry;
    return flight->cargo == CARGO_EFFORT && child[0] &&
           strcmp(child, flight->lease.name.entry) != 0;
}

static struct name child_name(const struct flight *flight)
{
    const struct name *name = &flight->lease.name;
    return entry_name(name->site, name->form, flight->effort.child_entry);
}

static enum surroundings surroundings_for(const struct flight *flight)
{
    return flight->cargo == CARGO_EFFORT ? WITH_SITE : WITH_ALL;
}

/* As a rule nothing has changed since the flight boarded and the child's id is new, so the first
 * round reads nothing. It changes the flight's series in place, which so serves only once. */
static void want(Txn *txn, struct flight *flight, bool child_ids_repeat)
{
    const struct name *name = &flight->lease.name;
    Series *series =
        flight->cargo == CARGO_EFFORT ? g_steal_pointer(&flight->context.series) : NULL;
    struct row *site = txn_row(txn, KIND_SITE, name->site);
    if (series && !txn_knows(site))
        txn_assume(txn, site, codec_copy(txn_arena(txn), flight->context.site), 0);
    if (series && flight->lease.end_ms > txn_now_ms(txn))
        txn_assume(txn, series_row(txn, name), series, flight->lease.end_ms);
    else
        context_want(txn, name, surroundings_for(flight));
    if (!names_child(flight))
        return;
    struct name child = child_name(flight);
    struct row *mark = parent_row(txn, &child);
    if (series && !child_ids_repeat)
        txn_assume(txn, mark, NULL, 0);
}

static void hear(Txn *txn, struct landing *landing, const struct series_context *context,
                 const struct effort *effort)
{
    struct row *row = txn_row(txn, KIND_SITE, context->name.site);
    Site *site = txn_get(txn, row);
    bool was_down = site && site_is_down(site);
    if (!site || !site_hear(site, context, effort))
        return;
    txn_put(txn, row, site);
    if (was_down != site_is_down(site))
        g_ptr_array_add(landing->news,
                        was_down ? g_strdup_printf("site %s answers again", context->name.site)
                                 : g_strdup_printf("site %s is down (%s), and is held",
                                                   context->name.site, site->health->reason));
}

static void settle(Txn *txn, struct landing *landing, const struct flight *flight,
                   struct series_context *context)
{
    const struct effort *effort = &flight->effort;
    hear(txn, landing, context, effort);
    series_settle(context, effort);
    context_write(txn, context);
    if (names_child(flight) && !context->site->purging) {
        struct name child = child_name(flight);
        ChildMark mark = CHILD_MARK__INIT;
        mark.started_ms = effort->occurrence->first_try_ms;
        mark.duration_ms = (uint32_t)CLAMP(context->now_ms - mark.started_ms, 0, G_MAXUINT32);
        landing->child_ids_repeat |= txn_size(txn, parent_row(txn, &child)) > 0;
        entry_mark_child(txn, &child, &mark);
    }
}

static void follow(Txn *txn, const struct flight *flight, struct series_context *context)
{
    if (flight->cargo == CARGO_PARENT_GONE) {
        context->series->pending = NULL;
        series_erase(context, CAUSE_ENTRY_DELETED);
        context->changed = true;
        context_write(txn, context);
        entry_delete(txn, &context->name);
        return;
    }
    if (flight->lease.lost_claim_ms)
        series_doubt(context);
    series_follow(context);
    if (flight->may_correct)
        series_correct(context);
    context_write(txn, context);
}

/* Returns whether the flight still had its lease. */
static bool land(Txn *txn, struct landing *landing, const struct flight *flight)
{
    const struct name *name = &flight->lease.name;
    struct row *row = series_row(txn, name);
    if (txn_lease_ms(txn, row) != flight->lease.end_ms || flight->lease.end_ms <= txn_now_ms(txn))
        return false;

    g_autoptr(GError) error = NULL;
    struct series_context context;
    if (!context_read(txn, name, surroundings_for(flight), &context, &error) ||
        flight->cargo == CARGO_UNUSABLE) {
        g_ptr_array_add(landing->news,
                        g_strdup_printf("series %s cannot run, and waits a minute: %s", name->text,
                                        error ? error->message : "its site has no record"));
        txn_defer(txn, row, txn_now_ms(txn) + UNUSABLE_WAIT_MS);
        return true;
    }
    context.is_claimed = false;
    if (context.series && flight->cargo == CARGO_EFFORT)
        settle(txn, landing, flight, &context);
    else if (context.series)
        follow(txn, flight, &context);
    txn_release(txn, row);
    return true;
}

static bool was_answered(const struct flight *flight)
{
    return flight->cargo == CARGO_EFFORT && flight->effort.heard == HEARD_ANSWER;
}

static bool land_all(Txn *txn, void *context, G_GNUC_UNUSED GError **error)
{
    struct landing *landing = context;
    landing->lost = 0;
    g_ptr_array_set_size(landing->news, 0);
    for (size_t i = 0; i < landing->count; i++)
        want(txn, landing->flights[i], landing->child_ids_repeat);
    landing->child_ids_repeat = false;
    /* Answers come last, so that a site that has answered others is not held for one series. */
    for (int answered = 0; answered <= 1; answered++)
        for (size_t i = 0; i < landing->count; i++)
            if (was_answered(landing->flights[i]) == answered)
                landing->lost += !land(txn, landing, landing->flights[i]);
    return true;
}

bool flights_commit(struct flight *const *flights, size_t count, GError **error)
{
    struct airfield *airfield = flights[0]->airfield;
    unsigned shard = flights[0]->shard;
    g_autoptr(GPtrArray) news = g_ptr_array_new_with_free_func(g_free);
    struct landing landing = {flights, count, 0, airfield->child_ids_repeat[shard], news};
    if (!txn_run(airfield->store, shard, TXN_URGENT, land_all, &landing, error))
        return false;
    airfield->child_ids_repeat[shard] = landing.child_ids_repeat;
    metrics_add(COUNTER_LEASES_LOST, landing.lost);
    if (landing.lost)
        log_warning("%zu leases were lost; those occurrences go on under the same ids",
                    landing.lost);
    for (unsigned i = 0; i < news->len; i++)
        log_warning("%s", (char *)news->pdata[i]);
    return true;
}
