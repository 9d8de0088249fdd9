#include "admin/pool.h"

#include "admin/call.h"
#include "admin/connections.h"
#include "admin/server.h"
#include "runtime/stop.h"

enum {
    LANE_THREADS = 4,
    LANE_QUEUE = 128,
    /* A call that has stood in line this long is not begun: its client may have given up. */
    QUEUE_WAIT_US = 5 * G_USEC_PER_SEC,
    VERDICT_WAIT_MS = 3000,
    CROWDED_VERDICT_WAIT_MS = 25,
};

G_STATIC_ASSERT((LANE_THREADS + LANE_QUEUE) * LANE_COUNT < CONNECTIONS_MAX);

struct pool {
    GThreadPool *lanes[LANE_COUNT];
    GAsyncQueue *idle_controls[LANE_COUNT];
};

struct task {
    const struct route *route;
    struct exchange *exchange;
    int64_t queued_us;
};

static void refuse_as_busy(struct exchange *exchange)
{
    exchange_refuse(exchange, 503, "too many calls of this kind are waiting: try again");
}

/* While others stand in line a call gives up early, and its client polls instead. */
static int64_t verdict_wait_ms(const Pool *pool, enum lane lane)
{
    if (lane != LANE_SLOW)
        return 0;
    return g_thread_pool_unprocessed(pool->lanes[lane]) ? CROWDED_VERDICT_WAIT_MS : VERDICT_WAIT_MS;
}

static void run_task(void *queued, void *data)
{
    g_autofree struct task *task = queued;
    const Pool *pool = data;
    GAsyncQueue *idle_controls = pool->idle_controls[task->route->lane];
    if (stop_requested() || g_get_monotonic_time() - task->queued_us > QUEUE_WAIT_US) {
        refuse_as_busy(task->exchange);
    } else {
        Control *control = g_async_queue_pop(idle_controls);
        call_answer(control, task->route, task->exchange, verdict_wait_ms(pool, task->route->lane));
        /* The last used goes first, so a quiet process keeps few connections. */
        g_async_queue_push_front(idle_controls, control);
    }
    server_reply(task->exchange);
}

static void free_control(void *control)
{
    control_free(control);
}

Pool *pool_new(const struct settings *settings, GError **error)
{
    g_autoptr(Pool) pool = g_new0(Pool, 1);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        GAsyncQueue *controls = g_async_queue_new_full(free_control);
        pool->idle_controls[lane] = controls;
        pool->lanes[lane] = g_thread_pool_new(run_task, pool, LANE_THREADS, true, NULL);
        for (int i = 0; i < LANE_THREADS; i++) {
            Control *control = control_new(settings, error);
            if (!control)
                return NULL;
            g_async_queue_push(controls, control);
        }
    }
    return g_steal_pointer(&pool);
}

void pool_free(Pool *pool)
{
    for (int lane = 0; lane < LANE_COUNT && pool->lanes[lane]; lane++) {
        g_thread_pool_free(pool->lanes[lane], false, true);
        g_async_queue_unref(pool->idle_controls[lane]);
    }
    g_free(pool);
}

bool pool_submit(Pool *pool, const struct route *route, struct exchange *exchange)
{
    GThreadPool *lane = pool->lanes[route->lane];
    if (g_thread_pool_unprocessed(lane) >= LANE_QUEUE) {
        refuse_as_busy(exchange);
        return false;
    }
    struct task task = {route, exchange, g_get_monotonic_time()};
    g_thread_pool_push(lane, g_memdup2(&task, sizeof task), NULL);
    return true;
}
