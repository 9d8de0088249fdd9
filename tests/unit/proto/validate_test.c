#include "tests/unit/proto/check.h"

static Event *event_with(const char *members)
{
    Event *event = read_quoted(&event__descriptor, quoted("{'id':1,'site':'a',%s}", members), NULL);
    assert_non_null(event);
    return event;
}

/* `cause` is NULL for a valid event. */
static void assert_cause(const Event *event, const char *cause)
{
    GError *error = NULL;
    bool valid = validate_event(event, &error);
    if (cause)
        assert_refusal(&error, ERROR_INVALID, cause);
    else
        assert_string_equal(error ? error->message : "", "");
    assert_int_equal(valid, !cause);
}

static void an_id_is_1_to_128_printable_bytes_without_a_slash(G_GNUC_UNUSED void **state)
{
    assert_true(validate_id("site", quoted("%126sé", "x"), NULL));
    const char *bad[] = {"", quoted("%127sé", "x"), "a/b", "a\n", "\x7f", "\xc2\x85", "\xff"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(validate_id("site", bad[i], NULL));
}

static void each_body_needs_its_ids(G_GNUC_UNUSED void **state)
{
    const char *cases[][2] = {
        {"'form':7", "no body"},
        {"'form_deleted':{}", "form is missing"},
        {"'form':7,'form_deleted':{}", NULL},
        {"'purge':{}", NULL},
        {"'form':7,'purge':{}", "whole site"},
        {"'form':7,'feed_saved':{'feed':3}", "feed_saved.schedule is missing"},
        {"'form':7,'feed_saved':{'schedule':{}}", "feed_saved.feed is missing"},
        {"'form':7,'feed_switched':{'active':true}", "feed_switched.feed is missing"},
        {"'form':7,'feed_deleted':{}", "feed_deleted.feed is missing"},
        {"'form':7,'entry_submitted':{}", "entry_submitted.entry is missing"},
        {"'form':7,'entry_deleted':{'entry':'1/2'}", "slash"},
        {"'form':7,'entry_updated':{'entry':1,'values':{'':1}}", "has no name"},
        {"'form':7,'entry_updated':{'entry':1,'values':{'4':1,'5':1,'4':2}}", "given twice"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_cause(event_with(cases[i][0]), cases[i][1]);
}

static void an_action_takes_only_what_fits_its_kind(G_GNUC_UNUSED void **state)
{
    const char *cases[][2] = {
        {"'entries':[1]", "kind is missing"},
        {"'kind':'cancel'", "either entries or a filter"},
        {"'kind':'cancel','entries':[]", "either entries or a filter"},
        {"'kind':'cancel','entries':[1],'filter':{}", "not both"},
        {"'kind':'cancel','filter':{}", NULL},
        {"'kind':'cancel','entries':['']", "action.entries is missing"},
        {"'kind':'start','filter':{}", "not a filter"},
        {"'kind':'start','entries':[1],'values':{'1':2},'when':'2027-01-31','successes':2", NULL},
        {"'kind':'start','entries':[1,2],'values':{'1':2}", "exactly one entry"},
        {"'kind':'move','entries':[1]", "when is missing"},
        {"'kind':'move','entries':[1],'when':'3/4/2027'", "action.when: the date is ambiguous"},
        {"'kind':'pause','entries':[1],'when':'2027-01-31 09:00'", NULL},
        {"'kind':'cancel','entries':[1],'when':'2027-01-31'", "when does not go with cancel"},
        {"'kind':'retry','filter':{},'occurrence':'o'", "exactly one entry"},
        {"'kind':'run','entries':[1],'reanchor':true", NULL},
        {"'kind':'skip','entries':[1],'reanchor':true", "reanchor does not go with skip"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_cause(event_with(quoted("'form':7,'action':{'feed':3,%s}", cases[i][0])),
                     cases[i][1]);
    assert_cause(event_with("'action':{'kind':'run','feed':3,'entries':[1]}"), "form is missing");
    assert_cause(event_with("'action':{'kind':'pause','filter':{}}"), NULL);
}

static void long_names_and_lists_are_too_large(G_GNUC_UNUSED void **state)
{
    GError *error = NULL;
    Event *event = event_with("'form':7,'action':{'kind':'run','feed':3}");
    while (event->action->n_entries < ACTION_MAX_ENTRIES)
        ARENA_APPEND(scratch(), event->action, entries, "1");
    assert_cause(event, NULL);
    ARENA_APPEND(scratch(), event->action, entries, "1");
    assert_false(validate_event(event, &error));
    assert_refusal(&error, ERROR_TOO_LARGE, "there are 1001");

    event = entry_with(1, 0);
    event->entry_submitted->values[0]->name = quoted("%1025s", "");
    assert_false(validate_event(event, &error));
    assert_refusal(&error, ERROR_TOO_LARGE, "longer than 1024 bytes");
}

static void a_time_is_unset_or_in_milliseconds_and_in_range(G_GNUC_UNUSED void **state)
{
    Event *event = event_with("'purge':{}");
    assert_cause(event, NULL);
    event->time = 1801353600;
    assert_cause(event, "time: it looks like seconds");
    event->time *= 1000;
    assert_cause(event, NULL);
    event->time *= 1000;
    assert_cause(event, "1970 to 2399");
    event->time = -1;
    assert_cause(event, "1970 to 2399");
}

static void a_newer_producer_may_add_facts_but_not_instructions(G_GNUC_UNUSED void **state)
{
    ProtobufCMessageUnknownField unknown = {.tag = 99};
    Event *events[] = {entry_with(1, 1), event_with("'form':7"),
                       event_with("'action':{'kind':'cancel','filter':{}}")};
    ProtobufCMessage *extended[] = {&events[0]->base, &events[0]->entry_submitted->base,
                                    &events[1]->base, &events[2]->action->filter->base};
    for (size_t i = 0; i < G_N_ELEMENTS(extended); i++)
        *extended[i] = (ProtobufCMessage){extended[i]->descriptor, 1, &unknown};
    assert_cause(events[0], NULL);
    assert_cause(events[1], "no body that this release knows, only field number 99");
    assert_cause(events[2], "action.filter: this release does not know field number 99");
    events[2]->action->kind = 42;
    assert_cause(events[2], "action.kind: this release does not know the value 42");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_id_is_1_to_128_printable_bytes_without_a_slash),
        cmocka_unit_test(each_body_needs_its_ids),
        cmocka_unit_test(an_action_takes_only_what_fits_its_kind),
        cmocka_unit_test(long_names_and_lists_are_too_large),
        cmocka_unit_test(a_time_is_unset_or_in_milliseconds_and_in_range),
        cmocka_unit_test(a_newer_producer_may_add_facts_but_not_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
