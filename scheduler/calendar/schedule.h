/* A schedule once it has been read. Only this folder looks inside. */
#pragma once

#include "scheduler/calendar/calendar.h"
#include "scheduler/calendar/closed.h"
#include "scheduler/calendar/days.h"
#include "scheduler/calendar/rhythm.h"

enum { AT_PARENTS_TIME = -1 };

struct calendar {
    const struct zone *zone;
    struct rhythm rhythm;
    struct closed closed;
    bool rolls_back;
    int at_s;        /* from midnight, or AT_PARENTS_TIME */
    int64_t end_day; /* LAST_DAY if there is no end date */
};
