/* The webhook: a signed POST, whose receiver drops repeats by the occurrence's id. */
#pragma once

#include "sinks/delivery.h"

/* `scratch` is overwritten. Sharing it saves each request its allocations. */
void webhook_send(Http *http, GString *scratch, struct delivery *delivery);
