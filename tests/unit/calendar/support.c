#include "tests/unit/calendar/support.h"

#include "proto/instant.h"
#include "proto/json.h"

#include <string.h>

Arena *test_arena;

int support_setup(G_GNUC_UNUSED void **state)
{
    test_arena = arena_new();
    return 0;
}

int support_teardown(G_GNUC_UNUSED void **state)
{
    arena_free(test_arena);
    return 0;
}

void *message_of(const ProtobufCMessageDescriptor *type, const char *json)
{
    GError *error = NULL;
    const char *text = g_strdelimit(arena_strdup(test_arena, json), "'", '"');
    void *message = json_read(test_arena, type, text, strlen(text), &error);
    assert_string_equal(error ? error->message : "", "");
    return message;
}

Schedule *schedule_of(const char *fields)
{
    Schedule *schedule =
        message_of(&schedule__descriptor, arena_printf(test_arena, "{%s}", fields));
    if (*schedule->timezone == '\0')
        schedule->timezone = "UTC";
    return schedule;
}

const struct calendar *calendar_of(const char *fields)
{
    const struct calendar *calendar = calendar_new(test_arena, schedule_of(fields), NULL, NULL);
    assert_non_null(calendar);
    return calendar;
}

int64_t ms(const char *time)
{
    int64_t instant_ms = 0;
    assert_true(zone_parse_time(zone_find("+00:00", NULL), time, &instant_ms, NULL));
    return instant_ms;
}

void assert_time(int64_t instant_ms, const char *expected)
{
    char found[INSTANT_TEXT_SIZE], wanted[INSTANT_TEXT_SIZE];
    assert_string_equal(instant_format(instant_ms, found), instant_format(ms(expected), wanted));
}

void assert_error(GError **error, const char *part)
{
    const char *message = *error ? (*error)->message : "no error";
    if (!strstr(message, part))
        fail_msg("\"%s\" lacks \"%s\"", message, part);
    g_clear_error(error);
}
