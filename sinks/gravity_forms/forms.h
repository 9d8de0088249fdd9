/* Forms' definitions, kept for a few seconds so that a burst of children asks for each once. */
#pragma once

#include <glib.h>

/* Start from {0}. */
struct forms {
    GHashTable *texts;
    size_t size;
    gint64 since_us;
};

/* The definition's JSON, which the caller unrefs; or NULL. */
GBytes *forms_find(struct forms *forms, const char *key);
void forms_keep(struct forms *forms, const char *key, GBytes *text);
void forms_forget(struct forms *forms);
