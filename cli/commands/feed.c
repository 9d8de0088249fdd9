#include "cli/operator.h"
#include "cli/output.h"
#include "cli/schedule_options.h"
#include "control/control.h"
#include "proto/json.h"
#include "runtime/text.h"

enum { FEEDS_AT_ONCE = 1000 };

static char *site, *form, *title, *label;
static char **from_fields;
static int threshold = -1;
static gboolean yes;

static bool read_name(const struct call *call, struct feed_name *name, GError **error)
{
    char *rest = arena_strdup(call->arena, call->arguments[0]);
    name->site = strsep(&rest, "/");
    name->form = strsep(&rest, "/");
    name->feed = rest;
    return (rest && !strchr(rest, '/')) ||
           fail(error, ERROR_USAGE, "a feed's name is site/form/feed");
}

static const char *name_text(const struct call *call, const FeedView *view)
{
    return arena_printf(call->arena, "%s/%s/%s", view->site, view->form, view->feed->feed);
}

static bool list(const struct call *call, const struct caller *caller, GError **error)
{
    g_autoptr(Table) table = table_new("FEED", "NAME", "STATE", "SERIES", "SCHEDULE", NULL);
    FeedQuery query = FEED_QUERY__INIT;
    query.site = or_empty(site);
    query.form = or_empty(form);
    query.limit = FEEDS_AT_ONCE;
    if (*query.site && !call->json && !sites_show(caller, query.site, error))
        return false;
    do {
        const FeedPage *page = feeds_list(caller, &query, error);
        if (!page)
            return false;
        for (size_t i = 0; i < page->n_feeds; i++) {
            const FeedView *view = page->feeds[i];
            if (call->json)
                output_json(view);
            else
                table_add(table, name_text(call, view), view->feed->name,
                          view->active ? "on" : "off", operator_number(call, view->series),
                          view->schedule, NULL);
        }
        query.cursor = page->cursor;
    } while (*query.cursor);
    if (!call->json)
        table_print(table);
    return true;
}

static void add_condition(const struct call *call, Table *table, const char *heading,
                          const Condition *condition)
{
    const char *joint = condition && condition->match == MATCH_ANY ? "or " : "and ";
    for (size_t i = 0; condition && i < condition->n_rules; i++) {
        const Rule *rule = condition->rules[i];
        table_add(table, i ? "" : heading,
                  arena_printf(call->arena, "%sfield %s %s \"%s\"", i ? joint : "", rule->field,
                               rule->operator_, rule->value),
                  NULL);
    }
}

static void print_feed(const struct call *call, const FeedView *view)
{
    const Feed *feed = view->feed;
    g_autoptr(Table) table = table_new(NULL, NULL);
    table_add(table, "Feed", name_text(call, view), NULL);
    table_add(table, "Name", feed->name, NULL);
    table_add(table, "State", view->active ? "on" : "off", NULL);
    table_add(table, "Schedule", view->schedule, NULL);
    for (size_t i = 0; i < view->n_warnings; i++)
        table_add(table, "Warning", view->warnings[i], NULL);
    add_condition(call, table, "Starts if", feed->start_condition);
    add_condition(call, table, "Runs if", feed->run_condition);
    table_add(table, "Values", feed->snapshot ? "as at the start" : "the parent's current ones",
              NULL);
    for (size_t i = 0; i < feed->n_omit; i++)
        table_add(table, i ? "" : "Omits", feed->omit[i], NULL);
    for (size_t i = 0; i < feed->n_overrides; i++)
        table_add(table, i ? "" : "Overrides", feed->overrides[i]->name, NULL);
    if (*feed->label)
        table_add(table, "Label", feed->label, NULL);
    table_add(table, "Series", operator_number(call, view->series), NULL);
    table_add(table, "Saved", operator_time(call, "", view->changed), NULL);
    table_print(table);
}

static bool show(const struct call *call, const struct caller *caller, GError **error)
{
    struct feed_name name;
    const FeedView *view = read_name(call, &name, error) ? feeds_show(caller, name, error) : NULL;
    if (view && call->json)
        output_json(view);
    else if (view)
        print_feed(call, view);
    return view != NULL;
}

static bool conclude(const struct call *call, const Report *report, const char *outcome)
{
    if (!report || !operator_report(call, report))
        return false;
    if (report->stage == STAGE_FINISHED && !call->json)
        output_line("%s %s", call->arguments[0], outcome);
    return true;
}

static bool store(const struct call *call, const struct caller *caller, struct feed_name name,
                  const Feed *feed, GError **error)
{
    if (!conclude(call, feeds_save(caller, name, feed, error),
                  "is saved; series that have started keep their settings until `series apply`"))
        return false;
    const FeedView *view = feeds_show(caller, name, NULL);
    for (size_t i = 0; view && i < view->n_warnings; i++)
        output_remark("warning: %s", view->warnings[i]);
    return true;
}

static bool read_from_fields(Arena *arena, Schedule *schedule, GError **error)
{
    for (char **text = from_fields; text && *text; text++) {
        char *field = arena_strdup(arena, *text);
        const ProtobufCFieldDescriptor *part = protobuf_c_message_descriptor_get_field_by_name(
            &from_fields__descriptor, g_strstrip(strsep(&field, "=")));
        if (!part || !field)
            return fail(
                error, ERROR_USAGE,
                "--from-field takes PART=FIELD, for interval, every, unit, on, weekdays, at, "
                "timezone, end_date or rrule");
        if (!schedule->from_fields)
            schedule->from_fields = ARENA_NEW(arena, FromFields, FROM_FIELDS__INIT);
        G_STRUCT_MEMBER(char *, schedule->from_fields, part->offset) = field;
    }
    return true;
}

static bool change_feed(Arena *arena, Feed *feed, GError **error)
{
    if (threshold >= 0) {
        feed->threshold_case = FEED__THRESHOLD_FAILURE_THRESHOLD;
        feed->failure_threshold = threshold;
    }
    feed->name = title ?: feed->name;
    feed->label = label ?: feed->label;
    return read_from_fields(arena, feed->schedule, error) &&
           schedule_options_apply(arena, feed->schedule, error);
}

static bool set(const struct call *call, const struct caller *caller, GError **error)
{
    struct feed_name name;
    Feed *feed = read_name(call, &name, error) ? feeds_draft(caller, name, error) : NULL;
    return feed && change_feed(call->arena, feed, error) && store(call, caller, name, feed, error);
}

static bool save(const struct call *call, const struct caller *caller, GError **error)
{
    struct feed_name name;
    const char *text = read_name(call, &name, error)
                           ? operator_read(call->arena, call->arguments[1], error)
                           : NULL;
    const Feed *feed =
        text ? json_read(call->arena, &feed__descriptor, text, strlen(text), error) : NULL;
    return feed && store(call, caller, name, feed, error);
}

static bool toggle(const struct call *call, const struct caller *caller, GError **error)
{
    struct feed_name name;
    bool active = call->command->variant;
    return read_name(call, &name, error) &&
           conclude(call, feeds_switch(caller, name, active, error), active ? "is on" : "is off");
}

static bool delete_feed(const struct call *call, const struct caller *caller, GError **error)
{
    struct feed_name name;
    const char *question =
        arena_printf(call->arena, "Delete %s, and cancel its series?", call->arguments[0]);
    return read_name(call, &name, error) && (yes || output_confirm(question, error)) &&
           conclude(call, feeds_delete(caller, name, error), "is deleted");
}

static const GOptionEntry list_options[] = {
    OPTION_TEXT("site", &site, "NAME", "Only this site's feeds"),
    OPTION_TEXT("form", &form, "ID", "Only this form's"),
    {0},
};

static const GOptionEntry set_options[] = {
    OPTION_TEXT("name", &title, "TEXT", "What people call it"),
    OPTION_TEXT("label", &label, "TEMPLATE", "The label of its series"),
    OPTION_TEXTS("from-field", &from_fields, "PART=FIELD", "Take a part from the entry: at=8"),
    OPTION_NUMBER("failure-threshold", &threshold, "Stop after N failures in a row; 0 for never"),
    OPTION_WAIT,
    {0},
};

static const GOptionEntry wait_options[] = {OPTION_WAIT, {0}};
static const GOptionEntry delete_options[] = {
    OPTION_FLAG("yes", &yes, "Do not ask"), OPTION_WAIT, {0}};

#define ONE_FEED .arguments = "NAME", .min_arguments = 1, .max_arguments = 1, .run = operation_run

static const struct operation operations[] = {
    {{.name = "list",
      .summary = "List the feeds",
      .example = "rondo feed list --site acme",
      .options = list_options,
      .run = operation_run},
     list},
    {{.name = "show",
      ONE_FEED,
      .summary = "Show a feed's settings",
      .example = "rondo feed show acme/7/3"},
     show},
    {{.name = "set",
      ONE_FEED,
      .summary = "Create a feed, or change what is given",
      .example = "rondo feed set acme/7/3 --name Rent --every \"1 month\" --at 09:00 --tz "
                 "Europe/London",
      .options = schedule_options,
      .shared_options = set_options},
     set},
    {{.name = "save",
      .arguments = "NAME FILE",
      .min_arguments = 2,
      .max_arguments = 2,
      .summary = "Replace a feed with the JSON in a file, or with - on standard input",
      .example = "rondo feed save acme/7/3 feed.json",
      .options = wait_options,
      .run = operation_run},
     save},
    {{.name = "on",
      ONE_FEED,
      .summary = "Switch a feed on, and resume the series that it paused",
      .example = "rondo feed on acme/7/3",
      .options = wait_options,
      .variant = true},
     toggle},
    {{.name = "off",
      ONE_FEED,
      .summary = "Switch a feed off: its series pause, and none start",
      .example = "rondo feed off acme/7/3",
      .options = wait_options,
      .variant = false},
     toggle},
    {{.name = "delete",
      ONE_FEED,
      .summary = "Delete a feed, and cancel its series",
      .example = "rondo feed delete acme/7/3 --yes",
      .options = delete_options},
     delete_feed},
};

const struct command feed_command = {
    .name = "feed",
    .summary = "Look at feeds, and change them",
    .details = "A feed's NAME is site/form/feed.",
    .example = "rondo feed list --site acme\nrondo feed off acme/7/3",
    .subcommands =
        SUBCOMMANDS(&operations[0].command, &operations[1].command, &operations[2].command,
                    &operations[3].command, &operations[4].command, &operations[5].command,
                    &operations[6].command),
};
