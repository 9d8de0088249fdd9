/* What commands print. Results go to standard output and remarks to standard error. Whatever
 * passes through here is safe on a terminal: control characters, a newline too, are escaped. */
#pragma once

#include "runtime/error.h"

#include <stdint.h>

/* A protobuf message as one JSON line. */
void output_json(const void *message);

/* Each prints one line, and adds the newline. */
void output_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
void output_remark(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A line that the next one replaces, at most ten times a second, and only on a terminal. Any other
 * output from this module wipes it. */
void output_progress(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* True for a yes. A no is ERROR_REFUSED; without a terminal, ERROR_USAGE points to --yes. */
bool output_confirm(const char *question, GError **error);

/* Whether standard output has failed or its reader has left, so that a long listing can stop. */
bool output_closed(void);

/* command_main calls this last. A failed write is an error, but a reader that left is not. */
bool output_finish(GError **error);

/* Aligned columns. Headings and cells are NULL-terminated lists, and are copied.
 * table_new(NULL, NULL) has no headings. */
typedef struct table Table;

Table *table_new(const char *heading, ...) G_GNUC_NULL_TERMINATED;
void table_add(Table *table, ...) G_GNUC_NULL_TERMINATED;
void table_print(const Table *table);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
