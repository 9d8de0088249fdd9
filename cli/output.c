#include "cli/output.h"

#include "proto/json.h"
#include "runtime/text.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define WIPE_LINE "\r\033[K"

enum { COLUMN_GAP = 2, PROGRESS_EVERY_US = 100 * 1000 };

static gint64 progress_shown_us; /* 0 while none shows */

static void wipe_progress(void)
{
    if (progress_shown_us)
        (void)fputs(WIPE_LINE, stderr);
    progress_shown_us = 0;
}

void output_json(const void *message)
{
    g_autoptr(GString) line = g_string_sized_new(1000);
    json_write(line, message);
    g_string_append_c(line, '\n');
    wipe_progress();
    (void)fwrite(line->str, 1, line->len, stdout);
}

static char *format_printable(const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return text_is_printable(text) ? g_steal_pointer(&text) : text_printable(text);
}

void output_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_printable(format, arguments);
    va_end(arguments);
    wipe_progress();
    puts(text);
}

void output_remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_printable(format, arguments);
    va_end(arguments);
    wipe_progress();
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s\n", text);
}

void output_progress(const char *format, ...)
{
    gint64 now_us = g_get_monotonic_time();
    if (now_us - progress_shown_us < PROGRESS_EVERY_US || !isatty(STDERR_FILENO))
        return;
    progress_shown_us = now_us;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_printable(format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, WIPE_LINE "%s", text);
}

bool output_confirm(const char *question, GError **error)
{
    if (!isatty(STDIN_FILENO))
        return fail(error, ERROR_USAGE, "there is no terminal to confirm on: pass --yes");
    g_autofree char *text = text_printable(question);
    wipe_progress();
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s [y/N] ", text);
    char answer[64] = "";
    if (fgets(answer, sizeof answer, stdin))
        g_strstrip(answer);
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0 ||
           fail(error, ERROR_REFUSED, "not confirmed, so nothing was changed");
}

static bool reader_left(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}

bool output_closed(void)
{
    return ferror(stdout) || reader_left();
}

bool output_finish(GError **error)
{
    wipe_progress();
    int cause = fflush(stdout) == 0 ? EIO : errno;
    return !ferror(stdout) || reader_left() ||
           fail(error, ERROR_FAILED, "cannot write the output: %s", g_strerror(cause));
}

struct table {
    GPtrArray *rows; /* of GPtrArray of printable text */
    GArray *widths;
};

/* In a terminal's cells. */
static guint width_of(const char *text)
{
    guint width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

static void add_row(Table *table, const char *cell, va_list cells)
{
    GPtrArray *row = g_ptr_array_new_with_free_func(g_free);
    for (; cell; cell = va_arg(cells, const char *)) {
        if (table->widths->len == row->len)
            g_array_set_size(table->widths, row->len + 1);
        char *text = text_printable(cell);
        guint *widest = &g_array_index(table->widths, guint, row->len);
        *widest = MAX(*widest, width_of(text));
        g_ptr_array_add(row, text);
    }
    g_ptr_array_add(table->rows, row);
}

Table *table_new(const char *heading, ...)
{
    Table *table = g_new(Table, 1);
    table->rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    table->widths = g_array_new(false, true, sizeof(guint));
    va_list headings;
    va_start(headings, heading);
    if (heading)
        add_row(table, heading, headings);
    va_end(headings);
    return table;
}

void table_add(Table *table, ...)
{
    va_list cells;
    va_start(cells, table);
    const char *first = va_arg(cells, const char *);
    add_row(table, first, cells);
    va_end(cells);
}

void table_print(const Table *table)
{
    for (guint r = 0; r < table->rows->len; r++) {
        const GPtrArray *row = table->rows->pdata[r];
        g_autoptr(GString) line = g_string_new(NULL);
        guint gap = 0;
        for (guint c = 0; c < row->len; c++) {
            const char *cell = row->pdata[c];
            if (*cell) {
                g_string_append_printf(line, "%*s%s", (int)gap, "", cell);
                gap = 0;
            }
            gap += g_array_index(table->widths, guint, c) - width_of(cell) + COLUMN_GAP;
        }
        output_line("%s", line->str);
    }
}

void table_free(Table *table)
{
    g_ptr_array_unref(table->rows);
    g_array_unref(table->widths);
    g_free(table);
}
