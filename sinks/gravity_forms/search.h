/* Finds an occurrence's child by its user agent, in every entry status. */
#pragma once

#include "sinks/gravity_forms/api.h"

/* The route of the request. */
const char *search_route(const struct sink_request *request);

/* A success names the child, with the reason "spam" if that is its status. A refusal means that
 * the site cannot be searched. */
struct answer search_judge(const struct sink_request *request, const struct reply *reply);
