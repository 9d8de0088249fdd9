#include "control/view.h"

#include "proto/answer.h"
#include "proto/codec.h"
#include "proto/instant.h"
#include "scheduler/calendar/words.h"
#include "scheduler/series/action.h"
#include "scheduler/series/child.h"
#include "scheduler/series/health.h"
#include "sinks/destination.h"

bool view_is_whole(const Series *series)
{
    return series && series->feed && series->feed->schedule;
}

char *view_label(Arena *arena, const struct name *name, const Series *series)
{
    return *series->label ? arena_strdup(arena, series->label)
                          : child_label(arena, name, series, (struct values){0});
}

char *view_time(Arena *arena, const char *timezone, int64_t instant_ms)
{
    const struct zone *zone = *timezone ? zone_find(timezone, NULL) : NULL;
    if (!zone)
        return instant_format(instant_ms - instant_ms % 1000,
                              arena_alloc(arena, INSTANT_TEXT_SIZE));
    g_autofree char *text = zone_format(zone, instant_ms);
    return arena_strdup(arena, text);
}

char *view_local(Arena *arena, const char *timezone, int64_t instant_ms)
{
    return instant_ms ? view_time(arena, timezone, instant_ms) : "";
}

bool view_uses_list(const Schedule *schedule, const char *name)
{
    for (size_t i = 0; i < schedule->n_except; i++)
        if (g_ascii_strcasecmp(schedule->except[i], name) == 0)
            return true;
    return false;
}

static void describe_schedule(Arena *arena, const Series *series, const Site *site,
                              SeriesView *view)
{
    g_autoptr(GError) error = NULL;
    const Schedule *schedule = series->feed->schedule;
    const struct calendar *calendar = calendar_new(arena, schedule, site, &error);
    if (!calendar) {
        view->schedule = arena_printf(arena, "cannot be used: %s", error->message);
        return;
    }
    struct anchor anchor = series_anchor(series);
    view->schedule = words_schedule(arena, schedule, calendar, &anchor);
    view->n_own_parts = schedule_part_names(arena, series->own_parts, &view->own_parts);
    for (size_t i = 0; i < series->n_skipped_s; i++)
        if (!series->used || series->skipped_s[i] > series->used->clock_s)
            ARENA_APPEND(arena, view, skipped,
                         view_local(arena, view->timezone,
                                    calendar_instant_ms(calendar, series->skipped_s[i])));
}

SeriesView *view_series(Arena *arena, const struct name *name, const Series *series,
                        const Site *site)
{
    SeriesView *view = ARENA_NEW(arena, SeriesView, SERIES_VIEW__INIT);
    view->series = arena_strdup(arena, name->text);
    if (!view_is_whole(series)) {
        view->schedule = "its record is damaged; `rondo restore` reads it from Kafka again";
        return view;
    }
    view->label = view_label(arena, name, series);
    view->status = series->status;
    view->cause = series->cause;
    view->timezone = arena_strdup(arena, series->feed->schedule->timezone);
    view->cause_text = wording_cause(series->cause);
    view->actions = ARENA_ARRAY(arena, ActionKind, action_kind__descriptor.n_values);
    for (ActionKind kind = 0; kind < action_kind__descriptor.n_values; kind++)
        if (action_fits(kind, series))
            view->actions[view->n_actions++] = kind;
    view->target = series_target_ms(series);
    view->target_local = view_local(arena, view->timezone, view->target);
    view->resume = series->status == STATUS_PAUSED ? series->resume_ms : 0;
    view->resume_local = view_local(arena, view->timezone, view->resume);
    view->due = series_due_ms(series);
    view->successes = series->successes;
    view->unsent = series->unsent;
    view->progress = child_progress(arena, series->feed->schedule, series->successes);
    describe_schedule(arena, series, site, view);
    view->started = series->started_ms;
    view->started_local = view_local(arena, view->timezone, view->started);
    if (series_has_open_issue(series)) {
        view->issue = codec_copy(arena, series->issue);
        view->issue_text = (char *)reason_words(arena, series->issue->reason);
    }
    return view;
}

SiteView *view_site(const struct caller *caller, const char *name, const Site *site)
{
    const Destination *destination = site->destination;
    SiteView *view = ARENA_NEW(caller->arena, SiteView, SITE_VIEW__INIT);
    view->site = arena_strdup(caller->arena, name);
    view->timezone = site->timezone;
    view->kind = destination ? destination->kind : DESTINATION_KIND_DEFAULT;
    /* The default webhook is the operator's, and its path may be a secret. */
    view->destination =
        caller->site && view->kind == DESTINATION_KIND_DEFAULT
            ? "the default"
            : destination_describe(caller->arena, caller_settings(caller), destination);
    view->notify = destination_describe_notify(caller->arena, site);
    view->has_secret = destination && destination->secret.len > 0;
    view->concurrency = site->concurrency;
    view->rate = site->rate;
    view->pool = site->pool;
    view->min_interval_s = site->min_interval_s;
    view->max_series = site->max_series;
    view->max_stored_mib = site->max_stored_mib;
    view->max_jobs = site->max_jobs;
    view->event_rate = site->event_rate;
    view->date_order = site->date_order;
    view->decimal = site->decimal;
    view->closed_lists = site->closed_lists;
    view->n_closed_lists = site->n_closed_lists;
    view->held = site->held_ms;
    view->purging = site->purging;
    if (site_is_down(site)) {
        view->down = site->health->down_ms;
        view->down_reason = site->health->reason;
        view->down_text = (char *)reason_words(caller->arena, site->health->reason);
        view->down_detail = site->health->detail;
        view->next_probe = site->health->probe_ms;
    }
    return view;
}

Refusal *view_refusal(Arena *arena, const char *site, const char *cause)
{
    Refusal *refusal = ARENA_NEW(arena, Refusal, REFUSAL__INIT);
    refusal->site = arena_strdup(arena, site);
    refusal->cause = arena_strdup(arena, cause);
    return refusal;
}

Effect *view_effect(Arena *arena, Effect *effect)
{
    effect->old_target_local = view_local(arena, effect->timezone, effect->old_target);
    effect->target_local = view_local(arena, effect->timezone, effect->target);
    effect->resume_local = view_local(arena, effect->timezone, effect->resume);
    return effect;
}
