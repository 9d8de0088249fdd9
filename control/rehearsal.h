/* Dry runs: the very code that the consumer runs, in transactions that are never committed. */
#pragma once

#include "control/control.h"

/* Of events that name their entries. */
Report *rehearsal_of_names(const struct caller *caller, const GPtrArray *events, GError **error);

/* One page of the request's filter. `model` is its prepared event, for any site. */
Report *rehearsal_of_filter(const struct caller *caller, const ActionRequest *request,
                            const Event *model, GError **error);
