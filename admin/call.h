/* Takes one call to the API from its token to its answer. It blocks. */
#pragma once

#include "admin/routes.h"

/* `wait_ms` is how long it may wait for a verdict. */
void call_answer(Control *control, const struct route *route, struct exchange *exchange,
                 int64_t wait_ms);

/* The token of an "Authorization: Bearer" header; or NULL, having answered with 401. */
const char *call_token(struct exchange *exchange);
