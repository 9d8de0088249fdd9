/* What the schemas cannot say: ids, required parts and limits. Schedules, conditions and
 * templates are checked by their own modules (see feed_validate). */
#pragma once

#include "proto/codec.h"
#include "proto/event.pb-c.h"

/* `what` names the id in the message, as in "site". */
bool validate_id(const char *what, const char *id, GError **error);

bool validate_event(const Event *event, GError **error);
