/* An attempt's rules: what a claimed series is due for, and what each answer makes of it. */
#pragma once

#include "scheduler/series/series.h"

enum { ATTEMPT_MAX_TRIES = 3 };

/* What the worker knows besides the record. */
struct circumstances {
    int64_t grace_ms;
    int64_t backoff_ms;
    int64_t settle_ms;
    int64_t missed_before_ms; /* the workers were down for more than the grace since then */
    int64_t doubt_ms;         /* Redis may have forgotten requests that were made until then */
    int64_t lost_claim_ms;    /* when a worker that never reported had claimed it, or 0 */
    bool can_look_up;         /* the destination drops no repeats, but can be asked for a child */
    bool is_probe;
};

/* What was heard from the destination. */
enum heard {
    HEARD_NOTHING,
    HEARD_ANSWER,
    HEARD_ERROR,
    HEARD_DOWN,      /* "site down", though perhaps for this series alone */
    HEARD_SITE_DOWN, /* an answer that speaks for the whole site */
};

enum resolution {
    RESOLUTION_OPEN,    /* go on */
    RESOLUTION_LATER,   /* the occurrence waits for its next try */
    RESOLUTION_DROPPED, /* an action took it away before anything was sent */
    RESOLUTION_OUTCOME,
};

/* One claim's work on one occurrence. Each function below takes it a step further. */
struct effort {
    Occurrence *occurrence;
    struct circumstances circumstances;
    enum resolution resolution;
    Outcome outcome;
    Step step;
    const char *child_entry;
    bool may_sweep;

    enum heard heard;
    int64_t retry_after_ms;
};

/* A request that went wrong. */
struct setback {
    enum heard heard; /* HEARD_ANSWER for a refusal */
    bool possibly_sent;
    const char *reason;
    const char *detail;
    int64_t retry_after_ms;
};

/* False if nothing is due. */
bool effort_begin(struct effort *effort, struct series_context *context,
                  struct circumstances circumstances);

/* Whether the destination must first be asked for the child, and the answers to that. */
bool effort_must_look_up(const struct effort *effort);
void effort_child_absent(struct effort *effort, const struct series_context *context);
void effort_child_unfit(struct effort *effort, const char *reason, const char *detail); /* spam */
void effort_look_up_failed(struct effort *effort, const struct series_context *context,
                           struct setback setback);

/* Resolves it if an action, the tries or the missed-run policy forbid a request. */
void effort_admit(struct effort *effort, const struct series_context *context);

/* Whether the run condition has a say. */
bool effort_is_conditional(const struct effort *effort);
void effort_condition_failed(struct effort *effort);

void effort_succeeded(struct effort *effort, const char *child_entry);
void effort_set_back(struct effort *effort, const struct series_context *context,
                     struct setback setback);

/* A failure that no further try or sweep can mend. */
void effort_fail(struct effort *effort, const char *reason, const char *detail);

/* Records a resolved effort on the series as it stands now, which an action may have changed. */
void series_settle(struct series_context *context, const struct effort *effort);

/* For a claim that has to be given back untouched: keeps what a lost lease says of it. */
void series_doubt(struct series_context *context);
