#include "proto/json_scalar.h"

#include "proto/codec.h"
#include "proto/instant.h"

#include <string.h>

bool json_expected(const char *what, const struct node *node, GError **error)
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
        return json_expected("a string", node, error);
    *value = node->text;
    return true;
}

static bool read_boolean(const struct node *node, protobuf_c_boolean *value, GError **error)
{
    *value = g_ascii_strcasecmp(node->text, "true") == 0 || strcmp(node->text, "1") == 0;
    return *value || g_ascii_strcasecmp(node->text, "false") == 0 || strcmp(node->text, "0") == 0 ||
           fail(error, ERROR_INVALID, "expected true or false");
}

/* It may be in quotes, or end in ".0" as a spreadsheet's numbers do. Three zeros could be a
 * thousands group. */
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
    if (node->kind != NODE_STRING)
        return json_expected("a time such as \"2027-01-31T09:00:00Z\"", node, error);
    if (!instant_parse(node->text, value, error))
        return false;
    return *value != 0 ||
           fail(error, ERROR_INVALID, "the very start of 1970 stands for no time: leave it out");
}

static bool read_bytes(Arena *arena, const struct node *node, ProtobufCBinaryData *value,
                       GError **error)
{
    /* GLib skips what is not base64, so the result has to give the text back. */
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(node->text, &size);
    g_autofree char *again = g_base64_encode(bytes, size);
    if (node->kind != NODE_STRING || strcmp(again, node->text) != 0)
        return fail(error, ERROR_INVALID, "expected base64");
    *value = (ProtobufCBinaryData){size, arena_memdup(arena, bytes, size)};
    return true;
}

bool json_scalar_read(Arena *arena, const ProtobufCFieldDescriptor *field, const struct node *node,
                      void *value, GError **error)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return read_text(node, value, error);
    case PROTOBUF_C_TYPE_BYTES:
        return read_bytes(arena, node, value, error);
    case PROTOBUF_C_TYPE_ENUM:
        return node->kind == NODE_STRING
                   ? codec_enum_parse(field->descriptor, node->text, value, error)
                   : json_expected("a word", node, error);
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
        return read_integer(node, INT64_MIN, INT64_MAX, value, error);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return read_integer(node, 0, UINT64_MAX, value, error);
    default:
        g_assert_not_reached(); /* no schema has the other types */
    }
}
