#include "proto/json.h"

#include "proto/feed.pb-c.h"
#include "proto/instant.h"
#include "proto/json_tree.h"
#include "proto/walk.h"

#include <string.h>

/* A webhook's body is written in some hundred pieces, so the usual case avoids a call to GLib. */
static inline void put(GString *out, const char *bytes, size_t size)
{
    if (G_UNLIKELY(out->len + size >= out->allocated_len)) {
        g_string_append_len(out, bytes, (gssize)size);
        return;
    }
    char *end = mempcpy(out->str + out->len, bytes, size);
    *end = '\0';
    out->len += size;
}

#define PUT_LITERAL(out, literal) put(out, literal, sizeof(literal) - 1)

/* How many of the first bytes are printable ASCII other than a quote or a backslash. */
static inline size_t plain_length(const char *text, size_t size)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t length = 0;
    for (uint64_t eight = 0; length + sizeof eight <= size; length += sizeof eight) {
        memcpy(&eight, text + length, sizeof eight);
        /* The five terms set a top bit for a byte that is high, DEL, a control, " or \. */
        if ((eight | (eight + ones) | (eight - ones * ' ') | ((eight ^ ones * '"') - ones) |
             ((eight ^ ones * '\\') - ones)) &
            ones * 0x80)
            break;
    }
    while (text[length] >= ' ' && text[length] < 0x7f && text[length] != '"' &&
           text[length] != '\\')
        length++;
    return length;
}

/* Writes one character that is not plain, and returns its length. Controls are escaped even where
 * JSON allows them, as the output may reach a terminal. */
static size_t put_special(GString *out, const char *text)
{
    static const char escaped[] = "\"\\\n\r\t";
    gunichar c = g_utf8_get_char_validated(text, -1);
    if (!g_unichar_validate(c)) {
        PUT_LITERAL(out, "\ufffd");
        return 1;
    }
    size_t length = (size_t)(g_utf8_next_char(text) - text);
    const char *known = c < 0x80 ? strchr(escaped, *text) : NULL;
    if (known)
        put(out, (char[]){'\\', "\"\\nrt"[known - escaped]}, 2);
    else if (c < 0xa0 || c == 0x2028 || c == 0x2029)
        g_string_append_printf(out, "\\u%04x", c);
    else
        put(out, text, length);
    return length;
}

void json_write_text(GString *out, const char *text)
{
    text = text ? text : "";
    const char *end = text + strlen(text);
    PUT_LITERAL(out, "\"");
    while (text < end) {
        size_t length = plain_length(text, (size_t)(end - text));
        put(out, text, length);
        text += length;
        if (text < end)
            text += put_special(out, text);
    }
    PUT_LITERAL(out, "\"");
}

void json_write_node(GString *out, const struct node *node)
{
    bool is_object = node->kind == NODE_OBJECT;
    if (node->kind == NODE_STRING) {
        json_write_text(out, node->text);
    } else if (!is_object && node->kind != NODE_ARRAY) {
        g_string_append(out, node->kind == NODE_NULL ? "null" : node->text);
    } else {
        put(out, is_object ? "{" : "[", 1);
        for (const struct node *item = node->first; item; item = item->next) {
            if (is_object) {
                json_write_text(out, item->key);
                PUT_LITERAL(out, ":");
            }
            json_write_node(out, item);
            if (item->next)
                PUT_LITERAL(out, ",");
        }
        put(out, is_object ? "}" : "]", 1);
    }
}

char *json_node_text(Arena *arena, const struct node *node)
{
    g_autoptr(GString) text = g_string_new(NULL);
    json_write_node(text, node);
    return arena_strndup(arena, text->str, text->len);
}

/* A producer's text may span lines or, in an event that was rejected, be no JSON at all. */
static void put_document(GString *out, const char *text)
{
    g_autoptr(Arena) arena = arena_new();
    const struct node *root = json_tree_parse(arena, text, strlen(text), NULL);
    if (root)
        json_write_node(out, root);
    else
        json_write_text(out, text);
}

static void put_unsigned(GString *out, uint64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    put(out, digits + start, sizeof digits - start);
}

static void put_signed(GString *out, int64_t number)
{
    if (number < 0)
        PUT_LITERAL(out, "-");
    put_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void put_instant(GString *out, int64_t instant_ms)
{
    char text[INSTANT_TEXT_SIZE];
    if (instant_ms)
        json_write_text(out, instant_format(instant_ms, text));
    else
        PUT_LITERAL(out, "null");
}

/* A value from a newer schema has only its number. */
static void put_enum(GString *out, const ProtobufCEnumDescriptor *type, int value)
{
    if (protobuf_c_enum_descriptor_get_value(type, value))
        json_write_text(out, codec_enum_word(type, value));
    else
        put_signed(out, value);
}

static void put_bytes(GString *out, const ProtobufCBinaryData *bytes)
{
    g_autofree char *base64 = g_base64_encode(bytes->data, bytes->len);
    json_write_text(out, base64);
}

static void put_value(GString *out, const ProtobufCFieldDescriptor *field, const void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        json_write_text(out, *(char *const *)value);
        break;
    case PROTOBUF_C_TYPE_MESSAGE:
        json_write(out, *(void *const *)value);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        put_bytes(out, value);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        put_enum(out, field->descriptor, *(const int *)value);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        g_string_append(out, *(const protobuf_c_boolean *)value ? "true" : "false");
        break;
    case PROTOBUF_C_TYPE_SFIXED64:
        put_instant(out, *(const int64_t *)value);
        break;
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
        put_signed(out, *(const int32_t *)value);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
        put_signed(out, *(const int64_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        put_unsigned(out, *(const uint32_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        put_unsigned(out, *(const uint64_t *)value);
        break;
    default:
        g_assert_not_reached(); /* no schema has the other types */
    }
}

static void put_list(GString *out, const ProtobufCFieldDescriptor *field,
                     struct field_values values)
{
    PUT_LITERAL(out, "[");
    for (size_t i = 0; i < values.count; i++) {
        if (i > 0)
            PUT_LITERAL(out, ",");
        put_value(out, field, values.first + i * field_value_size(field));
    }
    PUT_LITERAL(out, "]");
}

static void put_form_values(GString *out, Field *const *fields, size_t count)
{
    const ProtobufCFieldDescriptor *items = &text_list__descriptor.fields[0];
    PUT_LITERAL(out, "{");
    for (size_t i = 0; i < count; i++) {
        const Field *field = fields[i];
        if (i > 0)
            PUT_LITERAL(out, ",");
        json_write_text(out, field->name);
        PUT_LITERAL(out, ":");
        if (field->value_case == FIELD__VALUE_LIST)
            put_list(out, items, field_values_of(field->list, items));
        else
            json_write_text(out, field->value_case == FIELD__VALUE_TEXT ? field->text : "");
    }
    PUT_LITERAL(out, "}");
}

void json_write(GString *out, const void *message)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    PUT_LITERAL(out, "{");
    size_t start = out->len;
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        struct field_values values = field_values_of(message, field);
        const char *document = field_is_document(field) ? *(char *const *)values.first : NULL;
        if ((values.count == 0 && !field_is_list(field)) || (document && !*document))
            continue;
        if (out->len > start)
            PUT_LITERAL(out, ",");
        PUT_LITERAL(out, "\"");
        put(out, field->name, strlen(field->name));
        PUT_LITERAL(out, "\":");
        if (document)
            put_document(out, document);
        else if (!field_is_list(field))
            put_value(out, field, values.first);
        else if (field->descriptor == &field__descriptor)
            put_form_values(out, (Field *const *)values.first, values.count);
        else
            put_list(out, field, values);
    }
    PUT_LITERAL(out, "}");
}
