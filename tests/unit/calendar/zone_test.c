#include "scheduler/calendar/days.h"
#include "scheduler/calendar/tzif.h"
#include "tests/unit/calendar/support.h"

#include <glob.h>
#include <time.h>

#define ZONES "/usr/share/zoneinfo/"

static void run(const char *command)
{
    int status = -1;
    assert_true(g_spawn_command_line_sync(command, NULL, NULL, &status, NULL));
    assert_int_equal(status, 0);
}

static void assert_same_as_libc(const struct zone *zone, int64_t instant_ms)
{
    struct tm local;
    time_t instant_s = instant_ms / 1000;
    localtime_r(&instant_s, &local);
    if (zone_clock_s(zone, instant_ms) != instant_s + local.tm_gmtoff)
        fail_msg("%s differs at %ld", zone_name(zone), (long)instant_s);
}

static void every_zone_agrees_with_libc_from_1970_to_2399(G_GNUC_UNUSED void **state)
{
    const int64_t day_ms = DAY_S * INT64_C(1000);
    glob_t files;
    glob(ZONES "{[A-Z]*,[A-Z]*/*,[A-Z]*/*/*}", GLOB_BRACE | GLOB_MARK, NULL, &files);
    assert_true(files.gl_pathc > 400);
    for (char **path = files.gl_pathv; *path; path++) {
        if (g_str_has_suffix(*path, "/") || g_str_has_suffix(*path, "/Factory"))
            continue;
        const struct zone *zone = zone_find(*path + strlen(ZONES), NULL);
        assert_non_null(zone);
        g_setenv("TZ", arena_printf(test_arena, ":%s", zone_name(zone)), true);
        tzset();
        for (int64_t at_ms = day_ms; at_ms < LAST_DAY * day_ms;) {
            assert_same_as_libc(zone, at_ms - 1000);
            assert_same_as_libc(zone, at_ms);
            at_ms = MIN(zone_next_change_ms(zone, at_ms), at_ms + 250 * day_ms);
        }
    }
    globfree(&files);
}

static void names_take_any_case_and_offsets_any_usual_form(G_GNUC_UNUSED void **state)
{
    assert_string_equal(zone_name(zone_find("aMERICA/new_york", NULL)), "America/New_York");
    assert_ptr_equal(zone_find("-0330", NULL), zone_find("-03:30", NULL));
    assert_string_equal(zone_name(zone_find("+5", NULL)), "+05:00");
    assert_true(zone_is_fixed(zone_find("-03:30", NULL)));
    assert_false(zone_is_fixed(zone_find("UTC", NULL)));
    assert_false(zone_is_fixed(zone_find("Asia/Tokyo", NULL)));
}

static void only_the_databases_own_names_are_zones(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"Europe/Lisbom", "\"Europe/Lisbon\"?"},
        {"new york", "\"America/New_York\"?"},
        {"ABC5", "not a time zone"},
        {"Europe", "not a time zone"},
        {"Europe/../UTC", "not a time zone"},
        {"posix/UTC", "not a time zone"},
        {"localtime", "not a time zone"},
        {"zone.tab", "not a time zone"},
        {"", "not a time zone"},
        {"\033[2J", "\\x1b"},
        {"+05:60", "like -05:00"},
        {"+05:3", "like -05:00"},
        {"-19:00", "at most 18:00"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        assert_null(zone_find(cases[i][0], &error));
        assert_error(&error, cases[i][1]);
    }
}

static void a_typed_time_is_local_unless_it_has_an_offset(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"2027-07-01", "2027-06-30T23:00"},
        {"2027-07-01T09:00+02:00", "2027-07-01T07:00"},
        {"2041-03-31 01:30", "2041-03-31T01:00"},
        {"2041-10-27 01:30", "2041-10-27T00:30"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t at_ms = 0;
        assert_true(zone_parse_time(zone_find("Europe/Dublin", NULL), cases[i][0], &at_ms, NULL));
        assert_time(at_ms, cases[i][1]);
    }
}

static void a_damaged_file_is_refused_or_read_within_its_bounds(G_GNUC_UNUSED void **state)
{
    g_autofree char *bytes = NULL;
    gsize size = 0;
    assert_true(g_file_get_contents("/usr/share/zoneinfo/Asia/Jerusalem", &bytes, &size, NULL));
    for (size_t length = 1; length < size; length++) {
        g_autofree char *start = g_memdup2(bytes, length);
        assert_null(tzif_read(start, length));
        g_autofree char *copy = g_memdup2(bytes, size);
        copy[length] ^= (char)(1U << length % 8);
        g_autoptr(GArray) periods = tzif_read(copy, size);
        assert_true(!periods || g_array_index(periods, struct period, 0).start_s == INT64_MIN);
    }
}

/* Compiles a database of one zone, Test/Town, and points TZDIR at it. */
static void install_database(const char *root, const char *version, const char *source)
{
    const char *folder = arena_printf(test_arena, "%s/%s", root, version);
    const char *file = arena_printf(test_arena, "%s/tzdata.zi", folder);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    assert_true(g_file_set_contents(
        file, arena_printf(test_arena, "# version %s\n%s", version, source), -1, NULL));
    run(arena_printf(test_arena, "/usr/sbin/zic -b slim -d '%s' '%s'", folder, file));
    g_setenv("TZDIR", folder, true);
    assert_true(zone_database_refresh());
    assert_false(zone_database_refresh());
}

static void a_new_database_moves_targets_and_each_runs_once(G_GNUC_UNUSED void **state)
{
    const char *daily = "'every':1,'unit':'day','timezone':'Test/Town'";
    const struct anchor anchor = {ms("2030-06-01T09:00") / 1000};
    g_autofree char *root = g_dir_make_tmp("rondo-zones-XXXXXX", NULL);
    install_database(root, "2030z", "Z Test/Town 1 - OLD\n");
    const struct calendar *before = calendar_of(daily);
    unsigned old_version = zone_database_version();
    Slot target, revised, next;
    assert_true(calendar_next(before, anchor, ms("2030-06-10"), NULL, &target));

    install_database(root, "2030za",
                     "R T 2030 ma - Ap 5 2 1 D\nR T 2030 ma - O 9 2 0 S\nZ Test/Town 1 T N%sT\n");
    const struct calendar *after = calendar_of(daily);
    assert_true(zone_database_version() > old_version && old_version > 0);
    assert_time(calendar_instant_ms(before, target.clock_s), "2030-06-10T08:00");
    assert_time(calendar_instant_ms(after, ms("2104-04-05T09:00") / 1000), "2104-04-05T07:00");
    assert_time(calendar_instant_ms(after, ms("2104-04-04T09:00") / 1000), "2104-04-04T08:00");

    assert_true(calendar_revise(after, anchor, ms("2030-06-10"), NULL, &target, &revised));
    assert_time(revised.target_ms, "2030-06-10T07:00");
    /* Its new time has passed, and its old one has not. */
    assert_true(calendar_revise(after, anchor, ms("2030-06-10T07:45"), NULL, &target, &next));
    assert_time(next.target_ms, "2030-06-10T07:45:01");
    assert_int_equal(next.clock_s, target.clock_s);
    /* It ran at 07:00, and the rules go back to 08:00. */
    assert_true(calendar_next(before, anchor, ms("2030-06-10T07:01"), &revised, &next));
    assert_time(next.target_ms, "2030-06-11T08:00");

    run(arena_printf(test_arena, "rm -r '%s'", root));
    assert_false(zone_database_refresh());
    g_unsetenv("TZDIR");
    assert_true(zone_database_refresh());
}

static gpointer find_oslo(G_GNUC_UNUSED gpointer unused)
{
    return (gpointer)zone_find("Europe/Oslo", NULL);
}

static void threads_that_load_a_zone_together_get_the_same_one(G_GNUC_UNUSED void **state)
{
    GThread *threads[8];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new(NULL, find_oslo, NULL);
    assert_non_null(find_oslo(NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        assert_ptr_equal(g_thread_join(threads[i]), find_oslo(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_zone_agrees_with_libc_from_1970_to_2399),
        cmocka_unit_test(names_take_any_case_and_offsets_any_usual_form),
        cmocka_unit_test(only_the_databases_own_names_are_zones),
        cmocka_unit_test(a_typed_time_is_local_unless_it_has_an_offset),
        cmocka_unit_test(a_damaged_file_is_refused_or_read_within_its_bounds),
        cmocka_unit_test(a_new_database_moves_targets_and_each_runs_once),
        cmocka_unit_test(threads_that_load_a_zone_together_get_the_same_one),
    };
    return cmocka_run_group_tests(tests, support_setup, support_teardown);
}
