#include "sinks/answer.h"

enum { DETAIL_MAX_BYTES = 500, RETRY_AFTER_MAX_S = 3600 };

static const char *detail_of(Arena *arena, const char *bytes)
{
    if (!*bytes)
        return "";
    g_autofree char *text = g_utf8_make_valid(bytes, (gssize)strnlen(bytes, DETAIL_MAX_BYTES + 4));
    const char *end = NULL;
    g_utf8_validate_len(g_strstrip(text), strnlen(text, DETAIL_MAX_BYTES), &end);
    return arena_strndup(arena, text, end - text);
}

struct answer answer_new(Arena *arena, enum answer_class class, const char *reason,
                         const char *detail)
{
    return (struct answer){
        .class = class, .reason = reason, .detail = detail_of(arena, detail), .child_entry = ""};
}

static enum answer_class class_of(const struct http_response *response)
{
    switch (response->status) {
    case 0:
        return response->sent ? ANSWER_ERROR : ANSWER_SITE_DOWN;
    case 401:
    case 403:
    case 429:
    case 502:
    case 503:
    case 504:
        return ANSWER_SITE_DOWN;
    case 408:
        return ANSWER_ERROR;
    default:
        break;
    }
    if (response->status < 300)
        return ANSWER_SUCCESS;
    if (response->status < 400)
        return ANSWER_SITE_DOWN;
    return response->status < 500 ? ANSWER_REFUSAL : ANSWER_ERROR;
}

/* The header is a number of seconds, or a date. */
static int64_t retry_after_ms(const char *header, int64_t now_ms)
{
    if (!header)
        return 0;
    if (!header[strspn(header, G_CSET_DIGITS)])
        return (int64_t)MIN(g_ascii_strtoull(header, NULL, 10), RETRY_AFTER_MAX_S) * 1000;
    int64_t wait_ms = (int64_t)curl_getdate(header, NULL) * 1000 - now_ms;
    return CLAMP(wait_ms, 0, (int64_t)RETRY_AFTER_MAX_S * 1000);
}

struct answer answer_of_response(Arena *arena, const struct http_response *response, int64_t now_ms)
{
    enum answer_class class = class_of(response);
    if (class == ANSWER_SUCCESS)
        return answer_new(arena, class, "", "");
    int status = response->status;
    const char *words =
        status / 100 == 3 ? "a redirect, which is never followed: correct the URL" : response->body;
    struct answer answer =
        status == 0 ? answer_new(arena, class, response->failure, response->why)
                    : answer_new(arena, class, arena_printf(arena, "http_%d", status), words);
    answer.possibly_sent = response->sent && (status == 0 || status == 408 || status >= 500);
    answer.retry_after_ms = retry_after_ms(response->retry_after, now_ms);
    return answer;
}
