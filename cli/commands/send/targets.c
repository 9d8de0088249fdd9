#include "cli/commands/send/targets.h"

#include "cli/output.h"
#include "control/view.h"
#include "proto/codec.h"
#include "scheduler/series/action.h"
#include "scheduler/series/form.h"
#include "scheduler/series/start.h"

struct targets {
    const struct call *call;
    const struct caller *caller; /* NULL once the service has proved to be out of reach */
    GHashTable *sites, *forms;   /* by site, and by site/form */
};

Targets *targets_new(const struct call *call, const struct caller *caller)
{
    Targets *targets = g_new(Targets, 1);
    *targets = (Targets){call, caller, g_hash_table_new(g_str_hash, g_str_equal),
                         g_hash_table_new(g_str_hash, g_str_equal)};
    return targets;
}

void targets_free(Targets *targets)
{
    g_hash_table_unref(targets->sites);
    g_hash_table_unref(targets->forms);
    g_free(targets);
}

static void note_trouble(Targets *targets, const GError *error)
{
    if (!error || error_is(error, ERROR_NOT_FOUND))
        return;
    output_remark("only the input's own feeds are known: %s", error->message);
    targets->caller = NULL;
}

static const Site *site_of(Targets *targets, const char *name)
{
    Site *site = g_hash_table_lookup(targets->sites, name);
    if (site)
        return site;
    site = ARENA_NEW(targets->call->arena, Site, SITE__INIT);
    g_hash_table_insert(targets->sites, arena_strdup(targets->call->arena, name), site);
    g_autoptr(GError) error = NULL;
    const SiteView *view = targets->caller ? sites_show(targets->caller, name, &error) : NULL;
    note_trouble(targets, error);
    if (view) {
        site->timezone = view->timezone;
        site->closed_lists = view->closed_lists;
        site->n_closed_lists = view->n_closed_lists;
        site->date_order = view->date_order;
        site->decimal = view->decimal;
    }
    return site;
}

static Form *form_of(Targets *targets, Arena *scratch, const Event *event)
{
    Arena *arena = targets->call->arena;
    const char *key = arena_join(scratch, event->site, "/", event->form);
    Form *form = g_hash_table_lookup(targets->forms, key);
    if (form)
        return form;
    form = ARENA_NEW(arena, Form, FORM__INIT);
    g_hash_table_insert(targets->forms, arena_strdup(arena, key), form);
    FeedQuery query = FEED_QUERY__INIT;
    query.site = event->site;
    query.form = event->form;
    g_autoptr(GError) error = NULL;
    const FeedPage *page = targets->caller ? feeds_list(targets->caller, &query, &error) : NULL;
    note_trouble(targets, error);
    for (size_t i = 0; page && i < page->n_feeds; i++) {
        SavedFeed *saved = ARENA_NEW(arena, SavedFeed, SAVED_FEED__INIT);
        saved->feed = page->feeds[i]->feed;
        saved->active = page->feeds[i]->active;
        ARENA_APPEND(arena, form, feeds, saved);
    }
    return form;
}

static bool show_start(Targets *targets, struct series_context context, const Event *event,
                       const char *feed, const char *entry, GError **error)
{
    Parent parent = PARENT__INIT; /* a start without values is taken to have none */
    parent.submitted_ms = context.now_ms;
    context.parent = &parent;
    context.name = name_of(context.arena, event->site, event->form, feed, entry);
    if (!(event->body_case == EVENT__BODY_ACTION
              ? series_act(&context, event, error)
              : series_submit(&context, form_feed(context.form, feed), event, context.now_ms,
                              targets->call->settings->missed_grace_ms, error)))
        return blame(context.name.text, error);
    if (!context.series)
        return true;
    Effect effect = EFFECT__INIT;
    effect.series = context.name.text;
    effect.status = context.series->status;
    effect.timezone = context.series->feed->schedule->timezone;
    effect.target = series_target_ms(context.series);
    effect.target_local = view_local(context.arena, effect.timezone, effect.target);
    if (targets->call->json)
        output_json(&effect);
    else
        output_line("%s  %s", effect.series, effect.target ? effect.target_local : "completed");
    return true;
}

bool targets_show(Targets *targets, Arena *arena, const Event *event, GError **error)
{
    const Action *action = event->body_case == EVENT__BODY_ACTION ? event->action : NULL;
    if (!*event->form)
        return true;
    struct series_context context = {arena, .site = site_of(targets, event->site),
                                     .now_ms = g_get_real_time() / 1000};
    Form *form = form_of(targets, arena, event);
    context.form = form;
    if (event->body_case == EVENT__BODY_FEED_SAVED)
        form_save_feed(targets->call->arena, form,
                       codec_copy(targets->call->arena, event->feed_saved),
                       (struct times){event->time, context.now_ms});

    bool is_parent =
        event->body_case == EVENT__BODY_ENTRY_SUBMITTED && !*event->entry_submitted->occurrence;
    size_t count = is_parent                                     ? form->n_feeds
                   : action && action->kind == ACTION_KIND_START ? action->n_entries
                                                                 : 0;
    bool started = true;
    for (size_t i = 0; i < count; i++)
        started &= show_start(
            targets, context, event, action ? action->feed : form->feeds[i]->feed->feed,
            action ? action->entries[i] : event->entry_submitted->entry, started ? error : NULL);
    return started;
}
