#include "sinks/webhook.h"

#include "proto/instant.h"
#include "proto/json.h"
#include "proto/json_tree.h"
#include "proto/validate.h"

static void on_response(void *owner, const struct http_response *response)
{
    struct delivery *delivery = owner;
    Arena *arena = delivery->request->arena;
    struct answer answer = answer_of_response(arena, response, delivery->request->now_ms);
    /* Many receivers answer a repeat with 409. */
    if (response->status == 409 && delivery->request->possibly_sent)
        answer = ANSWER_OF_CLASS(ANSWER_SUCCESS);
    /* The status says that the child was made, whatever became of the body. */
    if (answer.class == ANSWER_SUCCESS) {
        const char *id = response->size ? json_find(arena, response->body, "entry_id") : "";
        answer.child_entry = validate_id("entry", id, NULL) ? id : "";
    }
    delivery_answer(delivery, answer);
}

/* The timestamp is the target's, so that every try sends the same body. */
static void write_submission(GString *out, const void *content)
{
    const Submission *submission = content;
    char target[INSTANT_TEXT_SIZE];
    g_string_append(out, "{\"type\":\"submission.due\",\"timestamp\":\"");
    g_string_append(out, instant_format(submission->target, target));
    g_string_append(out, "\",\"data\":");
    json_write(out, submission);
    g_string_append_c(out, '}');
}

/* Returns where the line starts. It begins by ending the text before it. */
static size_t write_header(GString *out, const char *name, const char *value)
{
    size_t start = g_string_append_c(out, '\0')->len;
    g_string_append(g_string_append(out, name), value);
    return start;
}

struct http_request webhook_request(Arena *arena, GString *scratch, const Endpoint *endpoint,
                                    const struct webhook_message *message)
{
    const char *id = message->id;
    char timestamp[24];
    g_snprintf(timestamp, sizeof timestamp, "%" G_GINT64_FORMAT, message->now_ms / 1000);

    /* One buffer holds what is signed, which ends in the body, and then the header lines. */
    g_string_append_c(g_string_assign(scratch, id), '.');
    size_t body = g_string_append_c(g_string_append(scratch, timestamp), '.')->len;
    message->write_body(scratch, message->content);
    size_t signed_size = scratch->len;
    size_t lines[3];
    size_t line_count = 0;
    lines[line_count++] = write_header(scratch, "webhook-id: ", id);
    lines[line_count++] = write_header(scratch, "webhook-timestamp: ", timestamp);
    if (endpoint->signer) {
        lines[line_count++] = write_header(scratch, "webhook-signature:", "");
        signer_sign(endpoint->signer, scratch, signed_size);
    }

    const char *text = arena_memdup(arena, scratch->str, scratch->len + 1);
    struct curl_slist *headers = http_header(arena, "Content-Type: application/json", NULL);
    for (size_t i = 0; i < line_count; i++)
        headers = http_header(arena, text + lines[i], headers);
    return (struct http_request){.url = endpoint->url,
                                 .server = &endpoint->server,
                                 .headers = headers,
                                 .body = text + body,
                                 .size = signed_size - body};
}

void webhook_send(Http *http, GString *scratch, struct delivery *delivery)
{
    const struct sink_request *request = delivery->request;
    struct webhook_message message = {request->submission->occurrence, request->now_ms,
                                      write_submission, request->submission};
    struct http_request post =
        webhook_request(request->arena, scratch, delivery->endpoint, &message);
    post.needs_new_connection = request->needs_new_connection;
    post.done = on_response;
    post.owner = delivery;
    http_start(http, &post);
}
