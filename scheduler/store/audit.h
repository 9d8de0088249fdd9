/* Tests the promise that a series has its one place in the queue, and no other. */
#pragma once

#include "scheduler/store/survey.h"

enum member_fault {
    MEMBER_SOUND,
    MEMBER_MISSING,   /* the record has a due time, and neither set has it */
    MEMBER_DOUBLE,    /* both due and claimed */
    MEMBER_MISPLACED, /* due at another time than the record says */
    MEMBER_STRAY,     /* due, though there is no record or it has no due time */
    MEMBER_DAMAGED,   /* the record does not decode */
    MEMBER_FAULT_COUNT,
};

enum { AUDIT_PAGE = 200 };

/* One verdict for each of a site's members. A record and its two sets are read at one moment, so
 * work that goes on meanwhile is no fault. NULL on an error. */
enum member_fault *audit_members(Store *store, Arena *arena, const char *site, struct names members,
                                 GError **error);

/* One page of the site's due set. The cursor starts at 0, and is 0 after the last page. */
bool audit_scan_due(Store *store, Arena *arena, const char *site, uint64_t *cursor,
                    struct names *members, GError **error);
