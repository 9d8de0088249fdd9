/* Actions on series: published as events, or tried in a dry run that changes nothing. */
#include "scheduler/apply/actions.h"
#include "control/intake.h"
#include "control/parents.h"
#include "control/view.h"
#include "proto/codec.h"
#include "proto/validate.h"
#include "runtime/stop.h"
#include "runtime/text.h"
#include "scheduler/series/form.h"

enum {
    MAX_NAMES = 100000,
    DRY_RUN_PAGE = 500,
    AWAITED_MAX = 20, /* `run` and `retry` wait for the attempts of at most this many series */
    ATTEMPTS_SOUGHT_MAX = 100,
    ATTEMPT_POLL_MS = 20,
};

static Event *event_new(const struct caller *caller, const ActionRequest *request, char *site,
                        char *form, char *feed)
{
    Action *action = ARENA_NEW(caller->arena, Action, ACTION__INIT);
    action->kind = request->kind;
    action->feed = feed;
    action->by = caller_by(caller, caller->arena, request->by);
    action->when = request->when;
    action->values = request->values;
    action->n_values = request->n_values;
    action->document = request->document;
    action->next_run = request->next_run;
    action->once = request->once;
    action->settings = request->settings;
    action->schedule = request->schedule;
    action->parts = request->parts;
    action->n_parts = request->n_parts;
    action->successes = request->successes;
    action->only_new = request->only_new;
    action->occurrence = request->occurrence;
    action->reanchor = request->reanchor;
    action->unsent = request->unsent;
    action->child = request->child;
    action->expected_target = request->expected_target;
    action->feeds_as_of = request->feeds_as_of;
    Event *event = ARENA_NEW(caller->arena, Event, EVENT__INIT);
    event->site = site;
    event->form = form;
    event->body_case = EVENT__BODY_ACTION;
    event->action = action;
    return event;
}

static Event *event_for_filter(const struct caller *caller, const ActionRequest *request,
                               char *site)
{
    const Selection *selection = request->filter;
    Event *event = event_new(caller, request, site, selection->form, selection->feed);
    event->action->filter = ARENA_NEW(caller->arena, Filter, FILTER__INIT);
    event->action->filter->status = selection->status;
    event->action->filter->open_issue = selection->open_issue;
    event->action->filter->unsent = selection->unsent;
    return event;
}

static bool has_room_for(const Event *event, const struct name *name)
{
    return event->action->n_entries < ACTION_MAX_ENTRIES && strcmp(event->site, name->site) == 0 &&
           strcmp(event->form, name->form) == 0 && strcmp(event->action->feed, name->feed) == 0;
}

/* One event for each feed, or more for a long list. A name that is given twice counts once. */
static bool events_for_names(const struct caller *caller, const ActionRequest *request,
                             GPtrArray *events, GError **error)
{
    size_t count = request->n_series;
    char **texts = arena_memdup(caller->arena, request->series, count * sizeof *texts);
    char **entries = ARENA_ARRAY(caller->arena, char *, count);
    texts_sort(texts, count);
    Event *event = NULL;
    for (size_t i = 0; i < count; i++) {
        struct name name;
        if (i > 0 && strcmp(texts[i - 1], texts[i]) == 0)
            continue;
        if (!caller_name(caller, texts[i], &name, error))
            return false;
        if (!event || !has_room_for(event, &name)) {
            event = event_new(caller, request, name.site, name.form, name.feed);
            event->action->entries = entries + i;
            g_ptr_array_add(events, event);
        }
        event->action->entries[event->action->n_entries++] = name.entry;
    }
    return true;
}

static bool may_hold_a_match(const Counts *counts, const Selection *selection)
{
    return counts_of(counts, selection->status) &&
           (!selection->open_issue || counts->open_issues) &&
           (!selection->unsent || counts->unsent);
}

static bool events_for_filter(const struct caller *caller, const ActionRequest *request,
                              const char *scope, GPtrArray *events, GError **error)
{
    if (*scope) {
        g_ptr_array_add(events, event_for_filter(caller, request, (char *)scope));
        return true;
    }
    struct names sites;
    const Counts *counts = caller_sites(caller, scope, caller->arena, &sites, error)
                               ? survey_counts(caller_store(caller), caller->arena, sites, error)
                               : NULL;
    for (size_t i = 0; counts && i < sites.count; i++)
        if (may_hold_a_match(&counts[i], request->filter))
            g_ptr_array_add(events, event_for_filter(caller, request, sites.items[i]));
    return counts != NULL;
}

static bool check_request(const ActionRequest *request, GError **error)
{
    const Selection *filter = request->filter;
    if (!filter == !request->n_series)
        return fail(error, ERROR_INVALID, "name the series or give a filter%s",
                    filter ? ", not both" : "");
    if (request->n_series > MAX_NAMES)
        return fail(error, ERROR_TOO_LARGE, "name at most %d series, or give a filter", MAX_NAMES);
    const char *of_one = request->n_values          ? "values are"
                         : *request->document       ? "a document is"
                         : *request->occurrence     ? "an occurrence is"
                         : *request->child          ? "a child is"
                         : request->expected_target ? "an expected target is"
                                                    : NULL;
    if (request->n_series > 1 && of_one)
        return fail(error, ERROR_INVALID, "%s for one series only", of_one);
    if (filter && !filter->all && !*filter->site && !*filter->form && !*filter->feed &&
        !filter->status && !filter->open_issue && !filter->unsent)
        return fail(error, ERROR_INVALID, "the filter is empty; to mean every series, say `all`");
    return !*request->cursor || (request->dry_run && filter) ||
           fail(error, ERROR_INVALID, "a cursor is for the dry run of a filter");
}

/* A series, and the event that would act on it. */
struct planned {
    struct name name;
    const Event *event;
};

/* A dry run calls the code that the consumer calls, in transactions that are never committed. */
static bool dry_run_page(const struct caller *caller, const struct planned *plan, size_t count,
                         Report *report, GError **error)
{
    g_auto(Reading) reading = {caller_store(caller)};
    for (size_t i = 0; i < count; i++)
        action_want(reading_txn(&reading, plan[i].name.site), plan[i].event, &plan[i].name);
    for (size_t i = 0; i < count; i++) {
        const struct name *name = &plan[i].name;
        Txn *txn = reading_txn(&reading, name->site);
        const Effect *effect = action_do(txn, plan[i].event, name);
        if (!effect)
            continue;
        report->effects[report->n_effects++] =
            view_effect(caller->arena, codec_copy(caller->arena, effect));
        *(*effect->refusal ? &report->refused : &report->done) += 1;
        const SavedFeed *feed =
            form_feed(txn_get(txn, txn_row(txn, KIND_FORM, name->site, name->form)), name->feed);
        if (feed && plan[i].event->action->kind == ACTION_KIND_APPLY)
            report->feeds_as_of = MAX(report->feeds_as_of, feed->changed_ms);
    }
    return reading_fetch(&reading, error);
}

static Report *dry_run(const struct caller *caller, const GArray *plan, GError **error)
{
    Report *report = ARENA_NEW(caller->arena, Report, REPORT__INIT);
    report->stage = STAGE_FINISHED;
    report->effects = ARENA_ARRAY(caller->arena, Effect *, plan->len);
    for (size_t first = 0; first < plan->len; first += DRY_RUN_PAGE)
        if (!dry_run_page(caller, &g_array_index(plan, struct planned, first),
                          MIN(plan->len - first, DRY_RUN_PAGE), report, error))
            return NULL;
    return report;
}

static Report *dry_run_names(const struct caller *caller, const GPtrArray *events, GError **error)
{
    g_autoptr(GArray) plan = g_array_new(false, false, sizeof(struct planned));
    for (size_t i = 0; i < events->len; i++) {
        Event *event = events->pdata[i];
        const Action *action = event->action;
        if (!intake_prepare(caller->arena, event, &(ProtobufCBinaryData){0}, error) ||
            !caller_require_open(caller, (int)shard_of(event->site), error))
            return NULL;
        for (size_t k = 0; k < action->n_entries; k++) {
            struct planned planned = {
                name_of(caller->arena, event->site, event->form, action->feed, action->entries[k]),
                event};
            g_array_append_val(plan, planned);
        }
    }
    return dry_run(caller, plan, error);
}

/* One page of the filter. `model` is its prepared event, whose site is replaced for each series. */
static Report *dry_run_filter(const struct caller *caller, const ActionRequest *request,
                              const Event *model, GError **error)
{
    SeriesQuery query = listing_query(request->filter);
    query.limit = DRY_RUN_PAGE;
    query.cursor = request->cursor;
    const SeriesPage *page = listing_read(caller, &query, error);
    if (!page)
        return NULL;
    g_autoptr(GArray) plan = g_array_new(false, false, sizeof(struct planned));
    for (size_t i = 0; i < page->n_series; i++) {
        struct planned planned = {0};
        if (!name_parse(caller->arena, page->series[i]->series, &planned.name, error))
            return NULL;
        Event *event = ARENA_COPY(caller->arena, model);
        event->site = planned.name.site;
        planned.event = event;
        g_array_append_val(plan, planned);
    }
    Report *report = dry_run(caller, plan, error);
    if (report)
        report->cursor = page->cursor;
    return report;
}

static bool is_ours(const Report *report, const Change *change)
{
    for (size_t i = 0; i < report->n_receipts; i++)
        if (strcmp(report->receipts[i]->event, change->event) == 0)
            return true;
    return false;
}

/* The occurrence may have earlier attempts. Ours is the first after our action in the history. */
static Attempt *find_attempt(const struct caller *caller, const Report *report,
                             const Effect *effect)
{
    g_autoptr(Arena) arena = arena_new();
    History history = HISTORY__INIT;
    history.series = effect->series;
    const char *site = arena_strndup(arena, effect->series, strcspn(effect->series, "/"));
    survey_history(caller_store(caller), arena, site, &history, NULL);
    bool asked = false;
    for (size_t i = 0; i < history.n_entries; i++) {
        const HistoryEntry *entry = history.entries[i];
        if (entry->entry_case == HISTORY_ENTRY__ENTRY_CHANGE)
            asked |= is_ours(report, entry->change);
        else if (asked && strcmp(entry->attempt->occurrence, effect->occurrence) == 0)
            return codec_copy(caller->arena, entry->attempt);
    }
    return NULL;
}

/* An attempt holds none of the site's words, which name the field. The series' issue has them. */
static Wording *word_attempt(const struct caller *caller, const Effect *effect,
                             const Attempt *attempt)
{
    Wording *words = wording_attempt(caller->arena, effect->timezone, attempt);
    const SeriesView *view =
        attempt->outcome == OUTCOME_FAILURE ? details_read(caller, effect->series, 1, NULL) : NULL;
    const Issue *issue = view ? view->issue : NULL;
    if (issue && *issue->detail && strcmp(issue->occurrence, attempt->occurrence) == 0)
        words->text = arena_join(caller->arena, words->text, ": ", issue->detail);
    return words;
}

void report_add_attempts(const struct caller *caller, Report *report, int64_t patience_ms)
{
    int64_t deadline_us = g_get_monotonic_time() + patience_ms * 1000;
    for (size_t i = 0, sought = 0; i < report->n_effects && sought < ATTEMPTS_SOUGHT_MAX; i++) {
        const Effect *effect = report->effects[i];
        if (*effect->refusal || !*effect->occurrence)
            continue;
        sought++;
        Attempt *attempt = NULL;
        while (!(attempt = find_attempt(caller, report, effect)) &&
               g_get_monotonic_time() < deadline_us && stop_sleep(ATTEMPT_POLL_MS))
            ;
        if (!attempt)
            continue;
        ARENA_APPEND(caller->arena, report, attempts, attempt);
        ARENA_APPEND(caller->arena, report, attempt_words, word_attempt(caller, effect, attempt));
    }
}

static Report *act_on_filter(const struct caller *caller, const ActionRequest *request,
                             GPtrArray *events, GError **error)
{
    /* The arguments are checked even if no site turns out to have a match. */
    Event *model = event_for_filter(caller, request, "any");
    const char *scope = caller_scope(caller, request->filter->site, error);
    if (!scope || !intake_prepare(caller->arena, model, &(ProtobufCBinaryData){0}, error))
        return NULL;
    if (*scope && !caller_refuse_unknown(caller, scope, error))
        return NULL;
    if (request->dry_run)
        return dry_run_filter(caller, request, model, error);
    if (!events_for_filter(caller, request, scope, events, error))
        return NULL;
    return report_submit(caller, (Event **)events->pdata, events->len, error);
}

Report *actions_submit(const struct caller *caller, const ActionRequest *request, GError **error)
{
    if (!check_request(request, error))
        return NULL;
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    if (request->filter)
        return act_on_filter(caller, request, events, error);
    Report unread = REPORT__INIT;
    if (!events_for_names(caller, request, events, error) ||
        !parents_read(caller, events, &unread, error))
        return NULL;
    Report *report = request->dry_run
                         ? dry_run_names(caller, events, error)
                         : report_submit(caller, (Event **)events->pdata, events->len, error);
    for (size_t i = 0; report && i < unread.n_effects; i++, report->refused++)
        ARENA_APPEND(caller->arena, report, effects, unread.effects[i]);
    if (report && !request->dry_run && request->n_series <= AWAITED_MAX &&
        (request->kind == ACTION_KIND_RUN || request->kind == ACTION_KIND_RETRY))
        report_add_attempts(caller, report, caller->patience_ms);
    return report;
}
