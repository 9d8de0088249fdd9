#include "sinks/gravity_forms/client.h"

#include "proto/instant.h"
#include "runtime/stop.h"
#include "sinks/gravity_forms/entry.h"

enum { PAGE_SIZE = 128, PAGE_TRIES = 3, HURRIED_TIMEOUT_MS = 5000, DAY_MS = 86400 * 1000 };

struct gravity_forms_client {
    const struct settings *settings;
    Endpoint *endpoint;
    Http *http;
    unsigned tries;
};

/* It lives in the request's arena. */
struct client_reply {
    struct answer answer;
    int status;
    const struct node *body;
};

bool site_is_gravity_forms(const Site *site)
{
    return site && site->destination && site->destination->kind == DESTINATION_KIND_GRAVITY_FORMS;
}

GravityFormsClient *gravity_forms_client_new(const struct settings *settings, const char *name,
                                             const Site *site, bool in_a_hurry, GError **error)
{
    if (!site_is_gravity_forms(site)) {
        fail(error, ERROR_REFUSED,
             "%s is not a Gravity Forms site; see `rondo site set NAME --gravity-forms URL`", name);
        return NULL;
    }
    g_autoptr(Endpoint) endpoint = endpoint_open(settings, name, site->destination, error);
    int64_t timeout_ms =
        MIN(settings->request_timeout_ms, in_a_hurry ? HURRIED_TIMEOUT_MS : INT64_MAX);
    Http *http = endpoint ? http_new(timeout_ms, 1, error) : NULL;
    if (!http)
        return NULL;
    GravityFormsClient *client = g_new(GravityFormsClient, 1);
    *client = (GravityFormsClient){.settings = settings,
                                   .endpoint = g_steal_pointer(&endpoint),
                                   .http = http,
                                   .tries = in_a_hurry ? 1 : PAGE_TRIES};
    return client;
}

void gravity_forms_client_free(GravityFormsClient *client)
{
    http_free(client->http);
    endpoint_unref(client->endpoint);
    g_free(client);
}

struct question {
    Arena *arena;
    bool answered;
    struct client_reply reply;
};

static void on_reply(void *owner, const struct reply *reply)
{
    struct question *question = owner;
    const struct http_response *response = reply->response;
    question->answered = true;
    question->reply = (struct client_reply){.answer = reply->answer, .status = response->status};
    if (reply->body)
        question->reply.body =
            json_tree_parse(question->arena, response->body, response->size, NULL);
}

/* Takes the arena, the route and the body from `request`. */
static struct client_reply ask(GravityFormsClient *client, struct api_request request)
{
    struct question question = {.arena = request.arena};
    request.http = client->http;
    request.endpoint = client->endpoint;
    request.now_ms = g_get_real_time() / 1000;
    request.done = on_reply;
    request.owner = &question;
    api_start(&request);
    while (!question.answered)
        http_wait(client->http, G_USEC_PER_SEC);
    return question.reply;
}

static bool fail_by_reply(const struct client_reply *reply, GError **error)
{
    const struct answer *answer = &reply->answer;
    /* A web server's HTML error page is left out, so that the status stays readable. */
    bool page = !reply->body && reply->status >= 400 && g_str_has_prefix(answer->reason, "http_");
    return fail(error, ERROR_FAILED, "%s (%s)",
                page ? "the site answers with an error" : answer->detail, answer->reason);
}

static struct client_reply ask_for_page(GravityFormsClient *client, Arena *arena,
                                        const struct entry_pages *pages)
{
    g_autoptr(GString) filter = g_string_new("{\"status\":");
    char since[INSTANT_TEXT_SIZE];
    g_string_append(filter, pages->ids ? "[\"active\",\"trash\"]" : "\"active\"");
    /* The site reads the date in its own zone, so it is asked for a day more. */
    if (pages->since_ms > DAY_MS)
        g_string_append_printf(filter, ",\"start_date\":\"%.10s\"",
                               instant_format(pages->since_ms - DAY_MS, since));
    g_string_append(filter, ",\"field_filters\":[");
    if (pages->ids)
        g_string_append_printf(filter, "{\"key\":\"id\",\"operator\":\"in\",\"value\":[%s]},",
                               pages->ids);
    g_string_append_printf(filter,
                           "{\"key\":\"id\",\"operator\":\">\",\"value\":%" G_GUINT64_FORMAT "}]}",
                           pages->last_id);
    const char *route = arena_printf(arena,
                                     "forms/%s/entries?search=%s&paging%%5Bpage_size%%5D=%d"
                                     "&sorting%%5Bkey%%5D=id&sorting%%5Bdirection%%5D=ASC",
                                     api_escape(arena, pages->form), api_escape(arena, filter->str),
                                     PAGE_SIZE >> pages->halvings);
    return ask(client, (struct api_request){.arena = arena, .route = route});
}

static struct client_reply ask_with_retries(GravityFormsClient *client, Arena *arena,
                                            struct entry_pages *pages)
{
    for (unsigned tries = 1;;) {
        struct client_reply reply = ask_for_page(client, arena, pages);
        /* The page was over the size limit of an answer, or of the JSON parser. */
        bool too_large = reply.status == 200 && !reply.body;
        bool temporary =
            reply.answer.class == ANSWER_ERROR || reply.status == 429 || reply.status > 500;
        if (too_large && PAGE_SIZE >> pages->halvings > 1)
            pages->halvings++;
        else if (!temporary || tries++ == client->tries ||
                 !stop_sleep(MAX(client->settings->backoff_ms, reply.answer.retry_after_ms)))
            return reply;
    }
}

static bool advance(struct entry_pages *pages, const struct node *body, GError **error)
{
    const struct node *entries = node_member(body, "entries");
    if (!entries || entries->kind != NODE_ARRAY)
        return fail(error, ERROR_FAILED, "the site's answer is no list of entries");
    FOR_EACH_CHILD (entry, entries) {
        uint64_t id = g_ascii_strtoull(node_text(entry, "id"), NULL, 10);
        if (id <= pages->last_id)
            return fail(error, ERROR_FAILED, "the site does not list its entries by rising id");
        pages->last_id = id;
    }
    uint64_t total = g_ascii_strtoull(node_text(body, "total_count"), NULL, 10);
    pages->left = total - MIN(total, entries->count);
    return true;
}

const struct node *gravity_forms_next_page(GravityFormsClient *client, Arena *arena,
                                           struct entry_pages *pages, GError **error)
{
    struct client_reply reply = ask_with_retries(client, arena, pages);
    bool read = reply.answer.class == ANSWER_SUCCESS ? advance(pages, reply.body, error)
                                                     : fail_by_reply(&reply, error);
    return read ? node_member(reply.body, "entries") : NULL;
}

bool gravity_forms_is_child(GravityFormsClient *client, const struct node *entry, bool *is_child,
                            GError **error)
{
    *is_child = entry_is_child(entry);
    if (*is_child || *node_text(entry, "user_agent"))
        return true;
    /* A child that was saved without its values has no note. */
    *is_child = !entry_has_values(entry);
    g_autoptr(Arena) arena = arena_new();
    const char *id = api_escape(arena, node_text(entry, "id"));
    const char *route = arena_printf(arena, "entries/%s/notes?user_name=Rondo", id);
    struct client_reply reply = ask(client, (struct api_request){.arena = arena, .route = route});
    if (reply.answer.class != ANSWER_SUCCESS)
        return fail(error, ERROR_FAILED,
                    "it has no user agent, and its notes cannot be read to tell whether it is a "
                    "child (%s); that takes gravityforms_view_entry_notes",
                    reply.answer.reason);
    FOR_EACH_CHILD (note, reply.body)
        *is_child |= strstr(node_text(note, "value"), CHILD_NOTE_WORDS) != NULL;
    return true;
}

/* Appends `right` to `missing` if the site refuses for lack of it. Other trouble is an error. */
static bool probe(GravityFormsClient *client, struct api_request request, const char *right,
                  GString *missing, GError **error)
{
    struct client_reply reply = ask(client, request);
    const char *code = node_text(reply.body, "code");
    /* Rights are checked before the entry, so a note on entry 0 tests them and writes nothing. */
    if (reply.answer.class == ANSWER_SUCCESS || strcmp(code, "invalid_entry") == 0)
        return true;
    if (reply.status != 403 || strcmp(code, "rest_forbidden") != 0)
        return fail_by_reply(&reply, error);
    g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", right);
    return true;
}

bool gravity_forms_check(GravityFormsClient *client, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) missing = g_string_new(NULL);
    struct api_request forms = {.arena = arena, .route = "forms"};
    struct api_request entries = {.arena = arena,
                                  .route = "entries?paging%5Bpage_size%5D=1&_field_ids=id"};
    struct api_request note = {.arena = arena};
    api_prepare_note(&note, "0", "A check by Rondo");
    if (!probe(client, forms, "gravityforms_edit_forms (to read a form's fields)", missing,
               error) ||
        !probe(client, entries, "gravityforms_view_entries (to read parents and find children)",
               missing, error) ||
        !probe(client, note, "gravityforms_edit_entry_notes (to note attempts)", missing, error))
        return false;
    return missing->len == 0 || fail(error, ERROR_FAILED, "the key's user lacks %s", missing->str);
}

bool gravity_forms_has_companion(GravityFormsClient *client)
{
    g_autoptr(Arena) arena = arena_new();
    struct api_request request = {.arena = arena, .route = COMPANION_ROUTE};
    return ask(client, request).answer.class == ANSWER_SUCCESS;
}

/* The parser limits the depth. */
static bool mentions(const struct node *node, const char *text)
{
    FOR_EACH_CHILD (child, node)
        if (mentions(child, text))
            return true;
    return strstr(node_as_text(node), text) != NULL;
}

const char *gravity_forms_mail_trouble(GravityFormsClient *client, Arena *arena, const char *form)
{
    const char *route = arena_printf(arena, "forms/%s", api_escape(arena, form));
    struct client_reply reply = ask(client, (struct api_request){.arena = arena, .route = route});
    bool sends = false, names_user = false;
    FOR_EACH_CHILD (notification, node_member(reply.body, "notifications")) {
        const char *event = node_text(notification, "event");
        if ((node_member(notification, "isActive") && !node_flag(notification, "isActive")) ||
            (*event && strcmp(event, "form_submission") != 0))
            continue;
        sends = true;
        names_user |= mentions(notification, "{user:") || mentions(notification, "{created_by:");
    }
    if (!sends)
        return NULL;
    return arena_join(arena,
                      names_user ? "a notification's {user:...} or {created_by:...} means the "
                                   "key's user in a child, not the parent's owner; and "
                                 : "",
                      "its children's mail stalls or is lost if Background Notifications is on");
}
