/* The JSON form of every message, by one walk over its descriptor.
 *
 * Fields keep the schema's names, enums are short lower-case words, an sfixed64 is an RFC 3339
 * time or null, bytes are base64, a list of Field is an object, and so is a `document`. */
#pragma once

#include "proto/codec.h"

/* Appends one line's worth, without a newline. Scalars and lists are written even when empty;
 * unset messages, oneofs and documents are left out. */
void json_write(GString *out, const void *message);

/* Appends `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD. */
void json_write_text(GString *out, const char *text);

/* Appends a tree on one line, with its order and the text of its numbers. */
struct node;
void json_write_node(GString *out, const struct node *node);
char *json_node_text(Arena *arena, const struct node *node);

/* Reads one object. An unknown field or word is an error that offers the nearest right one.
 * The result does not point into `text`. */
void *json_read(Arena *arena, const ProtobufCMessageDescriptor *type, const char *text, size_t size,
                GError **error);
