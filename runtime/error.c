#include "runtime/error.h"

GQuark rondo_error_quark(void)
{
    return g_quark_from_static_string("rondo-error");
}

bool fail(GError **error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (error)
        g_propagate_error(error, g_error_new_valist(RONDO_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

bool blame(const char *part, GError **error)
{
    g_prefix_error(error, "%s: ", part);
    return false;
}

bool error_is(const GError *error, enum error_code code)
{
    return g_error_matches(error, RONDO_ERROR, (int)code);
}

bool error_is_passing(const GError *error)
{
    return error_is(error, ERROR_CONFLICT) || error_is(error, ERROR_REBUILDING) ||
           error_is(error, ERROR_UNAVAILABLE);
}

const char *error_word(const GError *error)
{
    static const char *const words[] = {
        [ERROR_USAGE] = "usage",           [ERROR_MALFORMED] = "malformed",
        [ERROR_TOO_LARGE] = "too_large",   [ERROR_INVALID] = "invalid",
        [ERROR_NOT_FOUND] = "not_found",   [ERROR_FORBIDDEN] = "forbidden",
        [ERROR_REFUSED] = "refused",       [ERROR_CONFLICT] = "conflict",
        [ERROR_REBUILDING] = "rebuilding", [ERROR_UNAVAILABLE] = "unavailable",
        [ERROR_FAILED] = "failed",         [ERROR_SUPERSEDED] = "superseded",
        [ERROR_QUOTA] = "quota",
    };
    return words[error->domain == RONDO_ERROR ? error->code : ERROR_FAILED];
}

void error_keep_first(GError **first, GError *error)
{
    if (*first)
        g_clear_error(&error);
    else
        *first = error;
}
