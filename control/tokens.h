/* Bearer tokens of the HTTP API: rondo_ID_SECRET. Only a hash of the secret is stored. */
#pragma once

#include "control/control.h"

/* These three are the operator's. A new token expires by `latest_ms`, unless that is 0. */
TokenView *tokens_create(const struct caller *caller, const TokenRequest *request,
                         int64_t latest_ms, GError **error);
TokenList *tokens_list(const struct caller *caller, GError **error);
bool tokens_revoke(const struct caller *caller, const char *id, GError **error);

/* What a presented token may do. ERROR_NOT_FOUND for any that is not valid; another error means
 * that the store could not tell. */
TokenView *tokens_look_up(Control *control, Arena *arena, const char *token, GError **error);
