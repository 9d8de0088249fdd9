/* The merge asks every lane for a little, and then, round after round, asks for more only from
 * those that may still hold one of the first `count` places. Each lane is always read in one call
 * from the stretch's start, so members that leave meanwhile make it skip none.
 *
 * Lanes join in growing waves. The early ones set a bound, by which Redis answers most of the later
 * ones with nothing, at half the cost. */
#include "scheduler/store/queue.h"

enum { SCORES_AT_ONCE = 1000, GROWTH = 4, FIRST_WAVE = 256 };

static const char seek_source[] = {
#include "scheduler/store/queue_seek.lua.inc"
};
static const struct script seek_script = {seek_source};

struct runner {
    const struct lane *lane;
    size_t wanted;   /* what to ask for in this round; 0 if it has given all that matters */
    int64_t most_ms; /* no later score can be among the first */
    size_t reply;
    struct place *places;
    size_t count;
};

int place_compare(const void *a, const void *b)
{
    const struct place *x = a, *y = b;
    if (x->score != y->score)
        return x->score < y->score ? -1 : 1;
    int order = x->site == y->site ? 0 : strcmp(x->site, y->site);
    return order ? order : strcmp(x->member, y->member);
}

bool stretch_holds(const struct stretch *stretch, const struct place *place)
{
    return place->score >= stretch->from_ms && place->score < stretch->before_ms &&
           (!stretch->after.site || place_compare(place, &stretch->after) > 0);
}

static size_t ask_set(Store *store, const char *verb, const char *site)
{
    return store_command(store, shard_of(site), verb, "due", site);
}

static void ask_range(Store *store, const struct stretch *stretch, struct runner *runner)
{
    const char *site = runner->lane->site;
    const struct place *after = &stretch->after;
    int side = after->site ? strcmp(site, after->site) : 1;
    if (side == 0 && after->score >= stretch->from_ms) {
        runner->reply = redis_script(store->redis, shard_of(site), &seek_script, 1);
        store_key(store, shard_of(site), "due", site);
        redis_number(store->redis, after->score);
        redis_text(store->redis, after->member);
        redis_number(store->redis, (int64_t)runner->wanted);
        return;
    }
    runner->reply = ask_set(store, "ZRANGE", site);
    redis_number(store->redis, MAX(after->score + (side < 0), stretch->from_ms));
    redis_number(store->redis, runner->most_ms);
    redis_text(store->redis, "BYSCORE");
    redis_text(store->redis, "LIMIT");
    redis_number(store->redis, 0);
    redis_number(store->redis, (int64_t)runner->wanted);
    redis_text(store->redis, "WITHSCORES");
}

static void ask_scores(Store *store, struct runner *runner)
{
    struct names members = runner->lane->members;
    for (size_t i = 0; i < members.count; i++) {
        if (i % SCORES_AT_ONCE == 0)
            runner->reply = ask_set(store, "ZMSCORE", runner->lane->site) - i / SCORES_AT_ONCE;
        redis_text(store->redis, members.items[i]);
    }
}

static void take_scores(Store *store, Arena *arena, const struct stretch *stretch,
                        struct runner *runner)
{
    struct names members = runner->lane->members;
    runner->places = ARENA_ARRAY(arena, struct place, members.count);
    for (size_t i = 0; i < members.count; i++) {
        const redisReply *score =
            redis_reply(store->redis, runner->reply + i / SCORES_AT_ONCE, NULL)
                ->element[i % SCORES_AT_ONCE];
        struct place place = {reply_number(score), runner->lane->site, members.items[i]};
        if (score->type != REDIS_REPLY_NIL && stretch_holds(stretch, &place))
            runner->places[runner->count++] = place;
    }
    runner->wanted = 0;
}

static void take_range(Store *store, Arena *arena, const struct stretch *stretch,
                       struct runner *runner)
{
    const redisReply *reply = redis_reply(store->redis, runner->reply, NULL);

    runner->places = ARENA_ARRAY(arena, struct place, reply->elements / 2);
    runner->count = 0;
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        const redisReply *member = reply->element[i];
        struct place place = {reply_number(reply->element[i + 1]), runner->lane->site,
                              arena_strndup(arena, member->str, member->len)};
        if (place.score < stretch->before_ms)
            runner->places[runner->count++] = place;
    }
    if (runner->count < runner->wanted || runner->count >= stretch->count)
        runner->wanted = 0;
}

static bool run_round(Store *store, Arena *arena, const struct stretch *stretch, GArray *runners,
                      GError **error)
{
    struct runner *all = (struct runner *)runners->data;
    for (size_t i = 0; i < runners->len; i++) {
        if (all[i].wanted && all[i].lane->narrowed)
            ask_scores(store, &all[i]);
        else if (all[i].wanted)
            ask_range(store, stretch, &all[i]);
    }
    if (!redis_run(store->redis, error))
        return false;
    for (size_t i = 0; i < runners->len; i++)
        if (all[i].wanted)
            (all[i].lane->narrowed ? take_scores : take_range)(store, arena, stretch, &all[i]);
    return true;
}

/* The place that closes a full list, or NULL. */
static const struct place *last_of(const GArray *first, size_t count)
{
    return first->len == count ? &g_array_index(first, struct place, count - 1) : NULL;
}

/* Sets `first` to the first places so far. Returns whether any lane must be asked again. */
static bool rank(GArray *runners, size_t count, GArray *first)
{
    struct runner *all = (struct runner *)runners->data;
    g_array_set_size(first, 0);
    for (size_t i = 0; i < runners->len; i++)
        g_array_append_vals(first, all[i].places, all[i].count);
    g_array_sort(first, place_compare);
    g_array_set_size(first, MIN(first->len, count));
    const struct place *last = last_of(first, count);

    unsigned kept = 0;
    bool again = false;
    for (size_t i = 0; i < runners->len; i++) {
        struct runner runner = all[i];
        if (!runner.count ||
            (last && !runner.lane->narrowed && place_compare(&runner.places[0], last) > 0))
            continue;
        bool passed = last && place_compare(&runner.places[runner.count - 1], last) >= 0;
        runner.wanted = passed ? 0 : MIN(runner.wanted * GROWTH, count);
        again |= runner.wanted > 0;
        all[kept++] = runner;
    }
    g_array_set_size(runners, kept);
    return again;
}

static void add_wave(GArray *runners, const struct lane *lanes, size_t count,
                     const struct stretch *stretch, const struct place *last)
{
    for (size_t i = 0; i < count; i++) {
        struct runner runner = {&lanes[i], (stretch->count + count - 1) / count,
                                stretch->before_ms - 1};
        if (last)
            runner.most_ms = last->score - (strcmp(lanes[i].site, last->site) > 0);
        g_array_append_val(runners, runner);
    }
}

GArray *queue_read_due(Store *store, Arena *arena, const GArray *lanes,
                       const struct stretch *stretch, GError **error)
{
    g_autoptr(GArray) runners = g_array_new(false, false, sizeof(struct runner));
    g_autoptr(GArray) first = g_array_new(false, false, sizeof(struct place));
    for (size_t joined = 0, wave; joined < lanes->len; joined += wave) {
        wave = MIN(MAX(joined * GROWTH, MAX(FIRST_WAVE, stretch->count)), lanes->len - joined);
        add_wave(runners, &g_array_index(lanes, struct lane, joined), wave, stretch,
                 last_of(first, stretch->count));
        do {
            if (!run_round(store, arena, stretch, runners, error))
                return NULL;
        } while (rank(runners, stretch->count, first));
    }
    return g_steal_pointer(&first);
}
