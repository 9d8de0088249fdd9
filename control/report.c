#include "control/intake.h"
#include "control/view.h"
#include "proto/validate.h"
#include "runtime/stop.h"
#include "scheduler/apply/events.h"

enum {
    FIRST_POLL_MS = 2,
    LONGEST_POLL_MS = 100,
    JOB_SILENCE_MS = 60000, /* a job may wait behind the site's others */
};

/* The verdicts so far. One that has finished is final, and is not read again. */
struct tally {
    const struct caller *caller;
    Receipt **receipts;
    size_t count;
    Verdict **verdicts;
    size_t seen, finished;
    int64_t changed_ms;
};

static int64_t steady_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

static bool is_final(const Verdict *verdict)
{
    return verdict && verdict->finished;
}

static struct row *verdict_row(Reading *reading, const Receipt *receipt)
{
    return txn_row(reading_txn(reading, receipt->site), KIND_VERDICT, receipt->site,
                   receipt->event);
}

/* Until a verdict has finished only its counts are copied, so that polling does not fill the arena.
 */
static void tally_take(struct tally *tally, size_t i, Reading *reading)
{
    Txn *txn = reading_txn(reading, tally->receipts[i]->site);
    struct row *row = verdict_row(reading, tally->receipts[i]);
    const Verdict *read = txn_get(txn, row);
    Verdict **kept = &tally->verdicts[i];
    if (!read || (*kept && (*kept)->revision == read->revision))
        return;
    tally->changed_ms = steady_ms();
    tally->seen += !*kept;
    tally->finished += read->finished;
    if (read->finished) {
        *kept = txn_take(txn, row, tally->caller->arena);
        return;
    }
    if (!*kept)
        *kept = ARENA_NEW(tally->caller->arena, Verdict, VERDICT__INIT);
    (*kept)->revision = read->revision;
    (*kept)->done = read->done;
    (*kept)->refused = read->refused;
}

static bool tally_update(struct tally *tally, GError **error)
{
    g_auto(Reading) reading = {caller_store(tally->caller)};
    for (size_t i = 0; i < tally->count; i++)
        if (!is_final(tally->verdicts[i]))
            verdict_row(&reading, tally->receipts[i]);
    if (!reading_fetch(&reading, error))
        return false;
    for (size_t i = 0; i < tally->count; i++)
        if (!is_final(tally->verdicts[i]))
            tally_take(tally, i, &reading);
    return true;
}

static Report tally_sum(const struct tally *tally)
{
    Report report = REPORT__INIT;
    report.receipts = tally->receipts;
    report.n_receipts = tally->count;
    report.stage = tally->seen ? STAGE_RUNNING : STAGE_QUEUED;
    if (tally->finished == tally->count)
        report.stage = STAGE_FINISHED;
    for (size_t i = 0; i < tally->count; i++) {
        report.done += tally->verdicts[i] ? tally->verdicts[i]->done : 0;
        report.refused += tally->verdicts[i] ? tally->verdicts[i]->refused : 0;
    }
    return report;
}

static Report *tally_report(const struct tally *tally)
{
    Arena *arena = tally->caller->arena;
    Report sum = tally_sum(tally), *report = ARENA_COPY(arena, &sum);
    size_t effect_count = 0;
    for (size_t i = 0; i < tally->count; i++)
        effect_count += tally->verdicts[i] ? tally->verdicts[i]->n_effects : 0;
    report->effects = ARENA_ARRAY(arena, Effect *, effect_count);
    report->refusals = ARENA_ARRAY(arena, Refusal *, tally->count);
    for (size_t i = 0; i < tally->count; i++) {
        const Verdict *verdict = tally->verdicts[i];
        for (size_t k = 0; verdict && k < verdict->n_effects; k++)
            report->effects[report->n_effects++] = view_effect(arena, verdict->effects[k]);
        if (verdict && *verdict->refusal)
            report->refusals[report->n_refusals++] =
                view_refusal(arena, tally->receipts[i]->site, verdict->refusal);
    }
    return report;
}

static bool is_worth_waiting(const struct tally *tally, int64_t started_ms)
{
    const struct caller *caller = tally->caller;
    int64_t silence_ms = caller->patience_ms;
    if (tally->seen > tally->finished)
        silence_ms = MAX(silence_ms, JOB_SILENCE_MS);
    return tally->finished < tally->count && steady_ms() - tally->changed_ms < silence_ms &&
           steady_ms() - started_ms < MAX(caller->patience_ms, caller->stay_ms);
}

Report *report_read(const struct caller *caller, Receipt **receipts, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++)
        if (!caller_may_see(caller, receipts[i]->site, error) ||
            !validate_id("event", receipts[i]->event, error))
            return NULL;
    g_autofree Verdict **verdicts = g_new0(Verdict *, count);
    int64_t started_ms = steady_ms();
    struct tally tally = {caller, receipts, count, verdicts, .changed_ms = started_ms};
    for (int64_t pause_ms = FIRST_POLL_MS;; pause_ms = MIN(2 * pause_ms, LONGEST_POLL_MS)) {
        /* While Redis is away the events are queued, and must not be reported as failed. */
        g_autoptr(GError) cause = NULL;
        if (!tally_update(&tally, &cause) && !error_is_passing(cause)) {
            g_propagate_prefixed_error(error, g_steal_pointer(&cause),
                                       "Kafka has the event, but its verdict cannot be read: ");
            return NULL;
        }
        if (!is_worth_waiting(&tally, started_ms) || !stop_sleep(pause_ms))
            return tally_report(&tally);
        Report so_far = tally_sum(&tally);
        if (caller->progress && so_far.stage == STAGE_RUNNING)
            caller->progress(&so_far);
    }
}

/* Before any service has run there are no topics. */
static bool ensure_topics(const struct caller *caller, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return caller_require_open(caller, EVERY_SHARD, &cause) || !error_is(cause, ERROR_REBUILDING) ||
           kafka_ensure_topics(caller_settings(caller), error);
}

void caller_name_event(const struct caller *caller, Arena *arena, Event *event, size_t number)
{
    if (caller->request_id && !*event->id)
        event->id = arena_printf(arena, EVENT_ONCE_PREFIX "%s-%zu", caller->request_id, number);
}

Report *report_submit(const struct caller *caller, Event **events, size_t count, GError **error)
{
    Arena *arena = caller->arena;
    ProtobufCBinaryData *bytes = ARENA_ARRAY(arena, ProtobufCBinaryData, count);
    Receipt **receipts = ARENA_ARRAY(arena, Receipt *, count);
    for (size_t i = 0, number = 0; i < count; i++) {
        /* Counted within the site, since a repeat of a filter may find other sites. */
        number = i && strcmp(events[i - 1]->site, events[i]->site) == 0 ? number + 1 : 0;
        caller_name_event(caller, arena, events[i], number);
        if (!caller_may_see(caller, events[i]->site, error) ||
            !intake_prepare(arena, events[i], &bytes[i], error))
            return NULL;
        receipts[i] = ARENA_NEW(arena, Receipt, RECEIPT__INIT);
        receipts[i]->site = events[i]->site;
        receipts[i]->event = events[i]->id;
    }
    Publisher *publisher =
        ensure_topics(caller, error) ? control_publisher(caller->control, error) : NULL;
    if (!publisher)
        return NULL;
    for (size_t i = 0; i < count; i++)
        intake_publish(publisher, events[i], bytes[i], false);
    return publisher_flush(publisher, error) ? report_read(caller, receipts, count, error) : NULL;
}
