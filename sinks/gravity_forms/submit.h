/* Makes a child: reads the form, fetches the parent's files, submits, and judges the answer. */
#pragma once

#include "sinks/delivery.h"
#include "sinks/gravity_forms/api.h"

/* Forms' definitions, kept for a few seconds so that a burst of children asks for each once. */
struct forms {
    GHashTable *texts;
    size_t size;
    gint64 since_us;
};

void forms_forget(struct forms *forms);

/* What one thread's submissions share. Start from {0}. */
struct submitter {
    struct forms forms;
    size_t file_bytes; /* held by running submissions */
};

/* `call` names the site and the arena; each step copies it and adds its own route. */
void submit_start(struct submitter *submitter, struct delivery *delivery,
                  const struct api_request *call);
