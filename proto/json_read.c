#include "proto/json.h"

#include "proto/feed.pb-c.h"
#include "proto/json_dialect.h"
#include "proto/json_scalar.h"
#include "proto/walk.h"
#include "runtime/text.h"

#include <string.h>

/* Any scalar is taken as its text, and null as none. */
static bool read_form_text(const struct node *node, const struct path *path, char **text,
                           GError **error)
{
    *text = node->text;
    return (node->kind != NODE_ARRAY && node->kind != NODE_OBJECT) ||
           PATH_FAIL(path, error, ERROR_INVALID,
                     "a form value must be a string or a flat list of strings");
}

static bool read_form_field(Arena *arena, const struct node *node, const struct path *path,
                            Field *field, GError **error)
{
    *field = (Field)FIELD__INIT;
    field->name = (char *)node->key;
    if (node->kind != NODE_ARRAY) {
        field->value_case = FIELD__VALUE_TEXT;
        return read_form_text(node, path, &field->text, error);
    }
    field->value_case = FIELD__VALUE_LIST;
    field->list = ARENA_NEW(arena, TextList, TEXT_LIST__INIT);
    field->list->items = ARENA_ARRAY(arena, char *, node->count);
    for (const struct node *item = node->first; item; item = item->next)
        if (!read_form_text(item, path, &field->list->items[field->list->n_items++], error))
            return false;
    return true;
}

static bool read_form_values(Arena *arena, const struct node *node, const struct path *path,
                             Field **fields, GError **error)
{
    /* PHP writes an empty object as []. */
    if (node->kind != NODE_OBJECT && (node->kind != NODE_ARRAY || node->count > 0))
        return json_expected("an object from field names to values", node, error) ||
               path_blame(path, error);
    Field *field = ARENA_ARRAY(arena, Field, node->count);
    for (const struct node *member = node->first; member; member = member->next) {
        *fields++ = field;
        if (!read_form_field(arena, member, &(struct path){path, member->key}, field++, error))
            return false;
    }
    return true;
}

static bool read_message(Arena *arena, const ProtobufCMessageDescriptor *type, struct node *node,
                         const struct path *path, void **result, GError **error);

static bool read_value(Arena *arena, const ProtobufCFieldDescriptor *field, struct node *node,
                       const struct path *path, void *value, GError **error)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return read_message(arena, field->descriptor, node, path, value, error);
    return json_scalar_read(arena, field, node, value, error) || path_blame(path, error);
}

static bool read_list(Arena *arena, const ProtobufCFieldDescriptor *field, const struct node *node,
                      const struct path *path, void *message, GError **error)
{
    size_t size = field_value_size(field);
    char *values = arena_alloc(arena, node->count * size);
    G_STRUCT_MEMBER(void *, message, field->offset) = values;
    G_STRUCT_MEMBER(size_t, message, field->quantifier_offset) = node->count;
    if (field->descriptor == &field__descriptor)
        return read_form_values(arena, node, path, (Field **)values, error);
    if (node->kind != NODE_ARRAY)
        return json_expected("a list", node, error) || path_blame(path, error);
    struct path item_path = {path};
    for (struct node *item = node->first; item; item = item->next, item_path.index++)
        if (!read_value(arena, field, item, &item_path, values + item_path.index * size, error))
            return false;
    return true;
}

static bool read_field(Arena *arena, const ProtobufCFieldDescriptor *field, struct node *node,
                       const struct path *parent, ProtobufCMessage *message, GError **error)
{
    struct path path = {parent, field->name};
    if (field_is_list(field))
        return read_list(arena, field, node, &path, message, error);
    if (field_is_choice(field)) {
        uint32_t *chosen = G_STRUCT_MEMBER_P(message, field->quantifier_offset);
        if (*chosen)
            return PATH_FAIL(
                parent, error, ERROR_INVALID, "%s and %s cannot both be given",
                protobuf_c_message_descriptor_get_field(message->descriptor, *chosen)->name,
                field->name);
        *chosen = field->id;
    }
    return read_value(arena, field, node, &path, G_STRUCT_MEMBER_P(message, field->offset), error);
}

/* In any letter case, or in the camelCase of protobuf's own JSON printers. */
static bool key_spells(const char *key, const char *name)
{
    for (; *name; key++, name++) {
        if (*name == '_' && g_ascii_isupper(*key))
            name++;
        if (g_ascii_tolower(*key) != *name)
            return false;
    }
    return *key == '\0';
}

static const ProtobufCFieldDescriptor *field_named(const ProtobufCMessageDescriptor *type,
                                                   const char *key)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(type, key);
    for (unsigned i = 0; !field && i < type->n_fields; i++)
        if (key_spells(key, type->fields[i].name))
            field = &type->fields[i];
    return field;
}

static bool refuse_key(const ProtobufCMessageDescriptor *type, const char *key,
                       const struct path *path, GError **error)
{
    g_autofree const char **names = g_new0(const char *, type->n_fields + 1);
    for (unsigned i = 0; i < type->n_fields; i++)
        names[i] = type->fields[i].name;
    g_autofree char *shown = text_excerpt(key);
    g_autofree char *suggestion = text_suggest(key, names, type->n_fields);
    if (*suggestion || type->n_fields == 0)
        return PATH_FAIL(path, error, ERROR_INVALID, "unknown field \"%s\"%s", shown, suggestion);
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    return PATH_FAIL(path, error, ERROR_INVALID, "unknown field \"%s\"; the fields are %s", shown,
                     all);
}

static bool read_message(Arena *arena, const ProtobufCMessageDescriptor *type, struct node *node,
                         const struct path *path, void **result, GError **error)
{
    json_dialect_translate(arena, type, node);
    if (node->kind != NODE_OBJECT)
        return json_expected("an object", node, error) || path_blame(path, error);
    *result = arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, *result);
    uint64_t seen = 0;
    g_assert(type->n_fields <= 64);
    for (struct node *member = node->first; member; member = member->next) {
        const ProtobufCFieldDescriptor *field = field_named(type, member->key);
        if (!field)
            return refuse_key(type, member->key, path, error);
        uint64_t bit = UINT64_C(1) << (field - type->fields);
        if (seen & bit)
            return PATH_FAIL(path, error, ERROR_INVALID, "%s is given twice", field->name);
        seen |= bit;
        if (member->kind != NODE_NULL && !read_field(arena, field, member, path, *result, error))
            return false;
    }
    return true;
}

void *json_read(Arena *arena, const ProtobufCMessageDescriptor *type, const char *text, size_t size,
                GError **error)
{
    struct node *root = json_tree_parse(arena, text, size, error);
    void *message = NULL;
    return root && read_message(arena, type, root, NULL, &message, error) ? message : NULL;
}
