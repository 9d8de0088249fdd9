#include "consumer/appliers.h"

/* Each mostly waits for Redis, so it takes four to keep one Redis busy. */
enum { APPLIER_COUNT = 4 };

struct task {
    Batch *batch;
    unsigned shards;
    unsigned appliers_left;
};

struct applier {
    Appliers *all;
    unsigned shards;
    Store *store;
    GAsyncQueue *tasks; /* a task without a batch ends the thread */
    GThread *thread;
};

struct appliers {
    struct applier each[APPLIER_COUNT];
    GAsyncQueue *done; /* a task comes back once from each applier that was given it */
    unsigned tasks_under_way;
    GError *failures[SHARD_COUNT];
};

static void *run_applier(void *pointer)
{
    struct applier *applier = pointer;
    unsigned careful_commits[SHARD_COUNT] = {0};
    for (struct task *task; (task = g_async_queue_pop(applier->tasks))->batch;) {
        for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
            GError **failure = &applier->all->failures[shard];
            /* A later batch would move the shard's positions past the events that have failed. */
            if ((task->shards & applier->shards) >> shard & 1 && !*failure)
                batch_apply(task->batch, applier->store, shard, &careful_commits[shard], failure);
        }
        g_async_queue_push(applier->all->done, task);
    }
    return NULL;
}

Appliers *appliers_new(const struct settings *settings, GError **error)
{
    Appliers *appliers = g_new0(Appliers, 1);
    appliers->done = g_async_queue_new();
    for (unsigned i = 0; i < APPLIER_COUNT; i++) {
        Store *store = store_new(settings, error);
        if (!store) {
            appliers_free(appliers);
            return NULL;
        }
        struct applier *applier = &appliers->each[i];
        *applier = (struct applier){appliers, 0, store, g_async_queue_new()};
        for (unsigned shard = i; shard < SHARD_COUNT; shard += APPLIER_COUNT)
            applier->shards |= 1U << shard;
        applier->thread = g_thread_new("applier", run_applier, applier);
    }
    return appliers;
}

static void wait_for_tasks(Appliers *appliers, unsigned most_left)
{
    while (appliers->tasks_under_way > most_left) {
        struct task *task = g_async_queue_pop(appliers->done);
        if (--task->appliers_left)
            continue;
        appliers->tasks_under_way--;
        batch_free(task->batch);
        g_free(task);
    }
}

void appliers_free(Appliers *appliers)
{
    appliers_finish(appliers, NULL);
    for (unsigned i = 0; i < APPLIER_COUNT && appliers->each[i].thread; i++) {
        struct applier *applier = &appliers->each[i];
        struct task end = {0};
        g_async_queue_push(applier->tasks, &end);
        g_thread_join(applier->thread);
        g_async_queue_unref(applier->tasks);
        store_free(applier->store);
    }
    g_async_queue_unref(appliers->done);
    g_free(appliers);
}

void appliers_add(Appliers *appliers, Batch *batch, unsigned shards)
{
    if (!shards) {
        batch_free(batch);
        return;
    }
    struct task *task = g_new(struct task, 1);
    *task = (struct task){batch, shards};
    appliers->tasks_under_way++;
    for (unsigned i = 0; i < APPLIER_COUNT; i++) {
        if (!(shards & appliers->each[i].shards))
            continue;
        task->appliers_left++;
        g_async_queue_push(appliers->each[i].tasks, task);
    }
    wait_for_tasks(appliers, 1);
}

unsigned appliers_finish(Appliers *appliers, GError **error)
{
    wait_for_tasks(appliers, 0);
    unsigned failed = 0;
    GError *first = NULL;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++) {
        if (!appliers->failures[shard])
            continue;
        failed |= 1U << shard;
        error_keep_first(&first, g_steal_pointer(&appliers->failures[shard]));
    }
    if (first)
        g_propagate_error(error, first);
    return failed;
}
