/* The request is a futex: a signal handler may wake it, and it needs no setting up. */
#include "runtime/stop.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Tools such as timeout(1) signal the process and then its group, and mean it once. */
enum { SAME_SIGNAL_MS = 200, STATUS_SIGNALED = 128 };

static atomic_int requested;
static _Atomic int64_t first_signal_ms;

static int64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void on_signal(int number)
{
    int saved_errno = errno;
    if (first_signal_ms == 0)
        first_signal_ms = monotonic_ms();
    else if (monotonic_ms() - first_signal_ms > SAME_SIGNAL_MS)
        _exit(STATUS_SIGNALED + number);
    stop_request();
    errno = saved_errno;
}

void stop_on_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
}

void stop_request(void)
{
    requested = 1;
    syscall(SYS_futex, &requested, FUTEX_WAKE_PRIVATE, INT_MAX);
}

bool stop_requested(void)
{
    return requested;
}

bool stop_sleep(int64_t duration_ms)
{
    int64_t end_ms = monotonic_ms() + duration_ms;
    for (int64_t left_ms = duration_ms; left_ms > 0 && !requested;
         left_ms = end_ms - monotonic_ms()) {
        struct timespec left = {left_ms / 1000, left_ms % 1000 * 1000000};
        syscall(SYS_futex, &requested, FUTEX_WAIT_PRIVATE, 0, &left);
    }
    return !requested;
}
