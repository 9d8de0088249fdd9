#include "sinks/gravity_forms/values.h"

#include "proto/json.h"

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

/* The parser limits the depth. */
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

/* Without the form, only text that looks just as the plugin writes arrays is taken for one. */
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
