#include "scheduler/worker/run.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "scheduler/apply/entries.h"
#include "scheduler/series/child.h"
#include "scheduler/series/health.h"
#include "scheduler/store/context.h"
#include "scheduler/store/forgotten.h"

#include <string.h>

enum { UNUSABLE_WAIT_MS = 60 * 1000, QUICK_ANSWER_MS = 2000 };

/* Thousands of runs may wait at once. With small blocks, little of their memory lies unused. */
enum { RUN_ARENA_BYTES = 1024, SITE_ARENA_BYTES = 512 };

/* Loading. */

/* A site's record, shared by the runs of one claim. */
struct shared_site {
    Arena *arena;
    Site *site;
};

static void shared_site_clear(void *pointer)
{
    arena_free(((struct shared_site *)pointer)->arena);
}

static struct shared_site *share_site(Txn *txn, const char *name, const struct run *previous)
{
    if (previous && strcmp(previous->lease.name.site, name) == 0)
        return g_rc_box_acquire(previous->site);
    struct shared_site *shared = g_rc_box_new(struct shared_site);
    shared->arena = arena_new_sized(SITE_ARENA_BYTES);
    shared->site = txn_take(txn, txn_row(txn, KIND_SITE, name), shared->arena);
    return shared;
}

void run_free(struct run *run)
{
    g_rc_box_release_full(run->site, shared_site_clear);
    arena_free(run->arena);
}

static struct run *run_new(struct runner *runner, const struct claim *claim,
                           const struct lease *lease)
{
    Arena *arena = arena_new_sized(RUN_ARENA_BYTES);
    const struct name *name = &lease->name;
    const struct settings *settings = runner->store->settings;
    struct run *run =
        ARENA_NEW(arena, struct run,
                  {.runner = runner, .arena = arena, .shard = claim->shard, .lease = *lease});
    run->link.data = run;
    run->lease.name = name_of(arena, name->site, name->form, name->feed, name->entry);
    run->lease.name.text = arena_strdup(arena, name->text);
    run->machine.context.doubt_ms = claim->doubt_ms;
    run->machine.circumstances = (struct circumstances){
        .grace_ms = settings->missed_grace_ms,
        .backoff_ms = settings->backoff_ms,
        .settle_ms = settings->settle_ms,
        .retry_waits_ms = settings->retry_schedule_ms,
        .publishing_ms = OUTBOX_STALL_MS + 1000,
        .unpublished_since_ms = claim->outbox_since_ms,
        .missed_before_ms = claim->missed_before_ms,
        .lost_claim_ms = lease->lost_claim_ms,
        .has_newest_tz = zone_database_version() >= claim->tz_newest,
    };
    return run;
}

/* A destination that cannot look up gets one request, so the values and the calendar are needed
 * only to start the run. */
static Arena *arena_for_requests(Txn *txn, const struct run *run)
{
    return run->machine.circumstances.can_look_up ? run->arena : txn_arena(txn);
}

/* Leaves the context without a series if there is nothing to work on. */
static void load(Txn *txn, struct run *run)
{
    const struct name *name = &run->lease.name;
    struct row *row = series_row(txn, name);
    struct row *form = txn_row(txn, KIND_FORM, name->site, name->form);
    struct series_context *context = &run->machine.context;
    run->machine.circumstances.can_look_up = sinks_can(run->site->site, SINK_FIND_CHILD);
    *context = (struct series_context){
        .arena = arena_for_requests(txn, run),
        .name = *name,
        .series = txn_take(txn, row, run->arena),
        .site = run->site->site,
        .form = txn_get(txn, form),
        .parent = txn_take(txn, parent_row(txn, name), arena_for_requests(txn, run)),
        .doubt_ms = context->doubt_ms,
        .now_ms = txn_now_ms(txn),
    };
    /* What was due when a site was loaded may have been sent from where it was exported. */
    if (context->site)
        context->doubt_ms = MAX(context->doubt_ms, context->site->loaded_ms);
    run->is_unusable = context->series && (!context->site || txn_is_damaged(txn, form) ||
                                           !context_open(context, NULL));
    context->arena = run->arena;
    if (run->is_unusable || txn_lease_ms(txn, row) != run->lease.end_ms)
        context->series = NULL;
}

static struct row *want_snapshot(Txn *txn, const struct run *run)
{
    const struct series_context *context = &run->machine.context;
    bool is_deleted = context->parent && context->parent->deleted_ms;
    return context->series && context->series->has_snapshot && !is_deleted
               ? snapshot_row(txn, &run->lease.name)
               : NULL;
}

/* NULL unless the due occurrence can have had an attempt before Redis lost data. */
static struct row *want_forgotten_success(Txn *txn, const struct run *run)
{
    const struct series_context *context = &run->machine.context;
    const Series *series = context->series;
    if (!series || !context->doubt_ms ||
        (!series->pending && series_due_ms(series) > context->doubt_ms))
        return NULL;
    const Occurrence *due = series_due_occurrence(context);
    return due ? forgotten_row(txn, due->id) : NULL;
}

bool runs_load(struct runner *runner, Txn *txn, const struct claim *claim, GPtrArray *runs,
               GError **error)
{
    for (size_t i = 0; i < claim->count; i++)
        context_want(txn, &claim->leases[i].name, WITH_ALL);

    struct run *previous = NULL;
    for (size_t i = 0; i < claim->count; i++) {
        struct run *run = run_new(runner, claim, &claim->leases[i]);
        run->site = share_site(txn, run->lease.name.site, previous);
        load(txn, run);
        want_snapshot(txn, run);
        want_forgotten_success(txn, run);
        g_ptr_array_add(runs, run);
        previous = run;
    }
    bool is_whole = txn_fetch(txn, error);
    for (unsigned i = 0; i < runs->len; i++) {
        struct run *run = runs->pdata[i];
        struct series_context *context = &run->machine.context;
        struct row *snapshot = want_snapshot(txn, run);
        if (snapshot)
            context->parent = txn_take(txn, snapshot, arena_for_requests(txn, run));
        struct row *success = want_forgotten_success(txn, run);
        if (success)
            run->machine.circumstances.forgotten_success = forgotten_take(txn, success, run->arena);
        run->request.kind =
            is_whole && context->series ? machine_step(&run->machine, NULL) : SINK_NOTHING;
        context->form = NULL; /* it belongs to the transaction */
    }
    return is_whole;
}

/* Making requests. */

static void read_clock(struct run *run)
{
    struct series_context *context = &run->machine.context;
    context->now_ms = MAX(context->now_ms, store_now_ms(run->runner->store, run->shard));
}

/* For requests that need to know whose child it is, but not its values. */
static const Submission *child_without_values(const struct machine *machine)
{
    const struct series_context *context = &machine->context;
    Series series = *context->series;
    Feed feed = *series.feed;
    feed.n_overrides = 0;
    series.feed = &feed;
    return child_prepare(context->arena, &context->name, &series, context->calendar,
                         machine->occurrence, (struct values){0}, NULL);
}

static void describe_outcome(const struct machine *machine, struct sink_request *request)
{
    Attempt *attempt = ARENA_NEW(request->arena, Attempt, ATTEMPT__INIT);
    attempt->outcome = machine->outcome;
    attempt->trigger = machine->occurrence->trigger;
    attempt->reason = machine->occurrence->reason;
    attempt->child_entry = (char *)machine->child_entry;
    request->attempt = attempt;
    request->detail = machine->outcome == OUTCOME_FAILURE ? machine->occurrence->detail : "";
}

static void on_answer(struct sink_request *request)
{
    struct run *run = request->owner;
    if (request->kind == SINK_SEND)
        metrics_observe(HISTOGRAM_REQUEST, g_get_monotonic_time() - run->request_started_us);
    read_clock(run);
    request->kind = machine_step(&run->machine, &request->answer);
    run_start(run);
}

void run_start(struct run *run)
{
    const struct machine *machine = &run->machine;
    struct sink_request *request = &run->request;
    read_clock(run);
    /* Once the lease has ended, another worker may have the series. */
    if (request->kind == SINK_NOTHING || run->lease.end_ms <= machine->context.now_ms) {
        run->runner->finished(run);
        return;
    }
    request->arena = run->arena;
    request->site = machine->context.site;
    request->now_ms = machine->context.now_ms;
    request->possibly_sent = machine->occurrence->possibly_sent;
    request->needs_new_connection =
        strcmp(machine->occurrence->reason, reason_code(REASON_CONNECTION_LOST)) == 0;
    request->done = on_answer;
    request->owner = run;
    if (machine->child || !request->submission)
        request->submission = machine->child ? machine->child : child_without_values(machine);
    if (request->kind == SINK_NOTE)
        describe_outcome(machine, request);
    run->request_started_us = g_get_monotonic_time();
    sinks_start(run->runner->sinks, request);
}

/* Committing. */

struct commit {
    struct run *const *runs;
    size_t count;

    /* What the last round found. It is reported once that round is committed. */
    size_t leases_lost;
    bool child_ids_repeat;
    GPtrArray *warnings;
};

static bool names_child(const struct run *run)
{
    const char *child = run->machine.child_entry;
    return machine_has_result(&run->machine) && child[0] &&
           strcmp(child, run->lease.name.entry) != 0;
}

static struct name child_name(const struct run *run)
{
    return entry_name(run->lease.name.site, run->lease.name.form, run->machine.child_entry);
}

static enum surroundings surroundings_for(const struct run *run)
{
    return machine_has_result(&run->machine) ? WITH_SITE : WITH_ALL;
}

/* As a rule nothing has changed since the run was loaded, and the child's id is new, so the first
 * round reads nothing. The loaded series is changed here, so after a conflict it is read again. */
static void want(Txn *txn, struct run *run, bool child_ids_repeat)
{
    const struct name *name = &run->lease.name;
    struct series_context *loaded = &run->machine.context;
    Series *series = machine_has_result(&run->machine) ? g_steal_pointer(&loaded->series) : NULL;
    struct row *site = txn_row(txn, KIND_SITE, name->site);
    if (series && !txn_knows(site))
        txn_assume(txn, site, codec_copy(txn_arena(txn), loaded->site), 0);
    if (series && run->lease.end_ms > txn_now_ms(txn))
        txn_assume(txn, series_row(txn, name), series, run->lease.end_ms);
    else
        context_want(txn, name, surroundings_for(run));
    if (!names_child(run))
        return;
    struct name child = child_name(run);
    struct row *mark = parent_row(txn, &child);
    if (series && !child_ids_repeat)
        txn_assume(txn, mark, NULL, 0);
}

static void mark_child(Txn *txn, struct commit *commit, const struct run *run)
{
    struct name child = child_name(run);
    ChildMark mark = CHILD_MARK__INIT;
    mark.started_ms = run->machine.occurrence->first_try_ms;
    mark.duration_ms = (uint32_t)CLAMP(txn_now_ms(txn) - mark.started_ms, 0, G_MAXUINT32);
    /* Only Gravity Forms is sure to answer with the id of an entry of that very form. */
    const Destination *destination = run->machine.context.site->destination;
    if (!destination || destination->kind != DESTINATION_KIND_GRAVITY_FORMS)
        mark.parent = run->lease.name.entry;
    commit->child_ids_repeat |= txn_size(txn, parent_row(txn, &child)) > 0;
    entry_mark_child(txn, &child, &mark);
}

static bool was_answered_well(const struct run *run)
{
    return run->machine.has_heard && site_answered_well(&run->machine.heard);
}

/* Claims give quick sites more room, and probe with the series that have drawn no error. */
static void note_answer(struct row *series, const struct run *run, const Site *site)
{
    int64_t took_us = g_get_monotonic_time() - run->request_started_us;
    if (was_answered_well(run) && took_us / 1000 < QUICK_ANSWER_MS)
        txn_note_quick(series);
    else if (run->machine.has_heard && site && site_is_erring(site))
        txn_note_error(series);
}

static void record(Txn *txn, struct commit *commit, const struct run *run,
                   struct series_context *context)
{
    const char *name = context->name.site;
    struct row *site_row = txn_row(txn, KIND_SITE, name);
    Site *site = txn_get(txn, site_row);
    bool was_down = site && site_is_down(site);
    if (machine_record(&run->machine, context, site))
        txn_put(txn, site_row, site);
    note_answer(series_row(txn, &context->name), run, site);
    if (site && was_down != site_is_down(site))
        g_ptr_array_add(commit->warnings, was_down
                                              ? g_strdup_printf("site %s answers again", name)
                                              : g_strdup_printf("site %s is down (%s), and is held",
                                                                name, site->health->reason));
    context_write(txn, context);
    if (run->machine.state == STATE_PARENT_GONE)
        entry_delete(txn, &context->name);
    else if (names_child(run) && !context->site->purging)
        mark_child(txn, commit, run);
}

static void commit_run(Txn *txn, struct commit *commit, const struct run *run)
{
    const struct name *name = &run->lease.name;
    struct row *row = series_row(txn, name);
    if (txn_lease_ms(txn, row) != run->lease.end_ms || run->lease.end_ms <= txn_now_ms(txn)) {
        commit->leases_lost++;
        return;
    }
    g_autoptr(GError) error = NULL;
    struct series_context context;
    if (!context_read(txn, name, surroundings_for(run), &context, &error) || run->is_unusable) {
        g_ptr_array_add(commit->warnings,
                        g_strdup_printf("series %s cannot run, and waits a minute: %s", name->text,
                                        error ? error->message : "its site has no record"));
        txn_defer(txn, row, txn_now_ms(txn) + UNUSABLE_WAIT_MS);
        return;
    }
    if (context.series)
        record(txn, commit, run, &context);
    txn_release(txn, row);
}

static bool commit_round(Txn *txn, void *data, G_GNUC_UNUSED GError **error)
{
    struct commit *commit = data;
    commit->leases_lost = 0;
    g_ptr_array_set_size(commit->warnings, 0);
    for (size_t i = 0; i < commit->count; i++)
        want(txn, commit->runs[i], commit->child_ids_repeat);
    commit->child_ids_repeat = false;
    /* Good answers come last, so that a site that has answered others is not held for one series.
     */
    for (int well = 0; well <= 1; well++)
        for (size_t i = 0; i < commit->count; i++)
            if (was_answered_well(commit->runs[i]) == well)
                commit_run(txn, commit, commit->runs[i]);
    return true;
}

bool runs_commit(struct run *const *runs, size_t count, GError **error)
{
    struct runner *runner = runs[0]->runner;
    unsigned shard = runs[0]->shard;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    struct commit commit = {runs, count, 0, runner->child_ids_repeat[shard], warnings};
    if (!txn_run(runner->store, shard, TXN_URGENT, commit_round, &commit, error))
        return false;
    runner->child_ids_repeat[shard] = commit.child_ids_repeat;
    metrics_add(COUNTER_LEASES_LOST, commit.leases_lost);
    if (commit.leases_lost)
        log_warning("%zu leases were lost; those occurrences go on under the same ids",
                    commit.leases_lost);
    for (unsigned i = 0; i < warnings->len; i++)
        log_warning("%s", (char *)warnings->pdata[i]);
    return true;
}
