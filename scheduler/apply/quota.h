/* A site's quotas: its own, or else the deployment's. Each refusal is ERROR_QUOTA. */
#pragma once

#include "scheduler/store/txn.h"

/* Before a rule that may start a series or change its schedule. The rule then works on a copy, and
 * this returns the series as it was. */
Series *quota_begin(Txn *txn, struct series_context *context);

/* After that rule, and before anything is written. If the result is past a quota, it undoes the
 * rule. */
bool quota_admit(Txn *txn, struct series_context *context, Series *before, GError **error);

/* Whether the site may store that much more. What adds nothing always passes. */
bool quota_allows_bytes(Txn *txn, const char *site, int64_t bytes, GError **error);

/* Whether it may have a feed with this calendar. */
bool quota_allows_feed(Txn *txn, const char *site, const struct calendar *calendar, GError **error);

/* Whether it may have one more job. A cancel may go to twice the quota, so that other actions
 * cannot keep it out. */
bool quota_allows_job(Txn *txn, const char *site, bool cancels, GError **error);
