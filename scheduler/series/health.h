/* When a site is held as down, probed and released. Pure, like the rules of a series. */
#pragma once

#include "scheduler/series/attempt.h"

bool site_is_down(const Site *site);

/* Takes in what an effort for context's series heard. Returns whether the site's record changed. */
bool site_hear(Site *site, const struct series_context *context, const struct effort *effort);

/* The operator's hold. */
void site_hold(Site *site, int64_t now_ms);

/* Ends the operator's hold, and any for being down. Its series then meet their policy. */
void site_release(Site *site, int64_t now_ms, int64_t grace_ms);
