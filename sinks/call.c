#include "sinks/call.h"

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

void call_finish(struct call *call, enum answer_class class, const char *reason, const char *detail)
{
    struct answer *answer = &call->errand->answer;
    answer->class = class;
    answer->reason = reason;
    answer->detail = detail_of(call->errand->arena, detail);
    call->link = (GList){.data = call};
    g_queue_push_tail_link(call->finished, &call->link);
}

enum answer_class call_class_of(const struct http_response *response)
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

void call_finish_failed(struct call *call, const struct http_response *response)
{
    struct errand *errand = call->errand;
    int status = response->status;
    errand->answer.possibly_sent = errand->kind == ERRAND_SEND && response->sent &&
                                   (status == 0 || status == 408 || status >= 500);
    errand->answer.retry_after_ms = retry_after_ms(response->retry_after, errand->now_ms);
    if (status == 0)
        call_finish(call, call_class_of(response), response->failure, response->why);
    else
        call_finish(call, call_class_of(response), arena_printf(errand->arena, "http_%d", status),
                    status / 100 == 3 ? "a redirect, which is never followed: correct the URL"
                                      : response->body);
}
