#include "sinks/url.h"
#include "tests/unit/sinks/support.h"

static void an_international_host_name_becomes_ascii(G_GNUC_UNUSED void **state)
{
    const char *const cases[][2] = {
        {"https://Bücher.example/hook", "xn--bcher-kva.example"},
        {"https://b%C3%BCcher.example:8443/", "xn--bcher-kva.example"},
        {"https://straße.example/", "xn--strae-oqa.example"},
        {"https://[::1]/", "[::1]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CURLU) url = url_parse(cases[i][0], NULL);
        g_autofree char *host = url_part(url, CURLUPART_HOST);
        assert_string_equal(host, cases[i][1]);
    }
    assert_null(url_parse("https://b%FCcher.example/", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_international_host_name_becomes_ascii)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
