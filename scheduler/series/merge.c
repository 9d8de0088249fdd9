#include "scheduler/series/merge.h"

#include "scheduler/calendar/days.h"
#include "scheduler/calendar/zone.h"
#include "scheduler/series/series.h"
#include "scheduler/series/template.h"
#include "scheduler/series/unsent.h"

void merge_clear(Merge *merge)
{
    g_clear_pointer(&merge->fields, g_hash_table_unref);
}

static void append_field(Merge *merge, struct piece piece, GString *out)
{
    if (!merge->fields) {
        merge->fields = g_hash_table_new(g_str_hash, g_str_equal);
        for (size_t i = merge->values.count; i-- > 0;)
            g_hash_table_insert(merge->fields, merge->values.fields[i]->name,
                                merge->values.fields[i]);
    }
    const char *name = arena_strndup(merge->arena, piece.text, piece.length);
    struct texts texts = field_texts(g_hash_table_lookup(merge->fields, name));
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

static bool append_clock(const Merge *merge, enum tag tag, GString *out, GError **error)
{
    int64_t clock_s = 0;
    if (!local_clock_s(merge, &clock_s, error))
        return false;
    struct date date = date_from_days(day_of(clock_s));
    if (tag == TAG_DATE)
        day_append(out, day_of(clock_s));
    else if (tag == TAG_TIME)
        time_append(out, time_of_day_s(clock_s) / 60 * 60);
    else if (tag == TAG_MONTH_NAME)
        g_string_append(out, month_names[date.month - 1]);
    else if (tag == TAG_YEAR)
        g_string_append_printf(out, "%d", date.year);
    else
        g_string_append_printf(out, "%02d", tag == TAG_MONTH ? date.month : date.day);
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
        else if (!append_clock(merge, piece.tag, out, error))
            return false;
    }
    return true;
}
