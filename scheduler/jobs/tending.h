/* What each kind of job does with the records that it comes to. */
#pragma once

#include "scheduler/jobs/visits.h"

void tend_series(struct tour *tour, const struct name *names, size_t count);
void tend_parents(struct tour *tour, const Visit *visit, char **entries, size_t count);

/* After its series and entries. */
void tend_form(struct tour *tour, const Visit *visit);

void tend_verdicts(struct tour *tour, const char *site, char **events, size_t count);

/* Publishes the shard's records that belong to no site again. */
void tend_shard_mirror(struct tour *tour);
