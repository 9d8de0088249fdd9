#include "proto/json.h"
#include "sinks/gravity_forms/entry.h"
#include "sinks/gravity_forms/inputs.h"
#include "tests/unit/sinks/support.h"

#define HEAD "'id':101,'form_id':'7','date_created':'2027-01-31 14:00:00'"

static Event *read_entry(Arena *arena, const char *members, GError **error)
{
    g_autofree char *text = requote(arena_printf(arena, "{%s}", members));
    Event *event = NULL;
    gravity_forms_read_entry(arena, "acme", text, strlen(text), &event, error);
    return event;
}

/* The inputs for a form with one field, as name=value lines; then what was left out, or refused. */
static void assert_replay(const char *field, const char *values, const char *expected)
{
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *form =
        requote(arena_printf(arena, "{'version':'2.9.18','fields':[{'id':1,%s}]}", field));
    const Entry *entry =
        read_entry(arena, arena_printf(arena, HEAD ",%s", values), NULL)->entry_submitted;
    Submission submission = SUBMISSION__INIT;
    submission.values = entry->values;
    submission.n_values = entry->n_values;
    struct inputs inputs;
    g_autoptr(GError) error = NULL;
    inputs_build(arena, json_tree_parse(arena, form, strlen(form), NULL), &submission, &inputs,
                 &error);
    g_autoptr(GString) out = g_string_new(NULL);
    for (guint i = 0; !error && i < inputs.list->len; i++) {
        const struct input *input = &g_array_index(inputs.list, struct input, i);
        g_string_append_printf(out, "%s%s%s ", input->name + strlen("input_"),
                               input->field ? "@" : "=", input->value);
    }
    g_string_append(out, error ? error->message : inputs.left_out->str);
    inputs_clear(&inputs);
    assert_string_equal(g_strchomp(out->str), expected);
}

static void an_entry_becomes_an_event_at_its_own_utc_time(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    const Event *event = read_entry(arena,
                                    HEAD ",'ip':'10.0.0.1','currency':'EUR','payment_status':null,'"
                                         "1.3':'Ada','2':19.90,'3':'[\\'a\\']'",
                                    NULL);
    g_autoptr(GString) json = g_string_new(NULL);
    json_write(json, event);
    g_autofree char *expected = requote(
        "'form':'7','time':'2027-01-31T14:00:00Z','entry_submitted':{'entry':'101','values':"
        "{'currency':'EUR','1.3':'Ada','2':'19.90','3':['a']},'occurrence':''}");
    assert_contains(json->str, expected);
}

static void children_are_marked_and_spam_is_dropped(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    GError *error = NULL;
    const Event *child = read_entry(arena, HEAD ",'user_agent':'Rondo occurrence/o1'", NULL);
    assert_string_equal(child->entry_submitted->occurrence, "o1");
    assert_null(read_entry(arena, HEAD ",'status':'spam'", &error));
    assert_null(error);
    assert_null(read_entry(arena, "'Name':'Ada'", &error));
    assert_error(&error, "All Fields");
}

static void plain_fields_go_as_they_are_without_their_blanks(G_GNUC_UNUSED void **state)
{
    assert_replay("'type':'text'", "'1':'C:\\\\dir','currency':'USD'", "1=C:\\dir");
    assert_replay("'type':'text'", "'1':'0'", "1=0");
    assert_replay("'type':'text'", "'1':'a:1:{oops'", "1=a:1:{oops");
    assert_replay("'type':'checkbox','inputs':[{'id':'1.1'},{'id':1.11}]", "'1.1':'','1.11':'k'",
                  "1_11=k");
    assert_replay("'type':'email','emailConfirmEnabled':true", "'1':'a@b.org'",
                  "1=a@b.org 1_2=a@b.org");
    assert_replay("'type':'post_category','inputType':'select'", "'1':'A: b:12'", "1=12");
}

static void a_radio_text_that_is_no_choice_is_the_other_one(G_GNUC_UNUSED void **state)
{
    const char *radio =
        "'type':'radio','enableOtherChoice':true,'choices':[{'text':'X','value':'x'}]";
    assert_replay(radio, "'1':'x'", "1=x");
    assert_replay(radio, "'1':'x|y'", "1=gf_other_choice 1_other=x|y");
    assert_replay("'type':'radio','choices':[]", "'1':'gone'", "1=gone");
}

static void a_multi_select_is_an_array_however_it_was_stored(G_GNUC_UNUSED void **state)
{
    const char *select = "'type':'multiselect','storageType':'json'";
    assert_replay(select, "'1':['a,b','c']", "1[]=a,b 1[]=c");
    assert_replay(select, "'1':'[\\'a,b\\',\\'c\\']'", "1[]=a,b 1[]=c");
    assert_replay(select, "'1':'a,b'", "1[]=a,b");
    assert_replay("'type':'multiselect'", "'1':'a,b'", "1[]=a 1[]=b");
}

static void a_list_follows_todays_columns(G_GNUC_UNUSED void **state)
{
    const char *list =
        "'type':'list','enableColumns':true,'choices':[{'text':'2027'},{'text':'Part'}]";
    assert_replay(list, "'1':[{'Part':'bolt','2027':''},{'Part':'nut','2027':'4'}]",
                  "1[]= 1[]=bolt 1[]=4 1[]=nut");
    assert_replay(list, "'1':'a:1:{i:0;a:2:{s:4:\\'Part\\';s:4:\\'é\\';\\';i:2027;s:1:\\'4\\';}}'",
                  "1[]=4 1[]=é\";");
    assert_replay(list, "'1':[{'Size':'9'}]",
                  "field 1 (list): it has cells in a column that the form no longer has");
    assert_replay("'type':'list'", "'1':'a:2:{i:0;s:1:\\'a\\';i:1;s:1:\\'b\\';}'", "1[]=a 1[]=b");
}

static void a_cut_or_damaged_serialized_array_is_not_one(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    const char *whole = "a:1:{i:0;a:1:{s:1:\"k\";s:2:\"é\";}}";
    assert_non_null(node_decode_array(arena, whole));
    for (size_t size = 0; size < strlen(whole); size++) {
        g_autofree char *cut = g_strndup(whole, size);
        assert_null(node_decode_array(arena, cut));
    }
    assert_null(node_decode_array(arena, "a:1:{i:0;s:18446744073709551615:\"a\";}"));
    assert_null(node_decode_array(arena, "a:99999999999:{}"));
}

static void a_number_takes_its_fields_format(G_GNUC_UNUSED void **state)
{
    const char *money = "'type':'number','numberFormat':'currency'";
    assert_replay("'type':'number','numberFormat':'decimal_comma'", "'1':'1234.567'", "1=1234,567");
    assert_replay("'type':'number','numberFormat':'decimal_dot'", "'1':-0.5", "1=-0.5");
    assert_replay(money, "'1':'12.5','currency':'USD'", "1=12.5");
    assert_replay(money, "'1':'12.5','currency':'EUR'", "1=12,5");
    assert_replay(money, "'1':'1.234','currency':'EUR'", "1=1,2340");
}

static void what_the_server_works_out_is_not_sent(G_GNUC_UNUSED void **state)
{
    assert_replay("'type':'total'", "'1':'9'", "");
    assert_replay("'type':'number','enableCalculation':true", "'1':'9'", "");
    assert_replay("'type':'product','inputType':'calculation','inputs':[{'id':'1.2'},{'id':'1.3'}]",
                  "'1.2':'$9','1.3':'2'", "1_3=2");
}

static void files_are_marked_for_fetching(G_GNUC_UNUSED void **state)
{
    assert_replay("'type':'fileupload'", "'1':'u'", "1@u");
    assert_replay("'type':'fileupload','multipleFiles':true", "'1':['u','v']", "1[]@u 1[]@v");
    assert_replay("'type':'fileupload','multipleFiles':true", "'1':'[]'", "");
    assert_replay("'type':'post_image'", "'1':'u|:|t|:|c|:|d|:|a|:|5'",
                  "1@u 1_1=t 1_4=c 1_7=d 1_2=a");
}

static void nothing_is_dropped_without_a_word(G_GNUC_UNUSED void **state)
{
    assert_replay("'type':'text'", "'1':'a','9':'b'", "1=a field 9: the form has no such input");
    assert_replay(
        "'type':'creditcard','label':'Card','inputs':[{'id':'1.1'},{'id':'1.4'}]",
        "'1.1':'XXXX1111','1.4':'Visa'",
        "field 1 (Card): a card or password that the entry does not hold cannot be replayed");
    assert_replay("'type':'repeater'", "'1':[{'2':'a'}]",
                  "field 1 (repeater): a repeater cannot be replayed; omit it in the feed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_becomes_an_event_at_its_own_utc_time),
        cmocka_unit_test(children_are_marked_and_spam_is_dropped),
        cmocka_unit_test(plain_fields_go_as_they_are_without_their_blanks),
        cmocka_unit_test(a_radio_text_that_is_no_choice_is_the_other_one),
        cmocka_unit_test(a_multi_select_is_an_array_however_it_was_stored),
        cmocka_unit_test(a_list_follows_todays_columns),
        cmocka_unit_test(a_cut_or_damaged_serialized_array_is_not_one),
        cmocka_unit_test(a_number_takes_its_fields_format),
        cmocka_unit_test(what_the_server_works_out_is_not_sent),
        cmocka_unit_test(files_are_marked_for_fetching),
        cmocka_unit_test(nothing_is_dropped_without_a_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
