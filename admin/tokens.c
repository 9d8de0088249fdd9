/* The routes with which an operator manages tokens. */
#include "admin/handlers.h"

#include "control/tokens.h"

void *handle_tokens(const struct call *call, GError **error)
{
    return tokens_list(&call->caller, error);
}

/* A token that expires must not be able to make one that outlives it. */
void *handle_token_create(const struct call *call, GError **error)
{
    return tokens_create(&call->caller, call->request, call->token->expires, error);
}

void *handle_token_revoke(const struct call *call, GError **error)
{
    const TokenName *name = call->request;
    return tokens_revoke(&call->caller, name->id, error)
               ? ARENA_NEW(call->caller.arena, Nothing, NOTHING__INIT)
               : NULL;
}
