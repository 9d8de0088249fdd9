/* JSON that is accepted although the schemas do not spell it so. */
#pragma once

#include "proto/json_tree.h"

#include <protobuf-c/protobuf-c.h>

/* Rewrites `node`, which is about to be read as a `type`, to the schema's own form. What it does
 * not recognise it leaves for the reader to refuse. */
void json_dialect_translate(Arena *arena, const ProtobufCMessageDescriptor *type,
                            struct node *node);
