#include "cli/duration.h"
#include "cli/operator.h"
#include "cli/output.h"
#include "cli/schedule_options.h"
#include "control/control.h"

enum { SITES_AT_ONCE = 1000 };

static char *zone, *webhook, *gravity_forms, *secret_file, *ca_file, *pool;
static char *date_order, *decimal, *notify, *notify_secret_file;
static char **closed;
static int concurrency = -1, rate = -1;
static char *min_interval;
static int max_series = -1, max_stored_mib = -1, max_jobs = -1, event_rate = -1;
static gboolean to_topic, to_default, keep_secret, only_held;

static bool read_kind(DestinationChange *change, GError **error)
{
    int given = (webhook != NULL) + (gravity_forms != NULL) + to_topic + to_default;
    if (given > 1)
        return fail(error, ERROR_USAGE,
                    "give only one of --webhook, --gravity-forms, --topic and --default");
    change->new_kind_case = given ? DESTINATION_CHANGE__NEW_KIND_KIND : 0;
    change->kind = to_topic ? DESTINATION_KIND_TOPIC : DESTINATION_KIND_DEFAULT;
    if (!webhook && !gravity_forms)
        return true;
    change->kind = webhook ? DESTINATION_KIND_WEBHOOK : DESTINATION_KIND_GRAVITY_FORMS;
    change->url = webhook ?: gravity_forms;
    return *change->url || fail(error, ERROR_USAGE, "the URL is empty");
}

static bool read_destination(Arena *arena, SiteChange *site, GError **error)
{
    DestinationChange *change = ARENA_NEW(arena, DestinationChange, DESTINATION_CHANGE__INIT);
    if (!read_kind(change, error))
        return false;
    if (change->new_kind_case || secret_file || ca_file)
        site->destination = change;
    change->keep_secret = keep_secret;
    if (ca_file) {
        change->new_ca_case = DESTINATION_CHANGE__NEW_CA_CA;
        change->ca = *ca_file ? operator_read(arena, ca_file, error) : "";
        if (!change->ca)
            return false;
    }
    return !secret_file || (change->secret = operator_read(arena, secret_file, error));
}

static bool read_notify(Arena *arena, SiteChange *change, GError **error)
{
    change->new_notify_case = notify ? SITE_CHANGE__NEW_NOTIFY_NOTIFY : 0;
    change->notify = notify;
    return !notify_secret_file ||
           (change->notify_secret = operator_read(arena, notify_secret_file, error));
}

static bool read_closed_lists(Arena *arena, SiteChange *change, GError **error)
{
    for (char **text = closed; text && *text; text++) {
        char *dates = arena_strdup(arena, *text);
        ClosedList *list = ARENA_NEW(arena, ClosedList, CLOSED_LIST__INIT);
        list->name = g_strstrip(strsep(&dates, "="));
        if (!dates)
            return fail(error, ERROR_USAGE, "--closed takes NAME=DATES, or NAME= to empty a list");
        if (!closed_dates_read(arena, dates, list, error))
            return false;
        ARENA_APPEND(arena, change, closed_lists, list);
    }
    return true;
}

static bool read_spelling(SiteChange *change, GError **error)
{
    change->new_date_order_case = date_order ? SITE_CHANGE__NEW_DATE_ORDER_DATE_ORDER : 0;
    change->new_decimal_case = decimal ? SITE_CHANGE__NEW_DECIMAL_DECIMAL : 0;
    return option_word_read("--date-order", date_order, &date_order__descriptor,
                            &change->date_order, error) &&
           option_word_read("--decimal", decimal, &decimal__descriptor, &change->decimal, error);
}

/* Sets a number of the change from its option, if that was given. */
#define TAKE(change, name, NAME)                                                                   \
    ((change)->new_##name##_case = (name) < 0 ? 0 : SITE_CHANGE__NEW_##NAME##_##NAME,              \
     (change)->name = MAX(name, 0))

static bool read_limits(SiteChange *change, GError **error)
{
    int64_t interval_ms = 0;
    if (min_interval && strcmp(min_interval, "0") != 0 &&
        !duration_parse(min_interval, &interval_ms, error))
        return false;
    int min_interval_s = min_interval ? (int)MIN((interval_ms + 999) / 1000, G_MAXINT) : -1;
    TAKE(change, concurrency, CONCURRENCY);
    TAKE(change, rate, RATE);
    TAKE(change, min_interval_s, MIN_INTERVAL_S);
    TAKE(change, max_series, MAX_SERIES);
    TAKE(change, max_stored_mib, MAX_STORED_MIB);
    TAKE(change, max_jobs, MAX_JOBS);
    TAKE(change, event_rate, EVENT_RATE);
    change->new_pool_case = pool ? SITE_CHANGE__NEW_POOL_POOL : 0;
    change->pool = pool;
    return true;
}

static void add_quotas(const struct call *call, Table *table, const SiteView *view)
{
    const struct settings *settings = call->settings;
    int64_t interval_ms =
        view->min_interval_s ? view->min_interval_s * INT64_C(1000) : settings->min_interval_ms;
    const struct {
        unsigned most;
        const char *of;
    } quotas[] = {
        {view->max_series ?: settings->max_series, "series"},
        {view->max_stored_mib ?: settings->max_stored_mib, "MiB"},
        {view->max_jobs ?: settings->max_jobs, "waiting jobs"},
        {view->event_rate ?: settings->event_rate, "API events a second"},
    };
    if (interval_ms)
        table_add(table, "Quota",
                  arena_join(call->arena, "runs at least ",
                             duration_format(call->arena, interval_ms), " apart"),
                  NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++)
        if (quotas[i].most)
            table_add(table, "Quota",
                      arena_printf(call->arena, "%u %s", quotas[i].most, quotas[i].of), NULL);
    g_autofree char *stored =
        g_format_size_full(view->counts->stored_bytes, G_FORMAT_SIZE_IEC_UNITS);
    table_add(table, "Stored", stored, NULL);
}

static const char *state_of(const struct call *call, const SiteView *view)
{
    if (view->purging)
        return "being purged";
    if (view->held)
        return arena_printf(call->arena, "held since %s",
                            operator_time(call, view->timezone, view->held));
    if (view->down)
        return arena_printf(call->arena, "down since %s (%s)",
                            operator_time(call, view->timezone, view->down), view->down_reason);
    return "served";
}

static void add_closed_list(Table *table, const ClosedList *list)
{
    g_autoptr(GString) text = g_string_new(list->name);
    g_string_append_c(text, '=');
    for (size_t i = 0; i < list->n_dates; i++)
        g_string_append_printf(text, "%s%s", i ? "," : "", list->dates[i]);
    table_add(table, "Closed", text->str, NULL);
}

/* False for NULL. */
static bool print_site(const struct call *call, const SiteView *view)
{
    if (view && call->json)
        output_json(view);
    if (!view || call->json)
        return view != NULL;
    g_autoptr(Table) table = table_new(NULL, NULL);
    table_add(table, "Site", view->site, NULL);
    table_add(table, "State", state_of(call, view), NULL);
    if (*view->down_detail)
        table_add(table, "Its answer", view->down_detail, NULL);
    if (view->down && !view->held)
        table_add(table, "Next probe", operator_time(call, view->timezone, view->next_probe), NULL);
    table_add(table, "Zone", *view->timezone ? view->timezone : "none: each feed names its own",
              NULL);
    table_add(table, "Destination",
              arena_printf(call->arena, "%s%s", view->destination,
                           view->has_secret ? ", with a sealed secret" : ""),
              NULL);
    if (*view->notify)
        table_add(table, "Notifications", view->notify, NULL);
    table_add(table, "Concurrency",
              view->concurrency ? operator_number(call, view->concurrency) : "the default", NULL);
    table_add(table, "Rate",
              view->rate ? arena_printf(call->arena, "%u a second", view->rate) : "no limit", NULL);
    table_add(table, "Pool", *view->pool ? view->pool : "its server's", NULL);
    if (view->date_order)
        table_add(table, "Date order",
                  operator_word(call, &date_order__descriptor, (int)view->date_order), NULL);
    if (view->decimal)
        table_add(table, "Decimal mark",
                  operator_word(call, &decimal__descriptor, (int)view->decimal), NULL);
    add_quotas(call, table, view);
    for (size_t i = 0; i < view->n_closed_lists; i++)
        add_closed_list(table, view->closed_lists[i]);
    table_add(table, "Series", operator_counts(call, view->counts), NULL);
    table_add(table, "Open issues", operator_number(call, view->counts->open_issues), NULL);
    table_add(table, "With unsent runs", operator_number(call, view->counts->unsent), NULL);
    table_print(table);
    return true;
}

static bool print_written(const struct call *call, const SiteView *view)
{
    if (view)
        operator_relay(call);
    return print_site(call, view);
}

static bool set(const struct call *call, const struct caller *caller, GError **error)
{
    SiteChange change = SITE_CHANGE__INIT;
    change.new_timezone_case = zone ? SITE_CHANGE__NEW_TIMEZONE_TIMEZONE : 0;
    change.timezone = zone;
    return read_limits(&change, error) && read_destination(call->arena, &change, error) &&
           read_spelling(&change, error) && read_closed_lists(call->arena, &change, error) &&
           read_notify(call->arena, &change, error) &&
           print_written(call, sites_set(caller, call->arguments[0], &change, error));
}

static bool show(const struct call *call, const struct caller *caller, GError **error)
{
    return print_site(call, sites_show(caller, call->arguments[0], error));
}

static bool hold(const struct call *call, const struct caller *caller, GError **error)
{
    return print_written(call,
                         sites_hold(caller, call->arguments[0], call->command->variant, error));
}

static bool list(const struct call *call, const struct caller *caller, GError **error)
{
    g_autoptr(Table) table =
        table_new("SITE", "ZONE", "ACTIVE", "ISSUES", "STATE", "DESTINATION", NULL);
    SiteQuery query = SITE_QUERY__INIT;
    query.held = only_held;
    query.limit = SITES_AT_ONCE;
    do {
        const SitePage *page = sites_list(caller, &query, error);
        if (!page)
            return false;
        for (size_t i = 0; i < page->n_sites; i++) {
            const SiteView *view = page->sites[i];
            if (call->json)
                output_json(view);
            else
                table_add(table, view->site, *view->timezone ? view->timezone : "-",
                          operator_number(call, view->counts->active),
                          operator_number(call, view->counts->open_issues), state_of(call, view),
                          view->destination, NULL);
        }
        query.cursor = page->cursor;
    } while (*query.cursor);
    if (!call->json)
        table_print(table);
    return true;
}

static bool reseal(const struct call *call, const struct caller *caller, GError **error)
{
    const Resealed *result = sites_reseal(caller, error);
    if (!result)
        return false;
    operator_relay(call);
    if (call->json) {
        output_json(result);
        return !result->n_refusals;
    }
    for (size_t i = 0; i < result->n_refusals; i++)
        output_remark("%s: %s", result->refusals[i]->site, result->refusals[i]->cause);
    output_line("sealed %u of %u secrets anew; %s", result->changed, result->sites,
                result->n_refusals ? "keep the old keys" : "only the first key is needed now");
    return !result->n_refusals;
}

static const GOptionEntry set_options[] = {
    OPTION_TEXT("tz", &zone, "ZONE", "The zone of feeds that name none"),
    OPTION_TEXT("webhook", &webhook, "URL", "Send children to this signed webhook"),
    OPTION_TEXT("gravity-forms", &gravity_forms, "URL", "Submit them to this WordPress site"),
    OPTION_FLAG("topic", &to_topic, "Publish them to the submissions topic"),
    OPTION_FLAG("default", &to_default, "Use the deployment's destination"),
    OPTION_TEXT("secret-file", &secret_file, "FILE", "whsec_ secrets, or key:secret; - is stdin"),
    OPTION_FLAG("keep-secret", &keep_secret, "Use the stored secret with the new server"),
    OPTION_TEXT("ca-file", &ca_file, "FILE", "The certificates to trust; \"\" for the system's"),
    OPTION_NUMBER("concurrency", &concurrency, "Requests at once; 0 for the default"),
    OPTION_NUMBER("rate", &rate, "Requests a second; 0 for no limit"),
    OPTION_TEXT("notify", &notify, "URL", "Send its notifications here; \"\" for the default"),
    OPTION_TEXT("notify-secret-file", &notify_secret_file, "FILE",
                "A whsec_ secret that signs them"),
    OPTION_TEXT("pool", &pool, "NAME", "The pool whose limits it shares; \"\" for its server's"),
    OPTION_TEXT("min-interval", &min_interval, "DURATION",
                "The shortest time between a series' runs"),
    OPTION_NUMBER("max-series", &max_series, "Series that have not ended"),
    OPTION_NUMBER("max-stored-mib", &max_stored_mib, "MiB of values and feeds"),
    OPTION_NUMBER("max-jobs", &max_jobs, "Waiting jobs, such as bulk actions"),
    OPTION_NUMBER("event-rate", &event_rate,
                  "API events a second; 0, for each quota, is the default"),
    OPTION_TEXTS("closed", &closed, "NAME=DATES", "Closed dates, or @FILE; NAME= empties the list"),
    OPTION_TEXT("date-order", &date_order, "dmy|mdy", "How its forms write 03/04/2027"),
    OPTION_TEXT("decimal", &decimal, "point|comma", "The decimal mark of its forms' numbers"),
    {0},
};

static const GOptionEntry list_options[] = {
    OPTION_FLAG("held", &only_held, "Only those that are held or down"),
    {0},
};

#define ONE_SITE .arguments = "NAME", .min_arguments = 1, .max_arguments = 1, .run = operation_run

static const struct operation operations[] = {
    {{.name = "set",
      ONE_SITE,
      .summary = "Create a site, or change what is given",
      .example = "rondo site set acme --tz America/New_York --webhook https://acme.example/hook "
                 "--secret-file acme.secret\n"
                 "rondo site set acme --closed holidays=2027-12-24,2027-12-27..2027-12-31",
      .options = set_options},
     set},
    {{.name = "list",
      .summary = "List the sites",
      .example = "rondo site list --held",
      .options = list_options,
      .run = operation_run},
     list},
    {{.name = "show",
      ONE_SITE,
      .summary = "Show a site's settings and state",
      .example = "rondo site show acme"},
     show},
    {{.name = "hold",
      ONE_SITE,
      .summary = "Send nothing to a site; its series keep their targets",
      .example = "rondo site hold acme",
      .variant = true},
     hold},
    {{.name = "release",
      ONE_SITE,
      .summary = "End a hold; overdue series meet their policy",
      .example = "rondo site release acme",
      .variant = false},
     hold},
    {{.name = "reseal",
      .summary = "Seal every secret anew under the first secret key",
      .details = "First give every process the new key, followed by the old one.",
      .example = "RONDO_SECRET_KEY=\"$NEW $OLD\" rondo site reseal",
      .run = operation_run},
     reseal},
};

const struct command site_command = {
    .name = "site",
    .summary = "Set up, hold and release sites",
    .example = "rondo site set acme --tz Europe/London\nrondo site list",
    .subcommands =
        SUBCOMMANDS(&operations[0].command, &operations[1].command, &operations[2].command,
                    &operations[3].command, &operations[4].command, &operations[5].command),
};
