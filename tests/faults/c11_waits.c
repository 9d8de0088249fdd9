/* Preloaded beside libfaketime, which does not shift the deadlines of C11's timed waits: librdkafka
 * would wait five minutes too long, or not at all. This hands them to the call that it does shift.
 */
#include <errno.h>
#include <pthread.h>
#include <threads.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline)
{
    int code =
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, deadline);
    if (code == ETIMEDOUT)
        return thrd_timedout;
    return code ? thrd_error : thrd_success;
}
