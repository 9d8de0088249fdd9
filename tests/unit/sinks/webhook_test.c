#include "runtime/text.h"
#include "sinks/destination.h"
#include "sinks/sinks.h"
#include "tests/unit/sinks/origin.h"
#include "tests/unit/sinks/support.h"

#define NOW_MS INT64_C(1801490400000) /* Mon, 01 Feb 2027 14:00:00 GMT */

enum { MIB = 1024 * 1024 };

struct world {
    Arena *arena;
    Origin *origin;
    struct settings settings;
    Sinks *sinks;
    Site site;
    Submission submission;
    unsigned running;
};

static int set_up(void **state)
{
    static const char *const none[] = {NULL};
    struct world *w = *state = g_new0(struct world, 1);
    w->arena = arena_new();
    w->origin = origin_new();
    w->settings = (struct settings){.prefix = "test",
                                    .kafka_properties = none,
                                    .webhook = origin_url(w->origin),
                                    .webhook_secret = SECRET " " OTHER_SECRET,
                                    .secret_key = NEW_KEY,
                                    .request_timeout_ms = 60000,
                                    .max_in_flight = 192};
    site__init(&w->site);
    submission__init(&w->submission);
    w->submission.occurrence = "o1";
    w->submission.site = "acme";
    w->submission.target = NOW_MS - 60000;
    return 0;
}

static int tear_down(void **state)
{
    struct world *w = *state;
    sinks_free(w->sinks);
    g_clear_pointer(&w->origin, origin_free);
    arena_free(w->arena);
    g_free(w);
    return 0;
}

static void on_done(struct sink_request *request)
{
    ((struct world *)request->owner)->running--;
}

static struct sink_request *send_many(struct world *w, unsigned count)
{
    if (!w->sinks)
        w->sinks = sinks_new(&w->settings, NULL);
    struct sink_request *requests = ARENA_ARRAY(w->arena, struct sink_request, count);
    for (w->running = 0; w->running < count; w->running++) {
        requests[w->running] = (struct sink_request){.arena = w->arena,
                                                     .site = &w->site,
                                                     .submission = &w->submission,
                                                     .now_ms = NOW_MS,
                                                     .done = on_done,
                                                     .owner = w};
        sinks_start(w->sinks, &requests[w->running]);
    }
    while (w->running > 0)
        sinks_wait(w->sinks, G_USEC_PER_SEC);
    return requests;
}

static struct answer send_one(struct world *w)
{
    return send_many(w, 1)->answer;
}

static struct answer answered(struct world *w, int status, const char *headers, const char *body)
{
    origin_answer(w->origin,
                  arena_printf(w->arena, "HTTP/1.1 %d X\r\nContent-Length: %zu\r\n%s\r\n%s", status,
                               strlen(body), headers, body),
                  0, false);
    return send_one(w);
}

static void assert_answer(struct answer answer, enum answer_class class, const char *reason,
                          bool possibly_sent)
{
    assert_string_equal(answer.reason, reason);
    assert_int_equal(answer.class, class);
    assert_int_equal(answer.possibly_sent, possibly_sent);
}

/* By GLib's HMAC, which the sink does not use. */
static const char *signature(struct world *w, const char *secret, const char *request)
{
    g_autoptr(GBytes) key = base64_decode(secret + strlen("whsec_"));
    g_autoptr(GHmac) hmac =
        g_hmac_new(G_CHECKSUM_SHA256, g_bytes_get_data(key, NULL), g_bytes_get_size(key));
    g_hmac_update(hmac, (const guchar *)"o1.1801490400.", -1);
    g_hmac_update(hmac, (const guchar *)strstr(request, "\r\n\r\n") + 4, -1);
    guint8 digest[32];
    g_hmac_get_digest(hmac, digest, &(gsize){sizeof digest});
    g_autofree char *base64 = g_base64_encode(digest, sizeof digest);
    return arena_printf(w->arena, "v1,%s", base64);
}

static void each_request_is_signed_with_every_secret(void **state)
{
    struct world *w = *state;
    answered(w, 200, "", "");
    answered(w, 200, "", "");
    g_autofree char *request = origin_request(w->origin);
    assert_contains(request, "\r\nwebhook-id: o1\r\n");
    assert_contains(request, "\r\nwebhook-timestamp: 1801490400\r\n");
    assert_contains(request, arena_printf(w->arena, "\r\nwebhook-signature: %s %s\r\n",
                                          signature(w, SECRET, request),
                                          signature(w, OTHER_SECRET, request)));
    assert_contains(request, "\r\n\r\n{\"type\":\"submission.due\",\"timestamp\":"
                             "\"2027-02-01T13:59:00Z\",\"data\":{\"occurrence\":\"o1\",");
    assert_int_equal(origin_connections(w->origin), 1);
}

static void statuses_fall_into_their_classes(void **state)
{
    assert_answer(answered(*state, 202, "", ""), ANSWER_SUCCESS, "", false);
    const struct {
        int status;
        enum answer_class class;
        bool possibly_sent;
    } cases[] = {
        {302, ANSWER_SITE_DOWN},       {400, ANSWER_REFUSAL},     {401, ANSWER_SITE_DOWN},
        {402, ANSWER_REFUSAL},         {403, ANSWER_SITE_DOWN},   {404, ANSWER_ERROR},
        {405, ANSWER_ERROR},           {407, ANSWER_SITE_DOWN},   {408, ANSWER_ERROR},
        {409, ANSWER_REFUSAL},         {410, ANSWER_REFUSAL},     {413, ANSWER_REFUSAL},
        {422, ANSWER_REFUSAL},         {429, ANSWER_SITE_DOWN},   {500, ANSWER_ERROR, true},
        {502, ANSWER_SITE_DOWN, true}, {503, ANSWER_SITE_DOWN},   {504, ANSWER_SITE_DOWN, true},
        {520, ANSWER_ERROR, true},     {521, ANSWER_SITE_DOWN},   {522, ANSWER_SITE_DOWN},
        {523, ANSWER_SITE_DOWN},       {524, ANSWER_ERROR, true}, {525, ANSWER_SITE_DOWN},
        {526, ANSWER_SITE_DOWN},       {530, ANSWER_SITE_DOWN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *reason = g_strdup_printf("http_%d", cases[i].status);
        assert_answer(answered(*state, cases[i].status, "Location: /moved\r\n", ""), cases[i].class,
                      reason, cases[i].possibly_sent);
    }
}

static void retry_after_is_seconds_or_a_date_up_to_an_hour(void **state)
{
    const struct {
        const char *header;
        int64_t wait_ms;
    } cases[] = {
        {"Retry-After: 120\r\n", 120000},
        {"retry-after: 99999999999999999999999\r\n", 3600000},
        {"Retry-After: Mon, 01 Feb 2027 14:00:30 GMT\r\n", 30000},
        {"Retry-After: Mon, 01 Feb 2027 13:00:00 GMT\r\n", 0},
        {"Retry-After: soon\r\n", 0},
        {"", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_int_equal(answered(*state, 429, cases[i].header, "").retry_after_ms,
                         cases[i].wait_ms);
}

static void the_childs_id_keeps_its_exact_text(void **state)
{
    const char *const cases[][2] = {
        {"{'entry_id':'a-1'}", "a-1"},
        {" { 'entry_id' : 12345678901234567890123 }", "12345678901234567890123"},
        {"{'x':{'entry_id':1},'y':'entry_id','z':'\\'}','entry_id':'\\u00e9'}", "é"},
        {"{'entry_id':7,'cut off", "7"},
        {"{'entry_id':123", ""},
        {"{'entry_id':'a/b'}", ""},
        {"{'entry_id':null}", ""},
        {"[{'entry_id':1}]", ""},
        {"{'an open string\\", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *body = requote(cases[i][0]);
        struct answer answer = answered(*state, 200, "", body);
        assert_int_equal(answer.class, ANSWER_SUCCESS);
        assert_string_equal(answer.child_entry, cases[i][1]);
    }
}

static void a_refusals_words_are_short_valid_text(void **state)
{
    g_autoptr(GString) body = g_string_new("no\xff");
    while (body->len < 2000)
        g_string_append(body, "é");
    struct answer answer = answered(*state, 422, "", body->str);
    assert_true(g_str_has_prefix(answer.detail, "no") && g_utf8_validate(answer.detail, -1, NULL));
    assert_in_range(strlen(answer.detail), 497, 500);
}

static void a_2xx_is_a_success_whatever_its_body_does(void **state)
{
    struct world *w = *state;
    origin_answer(w->origin, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{", 0, true);
    assert_answer(send_one(w), ANSWER_SUCCESS, "", false);
    origin_answer(w->origin, "HTTP/1.1 200 OK\r\n\r\n{\"entry_id\":5,", SIZE_MAX, true);
    assert_string_equal(send_one(w).child_entry, "5");
    const struct sink_request *requests = send_many(w, 40);
    for (int i = 0; i < 40; i++)
        assert_answer(requests[i].answer, ANSWER_SUCCESS, "", false);
}

static void a_dropped_connection_is_possibly_sent(void **state)
{
    struct world *w = *state;
    origin_answer(w->origin, "", 0, true);
    assert_answer(send_one(w), ANSWER_ERROR, "connection_lost", true);
}

static void a_timeout_is_possibly_sent(void **state)
{
    struct world *w = *state;
    w->settings.request_timeout_ms = 1000;
    origin_answer(w->origin, "HTTP/1.1 100 Continue\r\n\r\n", 0, false);
    assert_answer(send_one(w), ANSWER_ERROR, "timeout", true);
}

static void no_connection_is_site_down_and_not_sent(void **state)
{
    struct world *w = *state;
    w->settings.webhook = arena_strdup(w->arena, origin_url(w->origin));
    g_clear_pointer(&w->origin, origin_free);
    assert_answer(send_one(w), ANSWER_SITE_DOWN, "no_connection", false);
}

static void connections_that_the_server_closed_are_replaced(void **state)
{
    struct world *w = *state;
    origin_answer(w->origin, "HTTP/1.1 204 OK\r\n\r\n", 0, true);
    for (int round = 0; round < 20; round++) {
        const struct sink_request *requests = send_many(w, 4);
        for (int i = 0; i < 4; i++)
            assert_answer(requests[i].answer, ANSWER_SUCCESS, "", false);
        sinks_wait(w->sinks, 1500);
    }
}

static void many_in_flight_keep_their_connections(void **state)
{
    struct world *w = *state;
    const unsigned count = w->settings.max_in_flight;
    origin_answer(w->origin, "HTTP/1.1 204 OK\r\n\r\n", 0, false);
    for (int round = 0; round < 3; round++) {
        const struct sink_request *requests = send_many(w, count);
        for (unsigned i = 0; i < count; i++)
            assert_answer(requests[i].answer, ANSWER_SUCCESS, "", false);
    }
    assert_in_range(origin_connections(w->origin), 1, count);
}

static void a_large_child_goes_without_waiting_for_leave(void **state)
{
    struct world *w = *state;
    w->submission.series = memset(arena_alloc(w->arena, 2 * MIB + 1), 'x', 2 * MIB);
    w->submission.series[2 * MIB] = '\0';
    assert_answer(answered(w, 200, "", ""), ANSWER_SUCCESS, "", false);
    g_autofree char *request = origin_request(w->origin);
    assert_null(strstr(request, "Expect"));
}

static void a_proxy_in_the_environment_is_not_used_for_loopback(void **state)
{
    Origin *proxy = origin_new();
    origin_answer(proxy, "", 0, true);
    g_unsetenv("no_proxy");
    g_unsetenv("NO_PROXY");
    g_setenv("http_proxy", origin_url(proxy), true);
    assert_answer(answered(*state, 200, "", ""), ANSWER_SUCCESS, "", false);
    g_unsetenv("http_proxy");
    origin_free(proxy);
}

static void give_own_webhook(struct world *w, const char *name, const char *secret)
{
    struct destination_change change = {.has_kind = true,
                                        .kind = DESTINATION_KIND_WEBHOOK,
                                        .url = origin_url(w->origin),
                                        .secret = secret};
    w->site.destination = destination_build(w->arena, &w->settings, name, NULL, &change, NULL);
}

static void a_sites_new_secret_takes_effect_at_once(void **state)
{
    struct world *w = *state;
    const char *const secrets[] = {SECRET, OTHER_SECRET};
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++) {
        give_own_webhook(w, "acme", secrets[i]);
        answered(w, 200, "", "");
        g_autofree char *request = origin_request(w->origin);
        assert_contains(request,
                        arena_printf(w->arena, ": %s\r\n", signature(w, secrets[i], request)));
    }
}

static void a_secret_that_does_not_open_holds_the_site_and_sends_nothing(void **state)
{
    struct world *w = *state;
    give_own_webhook(w, "another", SECRET);
    struct answer answer = answered(w, 200, "", "");
    assert_answer(answer, ANSWER_SITE_DOWN, "bad_destination", false);
    assert_contains(answer.detail, "RONDO_SECRET_KEY");
    assert_int_equal(origin_connections(w->origin), 0);
}

static void kafka_being_away_is_site_down(void **state)
{
    struct world *w = *state;
    const char *address = origin_url(w->origin) + strlen("http://");
    w->settings.kafka = arena_strndup(w->arena, address, strcspn(address, "/"));
    w->settings.webhook = NULL;
    w->settings.request_timeout_ms = 200;
    g_clear_pointer(&w->origin, origin_free);
    assert_answer(send_one(w), ANSWER_SITE_DOWN, "kafka_unavailable", false);
}

static void an_idle_wait_lasts_its_whole_time(void **state)
{
    struct world *w = *state;
    answered(w, 200, "", "");
    for (int64_t wait_us = 300; wait_us < 20000; wait_us *= 3) {
        int64_t start_us = g_get_monotonic_time();
        sinks_wait(w->sinks, wait_us);
        assert_true(g_get_monotonic_time() - start_us >= wait_us);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_request_is_signed_with_every_secret),
        TEST(statuses_fall_into_their_classes),
        TEST(retry_after_is_seconds_or_a_date_up_to_an_hour),
        TEST(the_childs_id_keeps_its_exact_text),
        TEST(a_refusals_words_are_short_valid_text),
        TEST(a_2xx_is_a_success_whatever_its_body_does),
        TEST(a_dropped_connection_is_possibly_sent),
        TEST(a_timeout_is_possibly_sent),
        TEST(no_connection_is_site_down_and_not_sent),
        TEST(connections_that_the_server_closed_are_replaced),
        TEST(many_in_flight_keep_their_connections),
        TEST(a_large_child_goes_without_waiting_for_leave),
        TEST(a_proxy_in_the_environment_is_not_used_for_loopback),
        TEST(a_sites_new_secret_takes_effect_at_once),
        TEST(a_secret_that_does_not_open_holds_the_site_and_sends_nothing),
        TEST(kafka_being_away_is_site_down),
        TEST(an_idle_wait_lasts_its_whole_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
