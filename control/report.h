/* Publishes events, and gathers the consumers' verdicts on them. */
#pragma once

#include "control/control.h"

/* Publishes all of the events or, if one is invalid, none. Then it waits like report_read. */
Report *report_submit(const struct caller *caller, Event **events, size_t count, GError **error);

/* The verdicts so far, added up. It waits for them to finish for as long as the caller says. */
Report *report_read(const struct caller *caller, Receipt **receipts, size_t count, GError **error);
