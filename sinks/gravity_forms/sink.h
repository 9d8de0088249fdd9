/* Gravity Forms as a destination. A submission cannot be repeated safely, so each child is marked
 * with its occurrence, by which it can be found again. */
#pragma once

#include "sinks/delivery.h"

typedef struct gravity_forms GravityForms;

GravityForms *gravity_forms_new(Http *http);
void gravity_forms_free(GravityForms *sink);

/* Takes every kind of request. */
void gravity_forms_start(GravityForms *sink, struct delivery *delivery);
