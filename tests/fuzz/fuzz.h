/* What the fuzz targets share. A broken property is a failed assertion, and so a finding. */
#pragma once

#include "proto/json.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A call either succeeds or says why not. Clears the error, and returns `succeeded`. */
static inline bool explained(bool succeeded, GError **error)
{
    g_assert_true(succeeded == (*error == NULL));
    g_assert_true(succeeded || *(*error)->message);
    g_clear_error(error);
    return succeeded;
}

/* Cuts the input at each | into `count` texts, the missing ones empty. False if it is not text,
 * which the decoders let nothing else be. */
static inline bool split_input(Arena *arena, const uint8_t *data, size_t size, char **texts,
                               size_t count)
{
    char *rest = arena_strndup(arena, (const char *)data, size);
    bool is_text = g_utf8_validate_len(rest, size, NULL);
    for (size_t i = 0; i < count; i++)
        texts[i] = rest ? strsep(&rest, "|") : "";
    return is_text;
}

/* The message's JSON form reads back as a message with the same JSON form, which is returned. */
static inline void *through_json(Arena *arena, const void *message)
{
    g_autoptr(GString) first = g_string_new(NULL);
    g_autoptr(GString) second = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    json_write(first, message);
    void *again = json_read(arena, ((const ProtobufCMessage *)message)->descriptor, first->str,
                            first->len, &error);
    g_assert_no_error(error);
    json_write(second, again);
    g_assert_cmpstr(first->str, ==, second->str);
    return again;
}
