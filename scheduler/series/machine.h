/* The state machine of an occurrence, which docs/architecture.md draws. Pure: it says what to ask
 * of the destination next, and a worker or the simulation does that and brings the answer. */
#pragma once

#include "proto/answer.h"
#include "proto/submission.pb-c.h"
#include "scheduler/series/series.h"

enum { ATTEMPT_MAX_TRIES = 3 };

/* What the worker knows besides the records. */
struct circumstances {
    int64_t grace_ms;
    int64_t backoff_ms;
    int64_t settle_ms;
    const int64_t *retry_waits_ms; /* before each automatic retry; ends with 0 */
    int64_t publishing_ms;        /* by then Kafka has what was committed, or claims have stopped */
    int64_t unpublished_since_ms; /* Kafka has all commits before then; 0 if it has every one */
    int64_t missed_before_ms;     /* the workers were down for more than the grace since then */

    /* The due occurrence's success, if it was published and Redis has then lost it. */
    const Attempt *forgotten_success;
    int64_t lost_claim_ms; /* when a worker that never reported had claimed it, or 0 */
    bool has_newest_tz;    /* only then may this worker correct a target */
    /* The destination drops no repeats. It can find a child, give the parent, and take notes. */
    bool can_look_up;
};

/* The work of one claim. Set `context` and `circumstances`, and leave the rest 0. */
struct machine {
    struct series_context context; /* as of the claim; the caller keeps `now_ms` up to date */
    struct circumstances circumstances;

    enum occurrence_state state;
    Occurrence *occurrence;
    bool is_probe;
    const Submission *child; /* once it is prepared */
    Step step;

    bool has_heard;
    struct answer heard; /* the last answer, as far as it says something of the site */

    /* Once it is resolved. */
    Outcome outcome;
    const char *child_entry;
    bool may_retry; /* it failed by errors, which may pass */
};

/* Takes what happened: NULL after the claim, and then the answer to each request that it asked
 * for. Returns the next request. After SINK_NOTHING, the caller commits with machine_record. */
enum sink_request_kind machine_step(struct machine *machine, const struct answer *answer);

/* Catches up with the changes that a job has yet to bring, before anything is sent. */
void machine_update_series(const struct machine *machine, struct series_context *context);

/* Automatic retries end at the series' next slot, and under the policy `skip` with the grace. */
bool machine_may_retry_at(const struct machine *machine, const Series *series, int64_t time_ms);

/* Whether it has worked on an occurrence. If not, machine_record needs the form and the parent. */
bool machine_has_result(const struct machine *machine);

/* Writes the result to the series and its site as they stand now, which an action may have changed
 * since the claim. Returns whether the site's record changed. */
bool machine_record(const struct machine *machine, struct series_context *context, Site *site);
