#include "runtime/log.h"

#include "runtime/text.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { TROUBLE_REPEAT_US = 30 * G_USEC_PER_SEC };

static atomic_bool as_json;
static atomic_bool with_details;

void log_configure(bool json, bool verbose)
{
    as_json = json;
    with_details = verbose;
}

bool log_is_json(void)
{
    return as_json;
}

static void append_time(GString *line)
{
    gint64 now_ms = g_get_real_time() / 1000;
    time_t seconds = now_ms / 1000;
    struct tm parts;
    char text[32];
    (void)strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &parts));
    g_string_append_printf(line, "%s.%03dZ", text, (int)(now_ms % 1000));
}

static void append_json(GString *line, const char *level, const char *printable)
{
    g_string_append(line, "{\"time\":\"");
    append_time(line);
    g_string_append_printf(line, "\",\"level\":\"%s\",\"message\":\"", level);
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            g_string_append_c(line, '\\');
        g_string_append_c(line, *at);
    }
    g_string_append(line, "\"}\n");
}

static void write_line(const char *level, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_autofree char *printable = text_printable(message);
    g_autoptr(GString) line = g_string_new(NULL);
    if (as_json) {
        append_json(line, level, printable);
    } else {
        append_time(line);
        g_string_append_printf(line, " %-7s %s\n", level, printable);
    }
    /* One call, so that the lines of different threads do not mix. */
    (void)fwrite(line->str, 1, line->len, stderr);
}

#define DEFINE_LEVEL(level, enabled)                                                               \
    void log_##level(const char *format, ...)                                                      \
    {                                                                                              \
        if (!(enabled))                                                                            \
            return;                                                                                \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        write_line(#level, format, arguments);                                                     \
        va_end(arguments);                                                                         \
    }

DEFINE_LEVEL(debug, with_details)
DEFINE_LEVEL(info, true)
DEFINE_LEVEL(warning, true)
DEFINE_LEVEL(error, true)

static int64_t lasted_s(const struct trouble *trouble)
{
    return (g_get_monotonic_time() - trouble->since_us) / G_USEC_PER_SEC;
}

void log_trouble(struct trouble *trouble, const GError *error)
{
    gint64 now_us = g_get_monotonic_time();
    if (trouble->since_us == 0) {
        trouble->since_us = trouble->said_us = now_us;
        log_warning("%s is waiting: %s", trouble->subject, error->message);
    } else if (now_us - trouble->said_us >= TROUBLE_REPEAT_US) {
        trouble->said_us = now_us;
        log_warning("%s is still waiting after %" PRId64 " s: %s", trouble->subject,
                    lasted_s(trouble), error->message);
    }
}

void log_trouble_over(struct trouble *trouble)
{
    if (trouble->since_us != 0)
        log_info("%s goes on after %" PRId64 " s", trouble->subject, lasted_s(trouble));
    trouble->since_us = 0;
}
