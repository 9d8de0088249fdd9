/* The first targets that entries and start actions would get, for `rondo send --dry-run`. */
#pragma once

#include "cli/operator.h"

/* Feeds that the input saves are laid over those that the service has. */
typedef struct targets Targets;

Targets *targets_new(const struct call *call, const struct caller *caller);
void targets_free(Targets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Targets, targets_free)

/* Prints a line for each series that the event would start. The error is the first refusal. */
bool targets_show(Targets *targets, Arena *arena, const Event *event, GError **error);
