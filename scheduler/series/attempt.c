#include "scheduler/series/attempt.h"

#include "scheduler/series/health.h"
#include "scheduler/series/steps.h"

static void resolve(struct effort *effort, Outcome outcome, const char *reason)
{
    effort->resolution = RESOLUTION_OUTCOME;
    effort->outcome = outcome;
    effort->occurrence->reason = (char *)reason;
}

static void postpone(struct effort *effort, int64_t next_try_ms)
{
    effort->resolution = RESOLUTION_LATER;
    effort->occurrence->next_try_ms = next_try_ms;
}

/* Only downtime counts: the workers', the site's, or that of the event that started the series. */
static bool is_missed(const struct effort *effort, const struct series_context *context)
{
    const struct circumstances *known = &effort->circumstances;
    const Site *site = context->site;
    int64_t before_ms = MAX(known->missed_before_ms, site->missed_before_ms);
    before_ms = MAX(before_ms, context->series->started_ms - known->grace_ms);
    if (site_is_down(site) && context->now_ms - site->health->down_ms > known->grace_ms)
        before_ms = context->now_ms - known->grace_ms;
    return effort->occurrence->slot->target_ms < before_ms;
}

static bool policy_skips(const struct effort *effort, const struct series_context *context)
{
    Trigger trigger = effort->occurrence->trigger;
    return (trigger == TRIGGER_SCHEDULE || trigger == TRIGGER_SWEEP) &&
           context->series->feed->schedule->missed == MISSED_SKIP && is_missed(effort, context);
}

static void doubt(Occurrence *occurrence)
{
    occurrence->possibly_sent = true;
    occurrence->absent_ms = 0;
    if (!occurrence->first_try_ms)
        occurrence->first_try_ms = occurrence->due_ms;
}

/* A lost request counts as the first try, so that it is seen through and recorded. */
static void doubt_lost_request(Occurrence *occurrence)
{
    doubt(occurrence);
    occurrence->tries = MAX(occurrence->tries, 1);
}

/* Whether a request for it may have gone out in the moments that Redis then lost. A sweep that was
 * lost with them comes again hours later. */
static bool may_be_forgotten(const Occurrence *occurrence, int64_t doubt_ms)
{
    bool is_new_sweep = occurrence->trigger == TRIGGER_SWEEP && !occurrence->tries;
    return (is_new_sweep ? occurrence->first_try_ms : occurrence->next_try_ms) <= doubt_ms &&
           occurrence->absent_ms <= doubt_ms && doubt_ms;
}

static Occurrence *due_occurrence(const struct series_context *context)
{
    const Series *series = context->series;
    if (series_due_ms(series) > context->now_ms)
        return NULL;
    if (series->pending)
        return ARENA_COPY(context->arena, series->pending);
    return series->target ? step_occurrence(context, series->target, TRIGGER_SCHEDULE) : NULL;
}

void series_doubt(struct series_context *context)
{
    Occurrence *occurrence = due_occurrence(context);
    if (!occurrence)
        return;
    doubt_lost_request(occurrence);
    context->series->pending = occurrence;
    context->changed = true;
}

bool effort_begin(struct effort *effort, struct series_context *context,
                  struct circumstances circumstances)
{
    Occurrence *occurrence = due_occurrence(context);
    if (!occurrence)
        return false;
    *effort = (struct effort){occurrence, circumstances, .step = STEP_CLAIMED, .child_entry = ""};

    int64_t lost_ms = circumstances.lost_claim_ms;
    bool would_have_skipped = policy_skips(effort, context) &&
                              lost_ms - occurrence->slot->target_ms > circumstances.grace_ms;
    bool forgotten = may_be_forgotten(occurrence, circumstances.doubt_ms);
    if (lost_ms && !would_have_skipped)
        doubt_lost_request(occurrence);
    else if (forgotten && circumstances.can_look_up)
        doubt(occurrence);

    if (!occurrence->tries || !occurrence->started_ms)
        occurrence->started_ms = context->now_ms;
    /* A forgotten request's child is older than this try, and must still be known as a child. */
    if (!occurrence->first_try_ms)
        occurrence->first_try_ms = forgotten ? occurrence->due_ms : context->now_ms;
    return true;
}

bool effort_must_look_up(const struct effort *effort)
{
    return effort->circumstances.can_look_up && effort->occurrence->possibly_sent;
}

void effort_child_absent(struct effort *effort, const struct series_context *context)
{
    Occurrence *occurrence = effort->occurrence;
    effort->heard = HEARD_ANSWER;
    if (!occurrence->absent_ms)
        occurrence->absent_ms = context->now_ms;
    /* The site may still be saving the child that this search did not find. */
    int64_t settled_ms = occurrence->absent_ms + effort->circumstances.settle_ms;
    if (context->now_ms < settled_ms) {
        postpone(effort, settled_ms);
        return;
    }
    occurrence->possibly_sent = false;
    occurrence->absent_ms = 0;
}

void effort_child_unfit(struct effort *effort, const char *reason, const char *detail)
{
    effort->heard = HEARD_ANSWER;
    effort->step = STEP_SUBMITTED;
    effort->occurrence->possibly_sent = false;
    effort_fail(effort, reason, detail);
}

/* Takes note of a setback. True if it is the site's, and so counts against no series. */
static bool blames_site(struct effort *effort, const struct series_context *context,
                        struct setback setback)
{
    Occurrence *occurrence = effort->occurrence;
    const Health *health = context->site->health;
    bool others_were_answered =
        occurrence->down_ms && health && health->recovered_ms >= occurrence->down_ms;
    bool is_probe = effort->circumstances.is_probe;

    occurrence->reason = (char *)setback.reason;
    occurrence->detail = (char *)setback.detail;
    occurrence->possibly_sent |= setback.possibly_sent;
    effort->retry_after_ms = setback.retry_after_ms;
    effort->heard = setback.heard;
    if (setback.heard == HEARD_DOWN && others_were_answered && !is_probe)
        effort->heard = HEARD_ERROR;
    if (effort->heard == HEARD_ANSWER || (effort->heard == HEARD_ERROR && !is_probe))
        return false;

    if (setback.heard == HEARD_DOWN && !occurrence->down_ms)
        occurrence->down_ms = context->now_ms;
    postpone(effort, occurrence->next_try_ms);
    return true;
}

static void back_off(struct effort *effort, const struct series_context *context)
{
    unsigned doublings = 2 * MIN(effort->occurrence->tries - 1, ATTEMPT_MAX_TRIES);
    postpone(effort, context->now_ms + (effort->circumstances.backoff_ms << doublings));
}

void effort_look_up_failed(struct effort *effort, const struct series_context *context,
                           struct setback setback)
{
    Occurrence *occurrence = effort->occurrence;
    if (blames_site(effort, context, setback))
        return;
    if (setback.heard == HEARD_ANSWER && occurrence->trigger == TRIGGER_RETRY && !occurrence->tries)
        occurrence->possibly_sent = false; /* the person who retries it has looked */
    else if (setback.heard == HEARD_ANSWER || ++occurrence->tries >= 2 * ATTEMPT_MAX_TRIES)
        effort_fail(effort, "unknown", setback.detail);
    else
        back_off(effort, context);
}

static void give_up(struct effort *effort)
{
    const Occurrence *occurrence = effort->occurrence;
    const char *unanswered = occurrence->possibly_sent ? "unknown" : "interrupted";
    effort->step = STEP_SUBMITTED;
    effort->may_sweep = occurrence->reason[0] != '\0';
    resolve(effort, OUTCOME_FAILURE, occurrence->reason[0] ? occurrence->reason : unanswered);
}

void effort_admit(struct effort *effort, const struct series_context *context)
{
    const Occurrence *occurrence = effort->occurrence;
    bool may_send = step_may_send(context->series, occurrence);
    bool skips = policy_skips(effort, context) && !(occurrence->tries && occurrence->possibly_sent);

    if (!occurrence->tries && (!may_send || (skips && occurrence->trigger == TRIGGER_SWEEP)))
        effort->resolution = RESOLUTION_DROPPED;
    else if (!may_send || occurrence->tries >= ATTEMPT_MAX_TRIES)
        give_up(effort);
    else if (skips)
        resolve(effort, OUTCOME_SKIPPED_MISSED, "missed");
}

bool effort_is_conditional(const struct effort *effort)
{
    const Occurrence *occurrence = effort->occurrence;
    bool passed_before = occurrence->tries && occurrence->possibly_sent && occurrence->reason[0];
    return occurrence->trigger != TRIGGER_RUN && occurrence->trigger != TRIGGER_RETRY &&
           !passed_before;
}

void effort_condition_failed(struct effort *effort)
{
    resolve(effort, OUTCOME_SKIPPED_CONDITION, "condition");
}

void effort_succeeded(struct effort *effort, const char *child_entry)
{
    /* A child that a look-up found took no further try. */
    if (effort->step == STEP_CHECKED || !effort->occurrence->tries)
        effort->occurrence->tries++;
    effort->step = STEP_SUBMITTED;
    effort->heard = HEARD_ANSWER;
    effort->child_entry = child_entry;
    resolve(effort, OUTCOME_SUCCESS, "");
}

void effort_set_back(struct effort *effort, const struct series_context *context,
                     struct setback setback)
{
    Occurrence *occurrence = effort->occurrence;
    if (blames_site(effort, context, setback))
        return;
    occurrence->tries++;
    if (effort->step == STEP_CHECKED)
        effort->step = STEP_SUBMITTED;
    if (setback.heard == HEARD_ANSWER)
        effort_fail(effort, setback.reason, setback.detail);
    else if (effort_must_look_up(effort))
        postpone(effort, context->now_ms);
    else if (occurrence->tries < ATTEMPT_MAX_TRIES)
        back_off(effort, context);
    else
        give_up(effort);
}

void effort_fail(struct effort *effort, const char *reason, const char *detail)
{
    effort->occurrence->detail = (char *)detail;
    resolve(effort, OUTCOME_FAILURE, reason);
}
