/* From a claim to flights that own all they need, so that each can outlast the others. */
#include "scheduler/series/health.h"
#include "scheduler/store/context.h"
#include "scheduler/worker/flight.h"

#include <string.h>

/* A site's record, shared by the flights of one claim. */
struct shared_site {
    Arena *arena;
    Site *site;
};

static void shared_site_clear(void *pointer)
{
    arena_free(((struct shared_site *)pointer)->arena);
}

static struct shared_site *share_site(Txn *txn, const char *name, const struct flight *previous)
{
    if (previous && strcmp(previous->lease.name.site, name) == 0)
        return g_rc_box_acquire(previous->site);
    struct shared_site *shared = g_rc_box_new(struct shared_site);
    shared->arena = arena_new();
    shared->site = txn_take(txn, txn_row(txn, KIND_SITE, name), shared->arena);
    return shared;
}

void flight_free(struct flight *flight)
{
    g_rc_box_release_full(flight->site, shared_site_clear);
    arena_free(flight->arena);
}

static struct flight *flight_new(struct airfield *airfield, const struct claim *claim,
                                 const struct lease *lease)
{
    Arena *arena = arena_new();
    const struct name *name = &lease->name;
    struct flight *flight =
        ARENA_NEW(arena, struct flight,
                  {
                      .airfield = airfield,
                      .arena = arena,
                      .shard = claim->shard,
                      .lease = *lease,
                      .may_correct = zone_database_version() >= claim->tz_newest,
                  });
    flight->link.data = flight;
    flight->lease.name = name_of(arena, name->site, name->form, name->feed, name->entry);
    flight->lease.name.text = arena_strdup(arena, name->text);
    return flight;
}

/* The claim may have been made just before a hold. */
static bool site_is_open(const Site *site, int64_t now_ms)
{
    return !site->held_ms && !site->purging &&
           (!site_is_down(site) || site->health->probe_ms <= now_ms);
}

static struct circumstances circumstances_of(const struct flight *flight, const struct claim *claim)
{
    const struct settings *settings = flight->airfield->store->settings;
    return (struct circumstances){
        .grace_ms = settings->missed_grace_ms,
        .backoff_ms = settings->backoff_ms,
        .settle_ms = settings->settle_ms,
        .missed_before_ms = claim->missed_before_ms,
        .doubt_ms = claim->doubt_ms,
        .lost_claim_ms = flight->lease.lost_claim_ms,
        .can_look_up = sinks_can(flight->context.site, SINK_FIND_CHILD),
        .is_probe = site_is_down(flight->context.site),
    };
}

static enum cargo board(Txn *txn, const struct claim *claim, struct flight *flight)
{
    const struct name *name = &flight->lease.name;
    struct row *form = txn_row(txn, KIND_FORM, name->site, name->form);
    struct series_context *context = &flight->context;
    *context = (struct series_context){
        .arena = flight->arena,
        .name = *name,
        .series = txn_take(txn, series_row(txn, name), flight->arena),
        .site = flight->site->site,
        .form = txn_get(txn, form),
        .parent = txn_take(txn, parent_row(txn, name), flight->arena),
        .now_ms = txn_now_ms(txn),
    };
    if (!context->series)
        return CARGO_NOTHING;
    if (!context->site || txn_is_damaged(txn, form) || !context_open(context, NULL))
        return CARGO_UNUSABLE;

    series_follow(context);
    if (flight->may_correct)
        series_correct(context);
    context->form = NULL;
    if (context->changed || !site_is_open(context->site, context->now_ms) ||
        txn_lease_ms(txn, series_row(txn, name)) != flight->lease.end_ms ||
        !effort_begin(&flight->effort, context, circumstances_of(flight, claim)))
        return CARGO_NOTHING;
    return CARGO_EFFORT;
}

static struct row *want_snapshot(Txn *txn, const struct flight *flight)
{
    bool has_one = flight->cargo == CARGO_EFFORT && flight->context.series->has_snapshot;
    return has_one ? snapshot_row(txn, &flight->lease.name) : NULL;
}

bool flights_board(struct airfield *airfield, const struct claim *claim, GPtrArray *flights,
                   GError **error)
{
    g_autoptr(Txn) txn = txn_new(airfield->store, claim->shard, TXN_PLAIN);
    for (size_t i = 0; i < claim->count; i++)
        context_want(txn, &claim->leases[i].name, WITH_ALL);

    struct flight *previous = NULL;
    for (size_t i = 0; i < claim->count; i++) {
        struct flight *flight = flight_new(airfield, claim, &claim->leases[i]);
        flight->site = share_site(txn, flight->lease.name.site, previous);
        flight->cargo = board(txn, claim, flight);
        want_snapshot(txn, flight);
        g_ptr_array_add(flights, flight);
        previous = flight;
    }
    for (unsigned i = 0; i < flights->len; i++) {
        struct flight *flight = flights->pdata[i];
        struct row *snapshot = want_snapshot(txn, flight);
        if (snapshot)
            flight->context.parent = txn_take(txn, snapshot, flight->arena);
        flight->weight = arena_used(flight->arena);
    }
    if (txn_fetch(txn, error))
        return true;
    /* What was read may be incomplete, so the claims are given back. */
    for (unsigned i = 0; i < flights->len; i++)
        ((struct flight *)flights->pdata[i])->cargo = CARGO_NOTHING;
    return false;
}
