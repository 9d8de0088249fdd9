/* Causes and history entries in words. The command line and the console both show these.
 */
#include "control/view.h"
#include "proto/answer.h"
#include "proto/codec.h"

static const char *const outcomes[] = {
    [OUTCOME_SUCCESS] = "Submitted",
    [OUTCOME_FAILURE] = "Failed",
    [OUTCOME_SKIPPED_CONDITION] = "Skipped by its condition",
    [OUTCOME_SKIPPED_MISSED] = "Skipped after downtime",
    [OUTCOME_SKIPPED_ACTION] = "Skipped on request",
};

static const char *const actions[] = {
    [ACTION_KIND_START] = "Started",
    [ACTION_KIND_RUN] = "Run asked for",
    [ACTION_KIND_RETRY] = "Retry asked for",
    [ACTION_KIND_SKIP] = "Skip asked for",
    [ACTION_KIND_MOVE] = "Moved",
    [ACTION_KIND_PAUSE] = "Paused",
    [ACTION_KIND_RESUME] = "Resumed",
    [ACTION_KIND_CANCEL] = "Canceled",
    [ACTION_KIND_APPLY] = "Feed applied",
    [ACTION_KIND_RESCHEDULE] = "Rescheduled",
    [ACTION_KIND_DISMISS] = "Run dismissed",
};

static const char *const statuses[] = {
    [STATUS_ACTIVE] = "Resumed",      [STATUS_PAUSED] = "Paused",     [STATUS_STOPPED] = "Stopped",
    [STATUS_COMPLETED] = "Completed", [STATUS_CANCELED] = "Canceled",
};

static const char *const causes[] = {
    [CAUSE_SUBMITTED] = "its entry was submitted",
    [CAUSE_ACTION] = "someone asked for it",
    [CAUSE_LIMIT_REACHED] = "it reached its limit of successes",
    [CAUSE_END_DATE] = "it reached its end date",
    [CAUSE_FAILURE_THRESHOLD] = "it failed too often in a row",
    [CAUSE_FEED_OFF] = "its feed was switched off",
    [CAUSE_FEED_ON] = "its feed was switched on",
    [CAUSE_FEED_DELETED] = "its feed was deleted",
    [CAUSE_ENTRY_DELETED] = "its entry was deleted",
    [CAUSE_FORM_DELETED] = "its form was deleted",
    [CAUSE_PARENT_IS_CHILD] = "its entry turned out to be another series' child",
    [CAUSE_PAUSE_ENDED] = "its pause ended",
    [CAUSE_CALENDAR_CHANGED] = "the time zone's rules or a list of closed dates changed",
    [CAUSE_ANSWERS_EDITED] = "the answers that give its schedule were edited",
    [CAUSE_REMINDER] = "its next run is coming",
    [CAUSE_PURGED] = "its site was purged",
    [CAUSE_LIMIT_IN_DOUBT] = "runs whose children may exist take up the rest of its limit",
    [CAUSE_DOUBT_SETTLED] = "a run in doubt no longer takes a place in its limit",
};

/* A value that the table lacks, as one from a newer release, gets the schema's own word. */
#define WORDS(table, type, value)                                                                  \
    (char *)((size_t)(value) < G_N_ELEMENTS(table) && (table)[value]                               \
                 ? (table)[value]                                                                  \
                 : codec_enum_word(&type##__descriptor, (int)(value)))

char *wording_cause(Cause cause)
{
    return cause ? WORDS(causes, cause, cause) : "";
}

Wording *wording_attempt(Arena *arena, const char *timezone, const Attempt *attempt)
{
    Wording *words = ARENA_NEW(arena, Wording, WORDING__INIT);
    words->title = WORDS(outcomes, outcome, attempt->outcome);
    if (attempt->outcome != OUTCOME_SUCCESS)
        words->text = (char *)reason_words(arena, attempt->reason);
    else if (*attempt->child_entry)
        words->text = arena_printf(arena, "it made entry %s", attempt->child_entry);
    else
        words->text = "it was delivered";
    if (attempt->outcome == OUTCOME_SUCCESS && *attempt->reason)
        words->text = arena_join(arena, words->text, "; ", reason_words(arena, attempt->reason));
    if (attempt->in_doubt)
        words->text = arena_join(arena, words->text, "; the child may exist");
    if (attempt->next_retry_ms)
        words->text = arena_join(arena, words->text, "; another attempt was planned for ",
                                 view_local(arena, timezone, attempt->next_retry_ms));
    if (attempt->passed_slots)
        words->text = arena_printf(arena, "%s; %u later slot%s passed without a run", words->text,
                                   attempt->passed_slots, attempt->passed_slots == 1 ? "" : "s");
    words->time = view_local(arena, timezone, attempt->started_ms);
    words->due = view_local(arena, timezone, attempt->target_ms);
    words->next = view_local(arena, timezone, attempt->next_target_ms);
    return words;
}

static char *change_title(Arena *arena, const Change *change)
{
    if (change->action)
        return arena_join(arena, WORDS(actions, action_kind, change->action),
                          *change->by ? " by " : "", change->by);
    const char *what = WORDS(statuses, status, change->status);
    if (change->cause == CAUSE_SUBMITTED)
        what = "Started";
    else if (change->cause == CAUSE_CALENDAR_CHANGED && change->status == STATUS_ACTIVE)
        what = "Target corrected";
    else if (change->cause == CAUSE_REMINDER)
        what = "Reminded";
    else if (change->cause == CAUSE_ANSWERS_EDITED)
        what = "Rescheduled";
    return arena_join(arena, what, ", as ", wording_cause(change->cause));
}

Wording *wording_change(Arena *arena, const char *timezone, const Change *change)
{
    Wording *words = ARENA_NEW(arena, Wording, WORDING__INIT);
    words->title = change_title(arena, change);
    words->time = view_local(arena, timezone, change->time);
    words->next = view_local(arena, timezone, change->target);
    words->resume = view_local(arena, timezone, change->resume);
    return words;
}

const char *wording_change_code(const Change *change)
{
    if (change->cause == CAUSE_ACTION)
        return codec_enum_word(&action_kind__descriptor, (int)change->action);
    return change->cause == CAUSE_SUBMITTED
               ? "started"
               : codec_enum_word(&cause__descriptor, (int)change->cause);
}
