/* What is put comes back the same, however it is stored. */
#include "tests/unit/scheduler/shard_fixture.h"

#include "proto/codec.h"
#include "proto/json.h"
#include "scheduler/store/history.h"

enum { DAY_MS = 24 * 60 * 60 * 1000 };

static void *parse(struct fixture *f, const ProtobufCMessageDescriptor *type, const char *quoted)
{
    const char *text = g_strdelimit(arena_strdup(f->arena, quoted), "'", '"');
    void *message = json_read(f->arena, type, text, strlen(text), NULL);
    assert_non_null(message);
    return message;
}

static void assert_same(struct fixture *f, const void *left, const void *right)
{
    ProtobufCBinaryData a = codec_encode(f->arena, left), b = codec_encode(f->arena, right);
    assert_int_equal(a.len, b.len);
    assert_memory_equal(a.data, b.data, a.len);
}

static void put(struct fixture *f, const char *path, void *message)
{
    g_autoptr(Txn) txn = begin(f);
    txn_put(txn, txn_row_at(txn, path), message);
    commit(txn);
}

static void *get(struct fixture *f, const char *path)
{
    g_autoptr(Txn) txn = begin(f);
    return txn_take(txn, txn_row_at(txn, path), f->arena);
}

static int64_t shared_records(struct fixture *f)
{
    int64_t count = command(f, "HLEN", "shared", NULL)->integer;
    assert_int_equal(command(f, "HLEN", "sharers", NULL)->integer, count);
    return count;
}

static Series *series_of(struct fixture *f, const char *name, const char *end_date)
{
    return parse(f, &series__descriptor,
                 arena_printf(f->arena,
                              "{'feed':{'name':'%s','schedule':{'every':1,'end_date':'%s',"
                              "'from_fields':{'end_date':'5'}}},'feed_schedule':{'every':1}}",
                              name, end_date));
}

static void a_feed_is_stored_once_and_goes_with_its_last_series(void **state)
{
    struct fixture *f = *state;
    Series *second = series_of(f, "Rent", "2031-01-01");
    put(f, "series/acme/7/3/1", series_of(f, "Rent", "2030-01-01"));
    put(f, "series/acme/7/3/2", second);
    assert_int_equal(shared_records(f), 1);
    Series *read = get(f, "series/acme/7/3/2");
    second->shared = read->shared;
    assert_same(f, read, second);

    put(f, "series/acme/7/3/1", series_of(f, "Lease", ""));
    assert_int_equal(shared_records(f), 2);
    put(f, "series/acme/7/3/2", NULL);
    assert_int_equal(shared_records(f), 1);
    put(f, "series/acme/7/3/1", NULL);
    assert_int_equal(shared_records(f), 0);

    /* That the thread still knows the feed does not mean that it is still stored. */
    put(f, "series/acme/7/3/2", second);
    assert_int_equal(shared_records(f), 1);
}

static void a_lost_count_drops_no_feed(void **state)
{
    struct fixture *f = *state;
    put(f, "series/acme/7/3/1", series_of(f, "Rent", ""));
    put(f, "series/acme/7/3/2", series_of(f, "Rent", ""));
    command(f, "DEL", "sharers", NULL);
    put(f, "series/acme/7/3/3", series_of(f, "Rent", ""));
    put(f, "series/acme/7/3/3", NULL);
    assert_int_equal(command(f, "HLEN", "shared", NULL)->integer, 1);
}

static void a_rebuild_lists_a_reminder_before_it_has_the_feed(void **state)
{
    struct fixture *f = *state;
    put(f, "series/acme/7/3/1",
        parse(f, &series__descriptor,
              "{'status':'active','target':{'target_ms':1800000000000},"
              "'feed':{'schedule':{'remind':'3 days'}}}"));
    const redisReply *stored = command(f, "HGET", "series/acme/7/3", "1", NULL);
    size_t size = stored->len;
    const void *bytes = arena_memdup(f->arena, stored->str, size);
    g_autoptr(Txn) txn = begin(f);
    txn_restore(txn, txn_row_at(txn, "series/acme/7/3/2"), bytes, size);
    commit(txn);
    assert_string_equal(members(f, "remind"), "acme/7/3/1 acme/7/3/2");
}

static void snapshots_share_their_values(void **state)
{
    struct fixture *f = *state;
    Parent *values = parse(f, &parent__descriptor, "{'values':{'1':'Ada','2':['a']}}");
    put(f, "snapshot/acme/7/3/1", values);
    put(f, "snapshot/acme/7/4/1", values);
    assert_int_equal(shared_records(f), 1);
    put(f, "snapshot/acme/7/3/1", NULL);
    assert_same(f, get(f, "snapshot/acme/7/4/1"), values);

    /* Without its values it must not pass for an entry that has none. */
    command(f, "DEL", "shared", NULL);
    g_autoptr(Txn) txn = begin(f);
    assert_true(txn_is_damaged(txn, txn_row_at(txn, "snapshot/acme/7/4/1")));
}

static void values_and_marks_come_back_the_same(void **state)
{
    struct fixture *f = *state;
    static const char *const parents[] = {
        "{}",
        "{'values':{'a':[],'1':'Ada','2':'','3':['x',''],'4':'é','z':['last']}}",
        "{'values':{'2':'','3':'b','3.1':'c','4':'','05':'d','6':[],'7':'e'}}",
        "{'values':{'4294967295':'','0':''}}",
        "{'document':{'a':1},'submitted_ms':5}",
        "{'child':{'started_ms':1700000000000,'duration_ms':20,'parent':'101','seen':true}}",
        "{'child':{}}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        Parent *parent = parse(f, &parent__descriptor, parents[i]);
        put(f, "parent/acme/7/1", parent);
        assert_same(f, get(f, "parent/acme/7/1"), parent);
    }
}

/* A daily success, as the series leaves it. */
static HistoryEntry *next_success(struct fixture *f, Series *series)
{
    Attempt *attempt =
        parse(f, &attempt__descriptor,
              "{'series':'acme/7/3/1','site':'acme','outcome':'success',"
              "'trigger':'schedule','tries':1,'step':'submitted','status':'active'}");
    series->used->target_ms += DAY_MS;
    series->used->clock_s += DAY_MS / 1000;
    attempt->id = attempt->occurrence =
        occurrence_id(f->arena, attempt->series, series->origin, series->used->clock_s, false);
    attempt->number = attempt->successes = ++series->successes;
    attempt->lateness_ms = series->successes * 37 % 1000;
    attempt->duration_ms = series->successes * 7 % 60;
    attempt->target_ms = series->used->target_ms;
    attempt->started_ms = attempt->target_ms + attempt->lateness_ms;
    attempt->next_target_ms = attempt->target_ms + DAY_MS;
    attempt->child_entry = arena_printf(f->arena, "%u", 5000 + series->successes * 300);
    HistoryEntry *entry = ARENA_NEW(f->arena, HistoryEntry, HISTORY_ENTRY__INIT);
    entry->entry_case = HISTORY_ENTRY__ENTRY_ATTEMPT;
    entry->attempt = attempt;
    return entry;
}

static Series *daily_series(struct fixture *f)
{
    return parse(f, &series__descriptor,
                 "{'origin':77,'used':{'clock_s':1799982000,'target_ms':1800000000000}}");
}

static void a_history_of_successes_takes_a_few_bytes_for_each(void **state)
{
    struct fixture *f = *state;
    Series *series = daily_series(f);
    for (int i = 0; i < 100; i++)
        history_add(f->arena, "acme/7/3/1", series, next_success(f, series), 30);
    assert_in_range(series->history.len, 30, 30 * 8);
}

static void any_history_comes_back_the_same(void **state)
{
    enum { KEPT = 7, STEPS = 300 };
    static const char *const children[] = {"", "0", "007", "18446744073709551616", "-1", "a-1"};
    struct fixture *f = *state;
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    Series *series = daily_series(f);
    HistoryEntry *added[STEPS];
    for (size_t step = 0; step < STEPS; step++) {
        HistoryEntry *entry = added[step] = next_success(f, series);
        int kind = g_rand_int_range(chance, 0, 8);
        if (kind == 0)
            added[step] = parse(f, &history_entry__descriptor,
                                "{'change':{'series':'acme/7/3/1','site':'acme','by':'Ada'}}");
        else if (kind == 1)
            added[step]->attempt =
                parse(f, &attempt__descriptor,
                      "{'id':'x-2','occurrence':'x','series':'acme/7/3/1','site':'acme','outcome':"
                      "'failure','reason':'timeout','target_ms':-5,'in_doubt':true}");
        else if (kind == 2)
            entry->attempt->child_entry = (char *)children[step % G_N_ELEMENTS(children)];
        else if (kind == 3)
            series->origin++;
        history_add(f->arena, "acme/7/3/1", series, added[step], KEPT);

        History history = HISTORY__INIT;
        history.series = "acme/7/3/1";
        history_unpack(f->arena, series->history, &history);
        assert_int_equal(history.n_entries, MIN(step + 1, KEPT));
        for (size_t i = 0; i < history.n_entries; i++)
            assert_same(f, history.entries[i], added[step + 1 - history.n_entries + i]);

        /* A history that is cut short loses its oldest entries, and no more. */
        size_t whole = history.n_entries;
        history_unpack(f->arena,
                       (ProtobufCBinaryData){series->history.len - 1, series->history.data},
                       &history);
        assert_int_equal(history.n_entries, whole - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHARD_TEST(a_feed_is_stored_once_and_goes_with_its_last_series),
        SHARD_TEST(a_lost_count_drops_no_feed),
        SHARD_TEST(a_rebuild_lists_a_reminder_before_it_has_the_feed),
        SHARD_TEST(snapshots_share_their_values),
        SHARD_TEST(values_and_marks_come_back_the_same),
        SHARD_TEST(a_history_of_successes_takes_a_few_bytes_for_each),
        SHARD_TEST(any_history_comes_back_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
