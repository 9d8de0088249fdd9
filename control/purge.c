#include "control/access.h"
#include "control/tokens.h"

static bool forget_site(Txn *txn, void *context, GError **error)
{
    const Receipt *receipt = context;
    struct row *site = txn_row(txn, KIND_SITE, receipt->site);
    struct row *verdict = txn_row(txn, KIND_VERDICT, receipt->site, receipt->event);
    struct row *rejections = txn_row(txn, KIND_REJECTIONS, receipt->site);
    const char *forms = arena_printf(txn_arena(txn), "%s/%s", kind_word(KIND_FORM), receipt->site);
    if (!txn_fetch(txn, error))
        return false;
    /* Without the site's record, children of series begun since would go to the default
     * destination. */
    if (txn_table_exists(txn, forms))
        return fail(error, ERROR_REFUSED,
                    "site %s was purged, but has had new events since; its settings stay",
                    receipt->site);
    txn_delete(txn, site);
    txn_delete(txn, verdict);
    txn_delete(txn, rejections);
    return true;
}

static bool revoke_tokens(const struct caller *caller, const char *site, GError **error)
{
    const TokenList *list = tokens_list(caller, error);
    for (size_t i = 0; list && i < list->n_tokens; i++) {
        const TokenView *token = list->tokens[i];
        if (*token->site && (!*site || strcmp(token->site, site) == 0) &&
            !tokens_revoke(caller, token->id, error))
            return false;
    }
    return list != NULL;
}

Report *purge_sites(const struct caller *caller, const char *site, GError **error)
{
    Arena *arena = caller->arena;
    struct names sites;
    if (!caller_is_operator(caller, "purge", error) || !caller_scope(caller, site, error) ||
        (*site && !caller_refuse_unknown(caller, site, error)) ||
        !caller_sites(caller, site, arena, &sites, error))
        return NULL;
    Event **events = ARENA_ARRAY(arena, Event *, sites.count);
    for (size_t i = 0; i < sites.count; i++) {
        events[i] = ARENA_NEW(arena, Event, EVENT__INIT);
        events[i]->site = sites.items[i];
        events[i]->body_case = EVENT__BODY_PURGE;
        events[i]->purge = ARENA_NEW(arena, Purge, PURGE__INIT);
    }
    Report *report = report_submit(caller, events, sites.count, error);
    if (!report || report->stage != STAGE_FINISHED || report->n_refusals)
        return report;
    if (!revoke_tokens(caller, site, error))
        return NULL;
    for (size_t i = 0; i < report->n_receipts; i++)
        if (!caller_write(caller, shard_of(report->receipts[i]->site), forget_site,
                          report->receipts[i], error))
            return NULL;
    return report;
}
