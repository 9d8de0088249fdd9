/* For code that walks a message by its descriptor: where a field's values are, and errors that
 * say where the walk was. */
#pragma once

#include "runtime/error.h"

#include <protobuf-c/protobuf-c.h>
#include <string.h>

/* The way down from the outermost message, whose own path is NULL. It lives on the stack. */
struct path {
    const struct path *parent;
    const char *name; /* NULL for an item of a list */
    size_t index;
};

/* Puts "feed_saved.schedule.weekdays[2]: " before the error's message. Returns false. */
bool path_blame(const struct path *path, GError **error);

/* `fail` and path_blame in one. */
#define PATH_FAIL(path, error, ...) (fail(error, __VA_ARGS__), path_blame(path, error))

static inline bool field_is_list(const ProtobufCFieldDescriptor *field)
{
    return field->label == PROTOBUF_C_LABEL_REPEATED;
}

static inline bool field_is_choice(const ProtobufCFieldDescriptor *field)
{
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

/* A string that holds the text of a JSON object, and is that object in the JSON form. */
static inline bool field_is_document(const ProtobufCFieldDescriptor *field)
{
    return field->type == PROTOBUF_C_TYPE_STRING && strcmp(field->name, "document") == 0;
}

/* The bytes that one value takes in its struct or array. */
size_t field_value_size(const ProtobufCFieldDescriptor *field);

/* Between two messages of one type. The copy is shallow. */
void field_copy(void *to, const void *from, const ProtobufCFieldDescriptor *field);

/* A list's values; or one, or none for an unset message or oneof. */
struct field_values {
    const char *first;
    size_t count;
};

static inline struct field_values field_values_of(const void *message,
                                                  const ProtobufCFieldDescriptor *field)
{
    const void *member = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field_is_list(field))
        return (struct field_values){*(const char *const *)member, *(const size_t *)quantifier};
    bool unset = (field_is_choice(field) && *(const uint32_t *)quantifier != field->id) ||
                 (field->type == PROTOBUF_C_TYPE_MESSAGE && !*(void *const *)member);
    return (struct field_values){member, !unset};
}
