#include "tests/unit/proto/check.h"

#include "proto/json_tree.h"
#include "proto/rejection.pb-c.h"
#include "proto/state.pb-c.h"

#include <jansson.h>

static void assert_reads_as(const ProtobufCMessageDescriptor *type, const char *text,
                            const char *part)
{
    g_autoptr(GError) error = NULL;
    void *message = read_quoted(type, text, &error);
    assert_contains(message ? written(message) : error->message, quoted("%s", part));
}

static void form_values_keep_their_text_and_order(G_GNUC_UNUSED void **state)
{
    assert_reads_as(&entry__descriptor,
                    "{'entry':101,'values':{'z':19.90,'a':12345678901234567890123,'e':-1E+400,"
                    "'t':true,'n':null,'l':['x',2,false],'none':[],'u':'\\u00e9\\ud83d\\ude00'}}",
                    "{'entry':'101','values':{'z':'19.90','a':'12345678901234567890123',"
                    "'e':'-1E+400','t':'true','n':'','l':['x','2','false'],'none':[],'u':'é😀'},"
                    "'occurrence':''}");
    assert_reads_as(&entry__descriptor, "{'values':[]}", "'values':{}");
}

static void settings_are_read_as_people_write_them(G_GNUC_UNUSED void **state)
{
    assert_reads_as(&schedule__descriptor,
                    "\ufeff{'Every':'2','UNIT':'Weeks','weekdays':['Monday','FRI'],"
                    "'maxSuccesses':10.0,'end_date':null,'missed':'Run-One'}\r\n",
                    "{'every':2,'unit':'week','timezone':'','at':'','weekdays':['mon','fri'],"
                    "'max_successes':10,'max_successes_field':'','end_date':'','missed':'run_one'");
}

static void an_unset_choice_differs_from_zero(G_GNUC_UNUSED void **state)
{
    assert_reads_as(&feed__descriptor, "{'failure_threshold':0,'active':false}",
                    "'failure_threshold':0,'active':false");
    assert_null(strstr(written(read_quoted(&feed__descriptor, "{'active':null}", NULL)), "active"));
}

static void numbers_times_and_bytes_survive_at_their_extremes(G_GNUC_UNUSED void **state)
{
    assert_reads_as(&rejection__descriptor,
                    "{'partition':-2147483648,'offset':-9223372036854775808}",
                    "'partition':-2147483648,'offset':-9223372036854775808");
    assert_reads_as(&rejection__descriptor, "{'payload':'AP8='}", "'payload':'AP8='");
    assert_reads_as(&rejection__descriptor, "{'payload':'A*P8='}", "expected base64");
    assert_reads_as(&rejection__descriptor, "{}", "'time':null");
    assert_reads_as(&visit__descriptor, "{'cursor':18446744073709551615}",
                    ":18446744073709551615}");
    assert_reads_as(&visit__descriptor, "{'cursor':18446744073709551616}", "too high");
}

static void a_mistake_is_named_with_its_path(G_GNUC_UNUSED void **state)
{
    const char *cases[][2] = {
        {"{'feed_saved':{'schedule':{'unit':'mnth'}}}", "feed_saved.schedule.unit: 'mnth' is not"},
        {"{'feed_saved':{'schedule':{'unit':'mnth'}}}", "did you mean 'month'?"},
        {"{'feed_saved':{'schedule':{'weekdays':['mon',2]}}}", "weekdays[1]: expected a word"},
        {"{'feed_saved':{'schedule':{'evry':1}}}", "unknown field 'evry'; did you mean 'every'?"},
        {"{'feed_saved':{'schedule':{'every':1.5}}}", "every: expected a whole number"},
        {"{'feed_saved':{'schedule':{'every':'1.000'}}}", "every: expected a whole number"},
        {"{'feed_saved':{'schedule':{'every':-1}}}", "too low"},
        {"{'feed_saved':{'schedule':{'every':4294967297}}}", "too high"},
        {"{'feed_saved':{'snapshot':'maybe'}}", "expected true or false"},
        {"{'feed_saved':{'omit':'4'}}", "omit: expected a list, not a string"},
        {"{'colour':1}", "the fields are id, site"},
        {"{'site':true}", "site: expected a string, not a boolean"},
        {"{'site':'a','Site':'b'}", "site is given twice"},
        {"{'purge':{},'form_deleted':{}}", "purge and form_deleted cannot both"},
        {"{'time':1801353600}", "time: expected a time"},
        {"{'time':'1970-01-01T00:00:00Z'}", "stands for no time"},
        {"{'entry_updated':{'values':{'4':{'a':'secret'}}}}", "values.4: a form value must"},
        {"{'entry_updated':{'values':{'4':[['secret']]}}}", "values.4: a form value must"},
        {"{'entry_updated':{'values':['secret']}}", "expected an object from field names"},
        {"[]", "expected an object, not a list"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        assert_null(read_quoted(&event__descriptor, cases[i][0], &error));
        assert_null(strstr(error->message, "secret"));
        assert_refusal(&error, ERROR_INVALID, quoted("%s", cases[i][1]));
    }
}

static void bad_syntax_is_named_with_its_place(G_GNUC_UNUSED void **state)
{
    const char *cases[][2] = {
        {"{'é':1,}", "column 8: a comma must not follow"},
        {"{\n'id' 1}", "its line 2, column 6: expected a colon"},
        {"{'id':007}", "leading zero"},
        {"{'id':1.}", "expected a digit"},
        {"{'id':None}", "expected a value"},
        {"{'id':-Infinity}", "not JSON numbers"},
        {"```json", "Markdown"},
        {"{'id':'a\\u0000'}", "NUL"},
        {"{'id':'\\ud83d'}", "surrogate"},
        {"{'id':'C:\\dir'}", "backslash"},
        {"{'id':'a\tb'}", "must be escaped"},
        {"{'id':'caf\xe9'}", "not UTF-8"},
        {"{\u201cid\u201d:1}", "straight double quotes"},
        {"{'id':'a", "ends inside a string"},
        {"{'id':1", "ends too early"},
        {"", "ends too early"},
        {"{} x", "more text follows"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        assert_null(read_quoted(&event__descriptor, cases[i][0], &error));
        assert_refusal(&error, ERROR_MALFORMED, cases[i][1]);
    }
}

static void json_past_a_limit_is_refused_in_bounded_memory(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    GError *error = NULL;
    g_autofree char *deep = g_strnfill(100000, '[');
    assert_null(json_read(arena, &event__descriptor, deep, strlen(deep), &error));
    assert_refusal(&error, ERROR_TOO_LARGE, "nested");
    g_autoptr(GString) wide = g_string_new("[");
    for (int i = 0; i < 10 * JSON_MAX_NODES; i++)
        g_string_append(wide, "0,");
    assert_null(json_read(arena, &event__descriptor, wide->str, wide->len, &error));
    assert_refusal(&error, ERROR_TOO_LARGE, "100,000 values");
    assert_in_range(arena_used(arena), 1, 8 << 20);

    const char *longest = written(entry_with(EVENT_MAX_FIELDS, EVENT_MAX_ITEMS / EVENT_MAX_FIELDS));
    assert_non_null(json_read(arena, &event__descriptor, longest, strlen(longest), NULL));
}

static void gravity_forms_logic_is_a_condition(G_GNUC_UNUSED void **state)
{
    const char *logic = "{'actionType':'hide','logicType':'any',"
                        "'rules':[{'fieldId':4,'operator':'is','value':true}]}";
    const char *in_meta = "{'feedName':'x','feed_condition_conditional_logic':'%d',"
                          "'feed_condition_conditional_logic_object':{'conditionalLogic':%s}}";
    const char *forms[] = {logic, quoted("{'conditionalLogic':%s}", logic),
                           quoted(in_meta, 1, logic),
                           quoted("{'id':3,'meta':%s}", quoted(in_meta, 1, logic))};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        assert_reads_as(&feed__descriptor, quoted("{'run_condition':%s,'snapshot':1}", forms[i]),
                        "{'match':'any','rules':[{'field':'4','operator':'is','value':'true'}],"
                        "'gravity_forms':true},'snapshot':true");
    assert_reads_as(&condition__descriptor, quoted(in_meta, 0, logic), "'rules':[]");
    assert_reads_as(&condition__descriptor, "{'rules':[{'field':'4'}]}", "'gravity_forms':false");
    assert_reads_as(&condition__descriptor, "{'rules':[],'meta':{}}", "unknown field 'meta'");
    assert_reads_as(&condition__descriptor, "{'logicType':'all','rule':[]}", "mean 'rules'?");
    assert_reads_as(&condition__descriptor, "{'enabled':true,'rules':[{'field':'4'}]}",
                    "'field':'4'");
}

static void jansson_reads_back_any_text_that_we_write(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 0, 40); left > 0; left--) {
            int end = (int[]){0x80, 0x80, 0x100, 0x110000}[g_rand_int_range(random, 0, 4)];
            gunichar c = g_rand_int_range(random, 0, 4) ? 'a' : g_rand_int_range(random, 1, end);
            g_string_append_unichar(text, g_unichar_validate(c) ? c : 'b');
        }
        g_autoptr(GString) ours = g_string_new(NULL);
        json_write_text(ours, text->str);
        json_auto_t *read = json_loads(ours->str, JSON_DECODE_ANY, NULL);
        assert_non_null(read);
        assert_string_equal(json_string_value(read), text->str);

        g_autofree char *theirs = json_dumps(read, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        assert_string_equal(json_tree_parse(scratch(), theirs, strlen(theirs), NULL)->text,
                            text->str);
    }
}

static void written_json_is_valid_and_harmless_whatever_the_bytes(G_GNUC_UNUSED void **state)
{
    g_autoptr(GString) out = g_string_new(NULL);
    json_write_text(out, "abcdefg\xff\x7f\xc2\x9b\xe2\x80");
    assert_string_equal(out->str, "\"abcdefg\ufffd\\u007f\\u009b\ufffd\ufffd\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(form_values_keep_their_text_and_order),
        cmocka_unit_test(settings_are_read_as_people_write_them),
        cmocka_unit_test(an_unset_choice_differs_from_zero),
        cmocka_unit_test(numbers_times_and_bytes_survive_at_their_extremes),
        cmocka_unit_test(a_mistake_is_named_with_its_path),
        cmocka_unit_test(bad_syntax_is_named_with_its_place),
        cmocka_unit_test(json_past_a_limit_is_refused_in_bounded_memory),
        cmocka_unit_test(gravity_forms_logic_is_a_condition),
        cmocka_unit_test(jansson_reads_back_any_text_that_we_write),
        cmocka_unit_test(written_json_is_valid_and_harmless_whatever_the_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
