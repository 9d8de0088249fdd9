/* The client against real servers, which each test starts for itself so that it can break them. */
#include "scheduler/redis/link.h"
#include "scheduler/redis/redis.h"

#include <glib/gstdio.h>
#include <netinet/in.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { MOST_SERVERS = 4, PATIENCE_US = 60 * G_USEC_PER_SEC, PAUSE_US = 20 * 1000 };

/* Shard 0 has slot 13907, and shard 3 has slot 1584. */
enum { HIGH_SHARD = 0, LOW_SHARD = 3 };

struct server {
    GPid pid;
    int port;
    char *folder;
};

struct world {
    Arena *arena;
    struct server servers[MOST_SERVERS];
    size_t server_count;
    Redis *redis;
    GError *error;
};

#define EVENTUALLY(condition)                                                                      \
    for (gint64 deadline = g_get_monotonic_time() + PATIENCE_US; !(condition); g_usleep(PAUSE_US)) \
    assert_true(g_get_monotonic_time() < deadline)

static int free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    close(fd);
    return ntohs(address.sin_port);
}

/* Runs a command through plain hiredis. Returns its text, or NULL if the server is away. */
static const char *tell(struct world *w, const struct server *server, const char *format, ...)
{
    redisContext *context = redisConnect("127.0.0.1", server->port);
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = context->err ? NULL : redisvCommand(context, format, arguments);
    va_end(arguments);
    const char *text = reply ? arena_strdup(w->arena, reply->str ? reply->str : "") : NULL;
    freeReplyObject(reply);
    redisFree(context);
    return text;
}

static void end_with_parent(G_GNUC_UNUSED void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void launch(struct world *w, struct server *server, const char *program)
{
    const char *words[] = {program, arena_printf(w->arena, "%s/conf", server->folder), NULL};
    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL;
    assert_true(g_spawn_async(server->folder, (char **)words, NULL, flags, end_with_parent, NULL,
                              &server->pid, NULL));
    EVENTUALLY(tell(w, server, "PING"));
}

static struct server *start_program(struct world *w, const char *program, const char *lines)
{
    struct server *server = &w->servers[w->server_count++];
    server->port = free_port();
    server->folder = g_dir_make_tmp("rondo-redis.XXXXXX", NULL);
    const char *conf = arena_printf(w->arena, "bind 127.0.0.1\nport %d\n%s\n", server->port, lines);
    assert_true(g_file_set_contents_full(arena_printf(w->arena, "%s/conf", server->folder), conf,
                                         -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    launch(w, server, program);
    return server;
}

static struct server *start(struct world *w, const char *lines)
{
    return start_program(w, "redis-server", lines);
}

static void crash(struct server *server)
{
    if (server->pid) {
        kill(server->pid, SIGKILL);
        waitpid(server->pid, NULL, 0);
    }
    server->pid = 0;
}

static void use_url(struct world *w, const char *url)
{
    g_clear_pointer(&w->redis, redis_free);
    w->redis = redis_new(&(struct settings){.redis = url}, NULL);
    assert_non_null(w->redis);
}

static struct server *use(struct world *w, struct server *server)
{
    use_url(w, arena_printf(w->arena, "redis://127.0.0.1:%d", server->port));
    return server;
}

/* The first node has the low slots, and the second the high ones. */
static struct server *use_cluster(struct world *w)
{
    int bus_port = 0;
    for (int half = 0; half < 2; half++) {
        bus_port = free_port();
        struct server *node =
            start(w, arena_printf(w->arena, "cluster-enabled yes\ncluster-port %d", bus_port));
        tell(w, node, "CLUSTER SET-CONFIG-EPOCH %d", half + 1);
        tell(w, node, "CLUSTER ADDSLOTSRANGE %d %d", half * 8192, half * 8192 + 8191);
    }
    tell(w, &w->servers[0], "CLUSTER MEET 127.0.0.1 %d %d", w->servers[1].port, bus_port);
    for (int half = 0; half < 2; half++)
        EVENTUALLY(strstr(tell(w, &w->servers[half], "CLUSTER INFO"), "cluster_state:ok"));
    return use(w, w->servers);
}

static int set_up(void **state)
{
    struct world *w = *state = g_new0(struct world, 1);
    w->arena = arena_new();
    return 0;
}

static int tear_down(void **state)
{
    struct world *w = *state;
    for (struct server *server = w->servers; server < w->servers + w->server_count; server++) {
        crash(server);
        g_autoptr(GDir) folder = g_dir_open(server->folder, 0, NULL);
        for (const char *name; (name = g_dir_read_name(folder));)
            g_unlink(arena_printf(w->arena, "%s/%s", server->folder, name));
        g_rmdir(server->folder);
        g_free(server->folder);
    }
    g_clear_pointer(&w->redis, redis_free);
    g_clear_error(&w->error);
    arena_free(w->arena);
    g_free(w);
    return 0;
}

static const struct script counter = {"return redis.call('INCR', KEYS[1])"};

static size_t queue_count(struct world *w, unsigned shard)
{
    size_t index = redis_script(w->redis, shard, &counter, 1);
    redis_text(w->redis, arena_printf(w->arena, "t:{%u}:count", shard));
    return index;
}

static bool run(struct world *w)
{
    g_clear_error(&w->error);
    return redis_run(w->redis, &w->error);
}

/* Adds one to the shard's counter. Returns its value, or 0 on a failure. */
static int64_t count(struct world *w, unsigned shard)
{
    size_t index = queue_count(w, shard);
    return run(w) ? redis_reply(w->redis, index, NULL)->integer : 0;
}

static void assert_error(const struct world *w, enum error_code code, const char *words)
{
    assert_non_null(w->error);
    if (!error_is(w->error, code) || !strstr(w->error->message, words))
        fail_msg("%s: %s", error_word(w->error), w->error->message);
}

static const char *parsed(struct world *w, const char *text)
{
    struct redis_url url;
    if (!redis_url_parse(&url, text, w->arena, &w->error))
        return "refused";
    g_autoptr(GString) out = g_string_new(url.tls ? "tls" : "plain");
    for (size_t i = 0; i < url.address_count; i++)
        g_string_append_printf(out, " %s|%d", url.addresses[i].host, url.addresses[i].port);
    const char *texts[] = {url.login.user, url.login.password, url.master,
                           url.sentinel_login.password};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_string_append_printf(out, " %s", texts[i] ? texts[i] : "-");
    return arena_printf(w->arena, "%s %u", out->str, url.login.database);
}

static void every_form_of_url_is_read(void **state)
{
    static const char *const cases[][2] = {
        {"redis://db", "plain db|6379 - - - - 0"},
        {" REDIS://db:1/3\r\n", "plain db|1 - - - - 3"},
        {"rediss://ada:p%40%2F:@ss@[::1]:2/", "tls ::1|2 ada p@/:@ss - - 0"},
        {"redis://:pw@a,b:2", "plain a|6379 b|2 - pw - - 0"},
        {"redis://pw@db", "plain db|6379 - pw - - 0"},
        {"/run/r%.sock", "plain /run/r%.sock|0 - - - - 0"},
        {"unix:///run/a@b%20c.sock", "plain /run/a@b c.sock|0 - - - - 0"},
        {"redis+unix://ada:pw@/r.sock?db=2", "plain /r.sock|0 ada pw - - 2"},
        {"redis+sentinel://:pw@a,b:2/main/4?sentinel_password=s%26",
         "plain a|26379 b|2 - pw main s& 4"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(parsed(*state, cases[i][0]), cases[i][1]);
}

static void a_bad_url_is_refused_with_its_cause_and_never_quoted(void **state)
{
    static const char *const cases[][2] = {
        {"hush:6379", "must start with"},       {"redis://:hush@", "lacks a host"},
        {"redis://:hush@a,,b", "lacks a host"}, {"redis://ada:hush", "port"},
        {"redis://:hush@db:65536", "port"},     {"redis://:hush@[::1", "]"},
        {"redis://:hush/hush@db", "%2F"},       {"redis://:hush%zz@db", "%25"},
        {"redis://:hush%00@db", "%25"},         {"redis://db/hush", "database"},
        {"redis://db?hush=1", "option"},        {"redis+sentinel://:hush@db", "master's name"},
        {"unix://hush.sock", "full path"},
    };
    struct world *w = *state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_string_equal(parsed(w, cases[i][0]), "refused");
        assert_error(w, ERROR_USAGE, cases[i][1]);
        assert_null(strstr(w->error->message, "hush"));
        g_clear_error(&w->error);
    }
}

static void arguments_of_any_size_and_sign_come_back_as_they_were(void **state)
{
    struct world *w = *state;
    struct server *server = start(w, "unixsocket socket");
    use_url(w, arena_printf(w->arena, "%s/socket", server->folder));
    static const struct script echo = {"return {ARGV, 7, false}"};
    static const size_t sizes[] = {0, 1, 9, 10, 99, 100, 1000, 3 << 20};
    char *bytes = arena_alloc(w->arena, 3 << 20);
    for (size_t i = 0; i < 3 << 20; i++)
        bytes[i] = (char)(i % 251);

    redis_script(w->redis, 0, &echo, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        redis_bytes(w->redis, bytes, sizes[i]);
    redis_number(w->redis, INT64_MIN);
    redis_number(w->redis, 0);
    assert_true(run(w));

    queue_count(w, 0); /* the replies outlive the queueing of the next run */
    redisReply **parts = redis_reply(w->redis, 0, NULL)->element;
    redisReply **echoed = parts[0]->element;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++, echoed++) {
        assert_int_equal((*echoed)->len, sizes[i]);
        assert_memory_equal((*echoed)->str, bytes, sizes[i]);
    }
    assert_string_equal(echoed[0]->str, "-9223372036854775808");
    assert_string_equal(echoed[1]->str, "0");
    assert_int_equal(parts[1]->integer, 7);
    assert_int_equal(parts[2]->type, REDIS_REPLY_NIL);
}

static void each_error_has_its_code_and_spares_the_other_commands(void **state)
{
    struct world *w = *state;
    use(w, start(w, ""));
    static const struct script raise = {"return redis.error_reply(ARGV[1])"};
    static const char *const texts[] = {"CONFLICT x", "REBUILDING x", "OOM x", "BUSYKEY x"};
    static const enum error_code codes[] = {ERROR_CONFLICT, ERROR_REBUILDING, ERROR_UNAVAILABLE,
                                            ERROR_FAILED};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        redis_script(w->redis, 0, &raise, 0);
        redis_text(w->redis, texts[i]);
    }
    size_t good = queue_count(w, 0);
    assert_false(run(w));
    assert_error(w, ERROR_CONFLICT, "CONFLICT");
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_clear_error(&w->error);
        assert_null(redis_reply(w->redis, i, &w->error));
        assert_error(w, codes[i], texts[i]);
    }
    assert_int_equal(redis_reply(w->redis, good, NULL)->integer, 1);
}

static void a_script_that_redis_forgot_runs_exactly_once(void **state)
{
    struct world *w = *state;
    struct server *server = use(w, start(w, ""));
    assert_int_equal(count(w, 0), 1);
    assert_int_equal(count(w, 0), 2);
    assert_non_null(strstr(tell(w, server, "INFO commandstats"), "cmdstat_evalsha:calls=1,"));
    tell(w, server, "SCRIPT FLUSH");
    assert_int_equal(count(w, 0), 3);
}

static void a_command_meant_for_the_server_before_its_restart_does_not_run(void **state)
{
    struct world *w = *state;
    struct server *server = use(w, start(w, ""));
    const char *before = redis_replication_id(w->redis, 0, NULL);
    size_t stale = queue_count(w, 0);
    crash(server);
    launch(w, server, "redis-server");
    const char *after = NULL;
    EVENTUALLY((after = redis_replication_id(w->redis, 0, NULL)) && !g_str_equal(after, before));
    size_t fresh = queue_count(w, 0);
    assert_false(run(w));
    assert_error(w, ERROR_UNAVAILABLE, "restarted");
    assert_null(redis_reply(w->redis, stale, NULL));
    assert_int_equal(redis_reply(w->redis, fresh, NULL)->integer, 1);
}

static void writing_to_a_dead_server_fails_without_a_signal(void **state)
{
    struct world *w = *state;
    struct server *server = use(w, start(w, ""));
    assert_int_equal(count(w, 0), 1);
    crash(server);
    for (int i = 0; i < 100000; i++)
        queue_count(w, 0);
    assert_false(run(w));
    assert_error(w, ERROR_UNAVAILABLE, "Redis at 127.0.0.1");
}

static void the_clock_is_the_servers_and_never_ahead_of_it(void **state)
{
    struct world *w = *state;
    use(w, start(w, ""));
    int64_t before_us = g_get_real_time();
    int64_t first_us = redis_now_us(w->redis, 0);
    g_usleep(PAUSE_US);
    int64_t later_us = redis_now_us(w->redis, 0);
    assert_in_range(first_us, before_us, later_us - PAUSE_US);
    assert_true(later_us <= g_get_real_time());
}

static GPid stopped_server;
static volatile int64_t thawed_us;

/* The server answers while the client cannot read. */
static void freeze_client(G_GNUC_UNUSED int number)
{
    kill(stopped_server, SIGCONT);
    poll(NULL, 0, 300);
    thawed_us = g_get_real_time();
}

static void the_clock_does_not_lag_after_a_freeze_in_the_middle_of_its_reading(void **state)
{
    struct world *w = *state;
    stopped_server = use(w, start(w, ""))->pid;
    kill(stopped_server, SIGSTOP);
    assert_int_equal(waitpid(stopped_server, NULL, WUNTRACED), stopped_server);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = freeze_client}, NULL);
    ualarm(100 * 1000, 0);

    int64_t now_us = redis_now_us(w->redis, 0);

    assert_true(thawed_us > 0);
    assert_true(now_us >= thawed_us);
}

static void a_policy_that_evicts_is_refused_even_when_set_later(void **state)
{
    struct world *w = *state;
    struct server *server = use(w, start(w, ""));
    assert_int_equal(count(w, 0), 1);
    tell(w, server, "CONFIG SET maxmemory-policy allkeys-lru");
    EVENTUALLY(!count(w, 0));
    assert_error(w, ERROR_UNAVAILABLE, "maxmemory-policy is allkeys-lru");
    tell(w, server, "CONFIG SET maxmemory-policy volatile-lru");
    EVENTUALLY(count(w, 0));
}

static void a_password_shows_in_no_error_even_if_redis_echoes_it(void **state)
{
    struct world *w = *state;
    const char *const setups[][2] = {{"requirepass other", "WRONGPASS"},
                                     {"rename-command AUTH \"\"", "unknown command"}};
    for (size_t i = 0; i < G_N_ELEMENTS(setups); i++) {
        use_url(w,
                arena_printf(w->arena, "redis://:hush@127.0.0.1:%d", start(w, setups[i][0])->port));
        assert_int_equal(count(w, 0), 0);
        assert_error(w, ERROR_FAILED, setups[i][1]);
        assert_null(strstr(w->error->message, "hush"));
    }
}

static void a_replica_is_not_even_read_from(void **state)
{
    struct world *w = *state;
    use(w, start(w, arena_printf(w->arena, "replicaof 127.0.0.1 %d", start(w, "")->port)));
    redis_command(w->redis, 0, "DBSIZE");
    assert_false(run(w));
    assert_error(w, ERROR_UNAVAILABLE, "is a replica");
}

static void ignore_signal(G_GNUC_UNUSED int number)
{
}

static void a_signal_in_the_middle_of_a_call_does_not_fail_it(void **state)
{
    struct world *w = *state;
    use(w, start(w, ""));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    redis_command(w->redis, 0, "BLPOP");
    redis_text(w->redis, "nothing");
    redis_text(w->redis, "0.2");
    ualarm(PAUSE_US, PAUSE_US);
    bool succeeded = run(w);
    ualarm(0, 0);
    assert_true(succeeded);
}

static void a_shard_waits_while_its_slot_moves_and_then_follows_it(void **state)
{
    struct world *w = *state;
    struct server *source = use_cluster(w);
    struct server *target = source + 1;
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        assert_int_equal(count(w, shard), 1);
    assert_null(strstr(tell(w, source, "INFO errorstats"), "MOVED"));

    const char *target_id = tell(w, target, "CLUSTER MYID");
    tell(w, target, "CLUSTER SETSLOT 1584 IMPORTING %s", tell(w, source, "CLUSTER MYID"));
    tell(w, source, "CLUSTER SETSLOT 1584 MIGRATING %s", target_id);
    tell(w, source, "MIGRATE 127.0.0.1 %d t:{3}:count 0 60000", target->port);
    assert_int_equal(count(w, LOW_SHARD), 0);
    assert_error(w, ERROR_UNAVAILABLE, "ASK");

    tell(w, target, "CLUSTER SETSLOT 1584 NODE %s", target_id);
    tell(w, source, "CLUSTER SETSLOT 1584 NODE %s", target_id);
    assert_int_equal(count(w, LOW_SHARD), 2);
}

static void a_stalled_node_is_sent_nothing_more_and_holds_up_no_other(void **state)
{
    enum { CALLS = 50 };
    struct world *w = *state;
    struct server *stalled = use_cluster(w);
    assert_int_equal(count(w, LOW_SHARD), 1);
    kill(stalled->pid, SIGSTOP);
    gint64 started_us = g_get_monotonic_time();
    for (int call = 1; call <= CALLS; call++) {
        queue_count(w, LOW_SHARD);
        size_t other = queue_count(w, HIGH_SHARD);
        assert_false(run(w));
        assert_error(w, ERROR_UNAVAILABLE, "no answer in time");
        assert_int_equal(redis_reply(w->redis, other, NULL)->integer, call);
        g_usleep(PAUSE_US);
    }
    /* A timeout for each call would take far longer than even our patience. */
    assert_true(g_get_monotonic_time() - started_us < PATIENCE_US / 2);
    kill(stalled->pid, SIGCONT);
    int64_t value = 0;
    EVENTUALLY((value = count(w, LOW_SHARD)));
    assert_in_range(value, 2, 3); /* the call that timed out may have run */
}

static void the_sentinels_word_counts_while_the_old_master_still_answers(void **state)
{
    struct world *w = *state;
    struct server *old = start(w, "");
    struct server *successor = start(w, "");
    struct server *sentinel =
        start_program(w, "redis-sentinel",
                      arena_printf(w->arena, "sentinel monitor main 127.0.0.1 %d 1", old->port));
    struct server *dead = start_program(w, "redis-sentinel", "");
    crash(dead);
    use_url(w, arena_printf(w->arena, "redis+sentinel://127.0.0.1:%d,127.0.0.1:%d/main", dead->port,
                            sentinel->port));
    assert_int_equal(count(w, 0), 1);
    assert_int_equal(count(w, 0), 2);

    tell(w, sentinel, "SENTINEL REMOVE main");
    tell(w, sentinel, "SENTINEL MONITOR main 127.0.0.1 %d 1", successor->port);
    EVENTUALLY(count(w, 0) == 1);

    crash(sentinel);
    g_usleep(G_USEC_PER_SEC); /* until the next look */
    assert_int_equal(count(w, 0), 2);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(every_form_of_url_is_read),
        TEST(a_bad_url_is_refused_with_its_cause_and_never_quoted),
        TEST(arguments_of_any_size_and_sign_come_back_as_they_were),
        TEST(each_error_has_its_code_and_spares_the_other_commands),
        TEST(a_script_that_redis_forgot_runs_exactly_once),
        TEST(a_command_meant_for_the_server_before_its_restart_does_not_run),
        TEST(writing_to_a_dead_server_fails_without_a_signal),
        TEST(the_clock_is_the_servers_and_never_ahead_of_it),
        TEST(the_clock_does_not_lag_after_a_freeze_in_the_middle_of_its_reading),
        TEST(a_policy_that_evicts_is_refused_even_when_set_later),
        TEST(a_password_shows_in_no_error_even_if_redis_echoes_it),
        TEST(a_replica_is_not_even_read_from),
        TEST(a_signal_in_the_middle_of_a_call_does_not_fail_it),
        TEST(a_shard_waits_while_its_slot_moves_and_then_follows_it),
        TEST(a_stalled_node_is_sent_nothing_more_and_holds_up_no_other),
        TEST(the_sentinels_word_counts_while_the_old_master_still_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
