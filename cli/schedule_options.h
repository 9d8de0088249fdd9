/* A schedule as options, for `preview` and `feed set`. */
#pragma once

#include "cli/command.h"
#include "proto/feed.pb-c.h"

extern const GOptionEntry schedule_options[];

bool schedule_options_given(void);

/* Changes the parts that were given. A schedule that has no interval yet needs --every. */
bool schedule_options_read(Arena *arena, Schedule *schedule, GError **error);
