#include "proto/answer.h"

#include <string.h>

enum { DETAIL_MAX_BYTES = 500 };

#define REASON_ROW(name, code, class, words) {code, ANSWER_##class, words},
static const struct {
    char *code;
    enum answer_class class;
    const char *words;
} reasons[] = {REASONS(REASON_ROW)};

char *reason_code(enum reason reason)
{
    return reasons[reason].code;
}

const char *reason_words(Arena *arena, const char *code)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (strcmp(reasons[i].code, code) == 0)
            return reasons[i].words;
    if (g_str_has_prefix(code, "http_"))
        return arena_join(arena, "the site answered with HTTP ", code + strlen("http_"));
    return g_strdelimit(arena_strdup(arena, code), "_", ' ');
}

static const char *detail_of(Arena *arena, const char *bytes)
{
    if (!*bytes)
        return "";
    g_autofree char *text = g_utf8_make_valid(bytes, (gssize)strnlen(bytes, DETAIL_MAX_BYTES + 4));
    const char *end = NULL;
    g_utf8_validate_len(g_strstrip(text), strnlen(text, DETAIL_MAX_BYTES), &end);
    return arena_strndup(arena, text, end - text);
}

struct answer answer_new(Arena *arena, enum reason reason, const char *detail)
{
    struct answer answer = ANSWER_OF_CLASS(reasons[reason].class);
    answer.site_wide = answer.class == ANSWER_SITE_DOWN;
    answer.reason = reasons[reason].code;
    answer.detail = detail_of(arena, detail);
    return answer;
}

static enum answer_class class_of(int status)
{
    switch (status) {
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
        return status < 400 ? ANSWER_SITE_DOWN : status < 500 ? ANSWER_REFUSAL : ANSWER_ERROR;
    }
}

struct answer answer_of_status(Arena *arena, int status, const char *body)
{
    if (status < 300)
        return ANSWER_OF_CLASS(ANSWER_SUCCESS);
    struct answer answer = ANSWER_OF_CLASS(class_of(status));
    answer.site_wide = status == 429;
    answer.possibly_sent = status == 408 || status >= 500;
    answer.reason = arena_printf(arena, "http_%d", status);
    answer.detail = status < 400 ? "a redirect, which is never followed: correct the URL"
                                 : detail_of(arena, body);
    return answer;
}
