/* The log, on standard error: lines for people, or JSON. Control characters are escaped. */
#pragma once

#include <glib.h>
#include <stdbool.h>

void log_configure(bool json, bool verbose);
bool log_is_json(void);

void log_debug(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_info(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A trouble that a loop meets on every pass, such as Redis being away. Start from
 * {.subject = "worker"}. One thread owns it. */
struct trouble {
    const char *subject;
    gint64 since_us;
    gint64 said_us;
};

/* Warns at once, and then every half minute while the trouble lasts. */
void log_trouble(struct trouble *trouble, const GError *error);

/* Says that it is over, if there was one. */
void log_trouble_over(struct trouble *trouble);
