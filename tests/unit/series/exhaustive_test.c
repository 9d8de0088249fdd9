/* Every order of answers, actions and crashes up to a bounded depth, against two promises: each
 * child and each slot is on record, and the site never gets more children than the limit.
 *
 * A failure prints the moves that led to it. DEPTH=N goes deeper. */
#include "proto/codec.h"
#include "runtime/hash.h"
#include "scheduler/series/unsent.h"
#include "tests/unit/series/world.h"

enum { DEPTH = 4, MOVES_MAX = 16, CLAIMS_TO_REST = 40 };

struct child {
    const char *occurrence;
    unsigned number;
};

/* The world, and what only an observer of the site knows. */
struct branch {
    World w;
    struct child children[MOVES_MAX + CLAIMS_TO_REST];
    size_t child_count;
    bool is_unread;        /* claimed, but its worker has not begun */
    bool keeps_every_slot; /* no action has taken slots away */
    /* As they were before the worker's last commit, if nothing has happened since. */
    Series *uncommitted;
    unsigned uncommitted_attempts;
};

struct search {
    GHashTable *depths; /* a branch's hash -> the most moves that it was explored with */
    const char *moves[MOVES_MAX];
    size_t move_count;
    unsigned branches, with_doubt;
};

static const struct child *find_child(const struct branch *branch, const char *occurrence)
{
    for (size_t i = 0; i < branch->child_count; i++)
        if (strcmp(branch->children[i].occurrence, occurrence) == 0)
            return &branch->children[i];
    return NULL;
}

/* The site saves the request that is out. */
static void save_child(struct branch *branch)
{
    const World *w = &branch->w;
    const Submission *sent = w->machine.child;
    unsigned number = (unsigned)g_ascii_strtoull(sent->values[1]->text, NULL, 10);
    const struct child *same = find_child(branch, sent->occurrence);
    if (same) {
        assert_false(w->circumstances.can_look_up /* such a site would save it twice */);
        assert_int_equal(same->number, number);
        return;
    }
    for (size_t i = 0; i < branch->child_count; i++)
        assert_int_not_equal(branch->children[i].number, number);
    branch->children[branch->child_count++] = (struct child){sent->occurrence, number};
    assert_true(branch->child_count <= w->series->feed->schedule->max_successes);
}

/* A look-up that the site answers tells the truth. */
static void reply(struct branch *branch, enum reply how, bool saves)
{
    World *w = &branch->w;
    bool exists = find_child(branch, w->machine.occurrence->id) != NULL;
    bool person_has_looked = w->machine.occurrence->trigger == TRIGGER_RETRY && how == REPLY_422;
    if (w->request == SINK_SEND && saves)
        save_child(branch);
    if (w->request == SINK_FIND_CHILD && (how == REPLY_OK || (person_has_looked && exists)))
        how = exists ? REPLY_OK : REPLY_ABSENT;
    answer(w, how);
}

/* Lets the worker go on to its next request. False if it has nothing to do. */
static bool work(struct branch *branch)
{
    World *w = &branch->w;
    if (branch->is_unread)
        begin(w);
    else if (w->request == SINK_NOTHING && next_claim_ms(w))
        claim_next(w);
    else if (w->request == SINK_NOTHING)
        return false;
    branch->is_unread = false;
    return true;
}

enum kind { CLAIM, BEGIN, ANSWER, FAIL_ATTEMPT, CRASH, LOSE_COMMIT, OUTAGE, ACT };

static const struct move {
    const char *name;
    enum kind kind;
    enum reply reply;
    bool saves;
    const char *action;
} moves[] = {
    {"claim", CLAIM},
    {"send", BEGIN},
    {"200", ANSWER, REPLY_OK, true},
    {"422", ANSWER, REPLY_422},
    {"404", ANSWER, REPLY_404},
    {"403", ANSWER, REPLY_403},
    {"no connection", ANSWER, REPLY_NO_CONNECTION},
    {"the form is in the trash", ANSWER, REPLY_TRASHED},
    {"500", ANSWER, REPLY_500},
    {"500, saved", ANSWER, REPLY_500, true},
    {"504, saved", ANSWER, REPLY_504, true},
    {"a whole attempt of 500s, saved", FAIL_ATTEMPT, REPLY_500, true},
    {"the worker dies", CRASH},
    {"the worker dies, saved", CRASH, .saves = true},
    {"Redis loses the last commit", LOSE_COMMIT},
    {"two days without workers", OUTAGE},
    {"cancel", ACT, .action = ""},
    {"pause", ACT, .action = ""},
    {"resume", ACT, .action = ""},
    {"move", ACT, .action = "'when':'2027-08-01T08:00'"},
    {"skip", ACT, .action = ""},
    {"run", ACT, .action = ""},
    {"apply", ACT, .action = ""},
    {"retry", ACT, .action = "'unsent':true"},
    {"dismiss", ACT, .action = ""},
};

static bool act_on(struct branch *branch, const struct move *move)
{
    World *w = &branch->w;
    const Series *series = w->series;
    /* The person who dismisses a run has looked for its child. */
    bool has_child = strcmp(move->name, "dismiss") == 0 && series->n_failed &&
                     find_child(branch, series->failed[series->n_failed - 1]->id);
    if (ask(w, move->name, has_child ? "'child':'900'" : move->action)[0])
        return false;
    branch->keeps_every_slot &= w->series->status == STATUS_ACTIVE && !w->series->moved;
    return true;
}

static bool work_and_reply(struct branch *branch, const struct move *move)
{
    World *w = &branch->w;
    if (!work(branch))
        return false;
    branch->uncommitted = w->series;
    branch->uncommitted_attempts = w->attempts->len;
    if (w->request != SINK_NOTHING)
        reply(branch, move->reply, move->saves);
    return true;
}

static void lose_worker(struct branch *branch)
{
    crash(&branch->w);
    branch->is_unread = false;
}

/* False if the move cannot be made now. */
static bool make(struct branch *branch, const struct move *move)
{
    World *w = &branch->w;
    Series *uncommitted = g_steal_pointer(&branch->uncommitted);
    unsigned recorded = w->attempts->len;
    switch (move->kind) {
    case CLAIM:
        if (w->request != SINK_NOTHING || branch->is_unread || !next_claim_ms(w))
            return false;
        w->now_ms = next_claim_ms(w);
        claim(w);
        return branch->is_unread = true;
    case BEGIN:
        return w->request == SINK_NOTHING && work(branch);
    case ANSWER:
        return work_and_reply(branch, move);
    case FAIL_ATTEMPT:
        for (int i = 0; i < CLAIMS_TO_REST && w->attempts->len == recorded; i++)
            if (!work_and_reply(branch, move))
                return false;
        return true;
    case CRASH:
        if (!work(branch) || w->request == SINK_NOTHING)
            return false;
        if (move->saves && w->request == SINK_SEND)
            save_child(branch);
        lose_worker(branch);
        return true;
    case LOSE_COMMIT:
        if (!uncommitted)
            return false;
        w->series = uncommitted;
        g_ptr_array_set_size(w->attempts, (int)branch->uncommitted_attempts);
        w->doubt_ms = ++w->now_ms;
        w->claim_ms = 0;
        lose_worker(branch);
        return true;
    case OUTAGE:
        lose_worker(branch);
        outage(w, w->now_ms + 2 * (int64_t)DAY_MS);
        return true;
    default:
        return act_on(branch, move);
    }
}

/* A copy that shares nothing that a move can change. */
static struct branch branch_off(const struct branch *from)
{
    struct branch branch = *from;
    World *w = &branch.w;
    w->arena = w->machine.context.arena = arena_new();
    w->site = codec_copy(w->arena, w->site);
    w->attempts = g_ptr_array_copy(w->attempts, NULL, NULL);
    w->changes = g_ptr_array_new();
    if (w->machine.occurrence)
        w->machine.occurrence = ARENA_COPY(w->arena, w->machine.occurrence);
    return branch;
}

static const Attempt *last_attempt_at(const World *w, const char *occurrence)
{
    for (unsigned i = w->attempts->len; i-- > 0;)
        if (strcmp(((const Attempt *)w->attempts->pdata[i])->occurrence, occurrence) == 0)
            return w->attempts->pdata[i];
    return NULL;
}

/* Once the attempt under way is over, every child and every slot must be accounted for. */
static void check_records(const struct branch *from)
{
    struct branch branch = branch_off(from);
    World *w = &branch.w;
    for (int i = 0; w->claim_ms || w->series->pending ||
                    (next_claim_ms(w) && series_due_ms(w->series) <= w->now_ms);
         i++) {
        assert_true(i < CLAIMS_TO_REST);
        work_and_reply(&branch, &(struct move){.reply = REPLY_OK, .saves = true});
    }
    unsigned counted = 0, slots = 0;
    for (size_t i = 0; i < branch.child_count; i++) {
        const char *occurrence = branch.children[i].occurrence;
        const Attempt *last = last_attempt_at(w, occurrence);
        const Occurrence *unsent = unsent_find(w->series, occurrence);
        assert_non_null(last);
        assert_true(last->outcome == OUTCOME_SUCCESS || (unsent && unsent->possibly_sent));
        counted += last->outcome == OUTCOME_SUCCESS;
    }
    assert_int_equal(w->series->successes, counted);
    for (unsigned i = 0; i < w->attempts->len; i++) {
        const Attempt *attempt = w->attempts->pdata[i];
        bool is_last = last_attempt_at(w, attempt->occurrence) == attempt;
        assert_true(!is_last || attempt->outcome != OUTCOME_FAILURE ||
                    unsent_find(w->series, attempt->occurrence));
        slots += is_last + attempt->passed_slots;
    }
    if (branch.keeps_every_slot && w->series->target)
        assert_int_equal(slots, (target_ms(w->series) - time_ms("2027-06-08T11:00Z")) / DAY_MS);
    world_free(w);
}

static uint64_t hash_message(const World *w, const void *message)
{
    ProtobufCBinaryData bytes =
        message ? codec_encode(w->arena, message) : (ProtobufCBinaryData){0};
    return hash_bytes(bytes.data, bytes.len);
}

static uint64_t hash_of(const struct branch *branch)
{
    const World *w = &branch->w;
    bool is_out = w->request != SINK_NOTHING;
    uint64_t parts[] = {hash_message(w, w->series),
                        hash_message(w, w->site),
                        hash_message(w, branch->uncommitted),
                        hash_message(w, is_out ? w->machine.occurrence : NULL),
                        w->request,
                        w->now_ms,
                        w->claim_ms,
                        w->doubt_ms,
                        w->attempts->len,
                        branch->is_unread,
                        branch->keeps_every_slot};
    uint64_t hash = 0;
    for (size_t i = 0; i < branch->child_count; i++)
        hash += hash_text(branch->children[i].occurrence);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        hash = (hash ^ hash >> 29 ^ parts[i]) * 0x9e3779b97f4a7c15;
    return hash;
}

static void explore(struct search *search, const struct branch *from, unsigned depth)
{
    for (size_t i = 0; depth && i < G_N_ELEMENTS(moves); i++) {
        struct branch branch = branch_off(from);
        search->moves[search->move_count++] = moves[i].name;
        if (make(&branch, &moves[i])) {
            branch.keeps_every_slot &= branch.w.series->status == STATUS_ACTIVE;
            void *hash = GSIZE_TO_POINTER(hash_of(&branch));
            unsigned explored = GPOINTER_TO_UINT(g_hash_table_lookup(search->depths, hash));
            if (!explored) {
                search->branches++;
                search->with_doubt += unsent_count_in_doubt(branch.w.series) > 0;
                check_records(&branch);
            }
            if (explored < depth) {
                g_hash_table_insert(search->depths, hash, GUINT_TO_POINTER(depth));
                explore(search, &branch, depth - 1);
            }
        }
        search->move_count--;
        world_free(&branch.w);
    }
}

static void no_order_of_moves_breaks_a_promise(void **state)
{
    static struct search search;
    const char *wanted = g_getenv("DEPTH");
    unsigned depth = wanted ? MIN(g_ascii_strtoull(wanted, NULL, 10), MOVES_MAX) : DEPTH;
    *state = &search;
    for (int variant = 0; variant < 4; variant++) {
        g_autoptr(World) w = series_with(variant & 1 ? DAILY_AT_11 ",'max_successes':2"
                                                     : DAILY_AT_11 ",'max_successes':1",
                                         "'overrides':{'2':'{number}'}");
        g_autoptr(GHashTable) depths = g_hash_table_new(NULL, NULL);
        w->circumstances.can_look_up = variant & 2;
        search.depths = depths;
        explore(&search, &(struct branch){*w, .keeps_every_slot = true}, depth);
    }
    print_message("%u states at a depth of %u\n", search.branches, depth);
    assert_true(search.with_doubt > 0);
}

static int print_moves(void **state)
{
    const struct search *search = *state;
    for (size_t i = 0; i < search->move_count; i++)
        print_error("move %zu: %s\n", i + 1, search->moves[i]);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(no_order_of_moves_breaks_a_promise, print_moves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
