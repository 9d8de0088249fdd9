/* What the tests of proto/ share. */
#pragma once

#include "proto/json.h"
#include "proto/validate.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* The arena of all tests in a program. */
Arena *scratch(void);

/* Formats JSON that is written with single quotes, which C does not need escaped. */
char *quoted(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Reads such JSON. */
void *read_quoted(const ProtobufCMessageDescriptor *type, const char *text, GError **error);

char *written(const void *message);

void assert_contains(const char *text, const char *part);

/* Checks the error's code and a part of its message, and clears it. */
void assert_refusal(GError **error, enum error_code code, const char *part);

/* A valid event with so many fields, each a list of `items` empty texts. */
Event *entry_with(size_t fields, size_t items);
