#include "control/view.h"
#include "proto/answer.h"
#include "proto/codec.h"
#include "scheduler/calendar/preview.h"
#include "scheduler/series/health.h"
#include "scheduler/series/unsent.h"
#include "scheduler/series/values.h"
#include "scheduler/store/context.h"

struct situation {
    Arena *arena;
    const Series *series;
    const Site *site;
    struct shard shard;
    int64_t lease_ms, now_ms;
};

G_GNUC_PRINTF(4, 5)
static Waiting *waiting(const struct situation *it, Wait reason, int64_t until_ms,
                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Waiting *result = ARENA_NEW(it->arena, Waiting, WAITING__INIT);
    result->reason = reason;
    result->until = until_ms;
    result->text = arena_strdup(it->arena, text);
    return result;
}

static const char *local(const struct situation *it, int64_t instant_ms)
{
    return view_time(it->arena, it->series->feed->schedule->timezone, instant_ms);
}

static Waiting *waiting_by_status(const struct situation *it)
{
    const Series *series = it->series;
    if (series->cause == CAUSE_LIMIT_IN_DOUBT)
        return waiting(
            it, WAIT_STOPPED, 0,
            "runs whose children may exist take up the rest of its limit; it goes on, or "
            "completes, once they are retried or dismissed");
    /* Retries change the count of failures, but do not resume the series. */
    if (series->status == STATUS_STOPPED &&
        series->consecutive_failures != series_failure_threshold(series))
        return waiting(
            it, WAIT_STOPPED, 0,
            "it stopped after failing too often in a row, and goes on once it is resumed");
    if (series->status == STATUS_STOPPED)
        return waiting(it, WAIT_STOPPED, 0,
                       "it stopped after %u failure%s in a row, and goes on once it is resumed",
                       series->consecutive_failures, series->consecutive_failures == 1 ? "" : "s");
    if (series->status != STATUS_PAUSED)
        return waiting(it, WAIT_NONE, 0, "it has ended");
    if (series->cause == CAUSE_FEED_OFF)
        return waiting(it, WAIT_FEED_OFF, 0, "its feed is switched off");
    if (series->resume_ms)
        return waiting(it, WAIT_PAUSED, series->resume_ms, "it is paused until %s",
                       local(it, series->resume_ms));
    return waiting(it, WAIT_PAUSED, 0, "it is paused until it is resumed");
}

/* What keeps the whole site from being served, or NULL. */
static Waiting *waiting_for_service(const struct situation *it)
{
    const struct shard *shard = &it->shard;
    if (!shard->open)
        return waiting(it, WAIT_REBUILDING, 0, "Redis is being checked against Kafka");
    if (it->site->held_ms)
        return waiting(it, WAIT_SITE_HELD, 0, "the operator has held its site since %s",
                       local(it, it->site->held_ms));
    const Health *health = site_is_down(it->site) ? it->site->health : NULL;
    if (health)
        return waiting(it, WAIT_SITE_DOWN, health->probe_ms,
                       "its site has been down since %s: %s%s", local(it, health->down_ms),
                       reason_words(it->arena, health->reason),
                       *health->detail ? arena_printf(it->arena, " (%s)", health->detail) : "");
    if (shard->events_wait_ms)
        return waiting(it, WAIT_EVENTS, 0, "events that may concern it have yet to be applied");
    if (shard->outbox_since_ms && it->now_ms - shard->outbox_since_ms > OUTBOX_STALL_MS)
        return waiting(it, WAIT_OUTBOX, 0, "Kafka has taken no record since %s",
                       local(it, shard->outbox_since_ms));
    if (!shard->heartbeat_ms)
        return waiting(it, WAIT_NO_WORKER, 0, "no worker has run yet");
    if (it->now_ms - shard->heartbeat_ms > WORKER_SILENCE_MS)
        return waiting(it, WAIT_NO_WORKER, 0, "no worker has run since %s",
                       local(it, shard->heartbeat_ms));
    return NULL;
}

static Waiting *waiting_of(const struct situation *it)
{
    const Occurrence *pending = it->series->pending;
    int64_t due_ms = series_due_ms(it->series);
    if (it->lease_ms > it->now_ms)
        return waiting(it, WAIT_IN_FLIGHT, 0, "a request is in flight");
    /* A canceled series may still have an attempt to put on record, but it has no next try. */
    if (it->series->status == STATUS_CANCELED ||
        (it->series->status != STATUS_ACTIVE && !pending && !unsent_next_planned(it->series)))
        return waiting_by_status(it);
    Waiting *service = waiting_for_service(it);
    if (service)
        return service;
    if (due_ms <= it->now_ms)
        return waiting(it, WAIT_IN_LINE, 0, "it is due, and waits for a worker to take it");
    if (pending && pending->absent_ms)
        return waiting(it, WAIT_SETTLING, due_ms,
                       "a request may have made the child; the site is asked again at %s",
                       local(it, due_ms));
    if (pending && pending->tries)
        return waiting(it, WAIT_BACKOFF, due_ms, "try %u went wrong (%s); the next is at %s",
                       pending->tries, reason_words(it->arena, pending->reason), local(it, due_ms));
    if (pending && *pending->reason)
        return waiting(it, WAIT_BACKOFF, due_ms, "%s; the site is asked again at %s",
                       reason_words(it->arena, pending->reason), local(it, due_ms));
    if (due_ms != series_target_ms(it->series))
        return waiting(it, WAIT_RETRY, due_ms, "a failed run is tried again at %s",
                       local(it, due_ms));
    return waiting(it, WAIT_TARGET, due_ms, "its target lies ahead");
}

static char *unsent_in_words(Arena *arena, const Series *series, const Occurrence *run)
{
    const Schedule *schedule = series->feed->schedule;
    g_autoptr(GString) text = g_string_new(reason_words(arena, run->reason));
    if (run->possibly_sent)
        g_string_append(text, "; its child may exist");
    if (run->number)
        g_string_append_printf(text, ", so it holds the number %u", run->number);
    if (run->possibly_sent && schedule->max_successes)
        g_string_append(text, run->number ? " and a place in the limit"
                                          : ", so it holds a place in the limit");
    if (run->next_try_ms)
        g_string_append_printf(text, "; it is tried again at %s",
                               view_local(arena, schedule->timezone, run->next_try_ms));
    return arena_strdup(arena, text->str);
}

static char *failures_in_words(Arena *arena, const Series *series)
{
    unsigned count = series->consecutive_failures, threshold = series_failure_threshold(series);
    const char *text = count ? arena_printf(arena, "%u in a row", count) : "none in a row";
    if (!threshold || series->status == STATUS_STOPPED || series_has_ended(series))
        return (char *)text;
    /* Failed retries add to the count, but only a new run's failure stops the series. */
    return count < threshold ? arena_printf(arena, "%s; it stops at %u", text, threshold)
                             : arena_printf(arena, "%s; it stops if its next run fails", text);
}

static Failures *failures_of(Arena *arena, const Series *series)
{
    Failures *failures = ARENA_NEW(arena, Failures, FAILURES__INIT);
    failures->consecutive = series->consecutive_failures;
    failures->threshold = series_failure_threshold(series);
    failures->text = failures_in_words(arena, series);
    for (size_t i = 0; i < series->n_failed; i++) {
        const Occurrence *occurrence = series->failed[i];
        FailedOccurrence *failed = ARENA_NEW(arena, FailedOccurrence, FAILED_OCCURRENCE__INIT);
        failed->occurrence = occurrence->id;
        failed->target = occurrence->slot ? occurrence->slot->target_ms : 0;
        failed->target_local = view_local(arena, series->feed->schedule->timezone, failed->target);
        failed->reason = occurrence->reason;
        failed->detail = occurrence->detail;
        failed->in_doubt = occurrence->possibly_sent;
        failed->number = occurrence->number;
        failed->next_retry = occurrence->next_try_ms;
        failed->text = unsent_in_words(arena, series, occurrence);
        ARENA_APPEND(arena, failures, occurrences, failed);
    }
    return failures;
}

static ParentView *parent_of(Arena *arena, const struct name *name, const SeriesView *view,
                             const Parent *parent, const Parent *source)
{
    ParentView *result = ARENA_NEW(arena, ParentView, PARENT_VIEW__INIT);
    result->entry = name->entry;
    result->is_parent_submission = true;
    result->total_resubmissions = view->successes;
    result->feed_label = view->label;
    result->submitted = parent ? parent->submitted_ms : 0;
    result->deleted = !parent || parent->deleted_ms;
    if (source && !result->deleted)
        VALUES_PUT(result, VALUES_OF(source));
    return result;
}

/* A series that is paused until a date gets the targets that it will have after that. */
static Preview *targets_of(const struct situation *it, const struct name *name, unsigned count)
{
    struct series_context context = {it->arena, *name, codec_copy(it->arena, it->series), it->site,
                                     .now_ms = it->now_ms};
    const Series *series = it->series;
    if (series->status == STATUS_PAUSED && series->resume_ms && context_open(&context, NULL)) {
        context.now_ms = MAX(it->now_ms, series->resume_ms);
        series_reopen(&context, CAUSE_PAUSE_ENDED, series->resume_ms - 1);
    }
    return preview_series(it->arena, context.series, it->site, context.now_ms, count, NULL);
}

SeriesView *details_read(const struct caller *caller, const char *series, unsigned targets,
                         GError **error)
{
    Arena *arena = caller->arena;
    struct name name;
    if (!caller_name(caller, series, &name, error))
        return NULL;
    unsigned shard = shard_of(name.site);
    struct shard shards[SHARD_COUNT] = {0};
    shards_read(caller_store(caller), shards, NULL);

    g_autoptr(Txn) txn = txn_new(caller_store(caller), shard, TXN_PLAIN);
    struct row *row = series_row(txn, &name);
    struct row *snapshot = snapshot_row(txn, &name);
    struct row *entry = parent_row(txn, &name);
    struct row *site_row = txn_row(txn, KIND_SITE, name.site);
    if (!txn_fetch(txn, error))
        return NULL;
    Series *record = txn_take(txn, row, arena);
    if (!txn_get(txn, row) && !txn_is_damaged(txn, row))
        return caller_miss(caller, shard, "series", name.text, error);
    const Site *site = txn_take(txn, site_row, arena);
    SeriesView *view = view_series(arena, &name, record, site);
    if (!view_is_whole(record))
        return view;

    struct situation situation = {arena,
                                  record,
                                  site ? site : &(Site)SITE__INIT,
                                  shards[shard],
                                  txn_lease_ms(txn, row),
                                  txn_now_ms(txn)};
    const Parent *parent = txn_take(txn, entry, arena);
    view->waiting = waiting_of(&situation);
    view->next = targets_of(&situation, &name, targets);
    view->failures = failures_of(arena, record);
    view->parent = parent_of(arena, &name, view, parent,
                             record->has_snapshot ? txn_take(txn, snapshot, arena) : parent);
    view->feed = record->feed;
    view->feed->feed = name.feed; /* the record leaves out what its key says */
    return view;
}
