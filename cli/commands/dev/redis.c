#include "cli/commands/dev/dev.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { START_PATIENCE_US = 30 * G_USEC_PER_SEC, START_POLL_US = 5000 };

struct dev_redis {
    char *folder, *socket, *log;
    GPid pid; /* 0 when none runs */
};

/* Ctrl-C must not reach Redis, which the roles still need while they stop. */
static void tie_to_parent(G_GNUC_UNUSED void *data)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool spawn(DevRedis *redis, GError **error)
{
    char *argv[] = {"redis-server", "--port",     "0",       "--unixsocket",
                    redis->socket,  "--save",     "",        "--logfile",
                    redis->log,     "--loglevel", "warning", NULL};
    g_autoptr(GError) cause = NULL;
    return g_spawn_async(redis->folder, argv, NULL,
                         G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                             G_SPAWN_STDOUT_TO_DEV_NULL,
                         tie_to_parent, NULL, &redis->pid, &cause) ||
           fail(error, ERROR_FAILED, "this needs redis-server (apt install redis-server): %s",
                cause->message);
}

static bool await_socket(DevRedis *redis, GError **error)
{
    gint64 deadline_us = g_get_monotonic_time() + START_PATIENCE_US;
    while (!g_file_test(redis->socket, G_FILE_TEST_EXISTS)) {
        if (waitpid(redis->pid, NULL, WNOHANG) != 0)
            redis->pid = 0;
        if (redis->pid == 0 || g_get_monotonic_time() > deadline_us) {
            g_autofree char *log = NULL;
            g_file_get_contents(redis->log, &log, NULL, NULL);
            return fail(error, ERROR_FAILED, "redis-server did not start in %s: %s", redis->folder,
                        log ? g_strstrip(log) : "it left no log");
        }
        g_usleep(START_POLL_US);
    }
    return true;
}

DevRedis *dev_redis_start(GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *folder = g_dir_make_tmp("rondo-dev-XXXXXX", &cause);
    if (!folder) {
        fail(error, ERROR_FAILED, "cannot make a folder for Redis: %s", cause->message);
        return NULL;
    }
    g_autoptr(DevRedis) redis = g_new0(DevRedis, 1);
    redis->folder = g_canonicalize_filename(folder, NULL);
    redis->socket = g_build_filename(redis->folder, "redis", NULL);
    redis->log = g_build_filename(redis->folder, "log", NULL);
    return spawn(redis, error) && await_socket(redis, error) ? g_steal_pointer(&redis) : NULL;
}

const char *dev_redis_address(const DevRedis *redis)
{
    return redis->socket;
}

void dev_redis_stop(DevRedis *redis)
{
    if (redis->pid) {
        kill(redis->pid, SIGKILL);
        waitpid(redis->pid, NULL, 0);
    }
    g_unlink(redis->socket);
    g_unlink(redis->log);
    g_rmdir(redis->folder);
    g_free(redis->socket);
    g_free(redis->log);
    g_free(redis->folder);
    g_free(redis);
}
