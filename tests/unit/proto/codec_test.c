#include "tests/unit/proto/check.h"

#define DECODE(literal, error)                                                                     \
    ((Event *)codec_decode(scratch(), &event__descriptor, literal, sizeof(literal) - 1, error))

static void confluent_framing_is_passed_over(G_GNUC_UNUSED void **state)
{
    assert_string_equal(DECODE("\x12\x01z", NULL)->site, "z");
    assert_string_equal(DECODE("\0\0\0\0\x07\0\x12\x01z", NULL)->site, "z");
    assert_string_equal(DECODE("\0\0\0\0\x07\x04\x02\x06\x12\x01z", NULL)->site, "z");
    GError *error = NULL;
    assert_null(DECODE("\0\0\0\0\x07\x7e\x02", &error));
    assert_refusal(&error, ERROR_MALFORMED, "framing");
}

static void broken_records_are_malformed(G_GNUC_UNUSED void **state)
{
    GError *error = NULL;
    assert_null(DECODE("\x12\x03x\0y", &error));
    assert_refusal(&error, ERROR_MALFORMED, "Event.site holds a NUL");
    assert_null(DECODE("\x6a\x05\x12\x03\x12\x01\xff", &error));
    assert_refusal(&error, ERROR_MALFORMED, "Field.text is not valid UTF-8");
    assert_null(DECODE("\x12\x09x", &error));
    assert_refusal(&error, ERROR_MALFORMED, "not a protobuf rondo.v1.Event");
    assert_null(DECODE("\x10\x01", &error));
    assert_refusal(&error, ERROR_MALFORMED, "not a protobuf rondo.v1.Event");
    assert_null(DECODE("{\"site\":1}", &error));
    assert_refusal(&error, ERROR_MALFORMED, "looks like JSON");
}

static void a_copy_keeps_unknown_fields(G_GNUC_UNUSED void **state)
{
    const char bytes[] = "\x12\x01z\xf8\x07\x05";
    ProtobufCBinaryData again = codec_encode(scratch(), codec_copy(scratch(), DECODE(bytes, NULL)));
    assert_int_equal(again.len, sizeof bytes - 1);
    assert_memory_equal(again.data, bytes, again.len);
}

/* Returns the memory that decoding took. */
static size_t transmit(const Event *event, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    ProtobufCBinaryData bytes = codec_encode(scratch(), event);
    Event *decoded = codec_decode(arena, &event__descriptor, bytes.data, bytes.len, error);
    if (decoded)
        validate_event(decoded, error);
    return arena_used(arena);
}

static Event *entry_of_size(size_t fields, size_t items, size_t size)
{
    Event *event = entry_with(fields, items);
    for (int round = 0; round < 3; round++) {
        Entry *entry = event->entry_submitted;
        size_t length = strlen(entry->occurrence) + size - event__get_packed_size(event);
        entry->occurrence = arena_printf(scratch(), "%*s", (int)length, "");
    }
    assert_int_equal(event__get_packed_size(event), size);
    return event;
}

static void every_event_within_the_limits_decodes(G_GNUC_UNUSED void **state)
{
    /* A list one past a step of protobuf-c's doubling scratch wastes the most. */
    const size_t shapes[][2] = {{EVENT_MAX_FIELDS, EVENT_MAX_ITEMS / EVENT_MAX_FIELDS},
                                {1, EVENT_MAX_ITEMS},
                                {1020, 49},
                                {3, 16369}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        GError *error = NULL;
        size_t used = transmit(entry_of_size(shapes[i][0], shapes[i][1], EVENT_MAX_BYTES), &error);
        assert_null(error);
        assert_in_range(used, 1, 6 << 20);
    }
}

static void an_event_past_a_limit_is_refused_in_bounded_memory(G_GNUC_UNUSED void **state)
{
    GError *error = NULL;
    assert_int_equal(transmit(entry_of_size(1, 1, EVENT_MAX_BYTES + 1), &error), 0);
    assert_refusal(&error, ERROR_TOO_LARGE, "512 KiB");
    transmit(entry_with(EVENT_MAX_FIELDS + 1, 0), &error);
    assert_refusal(&error, ERROR_TOO_LARGE, "entry_submitted.values: there are 2001");
    transmit(entry_with(1, EVENT_MAX_ITEMS + 1), &error);
    assert_refusal(&error, ERROR_TOO_LARGE, "50001 items");
    assert_in_range(transmit(entry_with(1, 260000), &error), 1, 10 << 20);
    assert_refusal(&error, ERROR_TOO_LARGE, "too many parts");
}

static void enum_words_are_short_and_forgiving(G_GNUC_UNUSED void **state)
{
    assert_string_equal(codec_enum_word(&outcome__descriptor, OUTCOME_SKIPPED_MISSED),
                        "skipped_missed");
    assert_string_equal(codec_enum_word(&action_kind__descriptor, ACTION_KIND_RUN), "run");
    assert_string_equal(codec_enum_word(&unit__descriptor, 99), "unknown");
    const char *months[] = {"month", " Months ", "UNIT_MONTH"};
    int value = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(months); i++, value = 0) {
        assert_true(codec_enum_parse(&unit__descriptor, months[i], &value, NULL));
        assert_int_equal(value, UNIT_MONTH);
    }
    GError *error = NULL;
    assert_false(codec_enum_parse(&weekday__descriptor, "months", &value, &error));
    assert_refusal(&error, ERROR_INVALID, "not one of mon, tue");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(confluent_framing_is_passed_over),
        cmocka_unit_test(broken_records_are_malformed),
        cmocka_unit_test(a_copy_keeps_unknown_fields),
        cmocka_unit_test(every_event_within_the_limits_decodes),
        cmocka_unit_test(an_event_past_a_limit_is_refused_in_bounded_memory),
        cmocka_unit_test(enum_words_are_short_and_forgiving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
