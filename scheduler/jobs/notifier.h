/* Notes the reminders that are due, and sends what the commits have left in store/notices.h. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

bool notifier_run(const struct settings *settings, GError **error);
