#include "sinks/gravity_forms/verdict.h"

#include "proto/validate.h"
#include "sinks/gravity_forms/inputs.h"

static struct answer judge_invalid(Arena *arena, const struct node *form,
                                   const struct node *messages)
{
    if (!messages)
        return answer_new(arena, ANSWER_REFUSAL, "spam",
                          "the site's spam filter refused the submission");
    g_autoptr(GString) words = g_string_new(NULL);
    FOR_EACH_CHILD (field, node_member(form, "fields")) {
        const struct node *message = node_member(messages, node_text(field, "id"));
        if (!message)
            continue;
        g_string_append_printf(words, "%s%s: ", words->len ? "; " : "",
                               inputs_describe_field(arena, field));
        api_append_plain(words, node_as_text(message));
        if (inputs_obstacle(field))
            g_string_append_printf(words, " (%s)", inputs_obstacle(field));
    }
    return answer_new(arena, ANSWER_REFUSAL, "validation",
                      words->len ? words->str : "the site refused it, and named no field");
}

static struct answer judge_verdict(Arena *arena, const struct node *form,
                                   const struct node *verdict)
{
    if (!node_flag(verdict, "is_valid"))
        return judge_invalid(arena, form, node_member(verdict, "validation_messages"));
    if (node_flag(verdict, "page_number"))
        return answer_new(arena, ANSWER_REFUSAL, "not_saved",
                          "the form stopped at a page before its last");
    struct answer answer =
        node_flag(verdict, "is_spam")
            ? answer_new(arena, ANSWER_REFUSAL, "spam", "the site saved it as spam; no feed ran")
            : answer_new(arena, ANSWER_SUCCESS, "", "");
    const char *entry = node_text(verdict, "entry_id");
    if (answer.class == ANSWER_SUCCESS && validate_id("entry", entry, NULL))
        answer.child_entry = arena_strdup(arena, entry);
    return answer;
}

/* The plugin saves before its feeds run, and a feed can end the request in any way. Only an answer
 * known to come before the save rules a child out. */
static bool rules_out_child(const struct reply *reply)
{
    static const char *const reasons[] = {"api_off",   "upgrading",      "bad_key",
                                          "http_429",  "form_closed",    "button_hidden",
                                          "no_fields", "form_not_found", NULL};
    return !reply->response->sent || g_strv_contains(reasons, reply->answer.reason);
}

struct answer verdict_of(Arena *arena, const struct node *form, const struct reply *reply)
{
    if (node_member(reply->body, "is_valid"))
        return judge_verdict(arena, form, reply->body);
    struct answer answer = reply->answer;
    /* The form could be read, so the site works and this answer alone was spoilt. */
    if (reply->response->status / 100 == 2 && !reply->response->failure)
        answer = answer_new(arena, ANSWER_ERROR, "bad_answer",
                            "the answer to the submission is not Gravity Forms' JSON");
    answer.possibly_sent = !rules_out_child(reply);
    return answer;
}
