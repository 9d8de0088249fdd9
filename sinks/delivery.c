#include "sinks/delivery.h"

enum { RETRY_AFTER_MAX_S = 3600 };

void delivery_answer(struct delivery *delivery, struct answer answer)
{
    delivery->request->answer = answer;
    delivery->link = (GList){.data = delivery};
    g_queue_push_tail_link(delivery->finished, &delivery->link);
}

void delivery_end(struct delivery *delivery, enum reason reason, const char *detail)
{
    delivery_answer(delivery, answer_new(delivery->request->arena, reason, detail));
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
    if (!response->status) {
        struct answer answer = answer_new(arena, response->failure, response->why);
        answer.possibly_sent = response->sent;
        answer.on_old_connection = response->on_old_connection;
        return answer;
    }
    struct answer answer = answer_of_status(arena, response->status, response->body);
    answer.retry_after_ms = retry_after_ms(response->retry_after, now_ms);
    /* A site that names a wait speaks for all of its series. */
    answer.site_wide |= answer.class == ANSWER_SITE_DOWN && answer.retry_after_ms;
    return answer;
}
