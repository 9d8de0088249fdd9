#include "sinks/gravity_forms/search.h"

#include "proto/json.h"
#include "proto/validate.h"

static const char *child_agent(const struct sink_request *request)
{
    return arena_printf(request->arena, CHILD_AGENT_PREFIX "%s", request->submission->occurrence);
}

static struct answer judge_entries(const struct sink_request *request, const struct node *entries)
{
    const char *agent = child_agent(request);
    const struct node *child = NULL;
    /* A retry after spam leaves two entries, and the good one counts. */
    FOR_EACH_CHILD (entry, entries)
        if (strcmp(node_text(entry, "user_agent"), agent) == 0 &&
            (!child || strcmp(node_text(entry, "status"), "spam") != 0))
            child = entry;
    if (!child && entries && entries->kind == NODE_ARRAY && entries->count == 0)
        return answer_new(request->arena, ANSWER_ABSENT, "", "");
    if (!child)
        return answer_new(request->arena, ANSWER_REFUSAL, "cannot_search",
                          "the site does not search entries by user agent");
    bool spam = strcmp(node_text(child, "status"), "spam") == 0;
    struct answer answer = answer_new(request->arena, ANSWER_SUCCESS, spam ? "spam" : "",
                                      spam ? "the site saved it as spam; no feed ran" : "");
    if (validate_id("entry", node_text(child, "id"), NULL))
        answer.child_entry = arena_strdup(request->arena, node_text(child, "id"));
    return answer;
}

/* It has no limit by date: a site whose clock is wrong would then hide the child. */
const char *search_route(const struct sink_request *request)
{
    Arena *arena = request->arena;
    g_autoptr(GString) search =
        g_string_new("{\"status\":[\"active\",\"spam\",\"trash\"],"
                     "\"field_filters\":[{\"key\":\"user_agent\",\"operator\":\"is\",\"value\":");
    json_write_text(search, child_agent(request));
    g_string_append(search, "}]}");
    return arena_printf(arena, "forms/%s/entries?search=%s&_field_ids=id,status,user_agent",
                        api_escape(arena, request->submission->form),
                        api_escape(arena, search->str));
}

struct answer search_judge(const struct sink_request *request, const struct reply *reply)
{
    if (reply->answer.class == ANSWER_SUCCESS)
        return judge_entries(request, node_member(reply->body, "entries"));
    if (reply->response->status == 403 && strcmp(reply->code, "rest_forbidden") == 0)
        return answer_new(request->arena, ANSWER_REFUSAL, "cannot_search",
                          "the key may not view entries");
    return reply->answer;
}
