#include "scheduler/worker/flight.h"

#include "runtime/metrics.h"
#include "scheduler/series/child.h"

#include <string.h>

static void request_done(struct sink_request *request);

static void land(struct flight *flight)
{
    flight->airfield->landed(flight);
}

static void read_clock(struct flight *flight)
{
    int64_t now_ms = store_now_ms(flight->airfield->store, flight->shard);
    flight->context.now_ms = MAX(flight->context.now_ms, now_ms);
}

/* For requests that need to know whose child it is, but not its values. */
static const Submission *bare_submission(struct flight *flight)
{
    const struct series_context *context = &flight->context;
    Series series = *context->series;
    Feed feed = *series.feed;
    feed.n_overrides = 0;
    series.feed = &feed;
    struct values values = {0};
    return child_prepare(flight->arena, &context->name, &series, flight->effort.occurrence, values,
                         NULL);
}

static void run_request(struct flight *flight, enum sink_request_kind kind)
{
    struct sink_request *request = &flight->request;
    read_clock(flight);
    /* Another worker may have the series by now. */
    if (flight->lease.end_ms <= flight->context.now_ms) {
        if (flight->effort.resolution == RESOLUTION_OPEN)
            flight->cargo = CARGO_NOTHING;
        land(flight);
        return;
    }
    request->kind = kind;
    request->arena = flight->arena;
    request->site = flight->context.site;
    request->now_ms = flight->context.now_ms;
    request->done = request_done;
    request->owner = flight;
    if (!request->submission)
        request->submission = bare_submission(flight);
    flight->request_started_us = g_get_monotonic_time();
    sinks_start(flight->airfield->sinks, request);
}

/* The effort is resolved. Notes go out under the lease, so that they count toward the limits. */
static void conclude(struct flight *flight)
{
    const struct effort *effort = &flight->effort;
    if (effort->resolution != RESOLUTION_OUTCOME || !sinks_can(flight->context.site, SINK_NOTE)) {
        land(flight);
        return;
    }
    Attempt *attempt = ARENA_NEW(flight->arena, Attempt, ATTEMPT__INIT);
    attempt->outcome = effort->outcome;
    attempt->trigger = effort->occurrence->trigger;
    attempt->reason = effort->occurrence->reason;
    attempt->child_entry = (char *)effort->child_entry;
    flight->request.attempt = attempt;
    flight->request.detail = effort->outcome == OUTCOME_FAILURE ? effort->occurrence->detail : "";
    run_request(flight, SINK_NOTE);
}

static void send_child(struct flight *flight, struct values values)
{
    struct effort *effort = &flight->effort;
    const struct series_context *context = &flight->context;
    g_autoptr(GError) error = NULL;
    const Submission *child = child_prepare(flight->arena, &context->name, context->series,
                                            effort->occurrence, values, &error);
    if (!child) {
        effort_fail(effort, error_word(error), arena_strdup(flight->arena, error->message));
        conclude(flight);
        return;
    }
    flight->request.submission = child;
    effort->step = STEP_PREPARED;
    if (effort_is_conditional(effort) &&
        !condition_holds(context->series->feed->run_condition,
                         (struct values){child->values, child->n_values})) {
        effort_condition_failed(effort);
        conclude(flight);
        return;
    }
    effort->step = STEP_CHECKED;
    run_request(flight, SINK_SEND);
}

static void send_stored_values(struct flight *flight)
{
    const Parent *parent = flight->context.parent;
    if (parent) {
        send_child(flight, (struct values){parent->values, parent->n_values});
        return;
    }
    effort_fail(&flight->effort, "no_values", "the parent's stored values are missing or damaged");
    conclude(flight);
}

static void admit(struct flight *flight)
{
    if (flight->effort.resolution == RESOLUTION_OPEN)
        effort_admit(&flight->effort, &flight->context);
    if (flight->effort.resolution != RESOLUTION_OPEN)
        conclude(flight);
    else if (sinks_can(flight->context.site, SINK_READ_PARENT))
        run_request(flight, SINK_READ_PARENT);
    else
        send_stored_values(flight);
}

static struct setback setback_of(const struct answer *answer)
{
    /* A rate limit, a wait that the site names, or no answer at all is never one series' fault. */
    bool site_wide = answer->retry_after_ms || !g_str_has_prefix(answer->reason, "http_") ||
                     strcmp(answer->reason, "http_429") == 0;
    enum heard heard = HEARD_ANSWER;
    if (answer->class == ANSWER_SITE_DOWN)
        heard = site_wide ? HEARD_SITE_DOWN : HEARD_DOWN;
    else if (answer->class == ANSWER_ERROR)
        heard = HEARD_ERROR;
    return (struct setback){heard, answer->possibly_sent, answer->reason, answer->detail,
                            answer->retry_after_ms};
}

static void after_look_up(struct flight *flight, const struct answer *answer)
{
    struct effort *effort = &flight->effort;
    if (answer->class == ANSWER_SUCCESS && !answer->reason[0])
        effort_succeeded(effort, answer->child_entry);
    else if (answer->class == ANSWER_SUCCESS)
        effort_child_unfit(effort, answer->reason, answer->detail);
    else if (answer->class == ANSWER_ABSENT)
        effort_child_absent(effort, &flight->context);
    else
        effort_look_up_failed(effort, &flight->context, setback_of(answer));
    admit(flight);
}

static void after_parent(struct flight *flight, const struct answer *answer)
{
    bool is_snapshot = flight->context.series->feed->snapshot;
    if (answer->class == ANSWER_ABSENT) {
        flight->cargo = CARGO_PARENT_GONE;
        land(flight);
    } else if (is_snapshot &&
               (answer->class == ANSWER_SUCCESS || answer->class == ANSWER_REFUSAL)) {
        send_stored_values(flight);
    } else if (answer->class == ANSWER_SUCCESS) {
        flight->effort.heard = HEARD_ANSWER;
        send_child(flight, (struct values){answer->values, answer->n_values});
    } else {
        effort_set_back(&flight->effort, &flight->context, setback_of(answer));
        conclude(flight);
    }
}

static void after_send(struct flight *flight, const struct answer *answer)
{
    metrics_observe(HISTOGRAM_REQUEST, g_get_monotonic_time() - flight->request_started_us);
    if (answer->class == ANSWER_SUCCESS)
        effort_succeeded(&flight->effort, answer->child_entry);
    else
        effort_set_back(&flight->effort, &flight->context, setback_of(answer));
    conclude(flight);
}

static void request_done(struct sink_request *request)
{
    struct flight *flight = request->owner;
    struct answer answer = request->answer;
    read_clock(flight);
    if (request->kind == SINK_FIND_CHILD)
        after_look_up(flight, &answer);
    else if (request->kind == SINK_READ_PARENT)
        after_parent(flight, &answer);
    else if (request->kind == SINK_SEND)
        after_send(flight, &answer);
    else
        land(flight);
}

void flight_start(struct flight *flight)
{
    if (flight->cargo != CARGO_EFFORT)
        land(flight);
    else if (effort_must_look_up(&flight->effort))
        run_request(flight, SINK_FIND_CHILD);
    else
        admit(flight);
}
