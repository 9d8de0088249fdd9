/* Protobuf bytes to messages and back. Messages live in an arena. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"

#include <protobuf-c/protobuf-c.h>

enum { EVENT_MAX_BYTES = 512 * 1024, EVENT_MAX_FIELDS = 2000, ID_MAX_BYTES = 128 };

/* Refuses an encoded size past EVENT_MAX_BYTES. */
bool codec_check_event_size(size_t size, GError **error);

/* Decodes what others wrote, plain or Confluent-framed. It refuses strings with a NUL or bad
 * UTF-8, and input that would take undue memory, such as an Event past EVENT_MAX_BYTES. */
void *codec_decode(Arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                   size_t size, GError **error);

/* Decodes what Rondo wrote itself, without looking into the strings. Unknown fields are kept. */
void *codec_decode_stored(Arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                          size_t size, GError **error);

ProtobufCBinaryData codec_encode(Arena *arena, const void *message);

/* The first field with this number in an encoded message, from its tag on; or no bytes. */
ProtobufCBinaryData codec_find_field(ProtobufCBinaryData message, unsigned number);

/* Whether two messages of one type encode alike. */
bool codec_equal(const void *first, const void *second);

/* A deep copy. */
void *codec_copy(Arena *arena, const void *message);

/* An enum value as the JSON form spells it: OUTCOME_SKIPPED_MISSED is "skipped_missed". */
const char *codec_enum_word(const ProtobufCEnumDescriptor *type, int value);

/* The reverse, in any letter case. The error offers the nearest word. */
bool codec_enum_parse(const ProtobufCEnumDescriptor *type, const char *word, int *value,
                      GError **error);
