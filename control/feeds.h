/* Feeds. Changes are events, so each gives a report. */
#pragma once

#include "control/control.h"

FeedPage *feeds_list(const struct caller *caller, const FeedQuery *query, GError **error);

struct feed_name {
    const char *site, *form, *feed;
};

FeedView *feeds_show(const struct caller *caller, struct feed_name name, GError **error);

/* The saved feed or a blank one, to change and save. It too works before any service has run. */
Feed *feeds_draft(const struct caller *caller, struct feed_name name, GError **error);

/* `feed` takes its id from the name. */
Report *feeds_save(const struct caller *caller, struct feed_name name, const Feed *feed,
                   GError **error);
Report *feeds_switch(const struct caller *caller, struct feed_name name, bool active,
                     GError **error);
Report *feeds_delete(const struct caller *caller, struct feed_name name, GError **error);

/* A preview with the site's zone and closed lists. For an operator, "" is no site. */
Preview *feeds_preview(const struct caller *caller, const char *site, const PreviewRequest *request,
                       GError **error);
