#include "scheduler/series/child.h"
#include "tests/unit/series/quoted.h"

#define DAILY "'schedule':{'every':1,'unit':'day','timezone':'America/Nuuk','max_successes':10}"

/* Monday 2027-02-01 at 09:05 in Nuuk. */
#define SLOT "'slot':{'clock_s':1801472700,'target_ms':1801479900000}"

struct family {
    Arena *arena;
    struct name name;
    Series *series;
    Occurrence *occurrence;
    struct values values;
};

/* A series with two successes. */
static struct family family_of(Arena *arena, const char *feed)
{
    const Parent *parent = quoted_read(
        arena, &parent__descriptor, "{'values':{'1.3':'Ada','4':['boiler','roof'],'9':'{date}'}}");
    return (struct family){
        arena,
        name_of(arena, "acme", "7", "3", "101"),
        quoted_read(arena, &series__descriptor,
                    "{'successes':2,'started_ms':1798761600000,'feed':{'name':'Check',%s}}", feed),
        quoted_read(arena, &occurrence__descriptor, "{'id':'o1'," SLOT "}"),
        {parent->values, parent->n_values},
    };
}

static Submission *prepare(struct family family, GError **error)
{
    return child_prepare(family.arena, &family.name, family.series, NULL, family.occurrence,
                         family.values, error);
}

static const char *filled(struct family family, const char *template)
{
    Field override = FIELD__INIT;
    override.name = "new";
    override.value_case = FIELD__VALUE_TEXT;
    override.text = (char *)template;
    family.series->feed->n_overrides = 0;
    ARENA_APPEND(family.arena, family.series->feed, overrides, ARENA_COPY(family.arena, &override));
    const Submission *child = prepare(family, NULL);
    return child ? child->values[child->n_values - 1]->text : NULL;
}

static void a_plain_child_shares_its_parents_values(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    struct family family = family_of(arena, DAILY);
    const Submission *child = prepare(family, NULL);
    assert_ptr_equal(child->values, family.values.fields);
    g_autoptr(GString) json = g_string_new(NULL);
    json_write(json, child);
    assert_string_equal(
        g_strdelimit(json->str, "\"", '\''),
        "{'occurrence':'o1','series':'acme/7/3/101','site':'acme','form':'7','feed':'3',"
        "'parent_entry':'101','target':'2027-02-01T11:05:00Z',"
        "'values':{'1.3':'Ada','4':['boiler','roof'],'9':'{date}'},'meta':{"
        "'is_auto_submission':true,'resubmission_progress':'3 of 10','feed_label':'Check #101'}}");
}

static void an_override_takes_its_fields_place_or_goes_last(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    struct family family =
        family_of(arena, DAILY ",'omit':['4','absent'],'overrides':"
                               "{'2':['{field:1.3}','{field:4}'],'1.3':'Dr {field:1.3}'}");
    const Submission *child = prepare(family, NULL);
    assert_int_equal(child->n_values, 3);
    assert_string_equal(child->values[0]->text, "Dr Ada");
    assert_string_equal(child->values[1]->name, "9");
    assert_string_equal(child->values[2]->list->items[0], "Ada");
    assert_string_equal(child->values[2]->list->items[1], "boiler, roof");
    assert_string_equal(family.values.fields[0]->text, "Ada");
    assert_string_equal(family.series->feed->overrides[0]->list->items[0], "{field:1.3}");
}

static void each_tag_yields_its_value(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"{date} {time}", "2027-02-01 09:05"},
        {"{day}.{month}.{year} {month_name}", "01.02.2027 February"},
        {"{number} {total_resubmissions} {resubmission_progress}", "3 2 3 of 10"},
        {"{occurrence} {parent_entry} {feed_name} {feed_label}", "o1 101 Check Check #101"},
        {"{is_auto_submission} {is_parent_submission}", "true false"},
        {"{ Field: 1.3 }{field:absent}", "Ada"},
        {"{{date}} {{{number}}}", "{date} {3}"},
        {"{field:9}", "{date}"},
        {"", ""},
    };
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(filled(family_of(arena, DAILY), cases[i][0]), cases[i][1]);
}

static void hours_and_minutes_show_local_time_too(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    struct family family = family_of(arena, DAILY);
    family.series->feed->schedule->unit = UNIT_HOUR;
    family.occurrence->slot->clock_s = family.occurrence->slot->target_ms / 1000;
    assert_string_equal(filled(family, "{time}"), "09:05");
}

static void a_unique_id_is_the_same_on_every_try_and_no_others(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    struct family family = family_of(arena, DAILY);
    const char *first = filled(family, "{unique_id}");
    assert_true(g_uuid_string_is_valid(first));
    family.occurrence->tries++;
    family.series->successes++;
    assert_string_equal(filled(family, "{unique_id}"), first);
    family.occurrence->id = "o2";
    assert_string_not_equal(filled(family, "{unique_id}"), first);
}

static void a_label_speaks_of_the_child_or_else_the_parent(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    struct family family = family_of(arena, DAILY ",'label':'{field:1.3} {date} {number}'");
    assert_string_equal(prepare(family, NULL)->meta->feed_label, "Ada 2027-02-01 3");
    assert_string_equal(child_label(arena, &family.name, family.series, family.values),
                        "Ada 2026-12-31 2");
}

static void progress_names_the_limit_or_else_the_end(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    Schedule schedule = SCHEDULE__INIT;
    assert_string_equal(child_progress(arena, &schedule, 5), "5");
    schedule.end_date = "2027-12-31";
    assert_string_equal(child_progress(arena, &schedule, 5), "5 until Dec 31, 2027");
    schedule.max_successes = 8;
    assert_string_equal(child_progress(arena, &schedule, 5), "5 of 8");
}

static void templates_cannot_grow_a_child_without_bound(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) euros = g_string_new(NULL);
    g_autoptr(GString) tags = g_string_new(NULL);
    for (int i = 0; i < 100000; i++) {
        g_string_append(euros, "€");
        g_string_append(tags, "{field:1.3}");
    }
    struct family family = family_of(arena, DAILY);
    family.values.fields[0]->text = euros->str;
    assert_null(filled(family, tags->str));
    assert_null(filled(family, "{field:1.3}"));
    g_autoptr(GError) error = NULL;
    assert_null(prepare(family, &error));
    assert_true(error_is(error, ERROR_TOO_LARGE));

    family.series->feed->label = tags->str;
    assert_int_equal(strlen(child_label(arena, &family.name, family.series, family.values)), 999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_child_shares_its_parents_values),
        cmocka_unit_test(an_override_takes_its_fields_place_or_goes_last),
        cmocka_unit_test(each_tag_yields_its_value),
        cmocka_unit_test(hours_and_minutes_show_local_time_too),
        cmocka_unit_test(a_unique_id_is_the_same_on_every_try_and_no_others),
        cmocka_unit_test(a_label_speaks_of_the_child_or_else_the_parent),
        cmocka_unit_test(progress_names_the_limit_or_else_the_end),
        cmocka_unit_test(templates_cannot_grow_a_child_without_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
