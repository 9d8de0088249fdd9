#include "cli/operator.h"
#include "cli/output.h"

static int concurrency = -1, rate = -1;

static void print_pools(const struct call *call, PoolView *const *views, size_t count)
{
    g_autoptr(Table) table = table_new("POOL", "CONCURRENCY", "RATE", "SITES", NULL);
    for (size_t i = 0; i < count; i++) {
        const PoolView *view = views[i];
        if (call->json)
            output_json(view);
        else
            table_add(table, view->pool,
                      arena_join(call->arena, operator_number(call, view->concurrency),
                                 view->is_set ? "" : " (the default)"),
                      view->rate ? arena_printf(call->arena, "%u a second", view->rate)
                                 : "no limit",
                      operator_number(call, view->sites), NULL);
    }
    if (!call->json)
        table_print(table);
}

static bool set(const struct call *call, const struct caller *caller, GError **error)
{
    PoolChange change = POOL_CHANGE__INIT;
    change.new_concurrency_case = concurrency < 0 ? 0 : POOL_CHANGE__NEW_CONCURRENCY_CONCURRENCY;
    change.concurrency = MAX(concurrency, 0);
    change.new_rate_case = rate < 0 ? 0 : POOL_CHANGE__NEW_RATE_RATE;
    change.rate = MAX(rate, 0);
    PoolView *view = pools_set(caller, call->arguments[0], &change, error);
    if (!view)
        return false;
    operator_relay(call);
    print_pools(call, &view, 1);
    return true;
}

static bool list(const struct call *call, const struct caller *caller, GError **error)
{
    const PoolList *pools = pools_list(caller, error);
    if (pools)
        print_pools(call, pools->pools, pools->n_pools);
    return pools != NULL;
}

static bool delete_pool(const struct call *call, const struct caller *caller, GError **error)
{
    if (!pools_delete(caller, call->arguments[0], error))
        return false;
    operator_relay(call);
    output_line(call->json ? "{\"deleted\":true}" : "deleted");
    return true;
}

static const GOptionEntry set_options[] = {
    OPTION_NUMBER("concurrency", &concurrency, "Requests at once; 0 for the default of 1,024"),
    OPTION_NUMBER("rate", &rate, "Requests a second; 0 for no limit"),
    {0},
};

#define ONE_POOL .arguments = "NAME", .min_arguments = 1, .max_arguments = 1, .run = operation_run

static const struct operation operations[] = {
    {{.name = "set",
      ONE_POOL,
      .summary = "Create a pool, or change what is given",
      .details =
          "A site joins it with `rondo site set SITE --pool NAME`. Any other site is in the\n"
          "pool of its server, whose name is HOST:PORT.",
      .example = "rondo pool set shared-host --concurrency 20\n"
                 "rondo pool set forms.example:443 --concurrency 200 --rate 500",
      .options = set_options},
     set},
    {{.name = "list",
      .summary = "List the pools that are set, and the servers that several sites share",
      .example = "rondo pool list",
      .run = operation_run},
     list},
    {{.name = "delete",
      ONE_POOL,
      .summary = "Remove a pool that has no sites, or give a server the default again",
      .example = "rondo pool delete shared-host"},
     delete_pool},
};

const struct command pool_command = {
    .name = "pool",
    .summary = "Limit the requests to many sites together",
    .example = "rondo pool set shared-host --concurrency 20\nrondo pool list",
    .subcommands =
        SUBCOMMANDS(&operations[0].command, &operations[1].command, &operations[2].command),
};
