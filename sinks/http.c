/* For every request curl walks all connections of its multi handle, which with a thousand costs
 * more than the request. So requests are split into groups, each with a multi handle. A server's
 * requests go to one group, where its connections are, and to the next ones when that is full. */
#include "sinks/http.h"

#include "sinks/transfer.h"

enum { GROUP_REQUESTS = 64, GROUPS_MAX = 64, EVENTS_PER_WAIT = 256 };

#define NEVER INT64_MAX

struct group {
    Http *http;
    CURLM *multi;
    int64_t timer_us;
    unsigned running;
};

struct http {
    struct transfer_commons commons;
    GPtrArray *idle; /* transfers */
    unsigned group_requests, group_count;
    struct group groups[GROUPS_MAX];
};

static int on_socket_wanted(G_GNUC_UNUSED CURL *easy, curl_socket_t fd, int what, void *owner,
                            G_GNUC_UNUSED void *data)
{
    struct group *group = owner;
    poller_watch(group->http->commons.poller, fd,
                 (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0),
                 group);
    return 0;
}

static int on_timer_wanted(G_GNUC_UNUSED CURLM *multi, long after_ms, void *owner)
{
    struct group *group = owner;
    if (after_ms > 0)
        group->timer_us = g_get_monotonic_time() + after_ms * 1000;
    else
        group->timer_us = after_ms == 0 ? 0 : NEVER;
    return 0;
}

static void group_open(Http *http, struct group *group)
{
    CURLM *multi = curl_multi_init();
    *group = (struct group){.http = http, .multi = multi, .timer_us = NEVER};
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)http->group_requests);
    curl_multi_setopt(multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket_wanted);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, group);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer_wanted);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, group);
}

/* Lets curl act on a socket, or on its timers. Returns whether a request has ended. */
static bool group_act(struct group *group, curl_socket_t fd, int what)
{
    int count = 0;
    bool any = false;
    curl_multi_socket_action(group->multi, fd, what, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(group->multi, &count)); any = true) {
        CURL *easy = message->easy_handle;
        CURLcode result = message->data.result;
        curl_multi_remove_handle(group->multi, easy);
        group->running--;
        g_ptr_array_add(group->http->idle, transfer_finish(easy, result));
    }
    return any;
}

static void *init_once(G_GNUC_UNUSED void *unused)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    return code == CURLE_OK ? NULL : (void *)curl_easy_strerror(code);
}

bool http_init(GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const char *problem = g_once(&once, init_once, NULL);
    return !problem || fail(error, ERROR_FAILED, "cannot set up curl: %s", problem);
}

Http *http_new(int64_t timeout_ms, unsigned max_in_flight, GError **error)
{
    Poller *poller = http_init(error) ? poller_new(error) : NULL;
    if (!poller)
        return NULL;
    Http *http = g_new(Http, 1);
    *http =
        (Http){.commons = {.poller = poller, .share = curl_share_init(), .timeout_ms = timeout_ms},
               .idle = g_ptr_array_new_with_free_func((GDestroyNotify)transfer_free),
               /* Servers fall unevenly, and one that has to change groups loses its connection. */
               .group_requests = MAX(GROUP_REQUESTS, max_in_flight / GROUPS_MAX) * 4 / 3,
               .group_count = CLAMP(max_in_flight / GROUP_REQUESTS, 1, GROUPS_MAX)};
    /* Not the resolved names: after each request curl walks all of those too. */
    curl_share_setopt(http->commons.share, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    for (unsigned i = 0; i < http->group_count; i++)
        group_open(http, &http->groups[i]);
    return http;
}

void http_free(Http *http)
{
    g_ptr_array_unref(http->idle);
    for (unsigned i = 0; i < http->group_count; i++)
        curl_multi_cleanup(http->groups[i].multi);
    curl_share_cleanup(http->commons.share);
    poller_free(http->commons.poller);
    g_free(http);
}

Poller *http_poller(Http *http)
{
    return http->commons.poller;
}

struct curl_slist *http_header(Arena *arena, const char *line, struct curl_slist *rest)
{
    return ARENA_NEW(arena, struct curl_slist, {.data = (char *)line, .next = rest});
}

static struct group *group_for(Http *http, const struct http_server *server)
{
    for (unsigned step = 0;; step++) {
        struct group *group = &http->groups[(server->hash + step) % http->group_count];
        if (group->running < http->group_requests || step == http->group_count)
            return group;
    }
}

void http_start(Http *http, const struct http_request *request)
{
    Transfer *transfer = http->idle->len ? g_ptr_array_steal_index(http->idle, http->idle->len - 1)
                                         : transfer_new(&http->commons);
    struct group *group = group_for(http, request->server);
    CURLMcode code = curl_multi_add_handle(group->multi, transfer_prepare(transfer, request));
    if (code != CURLM_OK)
        g_error("curl: %s", curl_multi_strerror(code)); /* out of memory */
    group->running++;
}

/* Returns when the next timer is due, or 0 if a request has ended. */
static int64_t run_timers(Http *http, int64_t now_us)
{
    bool ended = false;
    int64_t next_us = NEVER;
    for (struct group *group = http->groups; group < http->groups + http->group_count; group++) {
        if (group->timer_us <= now_us) {
            group->timer_us = NEVER;
            ended |= group_act(group, CURL_SOCKET_TIMEOUT, 0);
        }
        next_us = MIN(next_us, group->timer_us);
    }
    return ended ? 0 : next_us;
}

void http_wait(Http *http, int64_t timeout_us)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t next_us = run_timers(http, now_us);
    int64_t wait_us = MIN(next_us, now_us + timeout_us) - g_get_monotonic_time();
    struct epoll_event ready[EVENTS_PER_WAIT];
    int count = poller_wait(http->commons.poller, wait_us, ready, EVENTS_PER_WAIT);
    for (int i = 0; i < count; i++) {
        int what = (ready[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                   (ready[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        struct group *group = poller_owner(http->commons.poller, ready[i].data.fd);
        if (group)
            group_act(group, ready[i].data.fd, what);
    }
}
