/* Values as forms store them: in conditions, in documents and in templates. */
#include "scheduler/series/child.h"
#include "scheduler/series/condition.h"
#include "tests/unit/series/world.h"

/* "true", "false", or the error. */
static const char *outcome(Arena *arena, const char *site, const char *entry, const char *rules)
{
    const Entry *read = quoted_read(arena, &entry__descriptor, "{%s}", entry);
    g_autoptr(GError) error = NULL;
    bool holds =
        condition_holds(quoted_read(arena, &condition__descriptor, "{%s}", rules), VALUES_OF(read),
                        quoted_read(arena, &site__descriptor, "{%s}", site), NULL, &error);
    return error ? arena_strdup(arena, error->message) : holds ? "true" : "false";
}

static void amounts_dates_and_times_are_compared_by_value_or_reported(G_GNUC_UNUSED void **state)
{
    static const char *const rows[][5] = {
        {"1,200.50", ">", "500", "true"},
        {"$30.00", "<", "10", "false"},
        {"9,50", ">", "10", "false"},
        {"1.200,50 \u20ac", "is", "1200.5", "true"},
        {"1\u202f200,5", ">", "1200", "true"},
        {"12,34,567", "is", "1234567", "true"},
        {"-$1,000", "<", "(999.00)", "true"},
        {"USD 30", ">", "4", "true"},
        {"0,500", "<", "1", "true"},
        {"$30", "is", "\u20ac30", "false"},
        {"$30", ">", "\u20ac3", "another currency"},
        {"1,000", ">", "5", "two ways"},
        {"1,000", ">", "5", "true", "'decimal':'point'"},
        {"1,000", ">", "5", "false", "'decimal':'comma'"},
        {"1.000", ">", "5", "true", "'decimal':'comma'"},
        {"1.000", ">", "5", "false"},
        {"12/31/2026", ">", "01/15/2027", "false"},
        {"05.03.2027", "is", "2027-03-05", "true"},
        {"1965-04-20", "<", "1 Jan 2009", "true"},
        {"03/04/2027", ">", "2027-03-20", "two ways"},
        {"03/04/2027", ">", "2027-03-20", "true", "'date_order':'dmy'"},
        {"03/04/2027", ">", "2027-03-20", "false", "'date_order':'mdy'"},
        {"2027-01-01T10:00+05:00", "<", "2027-01-01T09:00Z", "true"},
        {"9:30 am", "<", "10:00", "true"},
        {"2027-03", "<", "2027-11", "true"},
        {"Baker", "<", "m", "true"},
        {"", "<", "5", "true"},
        {"plenty", ">", "5", "holds text, and the rule a number"},
        {"5 kg", ">", "10 kg", "neither a number nor a date"},
        {"5 kg", "isnot", "10 kg", "true"},
    };
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        const char *const *row = rows[i];
        const char *found =
            outcome(arena, row[4] ?: "", arena_printf(arena, "'values':{'plan':'%s'}", row[0]),
                    arena_printf(arena, "'rules':[{'field':'plan ','operator':'%s','value':'%s'}]",
                                 row[1], row[2]));
        if (!strstr(found, row[3]))
            fail_msg("%s %s %s: %s", row[0], row[1], row[2], found);
    }
}

static void a_doubt_counts_only_if_the_outcome_hangs_on_it(G_GNUC_UNUSED void **state)
{
#define RULES                                                                                      \
    "'rules':[{'field':'a','operator':'>','value':5},{'field':'b','operator':'is','value':1}]"
    g_autoptr(Arena) arena = arena_new();
    assert_string_equal(outcome(arena, "", "'values':{'a':'x'}", RULES), "false");
    assert_string_equal(outcome(arena, "", "'values':{'a':'x','b':1}", "'match':'any'," RULES),
                        "true");
    assert_string_equal(outcome(arena, "", "'values':{'a':['x',6],'b':1}", RULES), "true");
    assert_refused(outcome(arena, "", "'values':{'a':'x','b':1}", RULES), "cannot be compared");
}

static char *repeated(Arena *arena, const char *item, int count)
{
    g_autoptr(GString) list = g_string_new(item);
    while (--count)
        g_string_append(g_string_append_c(list, ','), item);
    return arena_strdup(arena, list->str);
}

static void the_work_of_a_condition_has_a_limit_far_above_real_forms(G_GNUC_UNUSED void **state)
{
    static const struct {
        int rules, items;
        const char *outcome;
    } rows[] = {{2000, 50000, "500,000 steps"}, {2000, 200, "false"}, {4, 50000, "false"}};
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        const char *rules =
            repeated(arena, "{'fieldId':'1','operator':'ends_with','value':7}", rows[i].rules);
        assert_refused(
            outcome(arena, "",
                    arena_printf(arena, "'values':{'1':[%s]}", repeated(arena, "1", rows[i].items)),
                    arena_printf(arena, "'logicType':'any','rules':[%s]", rules)),
            rows[i].outcome);
    }
}

#define DOCUMENT                                                                                   \
    "'document':{'a.b':1.50,'lines':[{'qty':2},{'qty':3},{'qty':4}],'days':{'mon':true,'tue':"     \
    "false},'none':null}"

static void a_rule_reaches_into_a_document(G_GNUC_UNUSED void **state)
{
    static const char *const rows[][3] = {
        {"a.b", "'1,5'", "true"},      {"lines.1.qty", "3", "true"},
        {"lines.3.qty", "''", "true"}, {"lines.1.qty.x", "3", "false"},
        {"days", "'mon'", "true"},     {"days", "'tue'", "false"},
        {"days.tue", "false", "true"}, {"none", "''", "true"},
    };
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        assert_string_equal(
            outcome(arena, "'decimal':'comma'", DOCUMENT,
                    arena_printf(arena, "'rules':[{'field':'%s','operator':'is','value':%s}]",
                                 rows[i][0], rows[i][1])),
            rows[i][2]);
}

static const Submission *next_child(World *w, struct values values, GError **error)
{
    struct series_context context = {w->arena, w->name, w->series, w->site};
    context_open(&context, NULL);
    return child_prepare(w->arena, &w->name, w->series, context.calendar,
                         occurrence_new(&context, w->series->target, TRIGGER_SCHEDULE), values,
                         error);
}

static void omit_and_overrides_change_a_document_and_leave_the_rest(G_GNUC_UNUSED void **state)
{
    g_autoptr(World) w = series_with(
        DAILY_AT_11,
        "'omit':['lines.0','lines.1','days.tue','absent.x'],'overrides':{'lines.2.qty':'{number}',"
        "'a.b':'n/a','none.on':'{date}','lines.3':['{field:lines.0}'],'new.x':'{field:a.b}'}");
    const Entry *entry = quoted_read(w->arena, &entry__descriptor, "{" DOCUMENT "}");
    assert_string_equal(g_strdelimit(next_child(w, VALUES_OF(entry), NULL)->document, "\"", '\''),
                        "{'a.b':'n/a','lines':[{'qty':1},['{\\'qty\\':2}']],'days':{'mon':true},"
                        "'none':{'on':'2027-06-08'},'new':{'x':'1.50'}}");
    g_autoptr(GError) error = NULL;
    assert_null(next_child(w, (struct values){.document = "{\"lines\":7}"}, &error));
    assert_refused(error->message, "no place for the override of \"lines.2.qty\"");
}

/* The first slot is Sunday 1 August, rolled back to Friday 30 July. */
static void dates_take_offsets_and_formats_and_a_month_is_the_slots_own(G_GNUC_UNUSED void **state)
{
    static const char *const rows[][2] = {
        {"Rent for {month_name} {year}, due {date}", "Rent for August 2027, due 2027-07-30"},
        {"{day} {month_name}", "30 July"},
        {"{date-1mo:MMMM YYYY} {month+5mo}/{year+5mo} [Q]{date:Q}", "July 2027 01/2028 [Q]3"},
        {"{date+14d} {date:DD.MM.YYYY} {date:dddd [the] Do}",
         "2027-08-13 30.07.2027 Friday the 30th"},
        {"{time:h:mm a} {time+90m} {date:YYYY-MM-DDTHH:mm}", "2:05 pm 15:35 2027-07-30T14:05"},
        {"{next_date} {next_date-1d:D MMM YY}", "2027-10-01 30 Sep 27"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *feed = g_strdup_printf("'label':'%s'", rows[i][0]);
        g_autoptr(World) w = series_with(
            "'every':2,'unit':'month','on':'1','at':'14:05','roll':'back','weekdays':['fri']",
            feed);
        assert_string_equal(next_child(w, (struct values){0}, NULL)->meta->feed_label, rows[i][1]);
    }
    g_autoptr(World) last =
        series_with(DAILY_AT_11 ",'max_successes':1", "'label':'<{next_date}>'");
    assert_string_equal(next_child(last, (struct values){0}, NULL)->meta->feed_label, "<>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_dates_and_times_are_compared_by_value_or_reported),
        cmocka_unit_test(a_doubt_counts_only_if_the_outcome_hangs_on_it),
        cmocka_unit_test(the_work_of_a_condition_has_a_limit_far_above_real_forms),
        cmocka_unit_test(a_rule_reaches_into_a_document),
        cmocka_unit_test(omit_and_overrides_change_a_document_and_leave_the_rest),
        cmocka_unit_test(dates_take_offsets_and_formats_and_a_month_is_the_slots_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
