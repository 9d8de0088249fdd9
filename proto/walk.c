#include "proto/walk.h"

#include "runtime/text.h"

bool path_blame(const struct path *path, GError **error)
{
    if (path)
        g_prefix_error(error, ": ");
    for (; path; path = path->parent) {
        g_autofree char *name = path->name ? text_excerpt(path->name) : NULL;
        if (name)
            g_prefix_error(error, "%s%s", path->parent ? "." : "", name);
        else
            g_prefix_error(error, "[%zu]", path->index);
    }
    return false;
}

size_t field_value_size(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

void field_copy(void *to, const void *from, const ProtobufCFieldDescriptor *field)
{
    bool is_list = field_is_list(field);
    memcpy((char *)to + field->offset, (const char *)from + field->offset,
           is_list ? sizeof(void *) : field_value_size(field));
    if (is_list || field_is_choice(field))
        memcpy((char *)to + field->quantifier_offset, (const char *)from + field->quantifier_offset,
               is_list ? sizeof(size_t) : sizeof(uint32_t));
}
