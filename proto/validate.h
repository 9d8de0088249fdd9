/* What the schemas cannot say: ids, required parts and limits. Schedules, conditions and
 * templates are checked by their own modules (see feed_validate). */
#pragma once

#include "proto/codec.h"
#include "proto/event.pb-c.h"

/* EVENT_MAX_FIELDS also bounds a feed's other lists, such as rules and closed dates. */
enum {
    EVENT_MAX_ITEMS = 50000, /* over all the fields that hold a list */
    ACTION_MAX_ENTRIES = 1000,
    NAME_MAX_BYTES = 1024, /* of a field or feed, and Action.by */
};

/* `what` names the id in the message, as in "site". */
bool validate_id(const char *what, const char *id, GError **error);

bool validate_event(const Event *event, GError **error);
