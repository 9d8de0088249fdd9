/* The service: a thread for each role, from the start to a clean stop. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

typedef struct service Service;

/* Checks the settings, waits until Kafka has the topics, and starts the roles. `role_list` is
 * separated by commas, or NULL for all. A request to stop ends the wait, and is no failure. */
Service *service_start(const struct settings *settings, const char *role_list, GError **error);

/* Logs what has happened since the last summary, if anything has. */
void service_summarize(Service *service);

/* Stops the roles, lets the outbox reach Kafka, and frees `service`. Fails if a role did. */
bool service_finish(Service *service, GError **error);
