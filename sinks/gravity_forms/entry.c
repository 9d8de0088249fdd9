#include "sinks/gravity_forms/entry.h"

#include "proto/instant.h"
#include "proto/json.h"
#include "proto/validate.h"
#include "sinks/gravity_forms/api.h"

bool values_is_meta(const char *name)
{
    static const char *const names[] = {
        "currency",       "created_by",     "source_url",       "payment_status",
        "payment_amount", "payment_method", "transaction_type", NULL};
    return g_strv_contains(names, name);
}

static bool is_container(const struct node *node)
{
    return node->kind == NODE_ARRAY || node->kind == NODE_OBJECT;
}

static bool is_flat_array(const struct node *node)
{
    FOR_EACH_CHILD (item, node)
        if (is_container(item))
            return false;
    return node->kind == NODE_ARRAY;
}

/* The recursion is bounded, since the parser limits the depth. */
static void write_node(GString *out, const struct node *node)
{
    if (!is_container(node)) {
        json_write_text(out, node_as_text(node));
        return;
    }
    g_string_append_c(out, node->kind == NODE_ARRAY ? '[' : '{');
    FOR_EACH_CHILD (child, node) {
        if (child->key) {
            json_write_text(out, child->key);
            g_string_append_c(out, ':');
        }
        write_node(out, child);
        g_string_append(out, child->next ? "," : "");
    }
    g_string_append_c(out, node->kind == NODE_ARRAY ? ']' : '}');
}

/* The field's type is unknown here, so text counts as an array only if it begins exactly as
 * Gravity Forms writes one. */
static const struct node *decoded(Arena *scratch, const struct node *value)
{
    bool stored = g_str_has_prefix(value->text, "[\"") || strcmp(value->text, "[]") == 0 ||
                  g_str_has_prefix(value->text, "a:");
    const struct node *array = stored ? node_decode_array(scratch, value->text) : NULL;
    return array ? array : value;
}

static Field *field_of(Arena *arena, const char *name, const struct node *value)
{
    Field *field = ARENA_NEW(arena, Field, FIELD__INIT);
    field->name = arena_strdup(arena, name);
    field->value_case = FIELD__VALUE_TEXT;
    if (is_flat_array(value)) {
        field->value_case = FIELD__VALUE_LIST;
        field->list = ARENA_NEW(arena, TextList, TEXT_LIST__INIT);
        field->list->items = ARENA_ARRAY(arena, char *, value->count);
        FOR_EACH_CHILD (item, value)
            field->list->items[field->list->n_items++] = arena_strdup(arena, node_as_text(item));
    } else if (is_container(value)) {
        g_autoptr(GString) json = g_string_new(NULL);
        write_node(json, value);
        field->text = arena_strdup(arena, json->str);
    } else {
        field->text = arena_strdup(arena, node_as_text(value));
    }
    return field;
}

size_t values_of_entry(Arena *arena, const struct node *entry, Field ***values)
{
    g_autoptr(Arena) scratch = arena_new();
    size_t count = 0;
    *values = ARENA_ARRAY(arena, Field *, entry->count);
    FOR_EACH_CHILD (member, entry)
        if (g_ascii_isdigit(*member->key) || (values_is_meta(member->key) && *member->text))
            (*values)[count++] = field_of(arena, member->key, decoded(scratch, member));
    return count;
}

bool entry_is_child(const struct node *entry)
{
    return g_str_has_prefix(node_text(entry, "user_agent"), CHILD_AGENT_PREFIX) ||
           node_flag(entry, "is_auto_submission");
}

bool entry_has_values(const struct node *entry)
{
    FOR_EACH_CHILD (member, entry)
        if (g_ascii_isdigit(*member->key) && (*node_as_text(member) || member->first))
            return true;
    return false;
}

static bool check_shape(const struct node *entry, GError **error)
{
    const char *const needed[] = {"id", "form_id", "date_created"};
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        if (!*node_text(entry, needed[i]))
            return fail(error, ERROR_INVALID,
                        "this is not a Gravity Forms entry: it has no \"%s\". In the Webhooks "
                        "add-on choose the format JSON and the body All Fields",
                        needed[i]);
    return true;
}

static bool read_time(const struct node *entry, int64_t *time_ms, GError **error)
{
    struct moment moment;
    if (!moment_parse(node_text(entry, "date_created"), &moment, error)) {
        g_prefix_error(error, "date_created: ");
        return false;
    }
    /* Gravity Forms writes UTC without saying so. */
    *time_ms = moment.clock_ms - (moment.has_offset ? (int64_t)moment.offset_s * 1000 : 0);
    return true;
}

static Entry *submitted_of(Arena *arena, const struct node *entry)
{
    Entry *submitted = ARENA_NEW(arena, Entry, ENTRY__INIT);
    submitted->entry = arena_strdup(arena, node_text(entry, "id"));
    const char *agent = node_text(entry, "user_agent");
    if (g_str_has_prefix(agent, CHILD_AGENT_PREFIX))
        submitted->occurrence = arena_strdup(arena, agent + strlen(CHILD_AGENT_PREFIX));
    else if (entry_is_child(entry))
        submitted->occurrence = "unknown";
    submitted->n_values = values_of_entry(arena, entry, &submitted->values);
    return submitted;
}

bool gravity_forms_entry_event(Arena *arena, const char *site, const struct node *entry,
                               Event **event, GError **error)
{
    *event = NULL;
    if (!check_shape(entry, error))
        return false;
    const char *status = node_text(entry, "status");
    bool is_edit = node_flag(entry, "rondo_edited");
    if (!is_edit && (strcmp(status, "spam") == 0 || strcmp(status, "trash") == 0))
        return true;
    Event *made = ARENA_NEW(arena, Event, EVENT__INIT);
    made->id = is_edit ? "" : arena_printf(arena, "gravity-forms-entry-%s", node_text(entry, "id"));
    made->site = arena_strdup(arena, site);
    made->form = arena_strdup(arena, node_text(entry, "form_id"));
    made->body_case = is_edit ? EVENT__BODY_ENTRY_UPDATED : EVENT__BODY_ENTRY_SUBMITTED;
    made->entry_submitted = submitted_of(arena, entry); /* shared with entry_updated */
    if (!is_edit && (!read_time(entry, &made->time, error) || !validate_event(made, error)))
        return false;
    *event = made;
    return true;
}

bool gravity_forms_read_entry(Arena *arena, const char *site, const char *text, size_t size,
                              Event **event, GError **error)
{
    g_autoptr(Arena) scratch = arena_new();
    const struct node *entry = json_tree_parse(scratch, text, size, error);
    *event = NULL;
    return entry && gravity_forms_entry_event(arena, site, entry, event, error);
}
