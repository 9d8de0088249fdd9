#include "scheduler/series/machine.h"

#include "scheduler/series/child.h"
#include "scheduler/series/condition.h"
#include "scheduler/series/health.h"
#include "scheduler/series/unsent.h"

/* Each function that returns a state is a transition, and may go on through several. */
typedef enum occurrence_state State;

enum { POSTPONE_MAX_MS = 15 * 60 * 1000, PUBLISHING_POLL_MS = 50 };

static State resolve(struct machine *machine, Outcome outcome, const char *reason)
{
    machine->outcome = outcome;
    machine->occurrence->reason = (char *)reason;
    return STATE_RESOLVED;
}

/* A failure that only a person can mend. */
static State fail_for_good(struct machine *machine, const char *reason, const char *detail)
{
    machine->occurrence->detail = (char *)detail;
    return resolve(machine, OUTCOME_FAILURE, reason);
}

static State succeed(struct machine *machine, const struct answer *answer)
{
    machine->step = STEP_SUBMITTED;
    machine->child_entry = answer->child_entry;
    return resolve(machine, OUTCOME_SUCCESS, answer->reason);
}

/* No try is left, or an action forbids one. */
static State give_up(struct machine *machine)
{
    const Occurrence *occurrence = machine->occurrence;
    machine->step = STEP_SUBMITTED;
    machine->may_retry = true;
    if (occurrence->reason[0])
        return resolve(machine, OUTCOME_FAILURE, occurrence->reason);
    return resolve(machine, OUTCOME_FAILURE,
                   reason_code(occurrence->possibly_sent ? REASON_UNKNOWN : REASON_INTERRUPTED));
}

static State wait_until(struct machine *machine, int64_t next_try_ms)
{
    machine->occurrence->next_try_ms = next_try_ms;
    return occurrence_state(machine->occurrence);
}

static State back_off(struct machine *machine)
{
    unsigned doublings = 2 * MIN(machine->occurrence->tries - 1, ATTEMPT_MAX_TRIES);
    return wait_until(machine,
                      machine->context.now_ms + (machine->circumstances.backoff_ms << doublings));
}

/* It costs no try. The waits double, since each is as long as all before it. */
static State postpone(struct machine *machine, const struct answer *answer)
{
    int64_t now_ms = machine->context.now_ms;
    int64_t waited_ms = MIN(now_ms - machine->occurrence->first_try_ms, POSTPONE_MAX_MS);
    machine->occurrence->reason = (char *)answer->reason;
    return wait_until(machine, now_ms + MAX(waited_ms, machine->circumstances.backoff_ms));
}

/* Only downtime counts: the workers', the site's, the form's time in the trash, or that of the
 * event that started the series. */
static bool is_missed(const struct machine *machine)
{
    const struct circumstances *known = &machine->circumstances;
    const struct series_context *context = &machine->context;
    const Site *site = context->site;
    int64_t before_ms = MAX(known->missed_before_ms, site->missed_before_ms);
    before_ms = MAX(before_ms, context->series->started_ms - known->grace_ms);
    if ((site_is_down(site) && context->now_ms - site->health->down_ms > known->grace_ms) ||
        strcmp(machine->occurrence->reason, reason_code(REASON_FORM_TRASHED)) == 0)
        before_ms = context->now_ms - known->grace_ms;
    /* Each of those is this old at least, unless the clock has been set back since. */
    return machine->occurrence->slot->target_ms < MIN(before_ms, context->now_ms - known->grace_ms);
}

static bool policy_skips(const struct machine *machine)
{
    return !occurrence_is_by_hand(machine->occurrence) &&
           machine->context.series->feed->schedule->missed == MISSED_SKIP && is_missed(machine);
}

static bool must_look_up(const struct machine *machine)
{
    return machine->circumstances.can_look_up && machine->occurrence->possibly_sent;
}

/* Nothing is sent. But if the values passed the condition before, a child may exist all the same.
 */
static State after_false_condition(struct machine *machine)
{
    const Occurrence *occurrence = machine->occurrence;
    const Parent *parent = machine->context.parent;
    /* A record's revision is the time of its last write, in microseconds. */
    bool was_edited = parent && (int64_t)(parent->revision / 1000) >= occurrence->due_ms;
    if (occurrence->possibly_sent && occurrence_has_begun(machine->context.series, occurrence) &&
        (occurrence->reason[0] || was_edited))
        return fail_for_good(machine, reason_code(REASON_UNKNOWN), occurrence->detail);
    return resolve(machine, OUTCOME_SKIPPED_CONDITION, reason_code(REASON_CONDITION));
}

static State send_values(struct machine *machine, struct values values)
{
    const struct series_context *context = &machine->context;
    g_autoptr(GError) error = NULL;
    machine->child = child_prepare(context->arena, &context->name, context->series,
                                   context->calendar, machine->occurrence, values, &error);
    if (!machine->child)
        return fail_for_good(machine, error_word(error),
                             arena_strdup(context->arena, error->message));
    machine->step = STEP_PREPARED;
    if (!occurrence_is_by_hand(machine->occurrence) &&
        !condition_holds(context->series->feed->run_condition, VALUES_OF(machine->child),
                         context->site, NULL, &error))
        return error ? fail_for_good(
                           machine, error_word(error),
                           arena_join(context->arena, "the run condition: ", error->message))
                     : after_false_condition(machine);
    machine->step = STEP_CHECKED;
    return STATE_SENDING;
}

static State send_stored_values(struct machine *machine)
{
    const Parent *parent = machine->context.parent;
    if (!parent)
        return fail_for_good(machine, reason_code(REASON_NO_VALUES),
                             "the parent's stored values are missing or damaged");
    return send_values(machine, VALUES_OF(parent));
}

bool machine_may_retry_at(const struct machine *machine, const Series *series, int64_t time_ms)
{
    int64_t late_ms = time_ms - machine->occurrence->slot->target_ms;
    return (!series->target || time_ms < series->target->target_ms) &&
           (series->feed->schedule->missed != MISSED_SKIP ||
            late_ms <= machine->circumstances.grace_ms);
}

static bool is_allowed(const struct machine *machine)
{
    const Series *series = machine->context.series;
    const Occurrence *occurrence = machine->occurrence;
    return occurrence_may_be_sent(series, occurrence) &&
           (!occurrence_is_auto_retry(occurrence) || occurrence->tries ||
            machine_may_retry_at(machine, series, machine->context.now_ms));
}

static bool is_dropped(const struct machine *machine)
{
    return !is_allowed(machine) &&
           !occurrence_has_begun(machine->context.series, machine->occurrence);
}

/* Goes on to a request, unless an action, the tries or the missed-run policy forbid one. */
static State try_to_send(struct machine *machine)
{
    const Occurrence *occurrence = machine->occurrence;
    if (is_dropped(machine))
        return STATE_DROPPED;
    if (!is_allowed(machine) || occurrence->tries >= ATTEMPT_MAX_TRIES)
        return give_up(machine);
    /* However late it is, a try whose answer was lost is made again, to learn what came of it. */
    if (policy_skips(machine) && !(occurrence->tries && occurrence->possibly_sent)) {
        bool probe_may_have_made_it = occurrence->possibly_sent && occurrence->reason[0];
        return probe_may_have_made_it
                   ? give_up(machine)
                   : resolve(machine, OUTCOME_SKIPPED_MISSED, reason_code(REASON_MISSED));
    }
    return machine->circumstances.can_look_up ? STATE_READING_PARENT : send_stored_values(machine);
}

/* A worker that died, or a Redis that lost data, may have hidden a request. */
static void allow_for_lost_requests(struct machine *machine)
{
    const struct circumstances *known = &machine->circumstances;
    const Series *series = machine->context.series;
    Occurrence *occurrence = machine->occurrence;
    bool would_have_skipped = policy_skips(machine) &&
                              known->lost_claim_ms - occurrence->slot->target_ms > known->grace_ms;
    /* An action that lowered the limit under that claim would have used up the slot. */
    bool had_no_place =
        occurrence_is_current(series, occurrence) && !series_has_room_for(series, occurrence);
    if (known->lost_claim_ms && !would_have_skipped && !had_no_place)
        occurrence_doubt(occurrence, 1);
    else if (occurrence_may_be_forgotten(&machine->context, occurrence))
        occurrence_doubt(occurrence, 0);
    if (!occurrence->first_try_ms)
        occurrence->first_try_ms = machine->context.now_ms;
}

/* It is recorded under the attempt's id again, so that readers count it once. */
static State recall_success(struct machine *machine, const Attempt *success)
{
    Occurrence *occurrence = machine->occurrence;
    occurrence->attempts = attempt_earlier_count(success);
    occurrence->tries = success->tries;
    occurrence->started_ms = success->started_ms;
    return succeed(
        machine, &(struct answer){.reason = success->reason, .child_entry = success->child_entry});
}

void machine_update_series(const struct machine *machine, struct series_context *context)
{
    series_follow(context);
    if (machine->circumstances.has_newest_tz)
        series_correct(context);
    series_stop_without_room(context);
}

/* A rebuild can tell that a slot may have been sent, but not a run that a person asked for, unless
 * Kafka has the record of that request. The request was committed before the first claim. */
static bool awaits_publishing(struct machine *machine)
{
    Occurrence *occurrence = machine->occurrence;
    int64_t since_ms = machine->circumstances.unpublished_since_ms;
    if (!occurrence_is_by_hand(occurrence) || occurrence->tries || !since_ms)
        return false;
    if (!occurrence->claimed_ms || occurrence->claimed_ms > machine->context.now_ms)
        occurrence->claimed_ms = machine->context.now_ms;
    return since_ms <= occurrence->claimed_ms;
}

static State after_claim(struct machine *machine)
{
    struct series_context *context = &machine->context;
    machine_update_series(machine, context);
    /* The claim may have been made just before a hold. */
    if (context->changed || !site_is_open(context->site, context->now_ms))
        return STATE_CLAIMED;
    Occurrence *occurrence = machine->occurrence = series_due_occurrence(context);
    if (!occurrence)
        return STATE_CLAIMED;

    machine->is_probe = site_is_down(context->site);
    machine->step = STEP_CLAIMED;
    machine->child_entry = "";
    allow_for_lost_requests(machine);
    if (machine->circumstances.forgotten_success)
        return recall_success(machine, machine->circumstances.forgotten_success);
    if (awaits_publishing(machine))
        return wait_until(machine, context->now_ms + PUBLISHING_POLL_MS);
    if (!occurrence->tries || !occurrence->started_ms)
        occurrence->started_ms = context->now_ms;
    return must_look_up(machine) && !is_dropped(machine) ? STATE_LOOKING_UP : try_to_send(machine);
}

/* Notes an answer that went wrong. True if the site is to blame, so that it costs no try. */
static bool blames_site(struct machine *machine, const struct answer *answer)
{
    Occurrence *occurrence = machine->occurrence;
    const Health *health = machine->context.site->health;
    occurrence->reason = (char *)answer->reason;
    occurrence->detail = (char *)answer->detail;
    occurrence->possibly_sent |= answer->possibly_sent;
    if (answer->class != ANSWER_SITE_DOWN)
        return answer->class == ANSWER_ERROR && machine->is_probe;
    if (answer->site_wide)
        return true;

    /* The site has answered others since this series drew "down", so the trouble is its own. */
    if (occurrence->down_ms && health && health->recovered_ms >= occurrence->down_ms &&
        !machine->is_probe) {
        machine->heard.class = ANSWER_ERROR;
        return false;
    }
    if (!occurrence->down_ms)
        occurrence->down_ms = machine->context.now_ms;
    return true;
}

static State after_failed_try(struct machine *machine, const struct answer *answer)
{
    Occurrence *occurrence = machine->occurrence;
    if (blames_site(machine, answer))
        return occurrence_state(occurrence);
    occurrence->tries++;
    if (machine->state == STATE_SENDING)
        machine->step = STEP_SUBMITTED;
    if (answer->class == ANSWER_REFUSAL)
        return fail_for_good(machine, answer->reason, answer->detail);
    if (must_look_up(machine) || (answer->on_old_connection && occurrence->tries == 1))
        return wait_until(machine, machine->context.now_ms);
    return occurrence->tries < ATTEMPT_MAX_TRIES ? back_off(machine) : give_up(machine);
}

static State send_as_new(struct machine *machine)
{
    machine->occurrence->possibly_sent = false;
    machine->occurrence->absent_ms = 0;
    return try_to_send(machine);
}

/* The site may still be saving the child that this search did not find. Returns when that is over,
 * or 0 if it is. */
static int64_t settling_until_ms(struct machine *machine)
{
    Occurrence *occurrence = machine->occurrence;
    if (!occurrence->absent_ms)
        occurrence->absent_ms = machine->context.now_ms;
    int64_t settled_ms = occurrence->absent_ms + machine->circumstances.settle_ms;
    return machine->context.now_ms < settled_ms ? settled_ms : 0;
}

static State after_absent_child(struct machine *machine, const struct answer *answer)
{
    int64_t until_ms = answer->is_settled ? 0 : settling_until_ms(machine);
    return until_ms ? wait_until(machine, until_ms) : send_as_new(machine);
}

static State after_unfit_child(struct machine *machine, const struct answer *answer)
{
    Occurrence *occurrence = machine->occurrence;
    /* It may be an earlier attempt's child, which says nothing of this attempt's request. */
    int64_t until_ms = occurrence->attempts ? settling_until_ms(machine) : 0;
    if (until_ms)
        return wait_until(machine, until_ms);
    machine->step = STEP_SUBMITTED;
    occurrence->possibly_sent = false;
    occurrence->absent_ms = 0;
    return fail_for_good(machine, answer->reason, answer->detail);
}

static State after_failed_look_up(struct machine *machine, const struct answer *answer)
{
    Occurrence *occurrence = machine->occurrence;
    bool cannot_tell = answer->class == ANSWER_REFUSAL;
    if (blames_site(machine, answer))
        return occurrence_state(occurrence);
    /* The person who retries it has looked for the child. */
    if (cannot_tell && occurrence->trigger == TRIGGER_RETRY && !occurrence->tries)
        return send_as_new(machine);
    if (cannot_tell || ++occurrence->tries >= 2 * ATTEMPT_MAX_TRIES)
        return fail_for_good(machine, reason_code(REASON_UNKNOWN), answer->detail);
    return back_off(machine);
}

static State after_look_up(struct machine *machine, const struct answer *answer)
{
    Occurrence *occurrence = machine->occurrence;
    switch (answer->class) {
    case ANSWER_SUCCESS:
        occurrence->tries = MAX(occurrence->tries, 1); /* the request that made the child */
        return succeed(machine, answer);
    case ANSWER_UNFIT:
        return after_unfit_child(machine, answer);
    case ANSWER_ABSENT:
        return after_absent_child(machine, answer);
    default:
        return after_failed_look_up(machine, answer);
    }
}

static State after_parent(struct machine *machine, const struct answer *answer)
{
    bool is_snapshot = machine->context.series->feed->snapshot;
    if (answer->class == ANSWER_ABSENT)
        return STATE_PARENT_GONE;
    if (is_snapshot && (answer->class == ANSWER_SUCCESS || answer->class == ANSWER_REFUSAL))
        return send_stored_values(machine);
    if (answer->class == ANSWER_SUCCESS)
        return send_values(machine, (struct values){answer->values, answer->n_values});
    return after_failed_try(machine, answer);
}

static State after_send(struct machine *machine, const struct answer *answer)
{
    if (answer->class == ANSWER_LATER)
        return postpone(machine, answer);
    if (answer->class != ANSWER_SUCCESS)
        return after_failed_try(machine, answer);
    machine->occurrence->tries++;
    return succeed(machine, answer);
}

enum sink_request_kind machine_step(struct machine *machine, const struct answer *answer)
{
    /* The outcome stands, whatever became of its note. */
    if (machine->state == STATE_RESOLVED)
        return SINK_NOTHING;
    if (answer) {
        /* A connection that died while it was idle says nothing of the site. */
        machine->has_heard = !answer->on_old_connection;
        machine->heard = *answer;
    }
    if (!answer)
        machine->state = after_claim(machine);
    else if (machine->state == STATE_LOOKING_UP)
        machine->state = after_look_up(machine, answer);
    else if (machine->state == STATE_READING_PARENT)
        machine->state = after_parent(machine, answer);
    else
        machine->state = after_send(machine, answer);

    switch (machine->state) {
    case STATE_LOOKING_UP:
        return SINK_FIND_CHILD;
    case STATE_READING_PARENT:
        return SINK_READ_PARENT;
    case STATE_SENDING:
        return SINK_SEND;
    case STATE_RESOLVED:
        /* Notes go out under the lease, so that they count toward the site's limits. */
        return machine->circumstances.can_look_up ? SINK_NOTE : SINK_NOTHING;
    default:
        return SINK_NOTHING;
    }
}
