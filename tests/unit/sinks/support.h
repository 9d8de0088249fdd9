/* What the sinks' tests share. */
#pragma once

#include "runtime/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail

#define OLD_KEY "b2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2w="
#define NEW_KEY "bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmU="
#define SECRET "whsec_c2VjcmV0IG51bWJlciBvbmUsIDI0IGJ5"
#define OTHER_SECRET "whsec_c2VjcmV0IG51bWJlciB0d28sIDI0IGJ5"

void assert_contains(const char *text, const char *part);

/* Checks the message, and clears the error. */
void assert_error(GError **error, const char *part);

/* JSON that was written with single quotes. The caller frees it. */
char *requote(const char *text);
