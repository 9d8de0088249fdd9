/* Durations as people write and read them. */
#pragma once

#include <stdint.h>

#include "runtime/arena.h"
#include "runtime/error.h"

/* "200ms", "90d", "1h30m", "15 minutes". Anything else is ERROR_USAGE. */
bool duration_parse(const char *text, int64_t *duration_ms, GError **error);

/* The two largest units: "250 ms", "45 seconds", "2 hours 5 minutes". The sign is dropped. */
const char *duration_format(Arena *arena, int64_t duration_ms);
