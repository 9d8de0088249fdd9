#include "proto/answer.h"

#include "proto/json_tree.h"

#include <string.h>

enum { DETAIL_MAX_BYTES = 500, ESCAPED_MAX_BYTES = 6 * DETAIL_MAX_BYTES };

#define REASON_ROW(name, code, class, words) {code, ANSWER_##class, words},
static const struct {
    char *code;
    enum answer_class class;
    char *words;
} reasons[] = {REASONS(REASON_ROW)};

/* docs/webhook.md has this table. */
static enum answer_class class_of(int status)
{
    switch (status) {
    case 400:
    case 402:
    case 409:
    case 410:
    case 413:
    case 422:
        return ANSWER_REFUSAL;
    case 401:
    case 403:
    case 407:
    case 429:
    case 502 ... 504:
    case 521 ... 523: /* from here on: a CDN that cannot reach the site */
    case 525:
    case 526:
    case 530:
        return ANSWER_SITE_DOWN;
    default:
        return status < 400 ? ANSWER_SITE_DOWN : ANSWER_ERROR;
    }
}

char *reason_code(enum reason reason)
{
    return reasons[reason].code;
}

char *reason_words(Arena *arena, const char *code)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (strcmp(reasons[i].code, code) == 0)
            return reasons[i].words;
    if (!g_str_has_prefix(code, "http_"))
        return g_strdelimit(arena_strdup(arena, code), "_", ' ');
    int status = (int)g_ascii_strtoll(code + strlen("http_"), NULL, 10);
    return arena_printf(arena, "the site %s with HTTP %d",
                        class_of(status) == ANSWER_REFUSAL ? "refused it" : "answered", status);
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

/* Writes out the escapes in a JSON answer's strings for people to read, with spaces for line
 * breaks. A string that is damaged or cut off stays as it is. */
static const char *without_escapes(Arena *arena, const char *body)
{
    const char *start = body + strspn(body, " \t\r\n"), *string = start;
    if (!*start || !strchr("{[\"", *start))
        return body;
    g_autoptr(GString) text = g_string_new(NULL);
    struct json_scan scan = {0};
    for (const char *at = start; *at && at - start < ESCAPED_MAX_BYTES; at++) {
        string = scan.in_string ? string : at;
        json_scan_byte(&scan, *at);
        g_string_append_c(text, *at);
        size_t size = at + 1 - string;
        const struct node *node =
            !scan.in_string && size > 1 ? json_tree_parse(arena, string, size, NULL) : NULL;
        if (node)
            g_string_append_printf(g_string_truncate(text, text->len - size), "\"%s\"",
                                   g_strdelimit(node->text, "\b\f\n\r\t", ' '));
    }
    return arena_strdup(arena, text->str);
}

struct answer answer_new(Arena *arena, enum reason reason, const char *detail)
{
    struct answer answer = ANSWER_OF_CLASS(reasons[reason].class);
    answer.site_wide = answer.class == ANSWER_SITE_DOWN;
    answer.reason = reasons[reason].code;
    answer.detail = detail_of(arena, detail);
    return answer;
}

struct answer answer_of_status(Arena *arena, int status, const char *body)
{
    if (status < 300)
        return ANSWER_OF_CLASS(ANSWER_SUCCESS);
    struct answer answer = ANSWER_OF_CLASS(class_of(status));
    answer.site_wide = status == 429;
    /* With 502 and 504, a gateway has lost an answer that the site may have given. */
    answer.possibly_sent =
        (status >= 500 && answer.class == ANSWER_ERROR) || status == 502 || status == 504;
    answer.reason = arena_printf(arena, "http_%d", status);
    answer.detail = status < 400 ? "a redirect, which is never followed: correct the URL"
                                 : detail_of(arena, without_escapes(arena, body));
    return answer;
}
