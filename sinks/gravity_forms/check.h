/* Tests a Gravity Forms site's URL, key and rights, without changing anything there. */
#pragma once

#include "proto/state.pb-c.h"
#include "runtime/error.h"
#include "runtime/settings.h"

/* Blocks for a few requests. The error names all that is missing, and what to do about it. */
bool gravity_forms_check(const struct settings *settings, const char *name, const Site *site,
                         GError **error);
