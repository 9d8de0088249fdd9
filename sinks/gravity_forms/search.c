#include "sinks/gravity_forms/search.h"

#include "proto/json.h"
#include "proto/validate.h"

static const char *child_agent(const struct errand *errand)
{
    return arena_printf(errand->arena, CHILD_AGENT_PREFIX "%s", errand->submission->occurrence);
}

static struct answer judge_entries(const struct errand *errand, const struct node *entries)
{
    const char *agent = child_agent(errand);
    const struct node *child = NULL;
    /* A retry after spam leaves two entries, and the good one counts. */
    FOR_EACH_CHILD (entry, entries)
        if (strcmp(node_text(entry, "user_agent"), agent) == 0 &&
            (!child || strcmp(node_text(entry, "status"), "spam") != 0))
            child = entry;
    if (!child && entries && entries->kind == NODE_ARRAY && entries->count == 0)
        return answer_new(errand->arena, ANSWER_ABSENT, "", "");
    if (!child)
        return answer_new(errand->arena, ANSWER_REFUSAL, "cannot_search",
                          "the site does not search entries by user agent");
    bool spam = strcmp(node_text(child, "status"), "spam") == 0;
    struct answer answer = answer_new(errand->arena, ANSWER_SUCCESS, spam ? "spam" : "",
                                      spam ? "the site saved it as spam; no feed ran" : "");
    if (validate_id("entry", node_text(child, "id"), NULL))
        answer.child_entry = arena_strdup(errand->arena, node_text(child, "id"));
    return answer;
}

/* It has no limit by date: a site whose clock is wrong would then hide the child. */
const char *search_route(const struct errand *errand)
{
    Arena *arena = errand->arena;
    g_autoptr(GString) search =
        g_string_new("{\"status\":[\"active\",\"spam\",\"trash\"],"
                     "\"field_filters\":[{\"key\":\"user_agent\",\"operator\":\"is\",\"value\":");
    json_write_text(search, child_agent(errand));
    g_string_append(search, "}]}");
    return arena_printf(arena, "forms/%s/entries?search=%s&_field_ids=id,status,user_agent",
                        api_escape(arena, errand->submission->form),
                        api_escape(arena, search->str));
}

struct answer search_judge(const struct errand *errand, const struct reply *reply)
{
    if (reply->answer.class == ANSWER_SUCCESS)
        return judge_entries(errand, node_member(reply->body, "entries"));
    if (reply->response->status == 403 && strcmp(reply->code, "rest_forbidden") == 0)
        return answer_new(errand->arena, ANSWER_REFUSAL, "cannot_search",
                          "the key may not view entries");
    return reply->answer;
}
