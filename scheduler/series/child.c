#include "scheduler/series/child.h"

#include "proto/codec.h"
#include "scheduler/calendar/days.h"
#include "scheduler/series/merge.h"
#include "scheduler/series/unsent.h"

enum { LABEL_MAX_BYTES = 1000 };

char *child_progress(Arena *arena, const Schedule *schedule, unsigned number)
{
    int64_t end_day = 0;
    if (schedule->max_successes > 0)
        return arena_printf(arena, "%u of %u", number, schedule->max_successes);
    if (*schedule->end_date == '\0' || !day_parse(schedule->end_date, &end_day, NULL))
        return arena_printf(arena, "%u", number);
    struct date end = date_from_days(end_day);
    return arena_printf(arena, "%u until %.3s %d, %d", number, month_names[end.month - 1], end.day,
                        end.year);
}

/* A label is for lists, so a long one is cut instead of failing the child. */
static char *label_of(Merge *merge)
{
    const Feed *feed = merge->series->feed;
    g_autoptr(GString) label = g_string_sized_new(64);
    if (*feed->label == '\0' || !merge_fill(merge, feed->label, LABEL_MAX_BYTES, label, NULL)) {
        g_string_assign(label, *feed->name ? feed->name : merge->name->feed);
        g_string_append(g_string_append(label, " #"), merge->name->entry);
    }
    const char *end = label->str + label->len;
    if (label->len > LABEL_MAX_BYTES)
        g_utf8_validate_len(label->str, LABEL_MAX_BYTES, &end);
    return arena_strndup(merge->arena, label->str, end - label->str);
}

char *child_label(Arena *arena, const struct name *name, const Series *series, struct values values)
{
    const char *progress = child_progress(arena, series->feed->schedule, series->successes);
    g_auto(Merge) merge = {arena, name, series, NULL, NULL, {arena, values}, progress};
    return label_of(&merge);
}

static bool fail_too_large(GError **error)
{
    return fail(error, ERROR_TOO_LARGE,
                "the overrides make the child larger than %d KiB or %d fields",
                EVENT_MAX_BYTES / 1024, EVENT_MAX_FIELDS);
}

/* Takes the text's size from `*room_bytes`. */
static char *fill_text(Merge *merge, const char *template, size_t *room_bytes, GError **error)
{
    g_autoptr(GString) text = g_string_sized_new(64);
    if (!merge_fill(merge, template, *room_bytes, text, error))
        return NULL;
    if (text->len > *room_bytes) {
        fail_too_large(error);
        return NULL;
    }
    *room_bytes -= text->len;
    return arena_strndup(merge->arena, text->str, text->len);
}

static Field *fill_field(Merge *merge, const Field *override, size_t *room_bytes, GError **error)
{
    struct texts templates = field_texts(override);
    char **texts = ARENA_ARRAY(merge->arena, char *, templates.count);
    for (size_t i = 0; i < templates.count; i++) {
        texts[i] = fill_text(merge, templates.items[i], room_bytes, error);
        if (!texts[i])
            return NULL;
    }
    Field *field = ARENA_COPY(merge->arena, override);
    if (field->value_case == FIELD__VALUE_TEXT) {
        field->text = texts[0];
    } else if (field->value_case == FIELD__VALUE_LIST) {
        field->list = ARENA_COPY(merge->arena, override->list);
        field->list->items = texts;
    }
    return field;
}

/* An override takes its field's place. One for a field that the parent lacks goes last. */
static void set_fields(const Merge *merge, Field *const *filled, Submission *child)
{
    const Feed *feed = merge->series->feed;
    /* From a name to the field that takes its place, or to NULL for none. */
    g_autoptr(GHashTable) changes = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < feed->n_omit; i++)
        g_hash_table_insert(changes, feed->omit[i], NULL);
    for (size_t i = 0; i < feed->n_overrides; i++)
        g_hash_table_insert(changes, filled[i]->name, filled[i]);

    size_t own_count = merge->parent.values.count;
    child->values = ARENA_ARRAY(merge->arena, Field *, own_count + feed->n_overrides);
    child->n_values = 0;
    for (size_t i = 0; i < own_count + feed->n_overrides; i++) {
        Field *field =
            i < own_count ? merge->parent.values.fields[i] : feed->overrides[i - own_count];
        gpointer changed = NULL;
        if (g_hash_table_lookup_extended(changes, field->name, NULL, &changed)) {
            g_hash_table_insert(changes, field->name, NULL);
            field = changed;
        }
        if (field)
            child->values[child->n_values++] = field;
    }
}

static bool set_values(Merge *merge, Submission *child, GError **error)
{
    const Feed *feed = merge->series->feed;
    Field **filled = ARENA_ARRAY(merge->arena, Field *, feed->n_overrides);
    size_t room_bytes = EVENT_MAX_BYTES;
    for (size_t i = 0; i < feed->n_overrides; i++) {
        filled[i] = fill_field(merge, feed->overrides[i], &room_bytes, error);
        if (!filled[i])
            return false;
    }
    if (values_are_document(merge->parent.values))
        child->document = lookup_rewrite(&merge->parent, feed->omit, feed->n_omit, filled,
                                         feed->n_overrides, error);
    else
        set_fields(merge, filled, child);
    return child->document != NULL;
}

static bool check_size(const Submission *child, GError **error)
{
    size_t bytes = strlen(child->document);
    for (size_t i = 0; i < child->n_values; i++)
        bytes += field_bytes(child->values[i]);
    return (bytes <= EVENT_MAX_BYTES && child->n_values <= EVENT_MAX_FIELDS) ||
           fail_too_large(error);
}

Submission *child_prepare(Arena *arena, const struct name *name, const Series *series,
                          const struct calendar *calendar, const Occurrence *occurrence,
                          struct values values, GError **error)
{
    const Feed *feed = series->feed;
    ChildMeta *meta = ARENA_NEW(arena, ChildMeta, CHILD_META__INIT);
    meta->is_auto_submission = true;
    meta->resubmission_progress =
        child_progress(arena, feed->schedule, occurrence_place(series, occurrence));
    g_auto(Merge) merge = {
        arena, name, series, occurrence, calendar, {arena, values}, meta->resubmission_progress};
    merge.label = meta->feed_label = label_of(&merge);

    Submission *child = ARENA_NEW(arena, Submission, SUBMISSION__INIT);
    child->occurrence = occurrence->id;
    child->series = name->text;
    child->site = name->site;
    child->form = name->form;
    child->feed = name->feed;
    child->parent_entry = name->entry;
    child->target = occurrence->slot ? occurrence->slot->target_ms : occurrence->due_ms;
    VALUES_PUT(child, values);
    child->meta = meta;
    if (feed->n_omit + feed->n_overrides == 0)
        return child;
    return set_values(&merge, child, error) && check_size(child, error) ? child : NULL;
}
