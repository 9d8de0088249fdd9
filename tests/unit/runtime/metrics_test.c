#include "runtime/metrics.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static void assert_exported(const char *lines)
{
    g_autoptr(GString) out = g_string_new("\n");
    metrics_write(out);
    g_autofree char *whole_lines = g_strdup_printf("\n%s\n", lines);
    if (!strstr(out->str, whole_lines))
        fail_msg("no \"%s\" in:%s", lines, out->str);
}

static void *count_successes(G_GNUC_UNUSED void *data)
{
    for (int i = 0; i < 50000; i++)
        metrics_add(COUNTER_ATTEMPTS_SUCCESS, 1);
    return NULL;
}

static void counts_from_two_threads_add_up(G_GNUC_UNUSED void **state)
{
    GThread *other = g_thread_new("other", count_successes, NULL);
    count_successes(NULL);
    g_thread_join(other);
    assert_exported("# TYPE rondo_attempts_total counter\n"
                    "rondo_attempts_total{outcome=\"success\"} 100000\n"
                    "rondo_attempts_total{outcome=\"failure\"} 0");
}

static void a_bucket_counts_all_up_to_its_bound(G_GNUC_UNUSED void **state)
{
    metrics_observe(HISTOGRAM_LATENESS, -5);
    metrics_observe(HISTOGRAM_LATENESS, 1000);
    metrics_observe(HISTOGRAM_LATENESS, 1001);
    metrics_observe(HISTOGRAM_LATENESS, 2 * G_TIME_SPAN_DAY);
    assert_exported("rondo_lateness_seconds_bucket{le=\"0.001\"} 2\n"
                    "rondo_lateness_seconds_bucket{le=\"0.002\"} 3");
    assert_exported("rondo_lateness_seconds_bucket{le=\"86400\"} 3\n"
                    "rondo_lateness_seconds_bucket{le=\"+Inf\"} 4\n"
                    "rondo_lateness_seconds_sum 172800.002001\n"
                    "rondo_lateness_seconds_count 4");
}

static void an_expected_role_is_stalled_until_it_beats(G_GNUC_UNUSED void **state)
{
    assert_null(metrics_stalled_role());
    metrics_expect(ROLE_RELAY);
    assert_string_equal(metrics_stalled_role(), "relay");
    assert_exported("rondo_role_up{role=\"relay\"} 0");
    metrics_beat(ROLE_RELAY);
    assert_null(metrics_stalled_role());
    assert_exported("rondo_role_up{role=\"relay\"} 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_from_two_threads_add_up),
        cmocka_unit_test(a_bucket_counts_all_up_to_its_bound),
        cmocka_unit_test(an_expected_role_is_stalled_until_it_beats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
