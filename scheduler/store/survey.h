/* Reads for people: many sites' keys in one exchange, outside any transaction. Nothing here writes,
 * and nothing looks whether a shard is open. Results live in the arena; a GArray is the caller's.
 */
#pragma once

#include "proto/api.pb-c.h"
#include "runtime/arena.h"
#include "scheduler/store/keys.h"

struct names {
    char **items;
    size_t count;
};

/* Copies the texts of an array reply. */
struct names names_of_reply(Arena *arena, const redisReply *reply);
void names_sort(struct names names);

/* Every site, in no order. */
bool survey_site_names(Store *store, Arena *arena, struct names *sites, GError **error);

/* Of struct stored, in no order. Records that do not decode are left out. */
struct stored {
    char *site;
    char *id; /* the last part of its path */
    void *message;
};
GArray *survey_sites(Store *store, Arena *arena, GError **error);
GArray *survey_pools(Store *store, Arena *arena, GError **error);

/* The sites' forms, or with a `form` other than "" that one of each. In the sites' order, then by
 * id. */
GArray *survey_forms(Store *store, Arena *arena, struct names sites, const char *form,
                     GError **error);

/* The series of that status; with STATUS_UNSPECIFIED, of any. */
uint32_t counts_of(const Counts *counts, Status status);

/* One for each site; or NULL. */
Counts *survey_counts(Store *store, Arena *arena, struct names sites, GError **error);

/* Adds up all shards. `load` has `days` places, the first for `first_day`. */
bool survey_totals(Store *store, Counts *counts, int64_t first_day, uint32_t *load, size_t days,
                   GError **error);

/* Fills in the overview's workers, by name, as of its time. */
bool survey_workers(Store *store, Arena *arena, Overview *overview, GError **error);

/* Fills in its latest rejections: one site's, or with "" anyone's. */
bool survey_rejections(Store *store, Arena *arena, const char *site, size_t most,
                       Overview *overview, GError **error);

/* Fills in the entries of history->series, a series of `site`. */
bool survey_history(Store *store, Arena *arena, const char *site, History *history, GError **error);

/* The value of one line of the INFO of a shard's server, or "" if it has no such line. */
char *survey_server(Store *store, Arena *arena, unsigned shard, const char *name, GError **error);

enum member_fault {
    MEMBER_SOUND,
    MEMBER_MISSING,   /* the record has a due time, and neither set has it */
    MEMBER_DOUBLE,    /* both due and claimed */
    MEMBER_MISPLACED, /* due at another time than the record says */
    MEMBER_STRAY,     /* due, though there is no record or it has no due time */
    MEMBER_DAMAGED,   /* the record does not decode */
    MEMBER_FAULT_COUNT,
};

/* A walk over one feed's records or, with a `feed` of NULL, over a site's due set. */
struct audit {
    const char *site, *form, *feed;
    uint64_t cursor; /* starts at 0, and is 0 again after the last page */

    /* The last page. */
    struct names members;
    enum member_fault *faults;
};

/* Reads the next page of each walk, all in two exchanges. A record and its two sets are read at one
 * moment, so work that goes on meanwhile is no fault. */
bool audits_advance(Store *store, Arena *arena, struct audit *audits, size_t count, GError **error);
