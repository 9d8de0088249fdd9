/* The closed set of errors. A message names the cause, and quotes no form value or secret. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define RONDO_ERROR (rondo_error_quark())

enum error_code {
    ERROR_USAGE,       /* a wrong command line or setting */
    ERROR_MALFORMED,   /* bytes that do not parse */
    ERROR_TOO_LARGE,   /* past a stated limit */
    ERROR_INVALID,     /* parsed, but against the schema's rules */
    ERROR_NOT_FOUND,   /* no such site, feed or series */
    ERROR_FORBIDDEN,   /* not with this token */
    ERROR_REFUSED,     /* does not fit the present state */
    ERROR_QUOTA,       /* past one of the site's quotas */
    ERROR_SUPERSEDED,  /* a change with a later time has been made already */
    ERROR_CONFLICT,    /* somebody wrote first: read again and retry */
    ERROR_REBUILDING,  /* Redis has to be checked against Kafka first: wait and retry */
    ERROR_UNAVAILABLE, /* a server is absent or has no room: wait and retry */
    ERROR_FAILED,      /* waiting will not mend it */
};

GQuark rondo_error_quark(void);

/* Sets `error`, and returns false so that a caller can `return fail(...)`. */
bool fail(GError **error, enum error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Puts "`part`: " before the error's message, and likewise returns false. */
bool blame(const char *part, GError **error);

bool error_is(const GError *error, enum error_code code);

/* Whether the same call may succeed later. */
bool error_is_passing(const GError *error);

/* The code as a word, such as "too_large". */
const char *error_word(const GError *error);

/* Takes `error`, which may be NULL, over: it becomes `*first` if there is none yet. */
void error_keep_first(GError **first, GError *error);
