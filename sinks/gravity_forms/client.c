#include "sinks/gravity_forms/client.h"

#include "runtime/stop.h"

enum { PAGE_SIZE = 128, PAGE_TRIES = 3 };

struct gravity_forms_client {
    const struct settings *settings;
    Endpoint *endpoint;
    Http *http;
};

GravityFormsClient *gravity_forms_client_new(const struct settings *settings, const char *name,
                                             const Site *site, GError **error)
{
    if (!site || !site->destination || site->destination->kind != DESTINATION_KIND_GRAVITY_FORMS) {
        fail(error, ERROR_REFUSED,
             "%s is not a Gravity Forms site; see `rondo site set NAME --gravity-forms URL`", name);
        return NULL;
    }
    g_autoptr(Endpoint) endpoint = endpoint_open(settings, name, site->destination, error);
    Http *http = endpoint ? http_new(settings->request_timeout_ms, 1, error) : NULL;
    if (!http)
        return NULL;
    GravityFormsClient *client = g_new(GravityFormsClient, 1);
    *client = (GravityFormsClient){
        .settings = settings, .endpoint = g_steal_pointer(&endpoint), .http = http};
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

struct client_reply gravity_forms_ask(GravityFormsClient *client, struct api_request request)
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

bool gravity_forms_fail(const struct client_reply *reply, GError **error)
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
    const char *search = arena_printf(arena,
                                      "{\"status\":\"active\",\"field_filters\":[{\"key\":\"id\","
                                      "\"operator\":\">\",\"value\":%" G_GUINT64_FORMAT "}]}",
                                      pages->last_id);
    const char *route = arena_printf(arena,
                                     "forms/%s/entries?search=%s&paging%%5Bpage_size%%5D=%d"
                                     "&sorting%%5Bkey%%5D=id&sorting%%5Bdirection%%5D=ASC",
                                     api_escape(arena, pages->form), api_escape(arena, search),
                                     PAGE_SIZE >> pages->halvings);
    return gravity_forms_ask(client, (struct api_request){.arena = arena, .route = route});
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
        else if (!temporary || tries++ == PAGE_TRIES ||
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
                                                     : gravity_forms_fail(&reply, error);
    return read ? node_member(reply.body, "entries") : NULL;
}

/* Appends `right` to `missing` if the site refuses for lack of it. Other trouble is an error. */
static bool probe(GravityFormsClient *client, struct api_request request, const char *right,
                  GString *missing, GError **error)
{
    struct client_reply reply = gravity_forms_ask(client, request);
    const char *code = node_text(reply.body, "code");
    /* Rights are checked before the entry, so a note on entry 0 tests them and writes nothing. */
    if (reply.answer.class == ANSWER_SUCCESS || strcmp(code, "invalid_entry") == 0)
        return true;
    if (reply.status != 403 || strcmp(code, "rest_forbidden") != 0)
        return gravity_forms_fail(&reply, error);
    g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", right);
    return true;
}

bool gravity_forms_check(const struct settings *settings, const char *name, const Site *site,
                         GError **error)
{
    g_autoptr(GravityFormsClient) client = gravity_forms_client_new(settings, name, site, error);
    if (!client)
        return false;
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
