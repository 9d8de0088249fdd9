#include "proto/validate.h"

#include "runtime/text.h"

#include <string.h>

bool validate_id(const char *what, const char *id, GError **error)
{
    if (!*id)
        return fail(error, ERROR_INVALID, "%s is missing", what);
    if (strlen(id) > ID_MAX_BYTES)
        return fail(error, ERROR_INVALID, "%s is longer than %d bytes", what, ID_MAX_BYTES);
    if (strchr(id, '/'))
        return fail(error, ERROR_INVALID, "%s must not contain a slash", what);
    if (!text_is_printable(id))
        return fail(error, ERROR_INVALID, "%s must be printable UTF-8", what);
    return true;
}
