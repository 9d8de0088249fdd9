#include "sinks/gravity_forms/submit.h"

#include "proto/validate.h"
#include "runtime/log.h"
#include "sinks/gravity_forms/inputs.h"

enum {
    CHILD_FILES_MAX = 32,
    CHILD_FILE_BYTES_MAX = 16 * 1024 * 1024,
    THREAD_FILE_BYTES_MAX = 128 * 1024 * 1024,
    FORMS_KEEP_US = 5 * G_USEC_PER_SEC,
    FORMS_KEEP_BYTES = 32 * 1024 * 1024,
};

void forms_forget(struct forms *forms)
{
    g_clear_pointer(&forms->texts, g_hash_table_unref);
    forms->size = 0;
}

/* The definition's JSON, which the caller unrefs; or NULL. */
static GBytes *forms_find(struct forms *forms, const char *key)
{
    if (g_get_monotonic_time() - forms->since_us > FORMS_KEEP_US)
        forms_forget(forms);
    GBytes *text = forms->texts ? g_hash_table_lookup(forms->texts, key) : NULL;
    return text ? g_bytes_ref(text) : NULL;
}

static void forms_keep(struct forms *forms, const char *key, GBytes *text)
{
    if (forms->size > FORMS_KEEP_BYTES)
        forms_forget(forms);
    if (!forms->texts) {
        forms->texts =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
        forms->since_us = g_get_monotonic_time();
    }
    forms->size += g_bytes_get_size(text);
    g_hash_table_insert(forms->texts, g_strdup(key), g_bytes_ref(text));
}

/* A submission's body is URL-encoded, or multipart if it has files. It is never JSON, in which
 * Gravity Forms loses backslashes. */
struct body {
    GString *bytes;
    const char *boundary; /* NULL unless it is multipart */
};

static struct body body_new(Arena *arena, bool multipart)
{
    struct body body = {.bytes = g_string_new(NULL)};
    if (multipart) {
        g_autofree char *random = g_uuid_string_random();
        body.boundary = arena_printf(arena, "rondo-%s", random);
    }
    return body;
}

static void begin_part(struct body *body, const char *name)
{
    g_string_append_printf(body->bytes, "--%s\r\nContent-Disposition: form-data; name=\"",
                           body->boundary);
    g_string_append_uri_escaped(body->bytes, name, "[]", false);
    g_string_append_c(body->bytes, '"');
}

static void body_add_text(struct body *body, const char *name, const char *text)
{
    if (body->boundary) {
        begin_part(body, name);
        g_string_append_printf(body->bytes, "\r\n\r\n%s\r\n", text);
        return;
    }
    if (body->bytes->len > 0)
        g_string_append_c(body->bytes, '&');
    g_string_append_c(g_string_append_uri_escaped(body->bytes, name, NULL, false), '=');
    g_string_append_uri_escaped(body->bytes, text, NULL, false);
}

static void body_add_file(struct body *body, const char *name, const char *file_name,
                          const char *bytes, size_t size)
{
    begin_part(body, name);
    g_string_append(body->bytes, "; filename=\"");
    g_string_append_uri_escaped(body->bytes, file_name, " ()+,@", true);
    g_string_append(body->bytes, "\"\r\nContent-Type: application/octet-stream\r\n\r\n");
    g_string_append(g_string_append_len(body->bytes, bytes, (gssize)size), "\r\n");
}

/* Returns the content type. */
static const char *body_finish(struct body *body, Arena *arena)
{
    if (!body->boundary)
        return "application/x-www-form-urlencoded";
    g_string_append_printf(body->bytes, "--%s--\r\n", body->boundary);
    return arena_printf(arena, "multipart/form-data; boundary=%s", body->boundary);
}

static struct answer judge_invalid(Arena *arena, const struct node *form,
                                   const struct node *messages)
{
    if (!messages)
        return answer_new(arena, REASON_SPAM, "the site's spam filter refused the submission");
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
    return answer_new(arena, REASON_VALIDATION,
                      words->len ? words->str : "the site refused it, and named no field");
}

static struct answer judge_result(Arena *arena, const struct node *form, const struct node *result)
{
    if (!node_flag(result, "is_valid"))
        return judge_invalid(arena, form, node_member(result, "validation_messages"));
    if (node_flag(result, "page_number"))
        return answer_new(arena, REASON_NOT_SAVED, "the form stopped at a page before its last");
    struct answer answer =
        node_flag(result, "is_spam")
            ? answer_new(arena, REASON_SPAM, "the site saved it as spam; no feed ran")
            : ANSWER_OF_CLASS(ANSWER_SUCCESS);
    const char *entry = node_text(result, "entry_id");
    if (answer.class == ANSWER_SUCCESS && validate_id("entry", entry, NULL))
        answer.child_entry = arena_strdup(arena, entry);
    return answer;
}

/* Gravity Forms saves before its feeds run, and a feed can end the request in any way. Only an
 * answer known to come before the save rules a child out. */
static bool rules_out_child(const struct reply *reply)
{
    static const char *const reasons[] = {
        "api_off",   "upgrading",      "bad_key",    "http_429", "form_closed", "button_hidden",
        "no_fields", "form_not_found", "site_moved", "feed_off", NULL};
    return !reply->response->sent || g_strv_contains(reasons, reply->answer.reason);
}

/* `form` gives the fields' names for validation messages. */
static struct answer judge_submission(Arena *arena, const struct node *form,
                                      const struct reply *reply)
{
    if (node_member(reply->body, "is_valid"))
        return judge_result(arena, form, reply->body);
    struct answer answer = reply->answer;
    if (api_companion_answer(arena, reply, &answer))
        return answer;
    /* The form was just read, so the site is up: only this one answer is bad. */
    if (reply->response->status / 100 == 2 && !reply->response->failure)
        answer = answer_new(arena, REASON_BAD_ANSWER,
                            "the answer to the submission is not Gravity Forms' JSON");
    answer.possibly_sent = !rules_out_child(reply);
    return answer;
}

struct submit {
    struct submitter *submitter;
    struct delivery *delivery;
    struct api_request base; /* what every call starts from */
    Arena *scratch;
    const char *form_key;
    const struct node *form;
    struct inputs inputs;
    guint next_input;
    CURLU *file_url;
    unsigned file_count;
    size_t file_bytes;
    struct body body;
    struct answer success; /* while the child is looked up and noted */
    struct answer refusal; /* while the form is read again */
};

static void finish(struct submit *submit, struct answer answer)
{
    submit->submitter->file_bytes -= submit->file_bytes;
    inputs_clear(&submit->inputs);
    if (submit->body.bytes)
        g_string_free(submit->body.bytes, true);
    arena_free(submit->scratch);
    delivery_answer(submit->delivery, answer);
}

static struct answer cannot_replay(const struct submit *submit, const char *detail)
{
    return answer_new(submit->base.arena, REASON_CANNOT_REPLAY, detail);
}

static const char *form_route(const struct submit *submit, const char *rest)
{
    const char *form = submit->delivery->request->submission->form;
    return arena_printf(submit->scratch, "forms/%s%s", api_escape(submit->scratch, form), rest);
}

static void on_noted(void *owner, G_GNUC_UNUSED const struct reply *reply)
{
    struct submit *submit = owner;
    finish(submit, submit->success);
}

static void note_left_out(struct submit *submit)
{
    const GString *left_out = submit->inputs.left_out;
    if (left_out->len > 0)
        log_warning("a child of %s was made without %s",
                    submit->delivery->request->submission->series, left_out->str);
    if (left_out->len == 0 || !*submit->success.child_entry) {
        finish(submit, submit->success);
        return;
    }
    struct api_request call = submit->base;
    api_prepare_note(
        &call, submit->success.child_entry,
        arena_printf(submit->scratch, "Not copied from the parent: %s.", left_out->str));
    call.done = on_noted;
    api_start(&call);
}

static void on_child_found(void *owner, const struct reply *reply)
{
    struct submit *submit = owner;
    submit->success.child_entry = api_search_answer(submit->delivery->request, reply).child_entry;
    note_left_out(submit);
}

static void read_form(struct submit *submit);

static void on_submitted(void *owner, const struct reply *reply)
{
    struct submit *submit = owner;
    struct answer answer = judge_submission(submit->base.arena, submit->form, reply);
    if (strcmp(answer.reason, reason_code(REASON_FORM_NOT_FOUND)) == 0) {
        /* Only its definition tells whether the form has just been put in the trash. */
        submit->refusal = answer;
        read_form(submit);
        return;
    }
    if (answer.class != ANSWER_SUCCESS) {
        finish(submit, answer);
        return;
    }
    submit->success = answer;
    if (*answer.child_entry) {
        note_left_out(submit);
        return;
    }
    /* Gravity Forms returns the id only to users who hold its capabilities explicitly, which a
     * plain administrator does not. */
    struct api_request call = submit->base;
    call.route = api_search_route(submit->delivery->request);
    call.done = on_child_found;
    api_start(&call);
}

/* For the companion plugin. Gravity Forms ignores these. */
static void add_child_facts(struct submit *submit)
{
    const struct sink_request *request = submit->delivery->request;
    const Submission *child = request->submission;
    const char *const facts[][2] = {
        {"rondo_occurrence", child->occurrence},
        {"rondo_time", arena_printf(submit->scratch, "%" G_GINT64_FORMAT, request->now_ms)},
        {"rondo_parent", child->parent_entry},
        {"rondo_feed", child->feed},
        {"rondo_progress", child->meta ? child->meta->resubmission_progress : ""},
        {"rondo_label", child->meta ? child->meta->feed_label : ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        body_add_text(&submit->body, facts[i][0], facts[i][1]);
}

static void post(struct submit *submit)
{
    struct api_request call = submit->base;
    call.route = form_route(submit, "/submissions");
    call.content_type = body_finish(&submit->body, submit->scratch);
    call.body = submit->body.bytes->str;
    call.size = submit->body.bytes->len;
    call.occurrence = submit->delivery->request->submission->occurrence;
    call.done = on_submitted;
    api_start(&call);
}

static const struct input *input_at(const struct submit *submit, guint index)
{
    return &g_array_index(submit->inputs.list, struct input, index);
}

static void refuse_file(struct submit *submit, const char *why)
{
    const char *field = input_at(submit, submit->next_input)->field;
    finish(submit, cannot_replay(submit, arena_printf(submit->scratch, "%s: %s", field, why)));
}

static void write_inputs(struct submit *submit);

static void on_file(void *owner, const struct http_response *response)
{
    struct submit *submit = owner;
    g_autoptr(CURLU) url = g_steal_pointer(&submit->file_url);
    Arena *arena = submit->base.arena;
    if (response->failure == REASON_ANSWER_TOO_LARGE ||
        submit->file_bytes + response->size > CHILD_FILE_BYTES_MAX) {
        refuse_file(submit, "a file is over 4 MiB, or all of them are over 16 MiB");
    } else if (response->status > 200 && response->status < 500 && response->status != 429) {
        refuse_file(submit,
                    arena_printf(arena, "the site answers %d for its file", response->status));
    } else if (response->status != 200 || response->failure ||
               submit->submitter->file_bytes > THREAD_FILE_BYTES_MAX) {
        finish(submit, answer_new(arena, REASON_FILE_UNAVAILABLE,
                                  "a file of the parent could not be fetched just now"));
    } else {
        submit->file_bytes += response->size;
        submit->submitter->file_bytes += response->size;
        g_autofree char *path = url_part(url, CURLUPART_PATH);
        g_autofree char *name = g_uri_unescape_string(strrchr(path, '/') + 1, NULL);
        body_add_file(&submit->body, input_at(submit, submit->next_input++)->name,
                      name ? name : "file", response->body, response->size);
        write_inputs(submit);
    }
}

/* A visitor's value must not choose what Rondo fetches. So only its path is used, on the site's own
 * address, without the key, and only within Gravity Forms' uploads. */
static CURLU *file_url(const Endpoint *endpoint, const char *text)
{
    g_autofree char *escaped =
        g_uri_escape_string(text, G_URI_RESERVED_CHARS_ALLOWED_IN_PATH "%?#[]", false);
    g_autoptr(CURLU) stored = url_parse(escaped, NULL);
    if (!stored)
        return NULL;
    g_autofree char *path = url_part(stored, CURLUPART_PATH);
    g_autofree char *plain = g_uri_unescape_string(path, "/\\");
    if (!plain || !strstr(plain, "/gravity_forms/") || strstr(plain, "/../") ||
        strstr(plain, ".php"))
        return NULL;
    CURLU *url = curl_url_dup(endpoint->url);
    curl_url_set(url, CURLUPART_PATH, path, 0);
    return url;
}

static void fetch_file(struct submit *submit, const struct input *input)
{
    const Endpoint *endpoint = submit->delivery->endpoint;
    if (++submit->file_count > CHILD_FILES_MAX) {
        refuse_file(submit, "a child takes at most 32 files");
        return;
    }
    submit->file_url = file_url(endpoint, input->value);
    if (!submit->file_url) {
        refuse_file(submit, "its file is not among the site's own Gravity Forms uploads");
        return;
    }
    http_start(submit->base.http, &(struct http_request){.url = submit->file_url,
                                                         .server = &endpoint->server,
                                                         .done = on_file,
                                                         .owner = submit});
}

/* Stops at each file to fetch it; on_file then calls it again. */
static void write_inputs(struct submit *submit)
{
    for (; submit->next_input < submit->inputs.list->len; submit->next_input++) {
        const struct input *input = input_at(submit, submit->next_input);
        if (input->field) {
            fetch_file(submit, input);
            return;
        }
        body_add_text(&submit->body, input->name, input->value);
    }
    post(submit);
}

static void use_form(struct submit *submit, GBytes *text)
{
    g_autoptr(GError) error = NULL;
    submit->form = json_tree_parse(submit->scratch, g_bytes_get_data(text, NULL),
                                   g_bytes_get_size(text), NULL);
    if (!inputs_build(submit->scratch, submit->form, submit->delivery->request->submission,
                      &submit->inputs, &error)) {
        finish(submit, cannot_replay(submit, error->message));
        return;
    }
    bool has_files = false;
    for (guint i = 0; i < submit->inputs.list->len; i++)
        has_files = has_files || input_at(submit, i)->field;
    submit->body = body_new(submit->scratch, has_files);
    /* They go first, as PHP drops the inputs beyond its max_input_vars. */
    add_child_facts(submit);
    write_inputs(submit);
}

static void on_form(void *owner, const struct reply *reply)
{
    struct submit *submit = owner;
    if (reply->answer.class != ANSWER_SUCCESS) {
        finish(submit, reply->answer);
    } else if (!node_member(reply->body, "fields")) {
        finish(submit, answer_new(submit->base.arena, REASON_BAD_ANSWER,
                                  "the form's definition has no fields"));
    } else if (node_flag(reply->body, "is_trash")) {
        finish(submit, answer_new(submit->base.arena, REASON_FORM_TRASHED, ""));
    } else if (submit->refusal.reason) {
        finish(submit, submit->refusal);
    } else {
        g_autoptr(GBytes) text = g_bytes_new(reply->response->body, reply->response->size);
        forms_keep(&submit->submitter->forms, submit->form_key, text);
        use_form(submit, text);
    }
}

static void read_form(struct submit *submit)
{
    struct api_request call = submit->base;
    call.route = form_route(submit, "");
    call.done = on_form;
    api_start(&call);
}

void submit_start(struct submitter *submitter, struct delivery *delivery,
                  const struct api_request *call)
{
    const struct sink_request *request = delivery->request;
    struct submit *submit = ARENA_NEW(
        request->arena, struct submit,
        {.submitter = submitter, .delivery = delivery, .base = *call, .scratch = arena_new()});
    submit->base.owner = submit;
    submit->form_key = arena_printf(submit->scratch, "%s/%s/%s", request->submission->site,
                                    request->submission->form, request->site->destination->url);
    g_autoptr(GBytes) text = forms_find(&submitter->forms, submit->form_key);
    if (text)
        use_form(submit, text);
    else
        read_form(submit);
}
