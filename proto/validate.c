#include "proto/validate.h"

#include "proto/instant.h"
#include "proto/json_tree.h"
#include "proto/walk.h"
#include "runtime/text.h"

#include <string.h>

bool validate_id(const char *what, const char *id, GError **error)
{
    if (!*id)
        return fail(error, ERROR_INVALID, "%s is missing", what);
    if (strlen(id) > ID_MAX_BYTES)
        return fail(error, ERROR_INVALID, "%s is longer than %d bytes", what, ID_MAX_BYTES);
    if (strchr(id, '/'))
        return fail(error, ERROR_INVALID, "%s must not contain a slash", what);
    if (!text_is_printable(id))
        return fail(error, ERROR_INVALID, "%s must be printable UTF-8", what);
    return true;
}

static bool check_optional_id(const char *what, const char *id, GError **error)
{
    return !*id || validate_id(what, id, error);
}

static bool check_name(const char *what, const char *name, GError **error)
{
    return strlen(name) <= NAME_MAX_BYTES ||
           fail(error, ERROR_TOO_LARGE, "%s is longer than %d bytes", what, NAME_MAX_BYTES);
}

static bool check_instant(int64_t instant_ms, GError **error)
{
    /* As milliseconds these are a few weeks of 1970; as seconds they are 2001 to 2096. */
    if (instant_ms >= INT64_C(1000000000) && instant_ms < INT64_C(4000000000))
        return fail(error, ERROR_INVALID, "it looks like seconds; a time is in milliseconds");
    return (instant_ms >= 0 && instant_ms < INSTANT_END_MS) ||
           fail(error, ERROR_INVALID, "the year must be from 1970 to 2399");
}

/* Whether they rise as numbers do, so that no two are the same. */
static bool names_rise(char *const *names, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        size_t before = strlen(names[i - 1]), length = strlen(names[i]);
        if (length < before || (length == before && strcmp(names[i - 1], names[i]) >= 0))
            return false;
    }
    return true;
}

static bool check_form_values(Field *const *fields, size_t count, GError **error)
{
    char *names[EVENT_MAX_FIELDS];
    size_t items = 0;
    for (size_t i = 0; i < count; i++) {
        names[i] = fields[i]->name;
        items += fields[i]->value_case == FIELD__VALUE_LIST ? fields[i]->list->n_items : 0;
        if (!*names[i])
            return fail(error, ERROR_INVALID, "a field has no name");
        if (!check_name("a field's name", names[i], error))
            return false;
    }
    if (items > EVENT_MAX_ITEMS)
        return fail(error, ERROR_TOO_LARGE, "the lists hold %zu items; the limit is %d", items,
                    EVENT_MAX_ITEMS);
    if (names_rise(names, count))
        return true;
    texts_sort(names, count);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(names[i - 1], names[i]) == 0) {
            g_autofree char *shown = text_excerpt(names[i]);
            return fail(error, ERROR_INVALID,
                        "field \"%s\" is given twice; several values go in one list", shown);
        }
    }
    return true;
}

static bool check_document(const ProtobufCMessage *message, const char *text, GError **error)
{
    if (!*text)
        return true;
    if (field_values_of(
            message, protobuf_c_message_descriptor_get_field_by_name(message->descriptor, "values"))
            .count)
        return fail(error, ERROR_INVALID, "it takes the place of values, so give only one of them");
    g_autoptr(Arena) arena = arena_new();
    const struct node *root = json_tree_parse(arena, text, strlen(text), error);
    return root &&
           (root->kind == NODE_OBJECT || fail(error, ERROR_INVALID, "it must be a JSON object"));
}

static bool check_message(const ProtobufCMessage *message, const struct path *path, GError **error);

static bool check_value(const ProtobufCFieldDescriptor *field, const void *value,
                        const struct path *path, GError **error)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return check_message(*(ProtobufCMessage *const *)value, path, error);
    case PROTOBUF_C_TYPE_SFIXED64:
        return check_instant(*(const int64_t *)value, error) || path_blame(path, error);
    case PROTOBUF_C_TYPE_ENUM:
        return protobuf_c_enum_descriptor_get_value(field->descriptor, *(const int *)value) ||
               PATH_FAIL(path, error, ERROR_INVALID, "this release does not know the value %d",
                         *(const int *)value);
    default:
        return true;
    }
}

static bool check_list(const ProtobufCFieldDescriptor *field, struct field_values values,
                       const struct path *path, GError **error)
{
    if (values.count > EVENT_MAX_FIELDS)
        return PATH_FAIL(path, error, ERROR_TOO_LARGE, "there are %zu; the limit is %d",
                         values.count, EVENT_MAX_FIELDS);
    size_t size = field_value_size(field);
    for (size_t i = 0; i < values.count; i++)
        if (!check_value(field, values.first + i * size, &(struct path){path, NULL, i}, error))
            return false;
    return field->descriptor != &field__descriptor ||
           check_form_values((Field *const *)values.first, values.count, error) ||
           path_blame(path, error);
}

/* What holds for every part of an event. A newer producer may add facts to the envelope and to an
 * entry. Anywhere else an unknown field may be an instruction, which must not be passed over. */
static bool check_message(const ProtobufCMessage *message, const struct path *path, GError **error)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (message->n_unknown_fields > 0 && type != &event__descriptor && type != &entry__descriptor)
        return PATH_FAIL(path, error, ERROR_INVALID, "this release does not know field number %u",
                         message->unknown_fields[0].tag);
    if (type == &text_list__descriptor) /* its items have a limit of their own */
        return true;
    if (type == &field__descriptor && ((const Field *)message)->value_case != FIELD__VALUE_LIST)
        return true; /* it holds only texts, and there may be thousands */
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        struct field_values values = field_values_of(message, field);
        struct path inner = {path, field->name};
        if (field_is_document(field) &&
            !check_document(message, *(char *const *)values.first, error))
            return path_blame(&inner, error);
        if (values.count > 0 &&
            !(field_is_list(field) ? check_list(field, values, &inner, error)
                                   : check_value(field, values.first, &inner, error)))
            return false;
    }
    return true;
}

static bool check_chosen_series(const Event *event, const Action *action, GError **error)
{
    if (!action->filter == (action->n_entries == 0))
        return fail(error, ERROR_INVALID, "an action takes either entries or a filter%s",
                    action->filter ? ", not both" : "; an empty filter chooses all");
    if (action->filter && action->kind == ACTION_KIND_START)
        return fail(error, ERROR_INVALID, "start takes entries, not a filter");
    if (action->filter)
        return check_optional_id("form", event->form, error) &&
               check_optional_id("action.feed", action->feed, error);
    if (action->n_entries > ACTION_MAX_ENTRIES)
        return fail(error, ERROR_TOO_LARGE, "action.entries: there are %zu; the limit is %d",
                    action->n_entries, ACTION_MAX_ENTRIES);
    for (size_t i = 0; i < action->n_entries; i++)
        if (!validate_id("an id in action.entries", action->entries[i], error))
            return false;
    return validate_id("form", event->form, error) &&
           validate_id("action.feed", action->feed, error);
}

static bool check_extras(const Action *action, GError **error)
{
    ActionKind kind = action->kind;
    bool is_start = kind == ACTION_KIND_START;
    bool is_for_unsent = kind == ACTION_KIND_RETRY || kind == ACTION_KIND_DISMISS;
    if (action->unsent && (*action->occurrence || *action->child))
        return fail(error, ERROR_INVALID,
                    "action.unsent takes every unsent run, so it goes with no occurrence or child");
    const struct {
        const char *name;
        bool given, fits, needs_one_entry;
    } extras[] = {
        {"when", *action->when,
         is_start || kind == ACTION_KIND_MOVE || kind == ACTION_KIND_PAUSE ||
             kind == ACTION_KIND_SKIP},
        {"values", action->n_values > 0, is_start, true},
        {"document", *action->document, is_start, true},
        {"next_run", *action->next_run, is_start},
        {"once", action->once, kind == ACTION_KIND_MOVE},
        {"settings", action->settings, kind == ACTION_KIND_APPLY},
        {"schedule", action->schedule || action->n_parts, kind == ACTION_KIND_RESCHEDULE},
        {"successes", action->successes > 0, is_start},
        {"only_new", action->only_new, is_start},
        {"occurrence", *action->occurrence, is_for_unsent, true},
        {"unsent", action->unsent, is_for_unsent},
        {"child", *action->child, kind == ACTION_KIND_DISMISS, true},
        {"expected_target", action->expected_target != 0, !is_start, true},
        {"reanchor", action->reanchor, kind == ACTION_KIND_RUN},
        {"feeds_as_of", action->feeds_as_of != 0, kind == ACTION_KIND_APPLY},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++) {
        if (extras[i].given && !extras[i].fits)
            return fail(error, ERROR_INVALID, "action.%s does not go with %s", extras[i].name,
                        codec_enum_word(&action_kind__descriptor, (int)kind));
        if (extras[i].given && extras[i].needs_one_entry && action->n_entries != 1)
            return fail(error, ERROR_INVALID, "action.%s needs exactly one entry", extras[i].name);
    }
    return true;
}

static bool check_action(const Event *event, const Action *action, GError **error)
{
    if (action->kind == ACTION_KIND_UNSPECIFIED)
        return fail(error, ERROR_INVALID, "action.kind is missing");
    if (action->kind == ACTION_KIND_MOVE && !*action->when)
        return fail(error, ERROR_INVALID, "action.when is missing: move needs the new target");
    if (action->kind == ACTION_KIND_RESCHEDULE && !action->schedule)
        return fail(error, ERROR_INVALID, "action.schedule is missing");
    for (size_t i = 0; i < action->n_parts; i++)
        if (!protobuf_c_message_descriptor_get_field_by_name(&schedule__descriptor,
                                                             action->parts[i]))
            return fail(error, ERROR_INVALID, "action.parts[%zu] names no field of a schedule", i);
    /* An anchor is read in its site's order of day and month later. Either shows that it is a date.
     */
    struct moment when;
    if (*action->when && !(action->kind == ACTION_KIND_START
                               ? moment_parse_answer(action->when, DATE_ORDER_DMY, &when, error)
                               : moment_parse(action->when, &when, error)))
        return blame("action.when", error);
    if (*action->next_run && !moment_parse(action->next_run, &when, error))
        return blame("action.next_run", error);
    return check_chosen_series(event, action, error) && check_extras(action, error) &&
           check_name("action.by", action->by, error) &&
           check_optional_id("action.child", action->child, error) &&
           check_name("action.occurrence", action->occurrence, error);
}

static bool refuse_missing_body(const Event *event, GError **error)
{
    if (event->base.n_unknown_fields > 0)
        return fail(error, ERROR_INVALID,
                    "the event has no body that this release knows, only field number %u",
                    event->base.unknown_fields[0].tag);
    return fail(error, ERROR_INVALID, "the event has no body, such as entry_submitted");
}

static bool check_body(const Event *event, GError **error)
{
    switch (event->body_case) {
    case EVENT__BODY_FEED_SAVED:
        return validate_id("feed_saved.feed", event->feed_saved->feed, error) &&
               check_name("feed_saved.name", event->feed_saved->name, error) &&
               (event->feed_saved->schedule ||
                fail(error, ERROR_INVALID, "feed_saved.schedule is missing"));
    case EVENT__BODY_FEED_SWITCHED:
        return validate_id("feed_switched.feed", event->feed_switched->feed, error);
    case EVENT__BODY_FEED_DELETED:
        return validate_id("feed_deleted.feed", event->feed_deleted->feed, error);
    case EVENT__BODY_ENTRY_SUBMITTED:
        return validate_id("entry_submitted.entry", event->entry_submitted->entry, error);
    case EVENT__BODY_ENTRY_UPDATED:
        return validate_id("entry_updated.entry", event->entry_updated->entry, error);
    case EVENT__BODY_ENTRY_DELETED:
        return validate_id("entry_deleted.entry", event->entry_deleted->entry, error);
    case EVENT__BODY_FORM_DELETED:
        return true;
    case EVENT__BODY_ACTION:
        return check_action(event, event->action, error);
    case EVENT__BODY_PURGE:
        return !*event->form ||
               fail(error, ERROR_INVALID, "a purge removes the whole site, so it takes no form");
    default:
        return refuse_missing_body(event, error);
    }
}

bool validate_event(const Event *event, GError **error)
{
    bool needs_form =
        event->body_case != EVENT__BODY_PURGE && event->body_case != EVENT__BODY_ACTION;
    return validate_id("id", event->id, error) && validate_id("site", event->site, error) &&
           (!needs_form || validate_id("form", event->form, error)) &&
           check_message(&event->base, NULL, error) && check_body(event, error);
}
