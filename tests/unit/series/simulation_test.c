/* Thousands of random histories, each checked after every step against what must always hold.
 *
 * A failure prints its seed. SEED=N replays that history alone, and prints each step. */
#include "proto/instant.h"
#include "scheduler/series/form.h"
#include "scheduler/series/health.h"
#include "tests/unit/series/world.h"

enum { HISTORIES = 4000, STEPS = 100, QUIET_HISTORIES = 1000, QUIET_SLOTS = 20 };

/* What an observer has seen of one series, kept apart from the series' own record. */
struct simulation {
    World *w;
    GRand *random;
    bool verbose;
    const char *zone;

    bool is_unread;       /* claimed, but not yet read by its worker */
    enum reply reply;     /* to the request that is out */
    GHashTable *slots;    /* a slot -> the occurrence that has it */
    GHashTable *outcomes; /* an occurrence -> its last attempt */
    GHashTable *attempts; /* their ids */
    GHashTable *in_doubt; /* occurrences that a destination without repeats may have */
    unsigned successes, applies;
    GHashTable *elapsed; /* targets of hours or minutes, which may outlast an apply */
    int64_t outage_end_ms;
    const char *outage_run, *outage_pending;
};

#define PICK(s, ...) pick(s, (const char *const[]){__VA_ARGS__, NULL})

static int below(struct simulation *s, int end)
{
    return g_rand_int_range(s->random, 0, end);
}

static const char *pick(struct simulation *s, const char *const *choices)
{
    return choices[below(s, (int)g_strv_length((char **)choices))];
}

static void say(const struct simulation *s, const char *what, const char *detail)
{
    const World *w = s->w;
    if (s->verbose)
        print_message("%s  target %s  %s %s\n", time_text(w, w->now_ms),
                      time_text(w, w->series ? target_ms(w->series) : 0), what, detail);
}

/* From a second to 100 days, evenly over the magnitudes. */
static int64_t some_while_ms(struct simulation *s)
{
    int end_s = 2 << below(s, 23);
    return (int64_t)(1 + below(s, end_s)) * SECOND_MS;
}

static const char *date_of(const struct simulation *s, int64_t instant_ms)
{
    return arena_strndup(s->w->arena, time_text(s->w, instant_ms), strlen("2027-06-07"));
}

static void add(GString *members, const char *member)
{
    if (member[0])
        g_string_append_printf(members, ",%s", member);
}

static void save_random_feed(struct simulation *s)
{
    World *w = s->w;
    const char *unit = PICK(s, "minute", "hour", "day", "day", "week", "month", "month", "year");
    bool has_months = strcmp(unit, "month") == 0 || strcmp(unit, "year") == 0;
    int every = (1 + below(s, 3)) * (strcmp(unit, "minute") == 0 ? 30 : 1);
    g_autoptr(GString) schedule = g_string_new(NULL);
    const char *rule = PICK(s, "'cron':'30 2 * * mon,thu'", "'cron':'0 11 1,L * *'",
                            "'rrule':'FREQ=DAILY;INTERVAL=2'",
                            "'rrule':'FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1,-1'",
                            "'rrule':'FREQ=WEEKLY;BYDAY=SA;COUNT=9'");
    bool is_rule = !below(s, 4);
    g_string_printf(schedule, "'timezone':'%s'", s->zone);
    add(schedule, is_rule ? rule : arena_printf(w->arena, "'every':%d,'unit':'%s'", every, unit));
    if (!is_rule || !strstr(rule, "cron"))
        add(schedule,
            PICK(s, "", "", "'at':'00:00'", "'at':'02:30'", "'at':'11:00'", "'at':'23:30'"));
    add(schedule, PICK(s, "", "", "", "'first':'next'", "'starts_after':'3 days'", "'spread':'2h'",
                       "'from_fields':{'end_date':'7'}"));
    add(schedule,
        PICK(s, "", "", "'weekdays':['mon','tue','wed','thu','fri']", "'weekdays':['sun']"));
    add(schedule,
        PICK(s, "", "'except':['holidays']", "'except':['holidays','2027-12-24..2028-01-02']"));
    add(schedule, PICK(s, "", "'roll':'back'", "'roll':'modified'"));
    add(schedule, PICK(s, "", "'missed':'skip'"));
    add(schedule, PICK(s, "", "", "", "'anchor_field':'5'"));
    add(schedule, PICK(s, "", "", "", "'max_successes':3", "'max_successes_field':'9'"));
    if (!is_rule && strcmp(unit, "week") == 0)
        add(schedule, PICK(s, "", "'on':'wed'", "'on':'mon,thu'"));
    if (!is_rule && has_months)
        add(schedule, PICK(s, "", "'on':'31'", "'on':'last day'", "'on':'1st fri'",
                           "'on':'last sun'", "'on':'1,15'", "'on':'-3'"));
    if (!below(s, 5))
        g_string_append_printf(schedule, ",'end_date':'%s'",
                               date_of(s, w->now_ms + (int64_t)below(s, 900) * DAY_MS));
    say(s, "feed", schedule->str);
    save_feed(w, schedule->str,
              PICK(s, "", "'failure_threshold':0", "'failure_threshold':1",
                   "'run_condition':{'rules':[{'field':'1','operator':'is','value':'ada'}]}"));
}

static const char *random_values(struct simulation *s, const char *name)
{
    const char *date = date_of(s, s->w->now_ms + (int64_t)(below(s, 90) - 60) * DAY_MS);
    return arena_printf(s->w->arena, "'1':'%s','5':'%s','7':'%s','9':%d", name, date,
                        date_of(s, s->w->now_ms + (int64_t)below(s, 900) * DAY_MS),
                        1 + below(s, 12));
}

static void close_random_dates(struct simulation *s)
{
    World *w = s->w;
    int64_t near_ms = w->series && w->series->target ? target_ms(w->series) : w->now_ms;
    int64_t first_ms = near_ms + (int64_t)(below(s, 7) - 4) * DAY_MS;
    const char *last = date_of(s, first_ms + (int64_t)below(s, 6) * DAY_MS);
    const char *dates = arena_printf(w->arena, "'%s..%s'", date_of(s, first_ms), last);
    say(s, "closed", dates);
    close_dates(w, dates);
}

static struct simulation simulation_begin(unsigned seed, bool verbose)
{
    struct simulation s = {world_at("2027-01-01T00:00Z"), g_rand_new_with_seed(seed), verbose};
    s.slots = g_hash_table_new(g_str_hash, g_str_equal);
    s.outcomes = g_hash_table_new(g_str_hash, g_str_equal);
    s.attempts = g_hash_table_new(g_str_hash, g_str_equal);
    s.elapsed = g_hash_table_new(g_str_hash, g_str_equal);
    s.in_doubt = g_hash_table_new(g_str_hash, g_str_equal);
    s.zone = PICK(&s, "UTC", "America/New_York", "Australia/Lord_Howe", "America/Santiago",
                  "Europe/Berlin", "Pacific/Honolulu", "+05:30");
    s.w->now_ms += (int64_t)below(&s, 365 * 24 * 60) * MINUTE_MS;
    s.w->circumstances.can_look_up = below(&s, 2);
    save_random_feed(&s);
    close_random_dates(&s);
    assert_true(!submit(s.w, random_values(&s, "Ada"))[0]);
    return s;
}

static void simulation_end(struct simulation *s)
{
    g_hash_table_unref(s->slots);
    g_hash_table_unref(s->outcomes);
    g_hash_table_unref(s->attempts);
    g_hash_table_unref(s->in_doubt);
    g_hash_table_unref(s->elapsed);
    g_rand_free(s->random);
    world_free(s->w);
}

static bool counts_days(const Series *series)
{
    Unit unit = series->feed->schedule->unit;
    return unit != UNIT_HOUR && unit != UNIT_MINUTE;
}

static int64_t local_day(const struct simulation *s, int64_t instant_ms)
{
    return zone_clock_s(zone_find(s->zone, NULL), instant_ms) / DAY_S;
}

/* Fails if the slot is used twice. */
static void take(struct simulation *s, const char *id, char *slot)
{
    const char *owner = g_hash_table_lookup(s->slots, slot);
    assert_true(!owner || strcmp(owner, id) == 0);
    g_hash_table_insert(s->slots, slot, (char *)id);
}

/* Under one anchor, no two occurrences share an instant, a date, or the date they were moved from.
 */
static void take_slot(struct simulation *s, const Occurrence *occurrence)
{
    Arena *arena = s->w->arena;
    const Slot *slot = occurrence->slot;
    const char *anchor = arena_printf(arena, "%" G_GUINT64_FORMAT, occurrence->origin);
    const char *instant = time_text(s->w, slot->target_ms);
    /* A run that was moved once still stands for its slot's date. */
    int day = (int)(slot->moved_once ? slot->clock_s / DAY_S : local_day(s, slot->target_ms));
    if (occurrence->attempts)
        return;
    take(s, occurrence->id, arena_join(arena, anchor, " at ", instant));
    if (!counts_days(s->w->series) || g_hash_table_contains(s->elapsed, instant))
        return;
    /* Under a rule, `move` may put a run on a date that has a slot of its own. */
    if (slot->moved_once &&
        zone_clock_s(zone_find(s->zone, NULL), slot->target_ms) == slot->clock_s)
        return;
    take(s, occurrence->id, arena_printf(arena, "%s on %d", anchor, day));
    take(s, occurrence->id,
         arena_printf(arena, "%s.%u for %d", anchor, s->applies, day - slot->moved_days));
}

static void check_send(struct simulation *s)
{
    const World *w = s->w;
    const Series *series = w->machine.context.series;
    const Occurrence *occurrence = w->machine.occurrence;
    const Attempt *earlier = g_hash_table_lookup(s->outcomes, occurrence->id);
    unsigned limit = series->feed->schedule->max_successes;
    bool by_hand = occurrence->trigger == TRIGGER_RUN || occurrence->trigger == TRIGGER_RETRY;

    assert_true(!earlier || (occurrence->attempts && earlier->outcome != OUTCOME_SUCCESS));
    assert_true(!limit || s->successes < limit);
    assert_true(by_hand ? series->status != STATUS_CANCELED
                        : series->status == STATUS_ACTIVE ||
                              (occurrence->attempts && series->status == STATUS_COMPLETED));
    assert_true(occurrence->trigger == TRIGGER_RETRY ||
                !g_hash_table_contains(s->in_doubt, occurrence->id) /* a blind resend */);
    if (s->reply != REPLY_403 && s->reply != REPLY_NO_CONNECTION)
        take_slot(s, occurrence);
    if (occurrence->trigger != TRIGGER_SCHEDULE)
        return;
    assert_true(occurrence->slot->target_ms <= w->now_ms);
    if (occurrence->slot->target_ms > s->outage_end_ms ||
        !g_strcmp0(occurrence->id, s->outage_pending))
        return;
    /* One run for an outage, beside an attempt that it interrupted. */
    assert_true(!s->outage_run || strcmp(s->outage_run, occurrence->id) == 0);
    s->outage_run = occurrence->id;
}

static void check_attempt(struct simulation *s, const Attempt *attempt, const Series *before)
{
    const Series *after = s->w->series;
    const Attempt *earlier = g_hash_table_lookup(s->outcomes, attempt->occurrence);
    assert_true(!earlier || earlier->outcome != OUTCOME_SUCCESS);
    assert_true(g_hash_table_add(s->attempts, attempt->id));
    g_hash_table_insert(s->outcomes, attempt->occurrence, (Attempt *)attempt);
    s->successes += attempt->outcome == OUTCOME_SUCCESS;

    if (attempt->trigger == TRIGGER_DISMISS)
        return;
    if (attempt->trigger == TRIGGER_SKIP) {
        /* During the target's attempt it takes a later slot, of which only the instant is known. */
        Slot later = {.target_ms = attempt->target_ms, .moved_days = INT32_MAX / 2};
        Slot *slot = target_ms(before) == attempt->target_ms ? before->target : &later;
        take_slot(s,
                  &(Occurrence){.id = attempt->occurrence, .origin = after->origin, .slot = slot});
    } else if (attempt->target_ms == target_ms(before) &&
               s->w->machine.occurrence->origin == before->origin) {
        /* No lateness carries over. */
        assert_true(!after->target || target_ms(after) > MAX(s->w->now_ms, attempt->target_ms));
    } else if (after->cause != CAUSE_LIMIT_REACHED && before->cause != CAUSE_LIMIT_IN_DOUBT) {
        /* An action has replaced the target, or the attempt was a repeat: neither is undone. */
        assert_true(after->status == before->status && target_ms(after) == target_ms(before));
    }
}

static void check_series(struct simulation *s, const Series *before)
{
    const Series *series = s->w->series;
    unsigned limit = series->feed->schedule->max_successes;
    assert_true((series->target != NULL) == (series->status == STATUS_ACTIVE));
    assert_true(series->status != STATUS_ACTIVE || series_due_ms(series));
    assert_true(series->successes == s->successes);
    assert_true(!limit || series->successes < limit || series_has_ended(series));
    assert_true(!limit || series->successes <= limit || s->applies);
    assert_true(!before || !series_has_ended(before) || series->status == before->status ||
                series_may_still_send(before) /* the last run's retry can be called off */);
    assert_true(last_change(s->w)->status == series->status /* a change without a record */);
}

static enum reply random_reply(struct simulation *s)
{
    if (s->w->request == SINK_FIND_CHILD && below(s, 2))
        return below(s, 10) ? REPLY_ABSENT : REPLY_SPAM;
    return below(s, 2) ? REPLY_OK : (enum reply)below(s, REPLY_NO_CONNECTION + 1);
}

static void hear_reply(struct simulation *s)
{
    World *w = s->w;
    const char *id = w->machine.occurrence->id;
    bool is_unclear = s->reply == REPLY_500 || s->reply == REPLY_504;
    if (w->request == SINK_SEND && is_unclear && w->circumstances.can_look_up)
        g_hash_table_add(s->in_doubt, (char *)id);
    else if (w->request == SINK_SEND || s->reply == REPLY_ABSENT || s->reply == REPLY_SPAM)
        g_hash_table_remove(s->in_doubt, id);
    w->now_ms += below(s, 3 * SECOND_MS);
    answer(w, s->reply);
}

/* The worker's next step. Anything may happen between two of them. */
static void work(struct simulation *s)
{
    World *w = s->w;
    if (w->request != SINK_NOTHING) {
        say(s, "reply", arena_printf(w->arena, "%d", s->reply));
        hear_reply(s);
    } else if (s->is_unread) {
        say(s, "begin", "");
        s->is_unread = false;
        begin(w);
    } else if (next_claim_ms(w)) {
        w->now_ms = next_claim_ms(w);
        say(s, "claim", "");
        s->is_unread = true;
        claim(w);
    }
    s->reply = random_reply(s);
    if (w->request == SINK_SEND)
        check_send(s);
}

static void lose_worker(struct simulation *s, int64_t down_ms)
{
    World *w = s->w;
    say(s, "crash until", time_text(w, w->now_ms + down_ms));
    if (w->request == SINK_SEND && w->circumstances.can_look_up)
        g_hash_table_add(s->in_doubt, w->machine.occurrence->id);
    s->is_unread = false;
    outage(w, w->now_ms + down_ms);
    s->outage_end_ms = w->now_ms;
    s->outage_run = NULL;
    s->outage_pending = w->series->pending ? w->series->pending->id : NULL;
}

/* Returns whether it started the series afresh. */
static bool ask_at_random(struct simulation *s)
{
    World *w = s->w;
    const char *kind =
        PICK(s, "run", "run", "retry", "retry", "move", "pause", "resume", "resume", "apply",
             "apply", "skip", "start", "start", "cancel", "dismiss", "reschedule", "move", "skip");
    const char *action = "";
    if (strcmp(kind, "move") == 0 || (strcmp(kind, "pause") == 0 && below(s, 2)))
        action = arena_printf(w->arena, "'when':'%s'%s", time_text(w, w->now_ms + some_while_ms(s)),
                              PICK(s, "", ",'once':true"));
    else if (strcmp(kind, "skip") == 0 && w->series->target && below(s, 2))
        action = arena_printf(w->arena, "'when':'%s'",
                              date_of(s, target_ms(w->series) + (int64_t)below(s, 8) * DAY_MS));
    else if (strcmp(kind, "reschedule") == 0)
        action = PICK(s, "'schedule':{'at':'07:00'}", "'schedule':{'on':'20'}",
                      "'schedule':{'every':1,'unit':'week'}");
    else if (strcmp(kind, "retry") == 0)
        action = PICK(s, "", "'unsent':true");
    else if (strcmp(kind, "dismiss") == 0)
        action = PICK(s, "", "'child':'977'");
    else if (strcmp(kind, "run") == 0)
        action = PICK(s, "", "", "'reanchor':true");
    else if (strcmp(kind, "apply") == 0 && form_feed(w->form, "3"))
        save_random_feed(s);
    if (!counts_days(w->series) && w->series->target)
        g_hash_table_add(s->elapsed, (char *)time_text(w, target_ms(w->series)));
    say(s, kind, action);
    if (ask(w, kind, action)[0])
        return false;
    s->applies += strcmp(kind, "apply") == 0 || strcmp(kind, "reschedule") == 0;
    if (strstr(action, "reanchor") && w->series->target && counts_days(w->series))
        assert_true(local_day(s, target_ms(w->series)) > local_day(s, w->now_ms));
    return strcmp(kind, "start") == 0;
}

static void change_platform(struct simulation *s)
{
    World *w = s->w;
    const SavedFeed *feed = form_feed(w->form, "3");
    int roll = below(s, 100);
    say(s, "platform", arena_printf(w->arena, "%d", roll));
    if (!feed)
        save_random_feed(s);
    else if (!feed->active || roll < 25)
        switch_feed(w, !feed->active);
    else if (w->site->held_ms)
        site_release(w->site, w->now_ms, GRACE_MS);
    else if (roll < 35)
        site_hold(w->site, w->now_ms);
    else if (roll < 40)
        delete_feed(w);
    else if (roll < 42)
        delete_entry(w);
    else if (roll < 60)
        submit(w, random_values(s, "Ada"));
    else if (!w->parent->deleted_ms)
        edit_entry(w, random_values(s, PICK(s, "Ada", "Ada", "Bob")));
}

static void idle(struct simulation *s)
{
    World *w = s->w;
    int64_t until_ms = w->now_ms + some_while_ms(s);
    if (!w->claim_ms)
        w->now_ms = next_claim_ms(w) ? MIN(until_ms, next_claim_ms(w)) : until_ms;
    say(s, "sweep", "");
    fan_out(w);
}

static void step(struct simulation *s)
{
    World *w = s->w;
    const Series *before = w->series;
    unsigned recorded = w->attempts->len;
    int roll = below(s, 100);
    if (roll < 55 && (w->claim_ms || next_claim_ms(w))) {
        work(s);
    } else if (roll < 78) {
        if (ask_at_random(s)) {
            s->successes = 0;
            before = NULL;
        }
    } else if (roll < 84) {
        change_platform(s);
    } else if (roll < 89) {
        close_random_dates(s);
    } else if (roll < 94) {
        lose_worker(s, some_while_ms(s));
    } else {
        idle(s);
    }
    /* A fresh start dismisses each of the old unsent runs. */
    assert_true(w->attempts->len <= recorded + 1 || !before);
    if (before && w->attempts->len > recorded)
        check_attempt(s, last_attempt(w), before);
    check_series(s, before);
}

static void eventful_history(struct simulation *s)
{
    for (int i = 0; i < STEPS; i++)
        step(s);
}

/* Whatever leaves a schedule as it is. */
static void stir(struct simulation *s)
{
    World *w = s->w;
    int roll = below(s, 8);
    w->now_ms +=
        (int64_t)((double)(target_ms(w->series) - w->now_ms - 1) * g_rand_double(s->random));
    say(s, "stir", arena_printf(w->arena, "%d", roll));
    if (roll == 0) {
        act(w, "pause", "");
        act(w, "resume", "");
    } else if (roll == 1) {
        switch_feed(w, false);
        switch_feed(w, true);
    } else if (roll == 2) {
        act(w, "apply", "");
    } else if (roll == 3) {
        fan_out(w);
    } else if (roll == 4) {
        claim_next(w);
        crash(w);
    } else if (roll == 5) {
        try_once(w, (enum reply)(REPLY_500 + below(s, 4)));
    }
}

/* The slots are those that the calendar lists for the first anchor, without any record. */
static void quiet_history(struct simulation *s)
{
    World *w = s->w;
    const Schedule *schedule = w->series->feed->schedule;
    const struct calendar *calendar = calendar_new(w->arena, schedule, w->site, NULL);
    struct anchor anchor = series_anchor(w->series);
    Slot slot = {.target_ms = w->now_ms};
    unsigned count = schedule->max_successes ? schedule->max_successes : QUIET_SLOTS;

    w->circumstances.can_look_up = false;
    while (count-- && calendar_next(calendar, anchor, slot.target_ms, NULL, &slot)) {
        assert_true(target_ms(w->series) == slot.target_ms);
        stir(s);
        assert_true(attempt_with(w, REPLY_OK)->target_ms == slot.target_ms);
        assert_true(last_attempt(w)->outcome == OUTCOME_SUCCESS);
    }
    assert_true(series_has_ended(w->series) || w->series->successes == QUIET_SLOTS);
}

static void simulate(void **state, void (*history)(struct simulation *), unsigned count)
{
    const char *replay = g_getenv("SEED");
    unsigned first = replay ? (unsigned)g_ascii_strtoull(replay, NULL, 10) : 1;
    for (unsigned seed = first; seed < first + (replay ? 1 : count); seed++) {
        *state = GUINT_TO_POINTER(seed);
        struct simulation s = simulation_begin(seed, replay != NULL);
        history(&s);
        simulation_end(&s);
    }
    *state = NULL;
}

static int name_failed_seed(void **state)
{
    if (*state)
        print_error("replay this history with SEED=%u\n", GPOINTER_TO_UINT(*state));
    return 0;
}

static void no_history_breaks_a_promise(void **state)
{
    simulate(state, eventful_history, HISTORIES);
}

static void a_quiet_series_misses_no_slot(void **state)
{
    simulate(state, quiet_history, QUIET_HISTORIES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(no_history_breaks_a_promise, name_failed_seed),
        cmocka_unit_test_teardown(a_quiet_series_misses_no_slot, name_failed_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
