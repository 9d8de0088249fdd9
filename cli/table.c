#include "cli/table.h"

#include <stdarg.h>

#include "cli/output.h"
#include "runtime/text.h"

enum { COLUMN_GAP = 2 };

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
