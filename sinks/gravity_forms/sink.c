#include "sinks/gravity_forms/sink.h"

#include "proto/instant.h"
#include "sinks/gravity_forms/entry.h"
#include "sinks/gravity_forms/submit.h"

struct gravity_forms {
    Http *http;
    struct submitter submitter;
};

GravityForms *gravity_forms_new(Http *http)
{
    GravityForms *sink = g_new0(GravityForms, 1);
    sink->http = http;
    return sink;
}

void gravity_forms_free(GravityForms *sink)
{
    forms_forget(&sink->submitter.forms);
    g_free(sink);
}

static void on_found(void *owner, const struct reply *reply)
{
    struct delivery *delivery = owner;
    delivery_answer(delivery, api_search_answer(delivery->request, reply));
}

static void find_child(const struct sink_request *request, struct api_request *call)
{
    call->route = api_search_route(request);
    call->done = on_found;
    api_start(call);
}

static void on_parent(void *owner, const struct reply *reply)
{
    struct delivery *delivery = owner;
    const struct sink_request *request = delivery->request;
    struct answer answer = reply->answer;
    const char *form = node_text(reply->body, "form_id");
    if (api_entry_is_gone(reply))
        answer = ANSWER_OF_CLASS(ANSWER_ABSENT);
    else if (answer.class == ANSWER_SUCCESS && !*form)
        answer = answer_new(request->arena, REASON_BAD_ANSWER, "the answer is no entry");
    else if (answer.class == ANSWER_SUCCESS && strcmp(form, request->submission->form) != 0)
        answer = answer_new(request->arena, REASON_WRONG_FORM,
                            "on the site, the parent belongs to another form");
    else if (answer.class == ANSWER_SUCCESS)
        answer.n_values = values_of_entry(request->arena, reply->body, &answer.values);
    delivery_answer(delivery, answer);
}

static void read_parent(const struct sink_request *request, struct api_request *call)
{
    call->route = arena_printf(request->arena, "entries/%s", request->submission->parent_entry);
    call->done = on_parent;
    api_start(call);
}

static const char *label_of(const Submission *submission)
{
    return submission->meta && *submission->meta->feed_label ? submission->meta->feed_label
                                                             : submission->series;
}

static const char *progress_of(const struct sink_request *request)
{
    const ChildMeta *meta = request->submission->meta;
    return meta && *meta->resubmission_progress
               ? arena_printf(request->arena, " (%s)", meta->resubmission_progress)
               : "";
}

static const char *caution_of(const struct sink_request *request)
{
    const char *reason = request->attempt->reason;
    return *reason ? arena_printf(request->arena, "; %s", reason_words(request->arena, reason))
                   : "";
}

static const char *outcome_words(const struct sink_request *request)
{
    const Attempt *attempt = request->attempt;
    switch (attempt->outcome) {
    case OUTCOME_SUCCESS:
        return arena_printf(request->arena, "was made%s%s%s%s",
                            *attempt->child_entry ? " as entry #" : "", attempt->child_entry,
                            progress_of(request), caution_of(request));
    case OUTCOME_SKIPPED_CONDITION:
        return "was skipped: the run condition was not met";
    case OUTCOME_SKIPPED_MISSED:
        return "was skipped: it was missed during downtime";
    case OUTCOME_SKIPPED_ACTION:
        return "was skipped on request";
    default:
        return arena_printf(request->arena, "failed: %s",
                            request->detail && *request->detail ? request->detail
                                                                : attempt->reason);
    }
}

/* The two notes go one after the other, to stay within the site's concurrency. */
struct noting {
    struct delivery *delivery;
    struct api_request call;
    const char *child_entry; /* "" once it is noted */
};

static void on_noted(void *owner, const struct reply *reply)
{
    struct noting *noting = owner;
    const struct sink_request *request = noting->delivery->request;
    if (!*noting->child_entry || reply->response->status == 0) {
        delivery_answer(noting->delivery, reply->answer);
        return;
    }
    api_prepare_note(&noting->call, noting->child_entry,
                     arena_printf(request->arena, "%s" CHILD_NOTE_WORDS "%s%s%s.",
                                  label_of(request->submission), request->submission->parent_entry,
                                  progress_of(request), caution_of(request)));
    noting->child_entry = "";
    api_start(&noting->call);
}

static void note(struct delivery *delivery, const struct api_request *call)
{
    const struct sink_request *request = delivery->request;
    const Submission *submission = request->submission;
    const char *child =
        request->attempt->outcome == OUTCOME_SUCCESS ? request->attempt->child_entry : "";
    struct noting *noting = ARENA_NEW(request->arena, struct noting,
                                      {.delivery = delivery, .call = *call, .child_entry = child});
    char target[INSTANT_TEXT_SIZE];
    api_prepare_note(&noting->call, submission->parent_entry,
                     arena_printf(request->arena, "%s: the submission due at %s %s",
                                  label_of(submission), instant_format(submission->target, target),
                                  outcome_words(request)));
    noting->call.done = on_noted;
    noting->call.owner = noting;
    api_start(&noting->call);
}

static bool is_number(const char *id)
{
    return !id[strspn(id, G_CSET_DIGITS)];
}

void gravity_forms_start(GravityForms *sink, struct delivery *delivery)
{
    const struct sink_request *request = delivery->request;
    struct api_request call = {.http = sink->http,
                               .endpoint = delivery->endpoint,
                               .arena = request->arena,
                               .now_ms = request->now_ms,
                               .owner = delivery};
    /* Other ids match no route, which would look like an API that is off and hold the site. */
    if (!is_number(request->submission->form) || !is_number(request->submission->parent_entry))
        delivery_end(delivery, REASON_BAD_ID, "Gravity Forms' form and entry ids are numbers");
    else if (request->kind == SINK_SEND)
        submit_start(&sink->submitter, delivery, &call);
    else if (request->kind == SINK_FIND_CHILD)
        find_child(request, &call);
    else if (request->kind == SINK_READ_PARENT)
        read_parent(request, &call);
    else
        note(delivery, &call);
}
