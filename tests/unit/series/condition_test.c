#include "proto/event.pb-c.h"
#include "scheduler/series/condition.h"
#include "tests/unit/series/quoted.h"

struct row {
    const char *values, *test, *wanted;
    bool holds, holds_in_gravity_forms;
};

static bool holds(const char *values, const char *fields)
{
    g_autoptr(Arena) arena = arena_new();
    const Entry *entry = quoted_read(arena, &entry__descriptor, "{'values':{%s}}", values);
    const Condition *condition = quoted_read(arena, &condition__descriptor, "{%s}", fields);
    return condition_holds(condition, VALUES_OF(entry), NULL, NULL, NULL);
}

/* Each row is a rule on field 4. */
static void assert_rows(const struct row *rows)
{
    for (const struct row *row = rows; row->values; row++) {
        for (int plugin = 0; plugin < 2; plugin++) {
            g_autofree char *condition = g_strdup_printf(
                "'gravity_forms':%s,'rules':[{'field':'4','operator':'%s','value':'%s'}]",
                plugin ? "true" : "false", row->test, row->wanted);
            if (holds(row->values, condition) !=
                (plugin ? row->holds_in_gravity_forms : row->holds))
                fail_msg("wrong for %s: %s", row->values, condition);
        }
    }
}

static void text_is_trimmed_and_compared_without_case(G_GNUC_UNUSED void **state)
{
    assert_rows((const struct row[]){
        {"'4':' Roof\\r\\n'", "is", "rOOF ", true, true},
        {"'4':'Roof'", "isnot", "roof", false, false},
        {"'4':'Roof'", "is", "Roo", false, false},
        {"'4':'STRASSE\\u00a0'", "is", "straße", true, false},
        {"'4':'E\\u0301te'", "is", "éte", true, false},
        {"'4':'Flat roof'", "contains", "T R", true, true},
        {"'4':'Flat roof'", "starts_with", "roof", false, false},
        {"'4':'Flat roof'", "starts_with", "flat", true, true},
        {"'4':'Flat roof'", "ends_with", "ROOF", true, true},
        {"'4':'of'", "ends_with", "roof", false, false},
        {"'4':'2027-02-01'", ">", "2027-01-31", true, true},
        {0},
    });
}

static void numbers_are_compared_exactly_by_value(G_GNUC_UNUSED void **state)
{
    assert_rows((const struct row[]){
        {"'4':'10'", ">", "9", true, true},
        {"'4':'10x'", ">", "9", false, false},
        {"'4':'-10'", "<", "-9.5", true, true},
        {"'4':'-0.12'", "<", "-.119", true, true},
        {"'4':'+001.50'", "is", "15E-1", true, true},
        {"'4':'-0.0'", "is", "0e7", true, true},
        {"'4':'0.05'", "<", "0.5", true, true},
        {"'4':'0.001'", ">", "0", true, true},
        {"'4':'100'", ">", "1e2", false, false},
        {"'4':'1,000'", "is", "1000", false, false},
        {"'4':'.'", "is", "0", false, false},
        {"'4':'12345678901234567890123'", "<", "12345678901234567890124", true, true},
        {"'4':'1e99999999999999999999'", "is", "1e99999999999999999998", false, false},
        {0},
    });
    assert_true(holds("'a':'5.0'", "'rules':[{'field':'a','operator':'>=','value':'5'},"
                                   "{'field':'a','operator':'<=','value':'5'}]"));
    assert_false(holds("'a':'6'", "'rules':[{'field':'a','operator':'<=','value':'5'}]"));
    assert_false(holds("'a':'4'", "'rules':[{'field':'a','operator':'>=','value':'5'}]"));
}

static void a_missing_field_is_empty(G_GNUC_UNUSED void **state)
{
    assert_rows((const struct row[]){
        {"", "is", "", true, true},
        {"'4':[]", "is", " ", true, true},
        {"", "is", "0", false, false},
        {"", "isnot", "x", true, true},
        {"", "isnot", "", false, false},
        {0},
    });
}

static void one_value_of_a_list_is_enough_but_for_isnot_and_is_empty(G_GNUC_UNUSED void **state)
{
    assert_rows((const struct row[]){
        {"'4':['a','b']", "is", "b", true, true},
        {"'4':['a','b']", "isnot", "b", false, false},
        {"'4':['a','b']", "isnot", "c", true, true},
        {"'4':['','b']", "is", "", false, false},
        {"'4':['',' ']", "is", "", true, true},
        {"'4':['','b']", "isnot", "", true, true},
        {0},
    });
}

static void gravity_forms_reads_prices_inputs_and_empty_values_its_way(G_GNUC_UNUSED void **state)
{
    assert_rows((const struct row[]){
        {"'4':'Gold|30'", "is", "gold", false, true},
        {"'4':'Gold|30'", "contains", "30", true, false},
        {"'4.1':'','4.2':'Roof'", "is", "roof", false, true},
        {"'4.1':'','4.2':'Roof'", "is", "", true, false},
        {"'41.1':'Roof'", "is", "roof", false, false},
        {"'4':'[\\'a\\',\\'b|5\\']'", "is", "b", false, true},
        {"'4':'x'", "contains", "", true, false},
        {"'4':'x'", "starts_with", "", true, false},
        {"'4':'x'", "ends_with", "", true, false},
        {"'4':'x0'", "ends_with", "", true, true},
        {"'4':'x5.0'", "ends_with", "005", false, true},
        {"'4':'10'", "greater_than", "9", false, true},
        {0},
    });
}

static void all_needs_every_rule_and_any_needs_one(G_GNUC_UNUSED void **state)
{
#define RULES                                                                                      \
    "'rules':[{'field':'a','operator':'is','value':'1'},{'field':'b','operator':'is','value':'1'}" \
    "]"
    assert_true(holds("'a':1,'b':1", RULES));
    assert_false(holds("'a':1", RULES));
    assert_true(holds("'b':1", "'match':'any'," RULES));
    assert_false(holds("'c':1", "'match':'any'," RULES));
    assert_true(holds("", "'match':'any'"));
    assert_true(condition_holds(NULL, (struct values){0}, NULL, NULL, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_trimmed_and_compared_without_case),
        cmocka_unit_test(numbers_are_compared_exactly_by_value),
        cmocka_unit_test(a_missing_field_is_empty),
        cmocka_unit_test(one_value_of_a_list_is_enough_but_for_isnot_and_is_empty),
        cmocka_unit_test(gravity_forms_reads_prices_inputs_and_empty_values_its_way),
        cmocka_unit_test(all_needs_every_rule_and_any_needs_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
