/* Start and run conditions. */
#pragma once

#include "proto/feed.pb-c.h"
#include "runtime/error.h"

/* Form values, in order. */
struct values {
    Field **fields;
    size_t count;
};

/* NULL if there is no such field. */
const Field *values_find(struct values values, const char *name);

/* A field's one text, or its list. None if `field` is NULL. */
struct texts {
    char *const *items;
    size_t count;
};
struct texts field_texts(const Field *field);

/* Both take NULL as a condition without rules. */
bool condition_validate(const Condition *condition, GError **error);
bool condition_holds(const Condition *condition, struct values values);
