#include "scheduler/actions.h"

#include "scheduler/entries.h"
#include "scheduler/lives.h"
#include "scheduler/series/action.h"

enum { REFUSALS_LISTED = 1000, SUCCESSES_LISTED = 100, VERDICT_MAX_BYTES = 512 * 1024 };

static enum surroundings surroundings_for(const Action *action)
{
    bool reads_values = action->kind == ACTION_KIND_START || action->kind == ACTION_KIND_APPLY;
    return reads_values ? WITH_ALL : WITH_FORM;
}

void action_want(Txn *txn, const Event *event, const struct name *name)
{
    life_want(txn, name, surroundings_for(event->action));
}

/* Before the new series is put, so that an edit sets only the entry's other series apart. */
static void take_values(Txn *txn, const Event *event, const struct life *life)
{
    const Action *action = event->action;
    if (!life->parent || !life->parent->submitted_ms) {
        Parent *parent = ARENA_NEW(txn_arena(txn), Parent, PARENT__INIT);
        parent->submitted_ms = life->now_ms;
        parent->values = action->values;
        parent->n_values = action->n_values;
        txn_put(txn, parent_row(txn, &life->name), parent);
    } else if (action->n_values) {
        entry_edit(txn, &life->name, (struct values){action->values, action->n_values},
                   MAX(event->time, life->parent->edited_ms));
    }
    txn_delete(txn, snapshot_row(txn, &life->name));
}

static void act(Txn *txn, const Event *event, struct life *life, Effect *effect)
{
    g_autoptr(GError) error = NULL;
    effect->old_target = series_target_ms(life->series);
    if (!series_act(life, event, &error))
        effect->refusal = arena_strdup(life->arena, error->message);
    else if (event->action->kind == ACTION_KIND_START && life->changed)
        take_values(txn, event, life);
    life_write(txn, life);

    const Series *series = life->series;
    if (!series)
        return;
    effect->timezone = series->feed->schedule->timezone;
    effect->target = series_target_ms(series);
    effect->status = series->status;
    bool submits =
        event->action->kind == ACTION_KIND_RUN || event->action->kind == ACTION_KIND_RETRY;
    if (!error && submits && series->pending)
        effect->occurrence = series->pending->id;
}

Effect *action_do(Txn *txn, const Event *event, const struct name *name)
{
    const Filter *filter = event->action->filter;
    Effect *effect = ARENA_NEW(txn_arena(txn), Effect, EFFECT__INIT);
    effect->series = name->text;

    g_autoptr(GError) error = NULL;
    struct life life;
    if (!life_read(txn, name, surroundings_for(event->action), &life, &error)) {
        effect->refusal = arena_strdup(txn_arena(txn), error->message);
        return effect;
    }
    /* The fan-out may not have come by yet. */
    if (life.series)
        series_follow(&life);
    life_write(txn, &life);
    if (filter && (!life.series || !series_is_chosen(life.series, event)))
        return NULL;
    act(txn, event, &life, effect);
    return effect;
}

void verdict_add(Arena *arena, Verdict *verdict, Effect *effect)
{
    bool listed = effect->refusal[0] ? verdict->refused++ < REFUSALS_LISTED
                                     : verdict->done++ < SUCCESSES_LISTED;
    /* A verdict must fit in a Kafka record, however long the names are. */
    if (listed && verdict->n_effects * effect__get_packed_size(effect) < VERDICT_MAX_BYTES)
        ARENA_APPEND(arena, verdict, effects, effect);
}
