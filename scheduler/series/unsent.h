/* A series' unsent runs: the occurrences that failed, and that nobody has settled since.
 *
 * One whose child may exist is in doubt. It holds its number and a place in the limit, so that the
 * site never gets more children than the limit, nor two with one number. */
#pragma once

#include "proto/state.pb-c.h"
#include "runtime/arena.h"

#include <stdbool.h>

enum { UNSENT_MAX_KEPT = 30 };

/* NULL if that occurrence is not among them. */
Occurrence *unsent_find(const Series *series, const char *id);

/* Adds the occurrence after a failed attempt, or brings it up to date. No attempt is planned. */
Occurrence *unsent_keep(Arena *arena, Series *series, const Occurrence *occurrence);

/* Takes one off the list. Unless its child was made, its number and its place are free again. */
void unsent_remove(Series *series, Occurrence *run, bool was_made);

unsigned unsent_count_in_doubt(const Series *series);

/* The one whose planned attempt comes first, or NULL. Of equals it is the oldest. */
Occurrence *unsent_next_planned(const Series *series);

/* Whether the limit has a place for this occurrence's child. NULL stands for a new occurrence. */
bool series_has_room_for(const Series *series, const Occurrence *occurrence);

/* The child's `{number}`, and which of the limit's places it takes. They differ only after a run
 * that held a number was given up. */
unsigned occurrence_number(const Series *series, const Occurrence *occurrence);
unsigned occurrence_place(const Series *series, const Occurrence *occurrence);
