#include "scheduler/series/machine.h"

#include "scheduler/series/child.h"
#include "scheduler/series/health.h"

/* Each function that returns a state is a transition, and may go on through several. */
typedef enum occurrence_state State;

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
    return resolve(machine, OUTCOME_SUCCESS, "");
}

/* No try is left, or an action forbids one. */
static State give_up(struct machine *machine)
{
    const Occurrence *occurrence = machine->occurrence;
    machine->step = STEP_SUBMITTED;
    machine->may_sweep = occurrence->reason[0] != '\0';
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

/* Only downtime counts: the workers', the site's, or that of the event that started the series. */
static bool is_missed(const struct machine *machine)
{
    const struct circumstances *known = &machine->circumstances;
    const struct series_context *context = &machine->context;
    const Site *site = context->site;
    int64_t before_ms = MAX(known->missed_before_ms, site->missed_before_ms);
    before_ms = MAX(before_ms, context->series->started_ms - known->grace_ms);
    if (site_is_down(site) && context->now_ms - site->health->down_ms > known->grace_ms)
        before_ms = context->now_ms - known->grace_ms;
    return machine->occurrence->slot->target_ms < before_ms;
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

static bool condition_forbids(const struct machine *machine)
{
    const Occurrence *occurrence = machine->occurrence;
    bool passed_before = occurrence->tries && occurrence->possibly_sent && occurrence->reason[0];
    return !occurrence_is_by_hand(occurrence) && !passed_before &&
           !condition_holds(machine->context.series->feed->run_condition,
                            (struct values){machine->child->values, machine->child->n_values});
}

static State send_values(struct machine *machine, struct values values)
{
    const struct series_context *context = &machine->context;
    g_autoptr(GError) error = NULL;
    machine->child = child_prepare(context->arena, &context->name, context->series,
                                   machine->occurrence, values, &error);
    if (!machine->child)
        return fail_for_good(machine, error_word(error),
                             arena_strdup(context->arena, error->message));
    machine->step = STEP_PREPARED;
    if (condition_forbids(machine))
        return resolve(machine, OUTCOME_SKIPPED_CONDITION, reason_code(REASON_CONDITION));
    machine->step = STEP_CHECKED;
    return STATE_SENDING;
}

static State send_stored_values(struct machine *machine)
{
    const Parent *parent = machine->context.parent;
    if (!parent)
        return fail_for_good(machine, reason_code(REASON_NO_VALUES),
                             "the parent's stored values are missing or damaged");
    return send_values(machine, (struct values){parent->values, parent->n_values});
}

/* Goes on to a request, unless an action, the tries or the missed-run policy forbid one. */
static State try_to_send(struct machine *machine)
{
    const Occurrence *occurrence = machine->occurrence;
    bool may_send = occurrence_may_be_sent(machine->context.series, occurrence);
    bool skips = policy_skips(machine) && !(occurrence->tries && occurrence->possibly_sent);

    if (!occurrence->tries && (!may_send || (skips && occurrence->trigger == TRIGGER_SWEEP)))
        return STATE_DROPPED;
    if (!may_send || occurrence->tries >= ATTEMPT_MAX_TRIES)
        return give_up(machine);
    if (skips)
        return resolve(machine, OUTCOME_SKIPPED_MISSED, reason_code(REASON_MISSED));
    return machine->circumstances.can_look_up ? STATE_READING_PARENT : send_stored_values(machine);
}

/* Whether a request for it may have gone out in the moments that Redis then lost. A sweep that was
 * lost with them comes again hours later. */
static bool may_be_forgotten(const Occurrence *occurrence, int64_t doubt_ms)
{
    bool is_new_sweep = occurrence->trigger == TRIGGER_SWEEP && !occurrence->tries;
    return (is_new_sweep ? occurrence->first_try_ms : occurrence->next_try_ms) <= doubt_ms &&
           occurrence->absent_ms <= doubt_ms && doubt_ms;
}

/* A worker that died, or a Redis that lost data, may have hidden a request. */
static void allow_for_lost_requests(struct machine *machine)
{
    const struct circumstances *known = &machine->circumstances;
    Occurrence *occurrence = machine->occurrence;
    int64_t now_ms = machine->context.now_ms;
    bool would_have_skipped = policy_skips(machine) &&
                              known->lost_claim_ms - occurrence->slot->target_ms > known->grace_ms;
    bool forgotten = may_be_forgotten(occurrence, known->doubt_ms);
    if (known->lost_claim_ms && !would_have_skipped)
        occurrence_doubt(occurrence, 1);
    else if (forgotten && known->can_look_up)
        occurrence_doubt(occurrence, 0);

    /* A forgotten request's child is older than this try, and must still be known as a child. */
    if (!occurrence->first_try_ms)
        occurrence->first_try_ms = forgotten ? occurrence->due_ms : now_ms;
}

static State after_claim(struct machine *machine)
{
    struct series_context *context = &machine->context;
    series_follow(context);
    if (machine->circumstances.has_newest_tz)
        series_correct(context);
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
    if (!occurrence->tries || !occurrence->started_ms)
        occurrence->started_ms = context->now_ms;
    return must_look_up(machine) ? STATE_LOOKING_UP : try_to_send(machine);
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
    if (must_look_up(machine))
        return wait_until(machine, machine->context.now_ms);
    return occurrence->tries < ATTEMPT_MAX_TRIES ? back_off(machine) : give_up(machine);
}

static State send_as_new(struct machine *machine)
{
    machine->occurrence->possibly_sent = false;
    machine->occurrence->absent_ms = 0;
    return try_to_send(machine);
}

static State after_absent_child(struct machine *machine)
{
    Occurrence *occurrence = machine->occurrence;
    if (!occurrence->absent_ms)
        occurrence->absent_ms = machine->context.now_ms;
    /* The site may still be saving the child that this search did not find. */
    int64_t settled_ms = occurrence->absent_ms + machine->circumstances.settle_ms;
    return machine->context.now_ms < settled_ms ? wait_until(machine, settled_ms)
                                                : send_as_new(machine);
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
        machine->step = STEP_SUBMITTED;
        occurrence->possibly_sent = false;
        return fail_for_good(machine, answer->reason, answer->detail);
    case ANSWER_ABSENT:
        return after_absent_child(machine);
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
        machine->has_heard = true;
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
