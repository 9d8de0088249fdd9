#include "tests/unit/sinks/support.h"

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        assert_string_equal(text, part);
}

void assert_error(GError **error, const char *part)
{
    assert_contains(*error ? (*error)->message : "no error", part);
    g_clear_error(error);
}

char *requote(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}
