/* What people ask of a series. */
#pragma once

#include "scheduler/series/series.h"

/* Does the event's action, or refuses with the cause. context->series may be NULL. An action that
 * the series has just had changes nothing. */
bool series_act(struct series_context *context, const Event *event, GError **error);

/* Whether the action suits the series' status. It may still refuse for another cause. */
bool action_fits(ActionKind kind, const Series *series);

bool series_matches(const Series *series, const Filter *filter);

/* Whether the event's filter chooses the series, which has not yet had that action. */
bool series_is_chosen(const Series *series, const Event *event);
