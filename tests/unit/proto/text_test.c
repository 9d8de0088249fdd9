#include "tests/unit/proto/check.h"

#include "proto/name.h"
#include "runtime/text.h"

static void assert_and_free(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    g_free(text);
}

static void only_a_near_word_is_suggested(G_GNUC_UNUSED void **state)
{
    const char *words[] = {"timezone", "unit", "every", "at"};
    assert_and_free(text_suggest("UINT", words, 4), "; did you mean \"unit\"?");
    assert_and_free(text_suggest("time_zone", words, 4), "; did you mean \"timezone\"?");
    assert_and_free(text_suggest("zone", words, 4), "; did you mean \"timezone\"?");
    assert_and_free(text_suggest("colour", words, 4), "");
    assert_and_free(text_suggest(arena_printf(scratch(), "%9999s", "unit"), words, 4), "");
}

static void text_cannot_steer_a_terminal(G_GNUC_UNUSED void **state)
{
    assert_and_free(text_printable("Zoë \x1b[2J\n\xff\xc2\x9b\xe2\x80\xa8\xc3"),
                    "Zoë \\x1b[2J\\n\\xff\\u009b\\u2028\\xc3");
    assert_and_free(text_excerpt(arena_printf(scratch(), "%100s", "")),
                    arena_printf(scratch(), "%64s...", ""));
}

static void a_name_is_four_ids(G_GNUC_UNUSED void **state)
{
    struct name name;
    assert_true(name_parse(scratch(), "café/7/3/101", &name, NULL));
    assert_string_equal(name.site, "café");
    assert_string_equal(name.form, "7");
    assert_string_equal(name.feed, "3");
    assert_string_equal(name.entry, "101");
    assert_string_equal(name.text, "café/7/3/101");

    const char *cases[][2] = {{"a/7/3", "site/form/feed/entry"},
                              {"a/7/3/1/", "site/form/feed/entry"},
                              {"a//3/1", "form is missing"},
                              {"a/7/3/\t", "entry must be printable"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        assert_false(name_parse(scratch(), cases[i][0], &name, &error));
        assert_refusal(&error, ERROR_INVALID, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_near_word_is_suggested),
        cmocka_unit_test(text_cannot_steer_a_terminal),
        cmocka_unit_test(a_name_is_four_ids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
