/* Preloaded into Redis, to set its clock ahead by the hours that a file names. libfaketime cannot:
 * it allocates when it starts, and Redis's jemalloc asks for the time before it can allocate. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long hours_ahead(void)
{
    const char *path = getenv("HOURS_AHEAD_FILE");
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return 0;
    char text[16] = "";
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    return size > 0 ? strtol(text, NULL, 10) : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int gettimeofday(struct timeval *now, __attribute__((unused)) void *zone)
{
    struct timespec real;
    clock_gettime(CLOCK_REALTIME, &real);
    *now = (struct timeval){real.tv_sec + hours_ahead() * 3600, real.tv_nsec / 1000};
    return 0;
}
