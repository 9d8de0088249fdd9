/* When a site is held as down, probed and released. Pure, like the rules of a series. */
#pragma once

#include "proto/answer.h"
#include "scheduler/series/series.h"

bool site_is_down(const Site *site);

/* Whether it is down, or has given nothing but errors since its last good answer. */
bool site_is_erring(const Site *site);

/* Whether a request may go out now, if only as a probe. */
bool site_is_open(const Site *site, int64_t now_ms);

/* A refusal is a good answer too: the site works. */
bool site_answered_well(const struct answer *answer);

/* Takes in the answer that one series got. Returns whether the site's record changed. */
bool site_hear(Site *site, const struct series_context *context, const struct answer *answer,
               bool is_probe, int64_t grace_ms);

/* The operator's hold. */
void site_hold(Site *site, int64_t now_ms);

/* Ends the operator's hold, and any for being down. Its series then meet their policy. */
void site_release(Site *site, int64_t now_ms, int64_t grace_ms);

/* Brings forward the times that were taken before the clock was set back. Returns whether any was.
 */
bool site_correct_times(Site *site, int64_t now_ms, int64_t grace_ms);
