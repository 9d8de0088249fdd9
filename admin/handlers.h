/* What each route does. Most only pass the call on to scheduler/control. */
#pragma once

#include "admin/routes.h"

void *handle_me(const struct call *call, GError **error);
void *handle_overview(const struct call *call, GError **error);
void *handle_rejections(const struct call *call, GError **error);
void *handle_activity(const struct call *call, GError **error);
void *handle_lag(const struct call *call, GError **error);

void *handle_sites(const struct call *call, GError **error);
void *handle_site(const struct call *call, GError **error);
void *handle_site_change(const struct call *call, GError **error);
void *handle_site_hold(const struct call *call, GError **error);
void *handle_pools(const struct call *call, GError **error);
void *handle_pool_change(const struct call *call, GError **error);
void *handle_pool_delete(const struct call *call, GError **error);

void *handle_feeds(const struct call *call, GError **error);
void *handle_feed(const struct call *call, GError **error);
void *handle_feed_save(const struct call *call, GError **error);
void *handle_feed_switch(const struct call *call, GError **error);
void *handle_feed_delete(const struct call *call, GError **error);
void *handle_preview(const struct call *call, GError **error);

void *handle_listing(const struct call *call, GError **error);
void *handle_issues(const struct call *call, GError **error);
void *handle_series(const struct call *call, GError **error);
void *handle_runs(const struct call *call, GError **error);
void *handle_history(const struct call *call, GError **error);
void *handle_action(const struct call *call, GError **error);
void *handle_bulk_action(const struct call *call, GError **error);
void *handle_verdicts(const struct call *call, GError **error);

/* In tokens.c. */
void *handle_tokens(const struct call *call, GError **error);
void *handle_token_create(const struct call *call, GError **error);
void *handle_token_revoke(const struct call *call, GError **error);

/* In events.c. */
void *handle_events(const struct call *call, GError **error);
void *handle_gravity_forms(const struct call *call, GError **error);
