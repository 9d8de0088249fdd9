/* A series' latest attempts and changes, packed into `history` of its record. */
#pragma once

#include "proto/api.pb-c.h"
#include "scheduler/series/series.h"

/* Adds an entry, and drops the oldest so that at most `kept` are left. */
void history_add(Arena *arena, const char *name, Series *series, const HistoryEntry *entry,
                 unsigned kept);

/* Fills in the entries of history->series, oldest first, as far as the bytes are sound. */
void history_unpack(Arena *arena, ProtobufCBinaryData packed, History *history);
