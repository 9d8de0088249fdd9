/* Aligned columns on standard output, as safe on a terminal as all of output.h. */
#pragma once

#include <glib.h>

/* Headings and cells are NULL-terminated lists, and are copied.
 * table_new(NULL, NULL) has no headings. */
typedef struct table Table;

Table *table_new(const char *heading, ...) G_GNUC_NULL_TERMINATED;
void table_add(Table *table, ...) G_GNUC_NULL_TERMINATED;
void table_print(const Table *table);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
