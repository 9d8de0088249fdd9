#include "sinks/destination.h"
#include "sinks/seal.h"
#include "sinks/sinks.h"
#include "tests/unit/sinks/support.h"

static const struct settings settings = {.prefix = "rondo", .secret_key = NEW_KEY};

static Destination *build(Arena *arena, const Destination *old, DestinationKind kind,
                          const char *url, const char *secret, GError **error)
{
    struct destination_change change = {
        .has_kind = true, .kind = kind, .url = url, .secret = secret};
    return destination_build(arena, &settings, "acme", old, &change, error);
}

static void a_secret_opens_only_whole_and_for_its_own_site_and_key(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    ProtobufCBinaryData sealed;
    assert_true(seal_secret(arena, OLD_KEY, "acme", "hush", &sealed, NULL));
    assert_null(memmem(sealed.data, sealed.len, "hush", 4));
    g_autofree char *opened = seal_open(OLD_KEY, "acme", sealed, NULL);
    assert_string_equal(opened, "hush");
    assert_null(seal_open(OLD_KEY, "acme2", sealed, NULL));
    assert_null(seal_open(NEW_KEY, "acme", sealed, NULL));
    for (size_t i = 0; i < sealed.len; i++) {
        assert_null(seal_open(OLD_KEY, "acme", (ProtobufCBinaryData){i, sealed.data}, NULL));
        sealed.data[i] ^= 1;
        assert_null(seal_open(OLD_KEY, "acme", sealed, NULL));
        sealed.data[i] ^= 1;
    }
}

static void renewing_moves_a_secret_to_the_first_key_once(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    ProtobufCBinaryData sealed;
    bool changed = false;
    seal_secret(arena, OLD_KEY, "acme", "hush", &sealed, NULL);
    assert_true(seal_renew(arena, NEW_KEY " " OLD_KEY, "acme", &sealed, &changed, NULL) && changed);
    assert_true(seal_renew(arena, NEW_KEY " " OLD_KEY, "acme", &sealed, &changed, NULL) &&
                !changed);
    g_autofree char *opened = seal_open(NEW_KEY, "acme", sealed, NULL);
    assert_string_equal(opened, "hush");
}

static void bad_settings_are_named_and_not_quoted(G_GNUC_UNUSED void **state)
{
    const struct {
        struct settings settings;
        const char *cause;
    } cases[] = {
        {{.secret_key = "hush"}, "32 bytes in base64"},
        {{.secret_key = NEW_KEY "!"}, "32 bytes in base64"},
        {{.webhook = "file:///hush"}, "must start with https://"},
        {{.webhook = "https://example.com/ hush"}, "not valid"},
        {{.webhook = "https://example.com/hush"}, "needs a secret"},
        {{.webhook = "http://127.0.0.1.example.com/"}, "needs a secret"},
        {{.webhook = "https://example.com/", .webhook_secret = "whsec_hush"}, "at least 16 bytes"},
        {{.webhook = "https://example.com/", .webhook_secret = SECRET ",hush"}, "in base64"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        assert_false(sinks_check_settings(&cases[i].settings, &error));
        assert_null(strstr(error->message, "hush"));
        assert_error(&error, cases[i].cause);
    }
    assert_true(sinks_check_settings(&(struct settings){.webhook = "http://localhost:9/"}, NULL));
}

static void a_secret_file_may_be_saved_by_any_editor(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    assert_non_null(build(arena, NULL, DESTINATION_KIND_WEBHOOK, "https://example.com/",
                          "\xEF\xBB\xBF" SECRET "\r\n\r\n" OTHER_SECRET "\r\n", NULL));
    Destination *site = build(arena, NULL, DESTINATION_KIND_GRAVITY_FORMS, "https://example.com",
                              "\xEF\xBB\xBF\r\nada:abcd efgh\r\n\r\n", NULL);
    g_autofree char *opened = seal_open(NEW_KEY, "acme", site->secret, NULL);
    assert_string_equal(opened, "ada:abcd efgh");
}

static void an_unsafe_destination_is_refused_with_its_cause(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    const char *const cases[][3] = {
        {"http://127.0.0.1", "k:s", "needs an https:// URL"},
        {"https://example.com", NULL, "key:secret"},
        {"https://example.com", "k\ns", "key:secret"},
        {"https://example.com", "k:s\nk2:s2", "one line"},
        {"https://example.com", "\xFF\xFEk", "not UTF-8"},
        {"https://k:s@example.com", "k:s", "stored unsealed"},
        {"https://example.com/?rest_route=/", "k:s", "without ?"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        assert_null(
            build(arena, NULL, DESTINATION_KIND_GRAVITY_FORMS, cases[i][0], cases[i][1], &error));
        assert_error(&error, cases[i][2]);
    }
}

static void a_ca_file_must_hold_a_certificate(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    GError *error = NULL;
    Destination *old =
        build(arena, NULL, DESTINATION_KIND_WEBHOOK, "https://example.com", SECRET, NULL);
    assert_null(destination_build(arena, &settings, "acme", old,
                                  &(struct destination_change){.ca = "hello"}, &error));
    assert_error(&error, "PEM");
}

static void a_description_shows_no_credentials(G_GNUC_UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_new();
    const struct settings own = {.webhook = "https://ada:hush@example.com:8443/hook?token=hush"};
    assert_string_equal(destination_describe(arena, &own, NULL),
                        "default webhook https://example.com:8443/hook");
    assert_string_equal(destination_describe(arena, &settings, NULL), "topic rondo.submissions");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_opens_only_whole_and_for_its_own_site_and_key),
        cmocka_unit_test(renewing_moves_a_secret_to_the_first_key_once),
        cmocka_unit_test(bad_settings_are_named_and_not_quoted),
        cmocka_unit_test(a_secret_file_may_be_saved_by_any_editor),
        cmocka_unit_test(an_unsafe_destination_is_refused_with_its_cause),
        cmocka_unit_test(a_ca_file_must_hold_a_certificate),
        cmocka_unit_test(a_description_shows_no_credentials),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
