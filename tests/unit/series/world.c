#include "tests/unit/series/world.h"

#include "proto/codec.h"
#include "proto/instant.h"
#include "scheduler/series/action.h"
#include "scheduler/series/form.h"
#include "scheduler/series/health.h"
#include "scheduler/series/start.h"

int64_t time_ms(const char *text)
{
    int64_t instant_ms = 0;
    assert_true(instant_parse(text, &instant_ms, NULL));
    return instant_ms;
}

const char *time_text(const World *w, int64_t instant_ms)
{
    char text[INSTANT_TEXT_SIZE];
    return instant_ms ? arena_strdup(w->arena, instant_format(instant_ms, text)) : "none";
}

int64_t target_ms(const Series *series)
{
    return series->target ? series->target->target_ms : 0;
}

World *world_at(const char *now)
{
    static const int64_t retry_waits_ms[] = {
        5 * MINUTE_MS, 30 * MINUTE_MS, 2 * HOUR_MS, 5 * HOUR_MS, 10 * HOUR_MS, 10 * HOUR_MS, 0};
    Arena *arena = arena_new();
    World *w = ARENA_NEW(arena, World, {.arena = arena, .now_ms = time_ms(now)});
    w->name = name_of(arena, "acme", "7", "3", "101");
    w->site = quoted_read(arena, &site__descriptor,
                          "{'timezone':'UTC','closed_lists':[{'name':'holidays'}]}");
    w->form = ARENA_NEW(arena, Form, FORM__INIT);
    w->circumstances = (struct circumstances){GRACE_MS,
                                              BACKOFF_MS,
                                              SETTLE_MS,
                                              retry_waits_ms,
                                              .publishing_ms = 11 * SECOND_MS,
                                              .has_newest_tz = true};
    w->request = SINK_NOTHING;
    w->attempts = g_ptr_array_new();
    w->changes = g_ptr_array_new();
    return w;
}

void world_free(World *w)
{
    g_ptr_array_unref(w->attempts);
    g_ptr_array_unref(w->changes);
    arena_free(w->arena);
}

World *series_with(const char *schedule, const char *feed)
{
    World *w = world_at("2027-06-07T09:00Z");
    save_feed(w, schedule, feed);
    assert_string_equal(submit(w, "'1':'Ada'"), "");
    return w;
}

static const char *and_more(const World *w, const char *members)
{
    return members[0] ? arena_join(w->arena, ",", members) : "";
}

World *daily_series(const char *schedule)
{
    g_autofree char *all = g_strconcat(DAILY_AT_11, schedule[0] ? "," : "", schedule, NULL);
    return series_with(all, "");
}

static struct series_context context_read(World *w)
{
    struct series_context context = {
        .arena = w->arena,
        .name = w->name,
        .series = w->series ? codec_copy(w->arena, w->series) : NULL,
        .site = w->site,
        .form = w->form,
        .parent = w->parent,
        .is_claimed = w->claim_ms != 0,
        .doubt_ms = w->doubt_ms,
        .now_ms = w->now_ms,
    };
    assert_true(context_open(&context, NULL));
    return context;
}

static void context_write(World *w, const struct series_context *context)
{
    if (!context->changed)
        return;
    w->series = codec_copy(w->arena, context->series);
    for (size_t i = 0; i < context->n_entries; i++) {
        const HistoryEntry *entry = context->entries[i];
        if (entry->entry_case == HISTORY_ENTRY__ENTRY_ATTEMPT)
            g_ptr_array_add(w->attempts, entry->attempt);
        else
            g_ptr_array_add(w->changes, entry->change);
    }
}

static struct times now(const World *w)
{
    return (struct times){w->now_ms, w->now_ms};
}

void fan_out(World *w)
{
    if (!w->series)
        return;
    struct series_context context = context_read(w);
    series_follow(&context);
    series_correct(&context);
    context_write(w, &context);
}

void save_feed(World *w, const char *schedule, const char *feed)
{
    const Feed *saved =
        quoted_read(w->arena, &feed__descriptor, "{'feed':'3','name':'Check','schedule':{%s}%s}",
                    schedule, and_more(w, feed));
    if (form_save_feed(w->arena, w->form, saved, now(w)))
        fan_out(w);
}

void switch_feed(World *w, bool active)
{
    if (form_switch_feed(form_feed(w->form, "3"), active, now(w)))
        fan_out(w);
}

void delete_feed(World *w)
{
    if (form_delete_feed(w->arena, form_feed(w->form, "3"), now(w)))
        fan_out(w);
}

void edit_entry(World *w, const char *values)
{
    int64_t submitted_ms = w->parent->submitted_ms;
    struct values before = VALUES_OF(w->parent);
    w->parent = quoted_read(w->arena, &parent__descriptor, "{'values':{%s}}", values);
    w->parent->submitted_ms = submitted_ms;
    w->parent->revision = (uint64_t)w->now_ms * 1000;
    struct series_context context = context_read(w);
    series_follow_edit(&context, before, NULL);
    context_write(w, &context);
}

void delete_entry(World *w)
{
    w->parent = ARENA_NEW(w->arena, Parent, PARENT__INIT);
    w->parent->deleted_ms = w->now_ms;
    fan_out(w);
}

void close_dates(World *w, const char *dates)
{
    w->site->closed_lists[0] =
        quoted_read(w->arena, &closed_list__descriptor, "{'name':'holidays','dates':[%s]}", dates);
    fan_out(w);
}

static const char *refusal_of(const World *w, GError *error)
{
    const char *refusal = arena_strdup(w->arena, error->message);
    g_error_free(error);
    return refusal;
}

static void keep_values(World *w, Field **values, size_t count, int64_t submitted_ms)
{
    if (w->parent)
        return;
    w->parent = ARENA_NEW(w->arena, Parent, PARENT__INIT);
    w->parent->values = values;
    w->parent->n_values = count;
    w->parent->submitted_ms = submitted_ms;
}

const char *submit_as_of(World *w, const char *values, int64_t submitted_ms, int64_t published_ms)
{
    Event *event = quoted_read(w->arena, &event__descriptor,
                               "{'id':'e%u','entry_submitted':{'entry':'101','values':{%s}}}",
                               ++w->events, values);
    event->time = submitted_ms;
    GError *error = NULL;
    struct series_context context = context_read(w);
    if (!series_submit(&context, form_feed(w->form, "3"), event, published_ms, GRACE_MS, &error))
        return refusal_of(w, error);
    context_write(w, &context);
    if (w->series)
        keep_values(w, event->entry_submitted->values, event->entry_submitted->n_values,
                    submitted_ms);
    return "";
}

const char *submit(World *w, const char *values)
{
    return submit_as_of(w, values, w->now_ms, w->now_ms);
}

const char *ask_by_event(World *w, const Event *event)
{
    GError *error = NULL;
    struct series_context context = context_read(w);
    if (context.series)
        series_follow(&context);
    if (context.changed) {
        context_write(w, &context);
        context = context_read(w);
    }
    context.is_read_again = event->time && event->time <= w->doubt_ms;
    bool is_done = series_act(&context, event, &error);
    context_write(w, &context);
    if (!is_done)
        return refusal_of(w, error);
    keep_values(w, event->action->values, event->action->n_values, w->now_ms);
    return "";
}

const char *ask(World *w, const char *kind, const char *action)
{
    const Event *event =
        quoted_read(w->arena, &event__descriptor, "{'id':'e%u','action':{'kind':'%s'%s}}",
                    ++w->events, kind, and_more(w, action));
    return ask_by_event(w, event);
}

void wait_until(World *w, const char *time)
{
    assert_true(time_ms(time) >= w->now_ms);
    w->now_ms = time_ms(time);
}

void outage(World *w, int64_t end_ms)
{
    if (end_ms - w->now_ms > GRACE_MS)
        w->circumstances.missed_before_ms = end_ms - GRACE_MS;
    w->now_ms = end_ms;
    crash(w);
}

int64_t next_claim_ms(const World *w)
{
    int64_t due_ms = w->claim_ms ? w->now_ms : series_due_ms(w->series);
    if (!due_ms || w->site->held_ms)
        return 0;
    return MAX(MAX(due_ms, w->now_ms), site_is_down(w->site) ? w->site->health->probe_ms : 0);
}

void claim(World *w)
{
    w->circumstances.lost_claim_ms = w->claim_ms;
    w->claim_ms = w->now_ms;
}

void crash(World *w)
{
    w->request = SINK_NOTHING;
}

static enum sink_request_kind commit(World *w)
{
    struct series_context context = context_read(w);
    machine_record(&w->machine, &context, w->site);
    context_write(w, &context);
    w->claim_ms = 0;
    return w->request = SINK_NOTHING;
}

static enum sink_request_kind step(World *w, const struct answer *heard)
{
    w->machine.context.now_ms = w->now_ms;
    w->request = machine_step(&w->machine, heard);
    while (w->request == SINK_READ_PARENT || w->request == SINK_NOTE) {
        struct answer parent = ANSWER_OF_CLASS(ANSWER_SUCCESS);
        parent.values = w->parent->values;
        parent.n_values = w->parent->n_values;
        w->request = machine_step(&w->machine, &parent);
    }
    w->sends += w->request == SINK_SEND;
    return w->request == SINK_NOTHING ? commit(w) : w->request;
}

enum sink_request_kind begin(World *w)
{
    w->machine = (struct machine){context_read(w), w->circumstances};
    w->machine.context.site = codec_copy(w->arena, w->site);
    w->machine.context.is_claimed = false;
    return step(w, NULL);
}

static struct answer answer_of(const World *w, enum reply reply)
{
    static const int statuses[] = {[REPLY_OK] = 200,  [REPLY_422] = 422, [REPLY_500] = 500,
                                   [REPLY_403] = 403, [REPLY_504] = 504, [REPLY_404] = 404};
    if (reply == REPLY_ABSENT)
        return ANSWER_OF_CLASS(ANSWER_ABSENT);
    if (reply == REPLY_TRASHED)
        return answer_new(w->arena, REASON_FORM_TRASHED, "");
    if (reply == REPLY_NO_CONNECTION || reply == REPLY_SPAM)
        return answer_new(w->arena, reply == REPLY_SPAM ? REASON_SPAM : REASON_NO_CONNECTION, "");
    return answer_of_status(w->arena, statuses[reply], "Ada is not a number");
}

enum sink_request_kind answer(World *w, enum reply reply)
{
    assert_int_not_equal(w->request, SINK_NOTHING);
    struct answer heard = answer_of(w, reply);
    heard.possibly_sent &= w->request == SINK_SEND;
    heard.retry_after_ms = w->retry_after_ms;
    heard.child_entry = reply == REPLY_OK ? "900" : "";
    if (reply == REPLY_SPAM)
        heard.class = ANSWER_UNFIT;
    return step(w, &heard);
}

enum sink_request_kind claim_next(World *w)
{
    assert_int_not_equal(next_claim_ms(w), 0);
    w->now_ms = next_claim_ms(w);
    claim(w);
    return begin(w);
}

void try_once(World *w, enum reply reply)
{
    assert_int_equal(claim_next(w), SINK_SEND);
    answer(w, reply);
}

const Attempt *attempt_with(World *w, enum reply reply)
{
    unsigned before = w->attempts->len;
    for (int claims = 0; w->attempts->len == before; claims++) {
        assert_in_range(claims, 0, ATTEMPT_MAX_TRIES);
        if (claim_next(w) != SINK_NOTHING)
            answer(w, reply);
    }
    return last_attempt(w);
}

const Attempt *last_attempt(const World *w)
{
    assert_int_not_equal(w->attempts->len, 0);
    return w->attempts->pdata[w->attempts->len - 1];
}

const Change *last_change(const World *w)
{
    assert_int_not_equal(w->changes->len, 0);
    return w->changes->pdata[w->changes->len - 1];
}

bool record_holds(const World *w, const char *text)
{
    ProtobufCBinaryData bytes = codec_encode(w->arena, w->series);
    return memmem(bytes.data, bytes.len, text, strlen(text)) != NULL;
}
