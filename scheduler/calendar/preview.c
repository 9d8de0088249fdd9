#include "scheduler/calendar/preview.h"

#include "scheduler/calendar/schedule.h"
#include "scheduler/calendar/words.h"

/* What a list of targets is worked out from. */
struct listing {
    const Schedule *schedule;
    const struct calendar *calendar;
    struct anchor anchor;
    int64_t after_ms;
    unsigned successes;
    unsigned count;
};

static Preview *preview_new(Arena *arena, const struct listing *listing)
{
    const struct calendar *calendar = listing->calendar;
    Preview *preview = ARENA_NEW(arena, Preview, PREVIEW__INIT);
    preview->summary = words_schedule(arena, listing->schedule, calendar, &listing->anchor);
    preview->timezone = arena_strdup(arena, zone_name(calendar->zone));
    preview->n_warnings = words_warnings(arena, calendar, &preview->warnings);
    return preview;
}

static PreviewTarget *target_new(Arena *arena, const struct listing *listing, const Slot *slot)
{
    g_autofree char *local = zone_format(listing->calendar->zone, slot->target_ms);
    PreviewTarget *target = ARENA_NEW(arena, PreviewTarget, PREVIEW_TARGET__INIT);
    target->target = slot->target_ms;
    target->local = arena_strdup(arena, local);
    target->remark = words_remark(arena, listing->calendar, listing->anchor, slot);
    return target;
}

/* Lists `slot` and what follows it, supposing that every run succeeds. */
static void list_targets(Arena *arena, const struct listing *listing, Slot slot, Preview *preview)
{
    unsigned limit = listing->schedule->max_successes;
    preview->targets = ARENA_ARRAY(arena, PreviewTarget *, listing->count);
    while (preview->n_targets < listing->count && !preview->ends) {
        preview->targets[preview->n_targets++] = target_new(arena, listing, &slot);
        Slot used = slot;
        preview->ends =
            (limit > 0 && listing->successes + preview->n_targets >= limit) ||
            !calendar_next(listing->calendar, listing->anchor, listing->after_ms, &used, &slot);
    }
}

/* Leaves `*instant_ms` as it is if there is no text. */
static bool read_time(const struct zone *zone, const char *what, const char *text,
                      int64_t *instant_ms, GError **error)
{
    if (*text == '\0' || zone_parse_time(zone, text, instant_ms, error))
        return true;
    g_prefix_error(error, "%s: ", what);
    return false;
}

/* Says why a parent submitted then gets no slot, unless the reason is just its end date. */
static bool check_has_slot(const struct listing *listing, int64_t from_ms, GError **error)
{
    const struct calendar *calendar = listing->calendar;
    Slot first;
    if (calendar_next(calendar, listing->anchor, from_ms, NULL, &first))
        return true;
    if (!calendar_can_run_after(calendar, from_ms, error))
        return false;
    return *listing->schedule->end_date || calendar->pattern.last_s != INT64_MAX ||
           calendar->pattern.count ||
           fail(error, ERROR_REFUSED, "the schedule can never land: %s",
                calendar_is_elapsed(calendar) ? "each of its slots falls on a closed day"
                : calendar->is_rule           ? "no open day fits its rule"
                                              : "it has no slot before the year 2400");
}

static bool read_request(const PreviewRequest *request, int64_t from_ms, struct listing *listing,
                         GError **error)
{
    const struct calendar *calendar = listing->calendar;
    if (request->count > PREVIEW_MAX_COUNT)
        return fail(error, ERROR_TOO_LARGE, "count must be at most %d", PREVIEW_MAX_COUNT);
    listing->count = request->count ? request->count : PREVIEW_DEFAULT_COUNT;
    if (!read_time(calendar->zone, "from", request->from, &from_ms, error) ||
        !read_time(calendar->zone, "after", request->after, &listing->after_ms, error))
        return false;
    listing->after_ms = MAX(listing->after_ms, from_ms);
    if (!calendar_anchor_parse(calendar, request->anchor, from_ms, &listing->anchor, error))
        return blame("anchor", error);
    return check_has_slot(listing, from_ms, error);
}

Preview *preview_schedule(Arena *arena, const PreviewRequest *request, const Site *site,
                          int64_t now_ms, GError **error)
{
    struct listing listing = {request->schedule,
                              calendar_new(arena, request->schedule, site, error)};
    if (!listing.calendar || !read_request(request, now_ms, &listing, error))
        return NULL;
    Preview *preview = preview_new(arena, &listing);
    Slot first;
    if (calendar_next(listing.calendar, listing.anchor, listing.after_ms, NULL, &first))
        list_targets(arena, &listing, first, preview);
    else
        preview->ends = true;
    return preview;
}

Preview *preview_series(Arena *arena, const Series *series, const Site *site, int64_t now_ms,
                        unsigned count, GError **error)
{
    struct listing listing = {
        .schedule = series->feed->schedule,
        .calendar = calendar_new(arena, series->feed->schedule, site, error),
        .anchor = series_anchor(series),
        .after_ms = now_ms,
        .successes = series->successes,
        .count = MIN(count, PREVIEW_MAX_COUNT),
    };
    if (!listing.calendar)
        return NULL;
    Preview *preview = preview_new(arena, &listing);
    if (series->target)
        list_targets(arena, &listing, *series->target, preview);
    return preview;
}
