/* A schedule as options, for `preview`, `feed set` and `series reschedule`. */
#pragma once

#include "cli/command.h"
#include "proto/feed.pb-c.h"

extern const GOptionEntry schedule_options[];

bool schedule_options_given(void);

/* Reads the options into an empty schedule, and says which of its parts they give. */
bool schedule_options_read(Arena *arena, Schedule *change, uint32_t *parts, GError **error);

/* Changes the parts that were given. A schedule that has no interval or rule yet needs one. */
bool schedule_options_apply(Arena *arena, Schedule *schedule, GError **error);
