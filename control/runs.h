/* The report: a site's runs within a range of dates, from the ledger. */
#pragma once

#include "control/control.h"
#include "proto/ledger.pb-c.h"

enum { RUNS_MAX_LIMIT = 5000 };

RunPage *runs_read(const struct caller *caller, const RunQuery *query, GError **error);

/* Reads page after page from the query's cursor on, each in memory of its own, for as long as
 * `take` returns true. */
typedef bool run_page_fn(const RunPage *page, void *context);
bool runs_read_all(const struct caller *caller, const RunQuery *query, run_page_fn *take,
                   void *context, GError **error);

/* Appends a page as CSV in which no cell can be taken for a formula. */
void runs_write_csv(GString *out, const RunPage *page, bool with_headings);

/* All pages as CSV, or ERROR_TOO_LARGE. */
Download *runs_download(const struct caller *caller, const RunQuery *query, GError **error);
