#include "control/access.h"
#include "proto/validate.h"
#include "runtime/text.h"
#include "scheduler/calendar/preview.h"
#include "scheduler/calendar/words.h"
#include "scheduler/series/form.h"
#include "scheduler/store/queue.h"

enum { FEEDS_MAX_LIMIT = 1000, SITES_AT_ONCE = 100 };

static FeedView *view_feed(Arena *arena, const struct stored *form, const SavedFeed *saved,
                           const Site *site)
{
    FeedView *view = ARENA_NEW(arena, FeedView, FEED_VIEW__INIT);
    view->site = form->site;
    view->form = form->id;
    view->feed = saved->feed;
    view->active = saved->active;
    view->changed = saved->changed_ms;

    g_autoptr(GError) error = NULL;
    const struct calendar *calendar = calendar_new(arena, saved->feed->schedule, site, &error);
    if (!calendar) {
        ARENA_APPEND(arena, view, warnings,
                     arena_printf(arena, "its schedule cannot be used: %s", error->message));
        return view;
    }
    view->schedule = words_schedule(arena, saved->feed->schedule, calendar, NULL);
    view->n_warnings = words_warnings(arena, calendar, &view->warnings);
    return view;
}

static bool count_series(const struct caller *caller, const FeedPage *page, GError **error)
{
    g_autofree struct group *groups = g_new0(struct group, page->n_feeds);
    for (size_t i = 0; i < page->n_feeds; i++) {
        const FeedView *view = page->feeds[i];
        groups[i] = (struct group){view->site, view->form, view->feed->feed};
    }
    if (!queue_size_groups(caller_store(caller), groups, page->n_feeds, error))
        return false;
    for (size_t i = 0; i < page->n_feeds; i++)
        page->feeds[i]->series = groups[i].size;
    return true;
}

struct walk {
    const struct caller *caller;
    const char *form;
    const char *search; /* folded */
    const char *after_site, *after_form;
    size_t limit;
    FeedPage *page;
};

static void add_form(struct walk *walk, const struct stored *stored, const Site *site)
{
    FeedPage *page = walk->page;
    const Form *form = stored->message;
    if (strcmp(stored->site, walk->after_site) == 0 && strcmp(stored->id, walk->after_form) <= 0)
        return;
    bool full = page->n_feeds >= walk->limit;
    for (size_t i = 0; i < form->n_feeds && page->n_feeds < walk->limit + FORM_MAX_FEEDS; i++) {
        const SavedFeed *saved = form->feeds[i];
        if (saved->deleted_ms || !saved->feed || !saved->feed->schedule)
            continue;
        Arena *arena = walk->caller->arena;
        if (*walk->search && !text_holds(saved->feed->name, walk->search) &&
            !text_holds(arena_join(arena, stored->site, "/", stored->id, "/", saved->feed->feed),
                        walk->search))
            continue;
        if (full) {
            const FeedView *last = page->feeds[page->n_feeds - 1];
            page->cursor = cursor_wrap(arena, arena_printf(arena, "%s/%s", last->site, last->form));
            return;
        }
        page->feeds[page->n_feeds++] = view_feed(arena, stored, saved, site);
    }
}

static bool add_sites(struct walk *walk, struct names sites, GError **error)
{
    const struct caller *caller = walk->caller;
    g_autoptr(GArray) forms =
        survey_forms(caller_store(caller), caller->arena, sites, walk->form, error);
    g_auto(Reading) reading = {caller_store(caller)};
    for (size_t i = 0; i < sites.count; i++)
        txn_row(reading_txn(&reading, sites.items[i]), KIND_SITE, sites.items[i]);
    if (!forms || !reading_fetch(&reading, error))
        return false;
    for (size_t i = 0; i < forms->len && !*walk->page->cursor; i++) {
        const struct stored *form = &g_array_index(forms, struct stored, i);
        Txn *txn = reading_txn(&reading, form->site);
        add_form(walk, form, txn_get(txn, txn_row(txn, KIND_SITE, form->site)));
    }
    return true;
}

FeedPage *feeds_list(const struct caller *caller, const FeedQuery *query, GError **error)
{
    Arena *arena = caller->arena;
    const char *scope = caller_scope(caller, query->site, error);
    unsigned limit = scope ? page_limit(query->limit, FEEDS_MAX_LIMIT, error) : 0;
    char *after = limit ? cursor_unwrap(arena, query->cursor, error) : NULL;
    struct names sites;
    if (!after || (*query->form && !validate_id("form", query->form, error)) ||
        !caller_sites(caller, scope, arena, &sites, error))
        return NULL;
    names_sort(sites);

    struct walk walk = {caller,
                        query->form,
                        text_trim(text_fold(arena, query->search)),
                        strsep(&after, "/"),
                        .limit = limit,
                        .page = ARENA_NEW(arena, FeedPage, FEED_PAGE__INIT)};
    walk.after_form = after ? after : "";
    walk.page->feeds = ARENA_ARRAY(arena, FeedView *, limit + FORM_MAX_FEEDS);
    size_t first = 0;
    while (first < sites.count && strcmp(sites.items[first], walk.after_site) < 0)
        first++;
    for (; first < sites.count && !*walk.page->cursor; first += SITES_AT_ONCE) {
        struct names some = {sites.items + first, MIN(sites.count - first, SITES_AT_ONCE)};
        if (!add_sites(&walk, some, error))
            return NULL;
    }
    return count_series(caller, walk.page, error) ? walk.page : NULL;
}

FeedView *feeds_show(const struct caller *caller, struct feed_name name, GError **error)
{
    if (!caller_may_see(caller, name.site, error) || !validate_id("form", name.form, error) ||
        !validate_id("feed", name.feed, error))
        return NULL;
    FeedQuery query = FEED_QUERY__INIT;
    query.site = (char *)name.site;
    query.form = (char *)name.form;
    const FeedPage *page = feeds_list(caller, &query, error);
    if (!page)
        return NULL;
    for (size_t i = 0; i < page->n_feeds; i++)
        if (strcmp(page->feeds[i]->feed->feed, name.feed) == 0)
            return page->feeds[i];
    fail(error, ERROR_NOT_FOUND, "there is no feed %s/%s/%s", name.site, name.form, name.feed);
    return NULL;
}

Feed *feeds_draft(const struct caller *caller, struct feed_name name, GError **error)
{
    if (!caller_may_see(caller, name.site, error) ||
        !caller_open(caller, shard_of(name.site), error))
        return NULL;
    g_autoptr(GError) cause = NULL;
    const FeedView *view = feeds_show(caller, name, &cause);
    if (view)
        return view->feed;
    if (!error_is(cause, ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    Feed *feed = ARENA_NEW(caller->arena, Feed, FEED__INIT);
    feed->schedule = ARENA_NEW(caller->arena, Schedule, SCHEDULE__INIT);
    return feed;
}

static Event *event_new(Arena *arena, struct feed_name name, Event__BodyCase body)
{
    Event *event = ARENA_NEW(arena, Event, EVENT__INIT);
    event->site = arena_strdup(arena, name.site);
    event->form = arena_strdup(arena, name.form);
    event->body_case = body;
    return event;
}

Report *feeds_save(const struct caller *caller, struct feed_name name, const Feed *feed,
                   GError **error)
{
    Event *event = event_new(caller->arena, name, EVENT__BODY_FEED_SAVED);
    event->feed_saved = ARENA_COPY(caller->arena, feed);
    event->feed_saved->feed = (char *)name.feed;
    return report_submit(caller, &event, 1, error);
}

Report *feeds_switch(const struct caller *caller, struct feed_name name, bool active,
                     GError **error)
{
    Event *event = event_new(caller->arena, name, EVENT__BODY_FEED_SWITCHED);
    event->feed_switched = ARENA_NEW(caller->arena, FeedSwitched, FEED_SWITCHED__INIT);
    event->feed_switched->feed = (char *)name.feed;
    event->feed_switched->active = active;
    return report_submit(caller, &event, 1, error);
}

Report *feeds_delete(const struct caller *caller, struct feed_name name, GError **error)
{
    Event *event = event_new(caller->arena, name, EVENT__BODY_FEED_DELETED);
    event->feed_deleted = ARENA_NEW(caller->arena, FeedDeleted, FEED_DELETED__INIT);
    event->feed_deleted->feed = (char *)name.feed;
    return report_submit(caller, &event, 1, error);
}

Preview *feeds_preview(const struct caller *caller, const char *site, const PreviewRequest *request,
                       GError **error)
{
    const char *scope = caller_scope(caller, site, error);
    Site *record = NULL;
    if (!scope || (*scope && !caller_site(caller, scope, &record, error)))
        return NULL;
    return preview_schedule(caller->arena, request, record, g_get_real_time() / 1000, error);
}
