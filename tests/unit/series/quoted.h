/* Messages for tests, in their JSON form with ' for ". */
#pragma once

#include "proto/json.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

G_GNUC_PRINTF(3, 4)
static inline void *quoted_read(Arena *arena, const ProtobufCMessageDescriptor *type,
                                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdelimit(g_strdup_vprintf(format, arguments), "'", '"');
    va_end(arguments);
    GError *error = NULL;
    void *message = json_read(arena, type, text, strlen(text), &error);
    assert_string_equal(error ? error->message : "", "");
    return message;
}
