/* Tests the settings, Kafka, Redis, the sites and the one-member promise. */
#pragma once

#include "control/control.h"

struct checkup {
    const char *site; /* "" for all. A named site's Gravity Forms is called too. */
    bool repair;      /* puts members back where their records say */
    void (*found)(const Finding *finding, void *context);
    void *context;
};

/* For the operator. Whatever goes wrong is a finding. Returns whether none was a problem. */
bool checkup_run(const struct caller *caller, const struct checkup *checkup);
