/* Makes a child: reads the form, fetches the parent's files, submits, and judges the answer. */
#pragma once

#include "sinks/delivery.h"
#include "sinks/gravity_forms/api.h"
#include "sinks/gravity_forms/forms.h"

/* What one thread's submissions share. Start from {0}. */
struct submitter {
    struct forms forms;
    size_t file_bytes; /* held by running submissions */
};

/* `call` is the request's blank request, which each step copies. */
void submit_start(struct submitter *submitter, struct delivery *delivery,
                  const struct api_request *call);
