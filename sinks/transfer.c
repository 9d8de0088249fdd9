#include "sinks/transfer.h"

#include <openssl/ssl.h>
#include <unistd.h>

/* Each answer may fill its own buffer. What goes beyond comes from a shared allowance. */
enum { OWN_BUFFER_BYTES = 16 * 1024, SHARED_BUFFER_BYTES = 64 * 1024 * 1024 };

enum { READ_BUFFER_BYTES = 1024 };

struct transfer {
    struct transfer_commons *commons;
    CURL *easy;
    struct http_request request;
    struct curl_slist no_expect;
    bool direct;
    bool sent, resent;
    bool overflowed;
    GString *body;
    char why[CURL_ERROR_SIZE];
};

static size_t shared_part(size_t size)
{
    return size > OWN_BUFFER_BYTES ? size - OWN_BUFFER_BYTES : 0;
}

static size_t on_body(const char *bytes, G_GNUC_UNUSED size_t one, size_t size, void *owner)
{
    Transfer *transfer = owner;
    size_t had = transfer->body->len;
    size_t shared = transfer->commons->shared_bytes + shared_part(had + size) - shared_part(had);
    transfer->overflowed = had + size > HTTP_ANSWER_MAX_BYTES || shared > SHARED_BUFFER_BYTES;
    if (transfer->overflowed)
        return 0;
    transfer->commons->shared_bytes = shared;
    g_string_append_len(transfer->body, bytes, (gssize)size);
    return size;
}

/* Connected, and about to send. */
static int on_request(void *owner, G_GNUC_UNUSED char *peer, G_GNUC_UNUSED char *local,
                      G_GNUC_UNUSED int peer_port, G_GNUC_UNUSED int local_port)
{
    Transfer *transfer = owner;
    transfer->resent = transfer->sent;
    transfer->sent = true;
    /* When a kept connection breaks, however late, curl sends the request again by itself. For a
     * POST that is the worker's decision, since the series may have been canceled meanwhile. */
    return transfer->resent && transfer->request.body ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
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

/* An open connection would otherwise keep 32 KiB of buffers while it waits. */
static CURLcode on_tls_context(G_GNUC_UNUSED CURL *easy, void *context, G_GNUC_UNUSED void *data)
{
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    return CURLE_OK;
}

Transfer *transfer_new(struct transfer_commons *commons)
{
    Transfer *transfer = g_new(Transfer, 1);
    CURL *easy = curl_easy_init();
    *transfer = (Transfer){.commons = commons, .easy = easy, .body = g_string_new(NULL)};
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->why);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "Rondo/" RONDO_VERSION);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)commons->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_SHARE, commons->share);
    /* Otherwise a timeout waits for the thread of a name look-up that hangs. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* Only without a folder of certificates does curl keep the parsed bundle. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context);
    /* Each request in flight has one, and a usual answer is short. */
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)READ_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_request);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket_opened);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, commons->poller);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, on_socket_closing);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, commons->poller);
    return transfer;
}

void transfer_free(Transfer *transfer)
{
    curl_easy_cleanup(transfer->easy);
    g_string_free(transfer->body, true);
    g_free(transfer);
}

CURL *transfer_prepare(Transfer *transfer, const struct http_request *request)
{
    CURL *easy = transfer->easy;
    const struct http_server *server = request->server;
    if (server->direct != transfer->direct)
        curl_easy_setopt(easy, CURLOPT_PROXY, server->direct ? "" : NULL);
    transfer->direct = server->direct;
    struct curl_blob ca = {server->ca, strlen(server->ca), CURL_BLOB_NOCOPY};
    curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, ca.len ? &ca : NULL);
    curl_easy_setopt(easy, CURLOPT_CURLU, request->url);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->needs_new_connection);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)request->needs_new_connection);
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
    return easy;
}

static enum reason failure_code(const Transfer *transfer, CURLcode result)
{
    if (transfer->overflowed)
        return REASON_ANSWER_TOO_LARGE;
    if (transfer->sent)
        return result == CURLE_OPERATION_TIMEDOUT ? REASON_TIMEOUT : REASON_CONNECTION_LOST;
    return result == CURLE_PEER_FAILED_VERIFICATION ? REASON_BAD_CERTIFICATE : REASON_NO_CONNECTION;
}

static struct http_response transfer_response(const Transfer *transfer, CURLcode result)
{
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    struct http_response response = {.status = status < 200 ? 0 : (int)status,
                                     .sent = transfer->sent,
                                     .on_old_connection = result == CURLE_ABORTED_BY_CALLBACK,
                                     .body = transfer->body->str,
                                     .size = transfer->body->len};
    if (result != CURLE_OK) {
        response.failure = failure_code(transfer, result);
        response.why = *transfer->why ? transfer->why : curl_easy_strerror(result);
    }
    if (response.on_old_connection)
        response.why = "the connection broke before an answer came";
    if (transfer->overflowed)
        response.why = "the answer is over 4 MiB, or too many large ones came at once";
    struct curl_header *header = NULL;
    if (status >= 300 &&
        curl_easy_header(transfer->easy, "Retry-After", 0, CURLH_HEADER, -1, &header) == CURLHE_OK)
        response.retry_after = header->value;
    return response;
}

Transfer *transfer_finish(CURL *easy, CURLcode result)
{
    Transfer *transfer = NULL;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
    struct http_response response = transfer_response(transfer, result);
    transfer->request.done(transfer->request.owner, &response);
    if (transfer->body->len > OWN_BUFFER_BYTES) {
        transfer->commons->shared_bytes -= shared_part(transfer->body->len);
        g_string_free(transfer->body, true);
        transfer->body = g_string_new(NULL);
    }
    g_string_truncate(transfer->body, 0);
    if (!transfer->resent)
        return transfer;
    /* curl resends on a dead connection five times for each handle, not for each request. */
    struct transfer_commons *commons = transfer->commons;
    transfer_free(transfer);
    return transfer_new(commons);
}
