/* rondo import: starts series for the entries that a Gravity Forms form already has.
 *
 * Each is a start action, anchored at the entry's own date. It is tried out first, and published
 * only if it would start something, so a second run sends nothing. */
#include "cli/command.h"
#include "cli/output.h"
#include "control/access.h"
#include "control/intake.h"
#include "proto/instant.h"
#include "proto/name.h"
#include "proto/validate.h"
#include "scheduler/calendar/calendar.h"
#include "sinks/gravity_forms/client.h"
#include "sinks/gravity_forms/entry.h"

#include <inttypes.h>

enum { PATIENCE_MS = 10 * 1000 };

static char *site_name, *form_id, *feed_id;
static gboolean dry_run, with_old, only_missed;

struct import {
    const struct call *call;
    struct caller caller; /* its arena lasts for one page */
    const Site *site;
    GravityFormsClient *client;
    char *form;
    GPtrArray *feeds;   /* the form's */
    GPtrArray *starts;  /* the page's events */
    GTree *passed_over; /* counts, by cause */
    unsigned entries, children, unreadable, started, queued;
};

static void choose_feeds(struct import *import, const Form *form)
{
    g_ptr_array_set_size(import->feeds, 0);
    for (size_t i = 0; i < form->n_feeds; i++) {
        const SavedFeed *saved = form->feeds[i];
        if (saved->active && !saved->deleted_ms &&
            (!feed_id || strcmp(feed_id, saved->feed->feed) == 0))
            g_ptr_array_add(import->feeds, (void *)saved);
    }
}

/* An entry from this time on would have started a series, had its event come. */
static int64_t starts_since_ms(const SavedFeed *saved)
{
    return saved->starts_since_ms ?: MAX(saved->changed_ms, saved->toggled_ms);
}

static int64_t now_ms(const struct import *import)
{
    return store_now_ms(control_store(import->caller.control), shard_of(site_name));
}

/* This feed and entry may have had a series that ended so long ago that it was swept away. */
static bool may_be_forgotten(const struct import *import, const SavedFeed *saved,
                             int64_t submitted_ms)
{
    return MAX(saved->created_ms, submitted_ms) <
           now_ms(import) - import->call->settings->keep_ended_ms;
}

/* Empty, so that the feed chooses the anchor, in two cases: it has an anchor field; or the anchor
 * would be later today, which a start action would take for the first slot. */
static char *anchor_of(const struct import *import, const Feed *feed, int64_t submitted_ms)
{
    Arena *arena = import->caller.arena;
    const struct calendar *calendar = calendar_new(arena, feed->schedule, import->site, NULL);
    struct anchor anchor;
    if (!calendar || *feed->schedule->anchor_field ||
        !calendar_anchor_parse(calendar, "", submitted_ms, &anchor, NULL))
        return "";
    int64_t anchor_ms = calendar_instant_ms(calendar, anchor.clock_s);
    if (!*feed->schedule->starts_after && anchor_ms > now_ms(import))
        return "";
    /* The odd millisecond keeps midnight in UTC from being read as a date picker's date. */
    return instant_format((*feed->schedule->starts_after ? anchor_ms : submitted_ms) | 1,
                          arena_alloc(arena, INSTANT_TEXT_SIZE));
}

static void pass_over(struct import *import, const char *cause)
{
    unsigned *count = g_tree_lookup(import->passed_over, cause);
    if (!count) {
        count = ARENA_NEW(import->call->arena, unsigned, {0});
        g_tree_insert(import->passed_over, arena_strdup(import->call->arena, cause), count);
    }
    ++*count;
}

static void count_refusals(struct import *import, const Report *report)
{
    for (size_t i = 0; i < report->n_refusals; i++)
        pass_over(import, report->refusals[i]->cause);
    for (size_t i = 0; i < report->n_effects; i++)
        if (*report->effects[i]->refusal)
            pass_over(import, report->effects[i]->refusal);
}

static Event *start_event(const struct import *import, const Feed *feed, Entry *entry, char *anchor)
{
    Arena *arena = import->caller.arena;
    Action *action = ARENA_NEW(arena, Action, ACTION__INIT);
    action->kind = ACTION_KIND_START;
    action->feed = feed->feed;
    action->n_entries = 1;
    action->entries = &entry->entry;
    action->by = (char *)import->caller.by;
    action->when = anchor;
    action->n_values = entry->n_values;
    action->values = entry->values;
    action->only_new = true;
    Event *event = ARENA_NEW(arena, Event, EVENT__INIT);
    event->site = site_name;
    event->form = import->form;
    event->body_case = EVENT__BODY_ACTION;
    event->action = action;
    return event;
}

static void show_effect(const struct import *import, const Effect *effect)
{
    char target[INSTANT_TEXT_SIZE];
    if (import->call->json)
        output_json(effect);
    else if (!*effect->refusal)
        output_line("%s  %s", effect->series,
                    effect->target ? instant_format(effect->target, target) : "already over");
}

static bool try_start(struct import *import, const SavedFeed *saved, const Event *submitted,
                      GError **error)
{
    const Feed *feed = saved->feed;
    Entry *entry = submitted->entry_submitted;
    /* An entry's date has whole seconds. */
    if (only_missed && submitted->time < starts_since_ms(saved) / 1000 * 1000)
        return true;
    struct name name =
        name_of(import->caller.arena, site_name, import->form, feed->feed, entry->entry);
    ActionRequest request = ACTION_REQUEST__INIT;
    request.kind = ACTION_KIND_START;
    request.n_series = 1;
    request.series = &name.text;
    request.when = anchor_of(import, feed, submitted->time);
    request.n_values = entry->n_values;
    request.values = entry->values;
    request.only_new = request.dry_run = true;
    const Report *report = actions_submit(&import->caller, &request, error);
    if (!report)
        return false;
    count_refusals(import, report);
    if (report->done > 0 && !with_old && may_be_forgotten(import, saved, submitted->time)) {
        pass_over(
            import,
            "it may have had a series that ended too long ago to be known; --old starts it anyway");
    } else if (dry_run) {
        import->started += report->done;
        for (size_t i = 0; i < report->n_effects; i++)
            show_effect(import, report->effects[i]);
    } else if (report->done > 0) {
        g_ptr_array_add(import->starts, start_event(import, feed, entry, request.when));
    }
    return true;
}

static bool take_entry(struct import *import, const struct node *entry, GError **error)
{
    Arena *arena = import->caller.arena;
    g_autoptr(GError) cause = NULL;
    Event *event = NULL;
    import->entries++;
    ProtobufCBinaryData bytes;
    bool is_child = false;
    /* Checked here, one entry that is too large does not fail its whole page. */
    if (gravity_forms_entry_event(arena, site_name, entry, &event, &cause) && event &&
        intake_prepare(arena, event, &bytes, &cause))
        gravity_forms_is_child(import->client, entry, &is_child, &cause);
    if (cause) {
        import->unreadable++;
        output_remark("entry %s: %s", node_text(entry, "id"), cause->message);
        return true;
    }
    if (is_child) {
        import->children++;
        return true;
    }
    /* Its note may have failed, and whoever asked to be erased wants no new series either. */
    if (only_missed && !*node_text(entry, "user_agent")) {
        pass_over(import, "its user agent was erased, so it may be a child");
        return true;
    }
    for (guint i = 0; event && i < import->feeds->len; i++)
        if (!try_start(import, import->feeds->pdata[i], event, error))
            return false;
    return true;
}

static bool publish_starts(struct import *import, GError **error)
{
    guint count = import->starts->len;
    if (count == 0)
        return true;
    const Report *report =
        report_submit(&import->caller, (Event **)import->starts->pdata, count, error);
    g_ptr_array_set_size(import->starts, 0);
    if (!report)
        return false;
    count_refusals(import, report);
    import->started += report->done;
    import->queued += count - MIN(count, report->done + report->refused + report->n_refusals);
    /* With no consumer to answer, waiting again for each page would only be slow. */
    if (report->stage == STAGE_QUEUED)
        import->caller.patience_ms = 0;
    return true;
}

static bool walk_entries(struct import *import, GError **error)
{
    struct entry_pages pages = {.form = import->form, .since_ms = only_missed ? INT64_MAX : 0};
    for (guint i = 0; i < import->feeds->len; i++)
        pages.since_ms = MIN(pages.since_ms, starts_since_ms(import->feeds->pdata[i]));
    /* --new would pass over anything older, and reading less keeps a daily run quick. */
    if (only_missed)
        pages.since_ms =
            MAX(pages.since_ms, now_ms(import) - import->call->settings->keep_ended_ms);
    for (;;) {
        g_autoptr(Arena) arena = arena_new();
        import->caller.arena = arena;
        const struct node *page = gravity_forms_next_page(import->client, arena, &pages, error);
        if (!page || page->count == 0)
            return page != NULL;
        for (const struct node *entry = page->first; entry; entry = entry->next)
            if (!take_entry(import, entry, error))
                return false;
        if (!publish_starts(import, error))
            return false;
        output_progress("%u of %" PRIu64 " entries", import->entries, import->entries + pages.left);
    }
}

static bool walk_forms(struct import *import, GError **error)
{
    g_autoptr(GArray) forms =
        survey_forms(control_store(import->caller.control), import->call->arena,
                     (struct names){&site_name, 1}, form_id ?: "", error);
    bool any = false;
    for (guint i = 0; forms && i < forms->len; i++) {
        const struct stored *form = &g_array_index(forms, struct stored, i);
        import->form = form->id;
        choose_feeds(import, form->message);
        any |= import->feeds->len > 0;
        if (import->feeds->len > 0 && !walk_entries(import, error))
            return false;
    }
    return forms &&
           (any ||
            fail(error, ERROR_NOT_FOUND, "%s%s%s has no active feed%s%s; see `rondo feed --help`",
                 site_name, form_id ? "/" : "", form_id ?: "", feed_id ? " " : "", feed_id ?: ""));
}

static gboolean show_cause(void *cause, void *count, G_GNUC_UNUSED void *unused)
{
    output_remark("passed over %u: %s", *(unsigned *)count, (char *)cause);
    return false;
}

static void summarize(const struct import *import)
{
    g_tree_foreach(import->passed_over, show_cause, NULL);
    if (import->queued > 0)
        output_remark("%u starts are queued; a consumer has yet to apply them", import->queued);
    if (import->call->json)
        output_line(
            "{\"entries\":%u,\"children\":%u,\"unreadable\":%u,\"started\":%u,\"queued\":%u}",
            import->entries, import->children, import->unreadable, import->started, import->queued);
    else
        output_line("%s %u series from %u entries, of which %u are children",
                    dry_run ? "would start" : "started", import->started, import->entries,
                    import->children);
}

static bool check_options(GError **error)
{
    if (!site_name || (!form_id && !only_missed))
        return fail(error, ERROR_USAGE, "import needs --site, and --form or --new");
    if (only_missed && with_old)
        return fail(error, ERROR_USAGE, "give --new or --old, not both");
    if (form_id && !g_ascii_string_to_unsigned(form_id, 10, 1, G_MAXUINT32, NULL, NULL))
        return fail(error, ERROR_USAGE, "--form must be the form's number");
    return validate_id("site", site_name, error);
}

static bool import_form(const struct call *call, GError **error)
{
    g_autoptr(Control) control = check_options(error) ? control_new(call->settings, error) : NULL;
    if (!control)
        return false;
    g_autoptr(GPtrArray) feeds = g_ptr_array_new();
    g_autoptr(GPtrArray) starts = g_ptr_array_new();
    g_autoptr(GTree) passed_over = g_tree_new((GCompareFunc)strcmp);
    struct import import = {
        .call = call,
        .caller = {.control = control,
                   .arena = call->arena,
                   .by = arena_printf(call->arena, "%s (import)", g_get_user_name()),
                   .patience_ms = PATIENCE_MS,
                   .stay_ms = PATIENCE_MS},
        .feeds = feeds,
        .starts = starts,
        .passed_over = passed_over};
    Site *site = NULL;
    if (!caller_site(&import.caller, site_name, &site, error))
        return false;
    import.site = site;
    g_autoptr(GravityFormsClient) client =
        gravity_forms_client_new(call->settings, site_name, site, false, error);
    if (!client)
        return false;
    import.client = client;
    bool finished = walk_forms(&import, error);
    if (finished || import.entries > 0)
        summarize(&import);
    return finished && import.unreadable == 0;
}

static const GOptionEntry options[] = {
    OPTION_TEXT("site", &site_name, "NAME", "A site that was set with --gravity-forms"),
    OPTION_TEXT("form", &form_id, "ID", "The form whose entries are read"),
    OPTION_TEXT("feed", &feed_id, "ID", "Only this feed, instead of every active one"),
    OPTION_FLAG("new", &only_missed,
                "Only entries whose events were missed; of all forms, without --form"),
    OPTION_FLAG("old", &with_old, "Also where entry and feed are both older than --keep-ended"),
    OPTION_FLAG("dry-run", &dry_run, "List the series and their first targets, and start none"),
    {0},
};

const struct command import_command = {
    .name = "import",
    .summary = "Start series for a Gravity Forms form's existing entries",
    .details = "Each series keeps its entry's rhythm, and submits nothing for the past. Children,\n"
               "spam, trashed entries and entries that have had a series are passed over, so it\n"
               "is safe to run again. For a daily run use --new, which leaves out entries from\n"
               "before a feed was saved or switched on.",
    .example = "rondo import --site acme --form 7 --dry-run",
    .options = options,
    .run = import_form,
};
