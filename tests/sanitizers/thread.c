/* Linked into programs that are built with ThreadSanitizer, to show it the threads and locks that
 * it cannot see: it knows only pthreads, but librdkafka uses C11's and GLib uses futexes. */
#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <threads.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the libraries' own differ. */

void __tsan_acquire(void *address);
void __tsan_release(void *address);
const char *__tsan_default_options(void);

/* GLib also copies and frees memory under locks that never leave it, so what the C library touches
 * is left out. Every load and store of Rondo's own code is still checked. The order in which
 * librdkafka takes its locks is its own affair, and kafka_close leaves threads behind on purpose
 * when a close hangs. */
const char *__tsan_default_options(void)
{
    return "ignore_interceptors_accesses=1 detect_deadlocks=0 report_thread_leaks=0";
}

/* C11's threads. In glibc they are pthreads under other names. */

static int outcome_of(int code)
{
    if (code == ETIMEDOUT)
        return thrd_timedout;
    return code ? thrd_error : thrd_success;
}

int thrd_create(thrd_t *thread, thrd_start_t start, void *argument)
{
    return outcome_of(
        pthread_create(thread, NULL, (void *(*)(void *))(void (*)(void))start, argument));
}

int thrd_join(thrd_t thread, int *result)
{
    void *returned = NULL;
    int code = pthread_join(thread, &returned);
    if (result)
        *result = GPOINTER_TO_INT(returned);
    return outcome_of(code);
}

int thrd_detach(thrd_t thread)
{
    return outcome_of(pthread_detach(thread));
}

int mtx_lock(mtx_t *mutex)
{
    return outcome_of(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

int mtx_unlock(mtx_t *mutex)
{
    return outcome_of(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return outcome_of(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline)
{
    return outcome_of(
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, deadline));
}

/* The calls by which Rondo's threads hand each other memory through GLib. */

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static void *released(void *address)
{
    __tsan_release(address);
    return address;
}

static void *acquired(void *address)
{
    if (address)
        __tsan_acquire(address);
    return address;
}

void g_mutex_lock(GMutex *mutex)
{
    REAL(g_mutex_lock)(mutex);
    acquired(mutex);
}

void g_mutex_unlock(GMutex *mutex)
{
    REAL(g_mutex_unlock)(released(mutex));
}

struct once_call {
    GOnce *once;
    GThreadFunc function;
    gpointer argument;
};

static gpointer call_once_and_release(gpointer data)
{
    const struct once_call *call = data;
    gpointer result = call->function(call->argument);
    released((void *)&call->once->status);
    return result;
}

gpointer g_once_impl(GOnce *once, GThreadFunc function, gpointer argument)
{
    gpointer result = REAL(g_once_impl)(once, call_once_and_release,
                                        &(struct once_call){once, function, argument});
    acquired((void *)&once->status);
    return result;
}

/* Rondo's pools all run one function, which is kept here. */
static _Atomic(GFunc) pool_function;

static void acquire_and_run(gpointer task, gpointer data)
{
    GFunc function = pool_function;
    function(acquired(task), data);
    released(data);
}

GThreadPool *g_thread_pool_new(GFunc function, gpointer data, gint threads, gboolean exclusive,
                               GError **error)
{
    g_assert(!pool_function || pool_function == function);
    pool_function = function;
    return REAL(g_thread_pool_new)(acquire_and_run, data, threads, exclusive, error);
}

gboolean g_thread_pool_push(GThreadPool *pool, gpointer task, GError **error)
{
    return REAL(g_thread_pool_push)(pool, released(task), error);
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait)
{
    gpointer data = pool->user_data;
    REAL(g_thread_pool_free)(pool, immediate, wait);
    acquired(data);
}

void g_async_queue_push(GAsyncQueue *queue, gpointer item)
{
    REAL(g_async_queue_push)(queue, released(item));
}

void g_async_queue_push_front(GAsyncQueue *queue, gpointer item)
{
    REAL(g_async_queue_push_front)(queue, released(item));
}

void g_async_queue_unlock(GAsyncQueue *queue)
{
    REAL(g_async_queue_unlock)(released(queue));
}

gpointer g_async_queue_pop(GAsyncQueue *queue)
{
    return acquired(REAL(g_async_queue_pop)(queue));
}

gpointer g_async_queue_try_pop(GAsyncQueue *queue)
{
    gpointer item = REAL(g_async_queue_try_pop)(queue);
    acquired(queue);
    return item;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
