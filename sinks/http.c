#include "sinks/http.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    /* Each answer may fill its own buffer. What goes beyond comes from a shared allowance. */
    OWN_BUFFER_BYTES = 16 * 1024,
    SHARED_BUFFER_BYTES = 64 * 1024 * 1024,
    SPARE_CONNECTIONS = 256,
    EVENTS_PER_TURN = 256,
};

#define NEVER INT64_MAX

/* An easy handle, which serves one request after another. */
struct transfer {
    Http *http;
    CURL *easy;
    struct http_request request;
    struct curl_slist no_expect;
    bool sent;
    bool overflowed;
    GString *body;
    char why[CURL_ERROR_SIZE];
};

struct http {
    CURLM *multi;
    CURLSH *tls_sessions;
    Poller *poller;
    GPtrArray *idle; /* transfers */
    int64_t timeout_ms;
    int64_t timer_us;
    size_t shared_bytes;
};

static size_t shared_part(size_t size)
{
    return size > OWN_BUFFER_BYTES ? size - OWN_BUFFER_BYTES : 0;
}

static size_t on_body(const char *bytes, size_t one, size_t size, void *owner)
{
    (void)one;
    struct transfer *transfer = owner;
    size_t had = transfer->body->len;
    size_t shared = transfer->http->shared_bytes + shared_part(had + size) - shared_part(had);
    transfer->overflowed = had + size > HTTP_ANSWER_MAX_BYTES || shared > SHARED_BUFFER_BYTES;
    if (transfer->overflowed)
        return 0;
    transfer->http->shared_bytes = shared;
    g_string_append_len(transfer->body, bytes, (gssize)size);
    return size;
}

/* Connected, and about to send. */
static int on_request(void *owner, G_GNUC_UNUSED char *peer, G_GNUC_UNUSED char *local,
                      G_GNUC_UNUSED int peer_port, G_GNUC_UNUSED int local_port)
{
    ((struct transfer *)owner)->sent = true;
    return CURL_PREREQFUNC_OK;
}

static int on_socket_opened(void *poller, curl_socket_t fd, G_GNUC_UNUSED curlsocktype purpose)
{
    poller_adopt(poller, fd);
    return CURL_SOCKOPT_OK;
}

static int on_socket_closing(void *poller, curl_socket_t fd)
{
    poller_release(poller, fd);
    return close(fd);
}

static int on_socket_wanted(G_GNUC_UNUSED CURL *easy, curl_socket_t fd, int what, void *poller,
                            G_GNUC_UNUSED void *data)
{
    poller_watch(poller, fd,
                 (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0));
    return 0;
}

static int on_timer_wanted(G_GNUC_UNUSED CURLM *multi, long after_ms, void *owner)
{
    Http *http = owner;
    if (after_ms > 0)
        http->timer_us = g_get_monotonic_time() + after_ms * 1000;
    else
        http->timer_us = after_ms == 0 ? 0 : NEVER;
    return 0;
}

static struct transfer *transfer_new(Http *http)
{
    struct transfer *transfer = g_new(struct transfer, 1);
    CURL *easy = curl_easy_init();
    *transfer =
        (struct transfer){.http = http, .easy = easy, .request.ca = "", .body = g_string_new(NULL)};
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->why);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "Rondo/" RONDO_VERSION);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)http->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_SHARE, http->tls_sessions);
    /* Otherwise a timeout waits for the thread of a name look-up that hangs. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* Only without a folder of certificates does curl keep the parsed bundle. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_request);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket_opened);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, http->poller);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, on_socket_closing);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, http->poller);
    return transfer;
}

static void transfer_free(void *pointer)
{
    struct transfer *transfer = pointer;
    curl_easy_cleanup(transfer->easy);
    g_string_free(transfer->body, true);
    g_free(transfer);
}

static void transfer_prepare(struct transfer *transfer, const struct http_request *request)
{
    CURL *easy = transfer->easy;
    if (request->direct != transfer->request.direct)
        curl_easy_setopt(easy, CURLOPT_PROXY, request->direct ? "" : NULL);
    struct curl_blob ca = {(void *)request->ca, strlen(request->ca), CURL_BLOB_NOCOPY};
    curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, ca.len ? &ca : NULL);
    curl_easy_setopt(easy, CURLOPT_CURLU, request->url);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->once);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)request->once);
    transfer->no_expect = (struct curl_slist){.data = "Expect:", .next = request->headers};
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, &transfer->no_expect);
    if (request->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)request->size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body);
    } else {
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    }
    transfer->request = *request;
    transfer->sent = transfer->overflowed = false;
}

static const char *failure_code(const struct transfer *transfer, CURLcode result)
{
    if (transfer->overflowed)
        return "answer_too_large";
    if (transfer->sent)
        return result == CURLE_OPERATION_TIMEDOUT ? "timeout" : "connection_lost";
    return result == CURLE_PEER_FAILED_VERIFICATION ? "bad_certificate" : "no_connection";
}

static struct http_response transfer_response(const struct transfer *transfer, CURLcode result)
{
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    struct http_response response = {.status = status < 200 ? 0 : (int)status,
                                     .sent = transfer->sent,
                                     .body = transfer->body->str,
                                     .size = transfer->body->len};
    if (result != CURLE_OK) {
        response.failure = failure_code(transfer, result);
        response.why = *transfer->why ? transfer->why : curl_easy_strerror(result);
    }
    if (transfer->overflowed)
        response.why = "the answer is over 4 MiB, or too many large ones came at once";
    struct curl_header *header = NULL;
    if (status >= 300 &&
        curl_easy_header(transfer->easy, "Retry-After", 0, CURLH_HEADER, -1, &header) == CURLHE_OK)
        response.retry_after = header->value;
    return response;
}

static void transfer_finish(struct transfer *transfer, CURLcode result)
{
    Http *http = transfer->http;
    curl_multi_remove_handle(http->multi, transfer->easy);
    struct http_response response = transfer_response(transfer, result);
    transfer->request.done(transfer->request.owner, &response);
    if (transfer->body->len > OWN_BUFFER_BYTES) {
        http->shared_bytes -= shared_part(transfer->body->len);
        g_string_free(transfer->body, true);
        transfer->body = g_string_new(NULL);
    }
    g_string_truncate(transfer->body, 0);
    g_ptr_array_add(http->idle, transfer);
}

static void *init_once(G_GNUC_UNUSED void *unused)
{
    /* The usual soft limit of 1,024 files is less than one worker's connections. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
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
    *http = (Http){.multi = curl_multi_init(),
                   .tls_sessions = curl_share_init(),
                   .poller = poller,
                   .idle = g_ptr_array_new_with_free_func(transfer_free),
                   .timeout_ms = timeout_ms,
                   .timer_us = NEVER};
    curl_share_setopt(http->tls_sessions, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    curl_multi_setopt(http->multi, CURLMOPT_MAXCONNECTS, (long)max_in_flight + SPARE_CONNECTIONS);
    curl_multi_setopt(http->multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETFUNCTION, on_socket_wanted);
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETDATA, poller);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, on_timer_wanted);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERDATA, http);
    return http;
}

void http_free(Http *http)
{
    g_ptr_array_unref(http->idle);
    curl_multi_cleanup(http->multi);
    curl_share_cleanup(http->tls_sessions);
    poller_free(http->poller);
    g_free(http);
}

Poller *http_poller(Http *http)
{
    return http->poller;
}

struct curl_slist *http_header(Arena *arena, const char *line, struct curl_slist *rest)
{
    return ARENA_NEW(arena, struct curl_slist, {.data = (char *)line, .next = rest});
}

void http_start(Http *http, const struct http_request *request)
{
    struct transfer *transfer = http->idle->len
                                    ? g_ptr_array_steal_index(http->idle, http->idle->len - 1)
                                    : transfer_new(http);
    transfer_prepare(transfer, request);
    CURLMcode code = curl_multi_add_handle(http->multi, transfer->easy);
    if (code != CURLM_OK)
        g_error("curl: %s", curl_multi_strerror(code)); /* out of memory */
}

static bool finish_ended(Http *http)
{
    bool any = false;
    int left = 0;
    for (CURLMsg *message; (message = curl_multi_info_read(http->multi, &left)); any = true) {
        struct transfer *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer_finish(transfer, message->data.result);
    }
    return any;
}

void http_wait(Http *http, int64_t timeout_us)
{
    int running = 0;
    int64_t now_us = g_get_monotonic_time();
    int64_t until_us = now_us + timeout_us;
    if (http->timer_us <= now_us) {
        http->timer_us = NEVER;
        curl_multi_socket_action(http->multi, CURL_SOCKET_TIMEOUT, 0, &running);
        if (finish_ended(http))
            until_us = 0;
        now_us = g_get_monotonic_time();
    }
    struct epoll_event ready[EVENTS_PER_TURN];
    int count =
        poller_wait(http->poller, MIN(until_us, http->timer_us) - now_us, ready, EVENTS_PER_TURN);
    for (int i = 0; i < count; i++) {
        int what = (ready[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                   (ready[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        curl_multi_socket_action(http->multi, ready[i].data.fd, what, &running);
        finish_ended(http);
    }
}
