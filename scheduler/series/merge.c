#include "scheduler/series/merge.h"

#include "scheduler/calendar/days.h"
#include "scheduler/calendar/zone.h"
#include "scheduler/series/series.h"
#include "scheduler/series/template.h"
#include "scheduler/series/unsent.h"

enum { NEXT_DATE_STEPS = 1000 };

void merge_clear(Merge *merge)
{
    lookup_clear(&merge->parent);
}

static void append_field(Merge *merge, struct piece piece, GString *out)
{
    const char *name = arena_strndup(merge->arena, piece.text, piece.length);
    struct texts texts = lookup_texts(&merge->parent, name);
    for (size_t i = 0; i < texts.count; i++)
        g_string_append(i > 0 ? g_string_append(out, ", ") : out, texts.items[i]);
}

/* The slot's own reading, so that a clock change gives no two children the same date. */
static bool local_clock_s(const Merge *merge, int64_t *clock_s, GError **error)
{
    const Schedule *schedule = merge->series->feed->schedule;
    const Slot *slot = merge->occurrence ? merge->occurrence->slot : NULL;
    if (slot && !schedule_is_elapsed(schedule)) {
        *clock_s = slot->clock_s;
        return true;
    }
    const struct zone *zone = zone_find(schedule->timezone, error);
    if (zone)
        *clock_s = zone_clock_s(zone, slot ? slot->target_ms : merge->series->started_ms);
    return zone != NULL;
}

/* False if the series ends with this child. */
static bool next_clock_s(const Merge *merge, int64_t *clock_s)
{
    const Series *series = merge->series;
    const Slot *slot = merge->occurrence ? merge->occurrence->slot : NULL;
    unsigned limit = series->feed->schedule->max_successes;
    Slot next;
    if (!slot || !merge->calendar ||
        (limit && occurrence_place(series, merge->occurrence) >= limit) ||
        !calendar_next(merge->calendar, series_anchor(series), slot->target_ms, slot, &next))
        return false;
    *clock_s = calendar_to_local_s(merge->calendar, next.clock_s);
    return true;
}

static bool has_day_tag(const char *template)
{
    struct piece piece;
    while (*template && template_next(&template, &piece, NULL))
        if (piece.tag == TAG_DAY)
            return true;
    return false;
}

/* "Rent for {month_name}" means April also when 1 April has rolled back into March. Beside {day},
 * the month is that of the day on which it runs, so that the two make a real date. */
static bool append_clock(const Merge *merge, const struct piece *piece, bool beside_day,
                         GString *out, GError **error)
{
    const Slot *slot = merge->occurrence ? merge->occurrence->slot : NULL;
    int64_t clock_s = 0;
    if (piece->tag == TAG_NEXT_DATE) {
        if (!next_clock_s(merge, &clock_s))
            return true;
    } else if (slot && slot->moved_days && merge->calendar && !beside_day &&
               !piece_shows_day(piece)) {
        clock_s = calendar_nominal_s(merge->calendar, series_anchor(merge->series), slot);
    } else if (!local_clock_s(merge, &clock_s, error)) {
        return false;
    }
    piece_append_clock(piece, clock_s, out);
    return true;
}

static const char *unique_id(Merge *merge)
{
    if (!merge->unique_id) {
        const char *source = arena_printf(merge->arena, "%s/%s", merge->name->text,
                                          merge->occurrence ? merge->occurrence->id : "");
        g_autofree char *hex = g_compute_checksum_for_string(G_CHECKSUM_SHA256, source, -1);
        merge->unique_id = uuid_of_checksum(merge->arena, hex);
    }
    return merge->unique_id;
}

/* NULL for a tag that is not plain text. */
static const char *tag_text(Merge *merge, enum tag tag)
{
    bool is_child = merge->occurrence != NULL;
    switch (tag) {
    case TAG_NUMBER:
        return arena_printf(merge->arena, "%u",
                            is_child ? occurrence_number(merge->series, merge->occurrence)
                                     : merge->series->successes);
    case TAG_TOTAL_RESUBMISSIONS:
        return arena_printf(merge->arena, "%u", merge->series->successes);
    case TAG_UNIQUE_ID:
        return unique_id(merge);
    case TAG_OCCURRENCE:
        return is_child ? merge->occurrence->id : "";
    case TAG_PARENT_ENTRY:
        return merge->name->entry;
    case TAG_FEED_NAME:
        return merge->series->feed->name;
    case TAG_IS_PARENT_SUBMISSION:
        return is_child ? "false" : "true";
    case TAG_IS_AUTO_SUBMISSION:
        return is_child ? "true" : "false";
    case TAG_RESUBMISSION_PROGRESS:
        return merge->progress;
    case TAG_FEED_LABEL:
        return merge->label ? merge->label : "";
    default:
        return NULL;
    }
}

bool merge_fill(Merge *merge, const char *template, size_t max_bytes, GString *out, GError **error)
{
    const Slot *slot = merge->occurrence ? merge->occurrence->slot : NULL;
    bool beside_day = slot && slot->moved_days && has_day_tag(template);
    while (*template && out->len <= max_bytes) {
        struct piece piece;
        if (!template_next(&template, &piece, error))
            return false;
        const char *text = tag_text(merge, piece.tag);
        if (text)
            g_string_append(out, text);
        else if (piece.tag == TAG_NONE)
            g_string_append_len(out, piece.text, (gssize)piece.length);
        else if (piece.tag == TAG_FIELD)
            append_field(merge, piece, out);
        else if (!append_clock(merge, &piece, beside_day, out, error))
            return false;
        merge->parent.steps += piece.tag == TAG_NEXT_DATE ? NEXT_DATE_STEPS : 1;
        if (!lookup_check(&merge->parent, error))
            return false;
    }
    return true;
}
