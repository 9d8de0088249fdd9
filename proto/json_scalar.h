/* One JSON value as a field of any type but a message. */
#pragma once

#include "proto/json_tree.h"

#include <protobuf-c/protobuf-c.h>

/* `value` points to the field's own C type. */
bool json_scalar_read(Arena *arena, const ProtobufCFieldDescriptor *field, const struct node *node,
                      void *value, GError **error);

/* Fails with "expected `what`, not a list" or the like. */
bool json_expected(const char *what, const struct node *node, GError **error);
