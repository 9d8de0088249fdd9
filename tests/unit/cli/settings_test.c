#include "cli/duration.h"
#include "cli/settings.h"

#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

static char *none[] = {NULL};

static const struct settings *load(Arena *arena, const char *ini, char **environment, char **flags)
{
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    assert_true(g_file_set_contents_full(path, ini, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    g_auto(GStrv) variables = g_environ_setenv(g_strdupv(environment), "RONDO_CONFIG", path, true);
    g_autoptr(GError) error = NULL;
    const struct settings *settings = settings_load(arena, flags, variables, &error);
    g_unlink(path);
    assert_string_equal(error ? error->message : "", "");
    return settings;
}

static void the_defaults_stay_on_this_machine(void **state)
{
    const struct settings *settings = load(*state, "", none, none);
    assert_string_equal(settings->kafka, "localhost:9092");
    assert_string_equal(settings->redis, "redis://localhost:6379");
    assert_string_equal(settings->listen, "127.0.0.1:8470");
    assert_true(settings->listen_is_default);
    assert_false(load(*state, "listen = 127.0.0.1:8470", none, none)->listen_is_default);
    assert_null(settings->metrics_listen);
    assert_null(settings->webhook);
    assert_null(settings->kafka_properties[0]);
}

static void a_flag_beats_a_variable_which_beats_the_file(void **state)
{
    const struct settings *settings = load(
        *state, "history = 1\npartitions = 1\nconcurrency = 1\nprefix = file",
        LIST("RONDO_PARTITIONS=2", "RONDO_CONCURRENCY=2", "RONDO_PREFIX="), LIST("concurrency=3"));
    assert_int_equal(settings->history, 1);
    assert_int_equal(settings->partitions, 2);
    assert_int_equal(settings->concurrency, 3);
    assert_string_equal(settings->prefix, "file");
}

static void kafka_properties_come_from_every_source_with_the_flags_last(void **state)
{
    const struct settings *settings =
        load(*state, "[kafka]\nsasl.username = ada", LIST("RONDO_X_SASL_PASSWORD=a_B=c"),
             LIST("kafka-property=client.id=x"));
    g_autofree char *all = g_strjoinv(" ", (char **)settings->kafka_properties);
    assert_string_equal(all, "sasl.username=ada sasl.password=a_B=c client.id=x");
}

static void the_grace_is_two_intervals_unless_given(void **state)
{
    assert_int_equal(load(*state, "", none, none)->missed_grace_ms, 30 * 60000);
    assert_int_equal(load(*state, "worker_interval=2m", none, none)->missed_grace_ms, 4 * 60000);
    assert_int_equal(load(*state, "missed_grace=15m", none, none)->missed_grace_ms, 15 * 60000);
}

static void a_file_reads_the_same_however_it_was_saved(void **state)
{
    static const char *const files[] = {
        "[rondo]\nworker_interval = 5m\nredis = redis://:p#;=@host:1\n",
        "\xef\xbb\xbf[rondo]\r\n\r\nworker_interval=5m\r\nredis=redis://:p#;=@host:1",
        "worker_interval = 5m\rredis = redis://:p#;=@host:1\r",
        "; ours\n [ Rondo ] # all\n\tWorker-Interval : 5 Min ; x\nREDIS = 'redis://:p#;=@host:1'",
        "RONDO_WORKER_INTERVAL=\"300s\" # note\nRONDO_REDIS=redis://:p#;=@host:1  \n\n",
        "worker_interval\u00a0=\u00a05m\u00a0\nredis = redis://:p#;=@host:1\nworker_interval = 5m",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        const struct settings *settings = load(*state, files[i], none, none);
        assert_int_equal(settings->worker_interval_ms, 300000);
        assert_string_equal(settings->redis, "redis://:p#;=@host:1");
    }
}

static void a_duration_is_whole_numbers_with_falling_units(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text;
        int64_t ms; /* -1 for a refusal */
    } cases[] = {
        {"200ms", 200}, {"5s", 5000},  {"1h30m", 5400000}, {"90 days", 7776000000},
        {"", -1},       {"15", -1},    {"1.5h", -1},       {"-5s", -1},
        {"1month", -1}, {"5m 1h", -1}, {"1,000s", -1},     {"99999999999999999999d", -1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t ms;
        assert_int_equal(duration_parse(cases[i].text, &ms, NULL) ? ms : -1, cases[i].ms);
    }
}

static void a_duration_is_told_in_its_two_largest_units(void **state)
{
    assert_string_equal(duration_format(*state, 250), "250 ms");
    assert_string_equal(duration_format(*state, -1999), "1 second");
    assert_string_equal(duration_format(*state, 7530000), "2 hours 5 minutes");
    assert_string_equal(duration_format(*state, 86460000), "1 day");
}

static int set_up(void **state)
{
    *state = arena_new();
    return 0;
}

static int tear_down(void **state)
{
    arena_free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_stay_on_this_machine),
        cmocka_unit_test(a_flag_beats_a_variable_which_beats_the_file),
        cmocka_unit_test(kafka_properties_come_from_every_source_with_the_flags_last),
        cmocka_unit_test(the_grace_is_two_intervals_unless_given),
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_duration_is_whole_numbers_with_falling_units),
        cmocka_unit_test(a_duration_is_told_in_its_two_largest_units),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
