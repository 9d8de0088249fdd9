/* Actions on series: published as events, or tried out without a change. */
#pragma once

#include "control/control.h"

/* Publishes the action and waits for it as the caller says; report_read follows it further. With
 * dry_run it gives one page of effects instead. Series that refuse are in the report, and are no
 * error. */
Report *steering_act(const struct caller *caller, const ActionRequest *request, GError **error);
