#include "scheduler/series/feed.h"
#include "tests/unit/series/quoted.h"

#define SCHEDULE(more) "'schedule':{'every':1,'unit':'day','timezone':'UTC'" more "}"
#define DAILY SCHEDULE("")

static void a_full_feed_is_accepted(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    const Feed *feed = quoted_read(
        arena, &feed__descriptor,
        "{" DAILY ",'label':'{{{date}}}','omit':['1'],'overrides':{'2':['{feed_label}']},"
        "'run_condition':{'rules':[{'field':'1','operator':'>='}]}}");
    assert_true(feed_validate(feed, NULL, NULL));
}

static void a_fault_is_refused_with_its_place_and_cause(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"", "the feed has no schedule"},
        {SCHEDULE(",'max_successes':2,'max_successes_field':'5'"),
         "schedule: give max_successes or"},
        {SCHEDULE(",'at':'9'"), "schedule: at must be"},
        {SCHEDULE(",'at':'09:00+02:00'"), "schedule: at must be"},
        {SCHEDULE(",'end_date':'2027-12-31T09:00'"), "end_date: give a date without a time"},
        {SCHEDULE(",'except':['1970-01-01..2399-12-31']"), "can never land"},
        {DAILY ",'start_condition':{'rules':[{'operator':'is'}]}",
         "start_condition: rule 1: the field"},
        {DAILY ",'run_condition':{'rules':[{'field':'1','operator':'contain'}]}",
         "did you mean \"contains\""},
        {DAILY ",'run_condition':{'gravity_forms':true,'rules':[{'field':'1','operator':'>='}]}",
         "never matches"},
        {DAILY ",'label':'{dat}'", "label: \"dat\" is not a merge tag; did you mean \"date\""},
        {DAILY ",'label':'{feed_label}'", "the label itself"},
        {DAILY ",'label':'{Name:1.3}'", "not a merge tag"},
        {DAILY ",'label':'{}'", "not a merge tag"},
        {DAILY ",'label':'{field}'", "needs the field's name"},
        {DAILY ",'label':'{number:00}'", "takes nothing"},
        {DAILY ",'label':'{date:yyyy}'", "is made of YYYY"},
        {DAILY ",'label':'{date+1m}'", "min, h, d, w, mo or y"},
        {SCHEDULE(",'cron':'0 9 * * 1'"), "only one of"},
        {SCHEDULE(",'spread':'2 days'"), "spread: give up to 24 hours"},
        {SCHEDULE(",'except':['01-01..12-31']"), "no day of the year open"},
        {DAILY ",'label':'{date'", "a { has no partner"},
        {DAILY ",'label':'date}'", "a } has no partner"},
        {DAILY ",'overrides':{'5':['','{uniqueid}']}", "override of \"5\": \"uniqueid\""},
        {DAILY ",'omit':['5'],'overrides':{'5':''}", "also in omit"},
        {DAILY ",'omit':['']", "name is empty"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GError) error = NULL;
        assert_false(feed_validate(quoted_read(arena, &feed__descriptor, "{%s}", cases[i][0]), NULL,
                                   &error));
        if (!strstr(error->message, cases[i][1]))
            fail_msg("\"%s\" lacks \"%s\"", error->message, cases[i][1]);
    }
}

static void without_the_site_its_zone_and_lists_are_let_through(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    const Feed *feed = quoted_read(arena, &feed__descriptor,
                                   "{'schedule':{'every':1,'unit':'day','except':['feasts']}}");
    Site *site = quoted_read(arena, &site__descriptor,
                             "{'timezone':'UTC','closed_lists':[{'name':'feasts'}]}");
    assert_true(feed_validate(feed, NULL, NULL));
    assert_true(feed_validate(feed, site, NULL));
    site->n_closed_lists = 0;
    assert_false(feed_validate(feed, site, NULL));
    feed->schedule->except[0] = "2027-02-30";
    assert_false(feed_validate(feed, NULL, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_feed_is_accepted),
        cmocka_unit_test(a_fault_is_refused_with_its_place_and_cause),
        cmocka_unit_test(without_the_site_its_zone_and_lists_are_let_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
