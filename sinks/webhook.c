#include "sinks/webhook.h"

#include "proto/instant.h"
#include "proto/json.h"
#include "sinks/entry_id.h"

static void on_response(void *owner, const struct http_response *response)
{
    struct delivery *delivery = owner;
    Arena *arena = delivery->request->arena;
    struct answer answer = answer_of_response(arena, response, delivery->request->now_ms);
    /* Many receivers answer a repeat with 409. */
    if (response->status == 409 && delivery->request->possibly_sent)
        answer = ANSWER_OF_CLASS(ANSWER_SUCCESS);
    /* The status says that the child was made, whatever became of the body. */
    if (answer.class == ANSWER_SUCCESS)
        answer.child_entry = entry_id_find(arena, response->body, response->size);
    delivery_answer(delivery, answer);
}

/* The timestamp is the target's, so that every try sends the same body. */
static void write_body(GString *out, const Submission *submission)
{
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

void webhook_send(Http *http, GString *scratch, struct delivery *delivery)
{
    const struct sink_request *request = delivery->request;
    const Endpoint *endpoint = delivery->endpoint;
    const char *id = request->submission->occurrence;
    char timestamp[24];
    g_snprintf(timestamp, sizeof timestamp, "%" G_GINT64_FORMAT, request->now_ms / 1000);

    /* One buffer holds what is signed, which ends in the body, and then the header lines. */
    g_string_append_c(g_string_assign(scratch, id), '.');
    size_t body = g_string_append_c(g_string_append(scratch, timestamp), '.')->len;
    write_body(scratch, request->submission);
    size_t signed_size = scratch->len;
    size_t lines[3];
    size_t line_count = 0;
    lines[line_count++] = write_header(scratch, "webhook-id: ", id);
    lines[line_count++] = write_header(scratch, "webhook-timestamp: ", timestamp);
    if (endpoint->signer) {
        lines[line_count++] = write_header(scratch, "webhook-signature:", "");
        signer_sign(endpoint->signer, scratch, signed_size);
    }

    const char *text = arena_memdup(request->arena, scratch->str, scratch->len + 1);
    struct curl_slist *headers =
        http_header(request->arena, "Content-Type: application/json", NULL);
    for (size_t i = 0; i < line_count; i++)
        headers = http_header(request->arena, text + lines[i], headers);
    http_start(http, &(struct http_request){.url = endpoint->url,
                                            .server = &endpoint->server,
                                            .headers = headers,
                                            .body = text + body,
                                            .size = signed_size - body,
                                            .needs_new_connection = request->needs_new_connection,
                                            .done = on_response,
                                            .owner = delivery});
}
