/* Event files. Whatever is read survives being written and read again, the consumer takes what
 * the intake lets through, and our parser agrees with jansson on what is JSON. */
#include "tests/fuzz/fuzz.h"

#include "control/intake.h"
#include "proto/json_tree.h"
#include "proto/validate.h"

#include <jansson.h>

static void check_event(Arena *arena, Event *event)
{
    ProtobufCBinaryData bytes = codec_encode(arena, event);
    ProtobufCBinaryData again = codec_encode(arena, through_json(arena, event));
    g_assert_true(bytes.len == again.len && memcmp(bytes.data, again.data, bytes.len) == 0);

    GError *error = NULL;
    if (!explained(intake_prepare(arena, event, &bytes, &error), &error))
        return;
    Event *received = codec_decode(arena, &event__descriptor, bytes.data, bytes.len, NULL);
    g_assert_true(received && validate_event(received, NULL));
}

static void check_syntax(Arena *arena, const char *text, size_t size)
{
    json_error_t fault;
    json_t *theirs = json_loadb(text, size, JSON_DECODE_ANY, &fault);
    g_autoptr(GError) error = NULL;
    struct node *ours = json_tree_parse(arena, text, size, &error);
    /* They differ on purpose in deep nesting, huge numbers and a BOM; jansson overlooks some NULs.
     */
    bool comparable = !error_is(error, ERROR_TOO_LARGE) && size > 0 && *text != '\xef' &&
                      !memchr(text, 0, size) &&
                      (theirs || json_error_code(&fault) != json_error_numeric_overflow);
    g_assert_true(!comparable || !ours == !theirs);
    if (ours && json_is_string(theirs))
        g_assert_cmpstr(ours->text, ==, json_string_value(theirs));
    json_decref(theirs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Arena) arena = arena_new();
    check_syntax(arena, (const char *)data, size);
    g_autoptr(Intake) intake = intake_from_text((const char *)data, size);
    for (;;) {
        GError *error = NULL;
        Event *event = NULL;
        enum intake_result result = intake_next(intake, arena, &event, &error);
        if (result == INTAKE_END)
            return 0;
        if (explained(result == INTAKE_EVENT, &error))
            check_event(arena, event);
    }
}
