/* Walks all series and all due sets, a page at a time, to test the one-member promise. */
#pragma once

#include "control/access.h"
#include "scheduler/store/survey.h"

struct inspection {
    size_t series;
    size_t counts[MEMBER_FAULT_COUNT];
    const char *examples[MEMBER_FAULT_COUNT];
};

/* `site` is "" for all. With `repair` it puts each faulty member where its record says. */
bool inspection_run(const struct caller *caller, const char *site, bool repair,
                    struct inspection *result, GError **error);
