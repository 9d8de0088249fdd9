/* The subcommands of `rondo series`. */
#pragma once

#include "cli/operator.h"

extern const struct operation list_operation, show_operation, history_operation;
extern const struct operation start_operation, run_operation, retry_operation, dismiss_operation,
    move_operation, skip_operation, pause_operation, resume_operation, cancel_operation,
    apply_operation, reschedule_operation;

/* The options that both a list and an action choose series by. */
extern const GOptionEntry selection_options[];

/* Sets `*selection` to NULL if none was given. */
bool selection_read(Arena *arena, Selection **selection, GError **error);
