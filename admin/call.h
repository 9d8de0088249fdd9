/* Takes one call to the API from its token to its answer. It blocks. */
#pragma once

#include "admin/routes.h"

void call_answer(Control *control, const struct route *route, struct exchange *exchange);

/* The token of an "Authorization: Bearer" header; or NULL, having answered with 401. */
const char *call_token(struct exchange *exchange);
