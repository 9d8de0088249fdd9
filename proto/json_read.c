#include "proto/json.h"

#include "proto/api.pb-c.h"
#include "proto/instant.h"
#include "proto/json_tree.h"
#include "proto/walk.h"
#include "runtime/text.h"

#include <string.h>

/* Gravity Forms' conditional logic, from a feed inwards. Any of the levels may be given. */
static const struct level {
    const char *switch_key; /* when false, there is no condition */
    const char *inner_key;
} levels[] = {
    {NULL, "meta"},
    {"feed_condition_conditional_logic", "feed_condition_conditional_logic_object"},
    {NULL, "conditionalLogic"},
    {"enabled", NULL},
};

/* Returns whether there was such a member. Without a `new_key` it is removed. */
static bool rename_member(struct node *node, const char *key, const char *new_key)
{
    struct node *member = node_member(node, key);
    if (!member)
        return false;
    member->key = new_key;
    if (!new_key) {
        struct node **link = &node->first;
        while (*link != member)
            link = &(*link)->next;
        *link = member->next;
        node->count--;
    }
    return true;
}

static bool is_false_in_php(const struct node *node)
{
    if (node->kind == NODE_BOOLEAN)
        return strcmp(node->text, "false") == 0;
    return node->count == 0 && (!*node->text || strcmp(node->text, "0") == 0);
}

/* Replaces a wrapper by the logic inside, and returns whether there was one. */
static bool unwrap_logic(struct node *node)
{
    bool wrapped = false;
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        const struct level *level = &levels[i];
        const struct node *on = level->switch_key ? node_member(node, level->switch_key) : NULL;
        /* An object with rules is the condition itself, even if it also has a wrapper's key. */
        bool may_wrap = level->inner_key && !node_member(node, "rules");
        const struct node *inner = may_wrap ? node_member(node, level->inner_key) : NULL;
        struct node *next = node->next;
        if ((on && is_false_in_php(on)) || (inner && is_false_in_php(inner)))
            *node = (struct node){.kind = NODE_OBJECT, .key = node->key, .text = ""};
        else if (inner)
            *node = (struct node){inner->kind, inner->count, inner->first, NULL, node->key, ""};
        node->next = next;
        wrapped |= on || inner;
    }
    return wrapped;
}

static void translate_condition(Arena *arena, struct node *node)
{
    bool is_foreign = unwrap_logic(node);
    is_foreign |= rename_member(node, "logicType", "match");
    is_foreign |= rename_member(node, "actionType", NULL);
    rename_member(node, "enabled", NULL);
    const struct node *rules = node_member(node, "rules");
    for (struct node *rule = rules ? rules->first : NULL; rule; rule = rule->next)
        is_foreign |= rename_member(rule, "fieldId", "field");
    if (is_foreign && node->kind == NODE_OBJECT && !node_member(node, "gravity_forms")) {
        struct node flag = {NODE_BOOLEAN, .next = node->first, "gravity_forms", "true"};
        node->first = ARENA_COPY(arena, &flag);
        node->count++;
    }
}

/* Like the form value that it is compared with, a rule's value may be a boolean. */
static void translate_rule(struct node *node)
{
    struct node *value = node_member(node, "value");
    if (value && value->kind == NODE_BOOLEAN)
        value->kind = NODE_STRING;
}

/* Several days or times may be a list. */
static void join_list(Arena *arena, struct node *node)
{
    if (!node || node->kind != NODE_ARRAY)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    for (const struct node *item = node->first; item; item = item->next)
        g_string_append_printf(text, "%s%s", item->text, item->next ? "," : "");
    node->kind = NODE_STRING;
    node->text = arena_strdup(arena, text->str);
}

static const ProtobufCFieldDescriptor *field_named(const ProtobufCMessageDescriptor *type,
                                                   const char *key);

/* Protobuf cannot tell "roll": "forward" from no roll at all, so a change of schedule lists the
 * parts that were written. */
static void list_parts(Arena *arena, struct node *action)
{
    const struct node *schedule = node_member(action, "schedule");
    if (!schedule || schedule->kind != NODE_OBJECT || node_member(action, "parts"))
        return;
    struct node *parts =
        ARENA_NEW(arena, struct node, {NODE_ARRAY, .next = action->first, "parts"});
    for (const struct node *member = schedule->first; member; member = member->next) {
        const ProtobufCFieldDescriptor *field = field_named(&schedule__descriptor, member->key);
        struct node part = {NODE_STRING, .next = parts->first,
                            .text = field ? (char *)field->name : ""};
        parts->first = ARENA_COPY(arena, &part);
        parts->count++;
    }
    action->first = parts;
    action->count++;
}

/* Rewrites what is accepted although the schemas do not spell it so. Whatever this does not
 * recognise is left for the reader to refuse. */
static void translate(Arena *arena, const ProtobufCMessageDescriptor *type, struct node *node)
{
    /* PHP writes an empty object as []. */
    if (node->kind == NODE_ARRAY && node->count == 0 && type->n_fields == 0)
        node->kind = NODE_OBJECT;
    else if (type == &condition__descriptor)
        translate_condition(arena, node);
    else if (type == &rule__descriptor)
        translate_rule(node);
    else if (type == &action__descriptor || type == &action_request__descriptor)
        list_parts(arena, node);
    if (type == &schedule__descriptor) {
        join_list(arena, node_member(node, "on"));
        join_list(arena, node_member(node, "at"));
    }
}

static bool expected(const char *what, const struct node *node, GError **error)
{
    static const char *const kinds[] = {
        [NODE_NULL] = "null",       [NODE_BOOLEAN] = "a boolean", [NODE_NUMBER] = "a number",
        [NODE_STRING] = "a string", [NODE_ARRAY] = "a list",      [NODE_OBJECT] = "an object",
    };
    return fail(error, ERROR_INVALID, "expected %s, not %s", what, kinds[node->kind]);
}

static bool read_text(const struct node *node, char **value, GError **error)
{
    if (node->kind != NODE_STRING && node->kind != NODE_NUMBER)
        return expected("a string", node, error);
    *value = node->text;
    return true;
}

static bool read_boolean(const struct node *node, protobuf_c_boolean *value, GError **error)
{
    *value = g_ascii_strcasecmp(node->text, "true") == 0 || strcmp(node->text, "1") == 0;
    return *value || g_ascii_strcasecmp(node->text, "false") == 0 || strcmp(node->text, "0") == 0 ||
           fail(error, ERROR_INVALID, "expected true or false");
}

/* It may be in quotes, or end in ".0" as a spreadsheet's numbers do. ".000" is refused, as it
 * could be a thousands group. */
static bool read_integer(const struct node *node, int64_t least, uint64_t most, uint64_t *value,
                         GError **error)
{
    bool negative = *node->text == '-';
    const char *digits = node->text + negative;
    const char *at = digits;
    bool overflows = false;
    for (*value = 0; g_ascii_isdigit(*at); at++)
        overflows |= !g_uint64_checked_mul(value, *value, 10) ||
                     !g_uint64_checked_add(value, *value, (uint64_t)(*at - '0'));
    bool is_whole = at > digits && (!*at || strcmp(at, ".0") == 0 || strcmp(at, ".00") == 0);
    if (!is_whole)
        return fail(error, ERROR_INVALID, "expected a whole number");
    if (overflows || *value > (negative ? -(uint64_t)least : most))
        return fail(error, ERROR_INVALID, "the number is too %s", negative ? "low" : "high");
    *value = negative ? -*value : *value;
    return true;
}

static bool read_integer32(const struct node *node, int64_t least, uint64_t most, uint32_t *value,
                           GError **error)
{
    uint64_t wide = 0;
    bool read = read_integer(node, least, most, &wide, error);
    *value = (uint32_t)wide;
    return read;
}

static bool read_instant(const struct node *node, int64_t *value, GError **error)
{
    /* Protobuf's own JSON has milliseconds, and "0" for none. Fewer digits would be seconds. */
    guint64 ms = 0;
    if (g_ascii_string_to_unsigned(node->text, 10, 0, INSTANT_END_MS, &ms, NULL) &&
        (ms >= UINT64_C(100000000000) || g_str_equal(node->text, "0"))) {
        *value = (int64_t)ms;
        return true;
    }
    if (node->kind != NODE_STRING)
        return expected("a time such as \"2027-01-31T09:00:00Z\"", node, error);
    if (!instant_parse(node->text, value, error))
        return false;
    return *value != 0 ||
           fail(error, ERROR_INVALID, "the very start of 1970 stands for no time: leave it out");
}

static bool read_bytes(Arena *arena, const struct node *node, ProtobufCBinaryData *value,
                       GError **error)
{
    g_autoptr(GBytes) bytes = node->kind == NODE_STRING ? base64_decode(node->text) : NULL;
    if (!bytes)
        return fail(error, ERROR_INVALID, "expected base64");
    value->len = g_bytes_get_size(bytes);
    value->data = arena_memdup(arena, g_bytes_get_data(bytes, NULL), value->len);
    return true;
}

/* `value` points to the field's own C type. */
static bool read_scalar(Arena *arena, const ProtobufCFieldDescriptor *field,
                        const struct node *node, void *value, GError **error)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return read_text(node, value, error);
    case PROTOBUF_C_TYPE_BYTES:
        return read_bytes(arena, node, value, error);
    case PROTOBUF_C_TYPE_ENUM:
        return node->kind == NODE_STRING
                   ? codec_enum_parse(field->descriptor, node->text, value, error)
                   : expected("a word", node, error);
    case PROTOBUF_C_TYPE_BOOL:
        return read_boolean(node, value, error);
    case PROTOBUF_C_TYPE_SFIXED64:
        return read_instant(node, value, error);
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
        return read_integer32(node, INT32_MIN, INT32_MAX, value, error);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        return read_integer32(node, 0, UINT32_MAX, value, error);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
        return read_integer(node, INT64_MIN, INT64_MAX, value, error);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return read_integer(node, 0, UINT64_MAX, value, error);
    default:
        g_assert_not_reached(); /* no schema has the other types */
    }
}

/* Any scalar is taken as its text, and null as none. */
static bool read_form_text(const struct node *node, const struct path *path, char **text,
                           GError **error)
{
    *text = node->text;
    return (node->kind != NODE_ARRAY && node->kind != NODE_OBJECT) ||
           PATH_FAIL(path, error, ERROR_INVALID,
                     "a form value must be a string or a flat list of strings; for nested data, "
                     "give `document` in place of `values`");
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
        return expected("an object from field names to values", node, error) ||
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
    return read_scalar(arena, field, node, value, error) || path_blame(path, error);
}

static bool read_list(Arena *arena, const ProtobufCFieldDescriptor *field, const struct node *node,
                      const struct path *path, void *message, GError **error)
{
    size_t size = field_value_size(field);
    char *values = arena_alloc(arena, node->count * size);
    G_STRUCT_MEMBER(void *, message, field->offset) = values;
    G_STRUCT_MEMBER(size_t, message, field->quantifier_offset) = node->count;
    /* Protobuf's own JSON has form values as a list of Field messages. */
    bool is_standard = node->kind == NODE_ARRAY && node->first && node->first->kind == NODE_OBJECT;
    if (field->descriptor == &field__descriptor && !is_standard)
        return read_form_values(arena, node, path, (Field **)values, error);
    if (node->kind != NODE_ARRAY)
        return expected("a list", node, error) || path_blame(path, error);
    struct path item_path = {path};
    for (struct node *item = node->first; item; item = item->next, item_path.index++)
        if (!read_value(arena, field, item, &item_path, values + item_path.index * size, error))
            return false;
    return true;
}

/* protobuf's own JSON printers write the document as a string. */
static bool read_document(Arena *arena, const struct node *node, char **text, GError **error)
{
    *text = node->kind == NODE_OBJECT ? json_node_text(arena, node) : node->text;
    return node->kind == NODE_OBJECT || node->kind == NODE_STRING ||
           expected("an object", node, error);
}

static bool read_field(Arena *arena, const ProtobufCFieldDescriptor *field, struct node *node,
                       const struct path *parent, ProtobufCMessage *message, GError **error)
{
    struct path path = {parent, field->name};
    if (field_is_list(field))
        return read_list(arena, field, node, &path, message, error);
    if (field_is_document(field))
        return read_document(arena, node, G_STRUCT_MEMBER_P(message, field->offset), error) ||
               path_blame(&path, error);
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
            return &type->fields[i];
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
    translate(arena, type, node);
    if (node->kind != NODE_OBJECT)
        return expected("an object", node, error) || path_blame(path, error);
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
