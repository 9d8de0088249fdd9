/* Templates and conditions, as "override|label|value|operator|operand|path|document". A feed that
 * can be saved makes a child, the same on every try, unless it is too large or its document has no
 * place for the override. */
#include "tests/fuzz/fuzz.h"

#include "scheduler/series/child.h"
#include "scheduler/series/condition.h"
#include "scheduler/series/feed.h"

enum { OVERRIDE, LABEL, VALUE, OPERATOR, OPERAND, PATH, DOCUMENT, TEXT_COUNT };

static Field *text_field(Arena *arena, char *name, char *text)
{
    Field *field = ARENA_NEW(arena, Field, FIELD__INIT);
    field->name = name;
    field->value_case = FIELD__VALUE_TEXT;
    field->text = text;
    return field;
}

static Feed *feed_of(Arena *arena, char *const *texts)
{
    static const char daily[] = "{\"feed\":\"3\",\"omit\":[\"9\"],\"run_condition\":{},"
                                "\"schedule\":{\"every\":1,\"unit\":\"day\",\"timezone\":\"UTC\"}}";
    Feed *feed = json_read(arena, &feed__descriptor, daily, strlen(daily), NULL);
    feed->label = texts[LABEL];
    ARENA_APPEND(arena, feed, overrides,
                 text_field(arena, *texts[PATH] ? texts[PATH] : "2", texts[OVERRIDE]));
    Rule *rule = ARENA_NEW(arena, Rule, RULE__INIT);
    rule->field = *texts[PATH] ? texts[PATH] : "1";
    rule->operator_ = *texts[OPERATOR] ? texts[OPERATOR] : "is";
    rule->value = texts[OPERAND];
    ARENA_APPEND(arena, feed->run_condition, rules, rule);
    feed->run_condition->gravity_forms = strlen(texts[LABEL]) % 2;
    return feed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    char *texts[TEXT_COUNT];
    if (!split_input(arena, data, size, texts, TEXT_COUNT))
        return 0;
    Series series = SERIES__INIT;
    series.feed = feed_of(arena, texts);
    if (!explained(feed_validate(series.feed, NULL, &error), &error))
        return 0;

    Occurrence occurrence = OCCURRENCE__INIT;
    occurrence.id = "occurrence";
    occurrence.slot = ARENA_NEW(arena, Slot, SLOT__INIT);
    occurrence.slot->clock_s = 1800000000;
    occurrence.slot->target_ms = occurrence.slot->clock_s * 1000;
    struct name name = name_of(arena, "acme", "7", "3", "101");
    struct values values = {(Field *[]){text_field(arena, "1", texts[VALUE])}, 1};
    const struct node *root =
        json_tree_parse(arena, texts[DOCUMENT], strlen(texts[DOCUMENT]), NULL);
    if (root && root->kind == NODE_OBJECT)
        values = (struct values){.document = texts[DOCUMENT]};
    condition_holds(series.feed->run_condition, values, NULL, NULL, NULL);
    const struct calendar *calendar = calendar_new(arena, series.feed->schedule, NULL, NULL);
    g_assert_true(g_utf8_validate(child_label(arena, &name, &series, values), -1, NULL));

    Submission *child = child_prepare(arena, &name, &series, calendar, &occurrence, values, &error);
    g_assert_true(child || values.document || error_is(error, ERROR_TOO_LARGE));
    if (!child)
        return 0;
    ProtobufCBinaryData first = codec_encode(arena, child);
    ProtobufCBinaryData second = codec_encode(
        arena, child_prepare(arena, &name, &series, calendar, &occurrence, values, NULL));
    g_assert_true(first.len == second.len && memcmp(first.data, second.data, first.len) == 0);
    g_assert_nonnull(codec_decode(arena, &submission__descriptor, first.data, first.len, NULL));
    if (!values.document) /* an override may nest it past what the JSON form reads */
        through_json(arena, child);
    return 0;
}
