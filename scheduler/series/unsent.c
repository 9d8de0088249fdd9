#include "scheduler/series/unsent.h"

#include <string.h>

Occurrence *unsent_find(const Series *series, const char *id)
{
    for (size_t i = 0; i < series->n_failed; i++)
        if (strcmp(series->failed[i]->id, id) == 0)
            return series->failed[i];
    return NULL;
}

unsigned unsent_count_in_doubt(const Series *series)
{
    unsigned count = 0;
    for (size_t i = 0; i < series->n_failed; i++)
        count += series->failed[i]->possibly_sent;
    return count;
}

/* Each number up to this one belongs to a success or a run in doubt, or was given up. */
static unsigned last_number(const Series *series)
{
    unsigned number = series->successes + series->numbers_given_up;
    for (size_t i = 0; i < series->n_failed; i++)
        number += series->failed[i]->number != 0;
    return number;
}

unsigned occurrence_number(const Series *series, const Occurrence *occurrence)
{
    return occurrence->number ? occurrence->number : last_number(series) + 1;
}

unsigned occurrence_place(const Series *series, const Occurrence *occurrence)
{
    unsigned number = occurrence_number(series, occurrence);
    return number - MIN(series->numbers_given_up, number - 1);
}

bool series_has_room_for(const Series *series, const Occurrence *occurrence)
{
    unsigned limit = series->feed->schedule->max_successes;
    if (!limit)
        return true;
    const Occurrence *earlier = occurrence ? unsent_find(series, occurrence->id) : NULL;
    if (earlier && earlier->possibly_sent)
        return series->successes < limit;
    /* Under a limit a run in doubt cannot be forgotten, so a full list leaves no room either. */
    unsigned in_doubt = unsent_count_in_doubt(series);
    return series->successes + in_doubt < limit && in_doubt < UNSENT_MAX_KEPT;
}

/* Only the last number can be used again: a later child may already have the one after it. */
static void release_number(Series *series, Occurrence *run)
{
    series->numbers_given_up += run->number && run->number != last_number(series);
    run->number = 0;
}

static void take_off_list(Series *series, const Occurrence *run)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->n_failed; i++)
        if (series->failed[i] != run)
            series->failed[kept++] = series->failed[i];
    series->n_failed = kept;
}

void unsent_remove(Series *series, Occurrence *run, bool was_made)
{
    if (!was_made)
        release_number(series, run);
    take_off_list(series, run);
    series->unsent -= series->unsent > 0;
}

/* The oldest that holds no place in a limit leaves the list, and is only counted from then on. */
static void make_room(Series *series)
{
    size_t oldest = 0;
    while (series->feed->schedule->max_successes && oldest < series->n_failed &&
           series->failed[oldest]->possibly_sent)
        oldest++;
    if (oldest == series->n_failed)
        return;
    series->numbers_given_up += series->failed[oldest]->number != 0;
    take_off_list(series, series->failed[oldest]);
}

Occurrence *unsent_keep(Arena *arena, Series *series, const Occurrence *occurrence)
{
    unsigned number = occurrence_number(series, occurrence);
    Occurrence *run = unsent_find(series, occurrence->id);
    if (!run) {
        if (series->n_failed >= UNSENT_MAX_KEPT)
            make_room(series);
        run = ARENA_NEW(arena, Occurrence, OCCURRENCE__INIT);
        run->id = occurrence->id;
        run->origin = occurrence->origin;
        run->slot = occurrence->slot;
        ARENA_APPEND(arena, series, failed, run);
        series->unsent++;
    }
    if (occurrence->possibly_sent)
        run->number = number;
    else
        release_number(series, run);
    run->possibly_sent = occurrence->possibly_sent;
    run->attempts = occurrence->attempts + 1;
    run->auto_retries = occurrence->auto_retries;
    run->first_try_ms = occurrence->first_try_ms;
    run->reason = occurrence->reason;
    run->detail = occurrence->detail;
    run->next_try_ms = 0;
    return run;
}

Occurrence *unsent_next_planned(const Series *series)
{
    Occurrence *next = NULL;
    for (size_t i = 0; i < series->n_failed; i++) {
        Occurrence *run = series->failed[i];
        if (run->next_try_ms && (!next || run->next_try_ms < next->next_try_ms))
            next = run;
    }
    return next;
}
