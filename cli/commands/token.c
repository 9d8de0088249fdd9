#include "cli/duration.h"
#include "cli/operator.h"
#include "cli/output.h"
#include "control/tokens.h"
#include "runtime/text.h"

enum { MOST_DAYS = 36500 };

static char *site, *expires;
static gboolean read_only;

static bool create(const struct call *call, const struct caller *caller, GError **error)
{
    /* An unset shell variable must not make an operator's token. */
    if (site && !*site)
        return fail(error, ERROR_USAGE, "--site is empty");
    int64_t lifetime_ms = 0;
    if (expires && !duration_parse(expires, &lifetime_ms, error))
        return false;
    if (expires && (lifetime_ms < 1000 || lifetime_ms > MOST_DAYS * (G_TIME_SPAN_DAY / 1000)))
        return fail(error, ERROR_USAGE, "--expires must be from 1s to %dd", MOST_DAYS);
    TokenRequest request = TOKEN_REQUEST__INIT;
    request.site = or_empty(site);
    request.read_only = read_only;
    request.expires_in = (uint32_t)(lifetime_ms / 1000);
    const TokenView *view = tokens_create(caller, &request, 0, error);
    if (!view)
        return false;
    operator_relay(call);
    if (call->json)
        output_json(view);
    else
        output_line("%s", view->token);
    return true;
}

static bool list(const struct call *call, const struct caller *caller, GError **error)
{
    const TokenList *tokens = tokens_list(caller, error);
    if (!tokens)
        return false;
    g_autoptr(Table) table = table_new("ID", "SITE", "MAY", "CREATED", "EXPIRES", NULL);
    for (size_t i = 0; i < tokens->n_tokens; i++) {
        const TokenView *view = tokens->tokens[i];
        if (call->json)
            output_json(view);
        else
            table_add(table, view->id, *view->site ? view->site : "(all)",
                      view->read_only ? "read" : "read, write",
                      operator_time(call, "", view->created),
                      view->expires ? operator_time(call, "", view->expires) : "never", NULL);
    }
    if (!call->json)
        table_print(table);
    return true;
}

static bool revoke_token(const struct call *call, const struct caller *caller, GError **error)
{
    if (!tokens_revoke(caller, call->arguments[0], error))
        return false;
    operator_relay(call);
    output_line(call->json ? "{\"revoked\":true}" : "revoked");
    return true;
}

static const GOptionEntry create_options[] = {
    OPTION_TEXT("site", &site, "NAME", "It sees and changes only this site"),
    OPTION_FLAG("read-only", &read_only, "It changes nothing"),
    OPTION_TEXT("expires", &expires, "DURATION", "It stops working after this long, as in 90d"),
    {0},
};

static const struct operation operations[] = {
    {{.name = "create",
      .summary = "Make a token, and print it this once",
      .example = "rondo token create --site acme --read-only",
      .options = create_options,
      .run = operation_run},
     create},
    {{.name = "list",
      .summary = "List the tokens' ids",
      .example = "rondo token list",
      .run = operation_run},
     list},
    {{.name = "revoke",
      .arguments = "ID",
      .min_arguments = 1,
      .max_arguments = 1,
      .summary = "Make a token useless",
      .details = "A token reads rondo_ID_SECRET.",
      .example = "rondo token revoke 3f9c01d27a5e",
      .run = operation_run},
     revoke_token},
};

const struct command token_command = {
    .name = "token",
    .summary = "Manage the tokens of the API and the console",
    .example = "rondo token create --site acme",
    .subcommands =
        SUBCOMMANDS(&operations[0].command, &operations[1].command, &operations[2].command),
};
