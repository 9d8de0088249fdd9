/* Reads the sites' sets as one queue. Nothing here writes.
 *
 * The due sets are merged by score, then site, then member, each compared as Redis does. A place is
 * thus an exact cursor, however many members share a score. */
#pragma once

#include "scheduler/store/survey.h"

struct place {
    int64_t score;
    const char *site;
    const char *member; /* FORM/FEED/ENTRY */
    /* Idle series have a score of 0, unless their set is scanned. It is then one more than the
     * cursor at which their batch began, and this is where it ended. */
    int64_t batch_end;
};

/* Of two struct place, like strcmp. */
int place_compare(const void *a, const void *b);

/* A site to read from. */
struct queue_source {
    const char *site;
    bool narrowed; /* only `members` can be wanted, so the set need not be walked */
    struct names members;
};

/* The part of the queue that is wanted. */
struct stretch {
    Status status;
    struct place after; /* without a site: from the start */
    int64_t from_ms, before_ms;
    size_t count;
};

/* The stretch's first places in these sources, in order. Fewer than `count` means that there are no
 * more. queue_read_due is for active series, and queue_read_idle for any other status. */
GArray *queue_read_due(Store *store, Arena *arena, const GArray *sources,
                       const struct stretch *stretch, GError **error);
GArray *queue_read_idle(Store *store, Arena *arena, const GArray *sources,
                        const struct stretch *stretch, GError **error);

/* Whether an active series' place lies within the stretch, whatever its count. */
bool stretch_holds(const struct stretch *stretch, const struct place *place);

/* The places of all claimed series, in no order and with scores of 0. */
GArray *queue_claimed(Store *store, Arena *arena, struct names sites, GError **error);

struct arrears {
    uint32_t count;
    int64_t oldest_ms; /* 0 if nothing is due */
};

/* For each site, what is due and not claimed; or NULL. */
struct arrears *queue_arrears(Store *store, Arena *arena, struct names sites, int64_t now_ms,
                              GError **error);

/* The series of one feed, or with a `feed` of NULL those in one of the site's sets. */
struct group {
    const char *site, *form, *feed;
    const char *set; /* "issue" or "unsent" */
    size_t size;
    struct names members;
};

/* queue_size_groups fills in `size`, and queue_list_groups `members`. */
bool queue_size_groups(Store *store, struct group *groups, size_t count, GError **error);
bool queue_list_groups(Store *store, Arena *arena, struct group *groups, size_t count,
                       GError **error);
