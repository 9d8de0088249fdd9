#include "sinks/gravity_forms/api.h"

#include "proto/json.h"
#include "proto/validate.h"
#include "sinks/gravity_forms/entry.h"

struct exchange {
    struct api_request request;
    CURLU *url;
};

static const struct meaning {
    const char *code;
    enum reason reason;
    const char *words; /* NULL: the site's own */
} meanings[] = {
    {"rest_no_route", REASON_API_OFF,
     "Gravity Forms' REST API is off: enable it under Forms, Settings, REST API"},
    {"submissions_blocked", REASON_UPGRADING},
    {"gform_rest_authentication_error", REASON_BAD_KEY},
    {"error_processing_form", REASON_FORM_ERROR},
    {"form_not_found", REASON_FORM_NOT_FOUND, "the form is missing or inactive"},
    {"gf_not_found", REASON_FORM_NOT_FOUND, "the site has no such form"},
    {"form_restriction_error", REASON_FORM_CLOSED},
    {"button_logic_error", REASON_BUTTON_HIDDEN},
    {"no_fields", REASON_NO_FIELDS},
    {"rondo_moved", REASON_SITE_MOVED},
    {"rondo_feed_off", REASON_FEED_OFF},
    {"rondo_error", REASON_FORM_ERROR},
};

void api_append_plain(GString *out, const char *html)
{
    static const char *const entities[][2] = {
        {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&#039;", "'"}};
    for (bool in_tag = false; *html; html++) {
        if (in_tag || (*html == '<' && (g_ascii_isalpha(html[1]) || html[1] == '/'))) {
            in_tag = *html != '>';
            continue;
        }
        char character = *html;
        for (size_t i = 0; *html == '&' && i < G_N_ELEMENTS(entities); i++) {
            if (strncmp(html, entities[i][0], strlen(entities[i][0])) == 0) {
                character = *entities[i][1];
                html += strlen(entities[i][0]) - 1;
            }
        }
        g_string_append_c(out, character);
    }
}

static void explain_error(Arena *arena, struct reply *reply)
{
    g_autoptr(GString) message = g_string_new(NULL);
    api_append_plain(message, node_text(reply->body, "message"));
    struct meaning meaning = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (strcmp(reply->code, meanings[i].code) == 0)
            meaning = meanings[i];
    if (strcmp(reply->code, "rest_forbidden") == 0 && reply->response->status == 401)
        meaning = (struct meaning){
            .reason = REASON_BAD_KEY,
            .words = "WordPress saw no key that it knows: check the key, that it sees the request "
                     "as HTTPS, and that the web server passes the Authorization header on"};
    struct answer explained =
        answer_new(arena, meaning.reason, meaning.words ? meaning.words : message->str);
    explained.retry_after_ms = reply->answer.retry_after_ms;
    if (meaning.reason)
        reply->answer = explained;
    else
        reply->answer.detail = explained.detail;
}

static void explain(Arena *arena, struct reply *reply)
{
    const struct http_response *response = reply->response;
    bool fine = reply->answer.class == ANSWER_SUCCESS;
    if (response->failure && (fine || reply->answer.class == ANSWER_REFUSAL))
        reply->answer = answer_new(arena, response->failure, response->why);
    else if (!fine && *reply->code)
        explain_error(arena, reply);
    else if (!reply->body && fine && *response->body == '{') /* one entry can cause this */
        reply->answer = answer_new(arena, REASON_BAD_ANSWER,
                                   "the site's JSON is broken, too large, or holds a NUL");
    else if (!reply->body && (fine || response->status == 404))
        reply->answer = answer_new(
            arena, REASON_NOT_GRAVITY_FORMS,
            "the answer is not the REST API's JSON: check the URL, that permalinks are not set to "
            "Plain, and that PHP prints no warnings");
    reply->answer.possibly_sent = false;
}

static void on_response(void *owner, const struct http_response *response)
{
    const struct exchange *exchange = owner;
    const struct api_request *request = &exchange->request;
    g_autoptr(Arena) scratch = arena_new();
    struct reply reply = {.answer = answer_of_response(request->arena, response, request->now_ms),
                          .response = response};
    if (!response->failure)
        reply.body = json_tree_parse(scratch, response->body, response->size, NULL);
    reply.code = node_text(reply.body, "code");
    explain(request->arena, &reply);
    curl_url_cleanup(exchange->url);
    request->done(request->owner, &reply);
}

/* Gravity Forms accepts its keys only under wp-json/, and never with ?rest_route=. */
static CURLU *url_of(const struct api_request *request)
{
    CURLU *url = curl_url_dup(request->endpoint->url);
    g_autofree char *base = url_part(url, CURLUPART_PATH);
    char *api = strstr(base, "/wp-json");
    if (api)
        *api = '\0';
    const char *path = arena_printf(request->arena, "%s%swp-json/gf/v2/%s", base,
                                    g_str_has_suffix(base, "/") ? "" : "/", request->route);
    curl_url_set(url, CURLUPART_URL, path, 0);
    /* A page cache that answered a look-up with yesterday's "none" would cause a duplicate. */
    if (!request->content_type)
        curl_url_set(url, CURLUPART_QUERY, arena_printf(request->arena, "_=%08x", g_random_int()),
                     CURLU_APPENDQUERY);
    return url;
}

void api_start(const struct api_request *request)
{
    Arena *arena = request->arena;
    const Endpoint *endpoint = request->endpoint;
    struct exchange *exchange =
        ARENA_NEW(arena, struct exchange, {.request = *request, .url = url_of(request)});
    struct curl_slist *headers = http_header(arena, endpoint->authorization, NULL);
    headers = http_header(arena, "Accept: application/json", headers);
    if (request->content_type)
        headers = http_header(arena, arena_printf(arena, "Content-Type: %s", request->content_type),
                              headers);
    if (request->occurrence)
        headers = http_header(
            arena, arena_printf(arena, "User-Agent: " CHILD_AGENT_PREFIX "%s", request->occurrence),
            headers);
    http_start(request->http, &(struct http_request){.url = exchange->url,
                                                     .server = &endpoint->server,
                                                     .headers = headers,
                                                     .body = request->body,
                                                     .size = request->size,
                                                     .needs_new_connection = request->body != NULL,
                                                     .done = on_response,
                                                     .owner = exchange});
}

const char *api_escape(Arena *arena, const char *text)
{
    g_autofree char *escaped = g_uri_escape_string(text, NULL, false);
    return arena_strdup(arena, escaped);
}

void api_prepare_note(struct api_request *request, const char *entry, const char *text)
{
    /* Notes are shown as HTML. */
    g_autofree char *html = g_markup_escape_text(text, -1);
    g_autoptr(GString) body = g_string_new("{\"user_id\":0,\"user_name\":\"Rondo\",\"value\":");
    json_write_text(body, html);
    g_string_append_c(body, '}');
    request->route =
        arena_printf(request->arena, "entries/%s/notes", api_escape(request->arena, entry));
    request->content_type = "application/json";
    request->body = arena_strdup(request->arena, body->str);
    request->size = body->len;
}

bool api_entry_is_gone(const struct reply *reply)
{
    return reply->response->status == 404 && strcmp(reply->code, "gf_entry_invalid_id") == 0;
}

static const char *child_agent(const struct sink_request *request)
{
    return arena_printf(request->arena, CHILD_AGENT_PREFIX "%s", request->submission->occurrence);
}

static struct answer naming(Arena *arena, const char *entry, struct answer answer)
{
    if (validate_id("entry", entry, NULL))
        answer.child_entry = arena_strdup(arena, entry);
    return answer;
}

bool api_companion_answer(Arena *arena, const struct reply *reply, struct answer *answer)
{
    const char *stage = node_text(reply->body, "rondo_stage");
    bool finished = strcmp(stage, "finished") == 0;
    if (strcmp(stage, "none") == 0) {
        *answer = ANSWER_OF_CLASS(ANSWER_ABSENT);
        answer->is_settled = true;
        return true;
    }
    if (!finished && strcmp(stage, "saved") != 0)
        return false;
    *answer = naming(arena, node_text(reply->body, "entry_id"),
                     answer_new(arena, finished ? REASON_NONE : REASON_FEEDS_UNSURE, ""));
    return true;
}

/* Gravity Forms inserts an entry's row before its values, and PHP can die in between. */
static struct answer judge_child(Arena *arena, const struct node *entry)
{
    const char *id = node_text(entry, "id");
    struct answer answer = answer_new(arena, REASON_FEEDS_UNSURE, "");
    if (strcmp(node_text(entry, "status"), "spam") == 0) {
        answer = answer_new(arena, REASON_SPAM, "the site saved it as spam; no feed ran");
        answer.class = ANSWER_UNFIT;
    } else if (!entry_has_values(entry)) {
        answer = answer_new(
            arena, REASON_INCOMPLETE,
            arena_printf(arena, "the site saved entry %s without its values; no feed ran", id));
    }
    return naming(arena, id, answer);
}

static struct answer judge_entries(const struct sink_request *request, const struct node *entries)
{
    if (entries && entries->kind == NODE_ARRAY && entries->count == 0)
        return ANSWER_OF_CLASS(ANSWER_ABSENT);
    const char *agent = child_agent(request);
    struct answer answer = answer_new(request->arena, REASON_CANNOT_SEARCH,
                                      "the site does not search entries by user agent");
    /* A retry after an unfit child leaves two entries, and the good one counts. */
    FOR_EACH_CHILD (entry, entries)
        if (strcmp(node_text(entry, "user_agent"), agent) == 0 && answer.class != ANSWER_SUCCESS)
            answer = judge_child(request->arena, entry);
    return answer;
}

/* The search is not limited by date: a site whose clock is wrong would then hide the child. */
const char *api_search_route(const struct sink_request *request)
{
    Arena *arena = request->arena;
    const Submission *submission = request->submission;
    g_autoptr(GString) search =
        g_string_new("{\"status\":[\"active\",\"spam\",\"trash\"],"
                     "\"field_filters\":[{\"key\":\"user_agent\",\"operator\":\"is\",\"value\":");
    json_write_text(search, child_agent(request));
    g_string_append(search, "}]}");
    return arena_printf(arena,
                        "forms/%s/entries?search=%s"
                        "&rondo_occurrence=%s&rondo_parent=%s&rondo_time=%" G_GINT64_FORMAT,
                        submission->form, api_escape(arena, search->str),
                        api_escape(arena, submission->occurrence), submission->parent_entry,
                        request->now_ms);
}

struct answer api_search_answer(const struct sink_request *request, const struct reply *reply)
{
    struct answer answer;
    if (api_companion_answer(request->arena, reply, &answer))
        return answer;
    if (reply->answer.class == ANSWER_SUCCESS)
        return judge_entries(request, node_member(reply->body, "entries"));
    if (reply->response->status == 403 && strcmp(reply->code, "rest_forbidden") == 0)
        return answer_new(request->arena, REASON_CANNOT_SEARCH, "the key may not view entries");
    return reply->answer;
}
