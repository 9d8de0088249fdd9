/* What `rondo preview` cannot show: used slots, edits, and the site's lists. tests/calendar
 * compares the rest with an independent calculation. */
#include "scheduler/calendar/closed.h"
#include "scheduler/calendar/days.h"
#include "tests/unit/calendar/support.h"

#define MONTHLY "'every':1,'unit':'month'"
#define DAILY "'every':1,'unit':'day'"
#define BACK ",'roll':'back'"
#define EXCEPT(dates) ",'except':['" dates "']"

/* Every schedule here counts from this, unless it says otherwise. */
static struct anchor the_15th(void)
{
    return (struct anchor){ms("2027-01-15T09:00") / 1000};
}

static Slot next(const char *schedule, const char *now, const Slot *used)
{
    Slot slot;
    assert_true(calendar_next(calendar_of(schedule), the_15th(), ms(now), used, &slot));
    return slot;
}

/* The target under one schedule, revised under another. */
static int64_t revised_ms(const char *before, const char *after, const char *now)
{
    Slot slot = next(before, now, NULL);
    const struct calendar *calendar = calendar_of(after);
    assert_true(calendar_revise(calendar, the_15th(), ms(now), NULL, &slot, &slot));
    Slot again;
    assert_true(calendar_revise(calendar, the_15th(), ms(now), NULL, &slot, &again));
    assert_int_equal(again.target_ms, slot.target_ms);
    return slot.target_ms;
}

static void a_slot_that_ran_on_a_moved_date_does_not_run_on_its_own(G_GNUC_UNUSED void **state)
{
    Slot used = next(MONTHLY BACK EXCEPT("2027-02-13..2027-02-15"), "2027-02-01", NULL);
    assert_time(used.target_ms, "2027-02-12T09:00");
    assert_int_equal(used.moved_days, -3);
    assert_time(next(MONTHLY BACK, "2027-02-13", &used).target_ms, "2027-03-15T09:00");
}

static void a_slot_that_ran_does_not_return_when_its_day_closes(G_GNUC_UNUSED void **state)
{
    Slot used = next(MONTHLY, "2027-02-01", NULL);
    assert_time(next(MONTHLY EXCEPT("2027-02-15"), "2027-02-02", &used).target_ms,
                "2027-03-15T09:00");
}

static void slots_that_only_joined_another_return_when_days_open(G_GNUC_UNUSED void **state)
{
    Slot used = next(DAILY BACK EXCEPT("2027-02-02..2027-12-31"), "2027-02-01", NULL);
    assert_time(next(DAILY BACK, "2027-02-01T12:00", &used).target_ms, "2027-02-02T09:00");
}

static void a_used_date_can_be_given_as_its_last_second(G_GNUC_UNUSED void **state)
{
    Slot used = SLOT__INIT;
    used.target_ms = ms("2027-02-10T23:59:59");
    used.clock_s = used.target_ms / 1000;
    assert_time(next(DAILY, "2027-02-01", &used).target_ms, "2027-02-11T09:00");
    assert_time(next("'every':5,'unit':'minute'", "2027-02-01", &used).target_ms, "2027-02-11");
}

static void an_edit_moves_a_target_to_where_its_slot_now_rolls(G_GNUC_UNUSED void **state)
{
    assert_time(revised_ms(MONTHLY, MONTHLY EXCEPT("2027-02-15"), "2027-02-10"),
                "2027-02-16T09:00");
    assert_time(revised_ms(MONTHLY EXCEPT("2027-02-15"), MONTHLY, "2027-02-10"),
                "2027-02-15T09:00");
    assert_time(revised_ms(MONTHLY BACK, MONTHLY BACK EXCEPT("2027-02-15"), "2027-02-10"),
                "2027-02-14T09:00");
    assert_time(revised_ms("'every':6,'unit':'hour'",
                           "'every':6,'unit':'hour'" EXCEPT("2027-02-10"), "2027-02-10"),
                "2027-02-11T03:00");
}

static void an_edit_loses_no_slot_to_the_past(G_GNUC_UNUSED void **state)
{
    assert_time(revised_ms(MONTHLY BACK, MONTHLY BACK EXCEPT("2027-02-15"), "2027-02-14T12:00"),
                "2027-02-16T09:00");
    assert_time(revised_ms(MONTHLY EXCEPT("2027-02-15..2027-02-19"), MONTHLY, "2027-02-17"),
                "2027-02-20T09:00");
    /* March's slot would run before February's. */
    assert_time(revised_ms(MONTHLY EXCEPT("2027-02-15..2027-04-30"), MONTHLY, "2027-02-17"),
                "2027-02-17T09:00");
}

static void the_last_slot_moves_back_rather_than_past_the_end(G_GNUC_UNUSED void **state)
{
    Slot slot = next(MONTHLY, "2027-02-01", NULL);
    const struct calendar *closed =
        calendar_of(MONTHLY EXCEPT("2027-02-15") ",'end_date':'2027-02-15'");
    assert_false(calendar_revise(closed, the_15th(), ms("2027-02-14T12:00"), NULL, &slot, &slot));
    assert_true(calendar_revise(closed, the_15th(), ms("2027-02-01"), NULL, &slot, &slot));
    assert_time(slot.target_ms, "2027-02-14T09:00");
    assert_false(calendar_next(closed, the_15th(), slot.target_ms, &slot, &slot));
    assert_false(calendar_ended(closed, ms("2027-02-15T23:59:59")));
    assert_true(calendar_ended(closed, ms("2027-02-16")));
}

/* Closes up to 17 days, from the 7th to the 23rd, so that no two months' slots meet. */
static const struct calendar *random_closure(GRand *random, Roll roll, int64_t now_ms)
{
    struct date today = date_from_days(day_of(now_ms / 1000));
    int first = g_rand_int_range(random, 7, 20);
    int last = g_rand_int_range(random, first, 24);
    return calendar_of(arena_printf(test_arena, MONTHLY "%s,'except':['%d-%d-%d..%d-%d-%d']",
                                    roll == ROLL_BACK ? BACK : "", today.year, today.month, first,
                                    today.year, today.month, last));
}

static void each_month_runs_once_however_its_closed_days_are_edited(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (Roll roll = ROLL_FORWARD; roll <= ROLL_BACK; roll++) {
        Slot used = next(MONTHLY, "2027-02-01", NULL), target = next(MONTHLY, "2027-03-01", NULL);
        int64_t now_ms = used.target_ms;
        for (int64_t month = 2027 * 12 + 2; month < 2050 * 12; month++) {
            const struct calendar *calendar = calendar_of(MONTHLY);
            while ((now_ms += g_rand_int_range(random, 1, 100) * 3600000LL) < target.target_ms) {
                calendar = random_closure(random, roll, now_ms);
                assert_true(calendar_revise(calendar, the_15th(), now_ms, &used, &target, &target));
                assert_true(target.target_ms > now_ms);
            }
            assert_int_equal(day_of(target.clock_s) - target.moved_days,
                             month_first_day(month) + 14);
            used = target;
            now_ms = used.target_ms;
            assert_true(calendar_next(calendar, the_15th(), now_ms, &used, &target));
        }
    }
}

static void nothing_rolls_back_to_before_the_parent(G_GNUC_UNUSED void **state)
{
    assert_time(next(DAILY BACK EXCEPT("2027-01-14..2027-01-20"), "2027-01-01", NULL).target_ms,
                "2027-01-21T09:00");
}

static void the_site_gives_the_zone_and_the_named_lists(G_GNUC_UNUSED void **state)
{
    const Site *site = message_of(&site__descriptor, "{'timezone':'Asia/Tokyo','closed_lists':"
                                                     "[{'name':'Feasts','dates':['2027-02-15']}]}");
    Schedule *schedule = schedule_of(MONTHLY ",'except':['2027-02-16','feasts']");
    schedule->timezone = "";
    Slot slot;
    GError *error = NULL;
    assert_true(
        calendar_next(calendar_new(test_arena, schedule, site, NULL), the_15th(), 0, NULL, &slot));
    assert_time(slot.target_ms, "2027-02-17T09:00+09:00");

    assert_null(calendar_new(test_arena, schedule, NULL, &error));
    assert_error(&error, "no timezone");
    schedule->except[1] = "feast";
    assert_null(calendar_new(test_arena, schedule, site, &error));
    assert_error(&error, "did you mean \"Feasts\"");
}

static void lists_are_checked_and_limited(G_GNUC_UNUSED void **state)
{
    char *dates[CLOSED_LIST_MAX + 1];
    for (size_t i = 0; i < G_N_ELEMENTS(dates); i++)
        dates[i] = "2027-12-24";
    ClosedList list = CLOSED_LIST__INIT;
    list.name = "a";
    list.dates = dates;
    list.n_dates = CLOSED_LIST_MAX;
    Site site = SITE__INIT;
    site.closed_lists = (ClosedList *[]){&list};
    site.n_closed_lists = 1;
    GError *error = NULL;
    assert_true(closed_list_validate(&list, NULL));
    assert_null(calendar_new(test_arena, schedule_of(DAILY ",'except':['a','a','a','a','a','a']"),
                             &site, &error));
    assert_error(&error, "at most 5000");
    dates[7] = "a";
    assert_false(closed_list_validate(&list, &error));
    assert_error(&error, "closed date \"a\"");
    list.n_dates++;
    assert_false(closed_list_validate(&list, &error));
    assert_error(&error, "at most 1000");
    list.name = "2027";
    assert_false(closed_list_validate(&list, &error));
    assert_error(&error, "a list's name");
}

static void numbers_outside_an_enum_are_refused(G_GNUC_UNUSED void **state)
{
    Schedule *schedule = schedule_of(DAILY ",'weekdays':['mon']");
    int *fields[] = {(int *)&schedule->unit, (int *)&schedule->roll, (int *)&schedule->missed,
                     (int *)schedule->weekdays};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        *fields[i] = -40;
        assert_null(calendar_new(test_arena, schedule, NULL, NULL));
        *fields[i] = 1;
        assert_non_null(calendar_new(test_arena, schedule, NULL, NULL));
    }
}

static void times_far_out_of_range_overflow_nothing(G_GNUC_UNUSED void **state)
{
    static const char *const schedules[] = {DAILY BACK, "'every':1000,'unit':'year'",
                                            "'every':1,'unit':'minute','weekdays':['wed']"};
    for (size_t i = 0; i < G_N_ELEMENTS(schedules); i++) {
        const struct calendar *calendar = calendar_of(schedules[i]);
        Slot used = SLOT__INIT, slot;
        used.clock_s = INT64_MIN;
        used.moved_days = INT32_MAX;
        assert_false(calendar_next(calendar, (struct anchor){INT64_MIN}, INT64_MAX, &used, &slot));
        assert_false(calendar_next(calendar, (struct anchor){INT64_MAX}, INT64_MIN, &used, &slot));
    }
}

static void a_date_field_gives_its_own_time_unless_the_schedule_has_one(G_GNUC_UNUSED void **state)
{
    struct anchor anchor;
    const int64_t submitted_ms = ms("2027-01-15T10:11:12");
    assert_true(calendar_anchor_parse(calendar_of(DAILY), "2027-03-01T23:30-02:00", submitted_ms,
                                      &anchor, NULL));
    assert_time(anchor.clock_s * 1000, "2027-03-02T01:30");
    assert_true(anchor.is_slot);
    assert_true(calendar_anchor_parse(calendar_of(DAILY ",'at':'07:00'"), "2027-01-15 18:00",
                                      submitted_ms, &anchor, NULL));
    assert_time(anchor.clock_s * 1000, "2027-01-15T07:00");
    assert_false(anchor.is_slot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slot_that_ran_on_a_moved_date_does_not_run_on_its_own),
        cmocka_unit_test(a_slot_that_ran_does_not_return_when_its_day_closes),
        cmocka_unit_test(slots_that_only_joined_another_return_when_days_open),
        cmocka_unit_test(a_used_date_can_be_given_as_its_last_second),
        cmocka_unit_test(an_edit_moves_a_target_to_where_its_slot_now_rolls),
        cmocka_unit_test(an_edit_loses_no_slot_to_the_past),
        cmocka_unit_test(the_last_slot_moves_back_rather_than_past_the_end),
        cmocka_unit_test(each_month_runs_once_however_its_closed_days_are_edited),
        cmocka_unit_test(nothing_rolls_back_to_before_the_parent),
        cmocka_unit_test(the_site_gives_the_zone_and_the_named_lists),
        cmocka_unit_test(lists_are_checked_and_limited),
        cmocka_unit_test(numbers_outside_an_enum_are_refused),
        cmocka_unit_test(times_far_out_of_range_overflow_nothing),
        cmocka_unit_test(a_date_field_gives_its_own_time_unless_the_schedule_has_one),
    };
    return cmocka_run_group_tests(tests, support_setup, support_teardown);
}
