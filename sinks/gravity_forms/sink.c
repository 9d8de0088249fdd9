#include "sinks/gravity_forms/sink.h"

#include "proto/instant.h"
#include "sinks/gravity_forms/search.h"
#include "sinks/gravity_forms/submit.h"
#include "sinks/gravity_forms/values.h"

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
    delivery_answer(delivery, search_judge(delivery->errand, reply));
}

static void find_child(const struct errand *errand, struct api_request *request)
{
    request->route = search_route(errand);
    request->done = on_found;
    api_start(request);
}

static void on_parent(void *owner, const struct reply *reply)
{
    struct delivery *delivery = owner;
    const struct errand *errand = delivery->errand;
    struct answer answer = reply->answer;
    const char *form = node_text(reply->body, "form_id");
    if (reply->response->status == 404 && strcmp(reply->code, "gf_entry_invalid_id") == 0)
        answer = answer_new(errand->arena, ANSWER_ABSENT, "", "");
    else if (answer.class == ANSWER_SUCCESS && !*form)
        answer = answer_new(errand->arena, ANSWER_ERROR, "bad_answer", "the answer is no entry");
    else if (answer.class == ANSWER_SUCCESS && strcmp(form, errand->submission->form) != 0)
        answer = answer_new(errand->arena, ANSWER_REFUSAL, "wrong_form",
                            "on the site, the parent belongs to another form");
    else if (answer.class == ANSWER_SUCCESS)
        answer.n_values = values_of_entry(errand->arena, reply->body, &answer.values);
    delivery_answer(delivery, answer);
}

static void read_parent(const struct errand *errand, struct api_request *request)
{
    request->route = arena_printf(errand->arena, "entries/%s", errand->submission->parent_entry);
    request->done = on_parent;
    api_start(request);
}

static const char *label_of(const Submission *submission)
{
    return submission->meta && *submission->meta->feed_label ? submission->meta->feed_label
                                                             : submission->series;
}

static const char *progress_of(const struct errand *errand)
{
    const ChildMeta *meta = errand->submission->meta;
    return meta && *meta->resubmission_progress
               ? arena_printf(errand->arena, " (%s)", meta->resubmission_progress)
               : "";
}

static const char *outcome_words(const struct errand *errand)
{
    const Attempt *attempt = errand->attempt;
    switch (attempt->outcome) {
    case OUTCOME_SUCCESS:
        return arena_printf(errand->arena, "was made%s%s%s",
                            *attempt->child_entry ? " as entry #" : "", attempt->child_entry,
                            progress_of(errand));
    case OUTCOME_SKIPPED_CONDITION:
        return "was skipped: the run condition was not met";
    case OUTCOME_SKIPPED_MISSED:
        return "was skipped: it was missed during downtime";
    case OUTCOME_SKIPPED_ACTION:
        return "was skipped on request";
    default:
        return arena_printf(errand->arena, "failed: %s",
                            errand->detail && *errand->detail ? errand->detail : attempt->reason);
    }
}

/* The two notes go one after the other, so that a site's concurrency holds. */
struct noting {
    struct delivery *delivery;
    struct api_request request;
    const char *child_entry; /* "" once it is noted */
};

static void on_noted(void *owner, const struct reply *reply)
{
    struct noting *noting = owner;
    const struct errand *errand = noting->delivery->errand;
    if (!*noting->child_entry || reply->response->status == 0) {
        delivery_answer(noting->delivery, reply->answer);
        return;
    }
    api_prepare_note(&noting->request, noting->child_entry,
                     arena_printf(errand->arena, "%s: submitted automatically from entry #%s%s.",
                                  label_of(errand->submission), errand->submission->parent_entry,
                                  progress_of(errand)));
    noting->child_entry = "";
    api_start(&noting->request);
}

static void note(struct delivery *delivery, const struct api_request *request)
{
    const struct errand *errand = delivery->errand;
    const Submission *submission = errand->submission;
    const char *child =
        errand->attempt->outcome == OUTCOME_SUCCESS ? errand->attempt->child_entry : "";
    struct noting *noting =
        ARENA_NEW(errand->arena, struct noting,
                  {.delivery = delivery, .request = *request, .child_entry = child});
    char target[INSTANT_TEXT_SIZE];
    api_prepare_note(&noting->request, submission->parent_entry,
                     arena_printf(errand->arena, "%s: the submission due at %s %s",
                                  label_of(submission), instant_format(submission->target, target),
                                  outcome_words(errand)));
    noting->request.done = on_noted;
    noting->request.owner = noting;
    api_start(&noting->request);
}

static bool is_number(const char *id)
{
    return !id[strspn(id, G_CSET_DIGITS)];
}

void gravity_forms_start(GravityForms *sink, struct delivery *delivery)
{
    const struct errand *errand = delivery->errand;
    struct api_request request = {.http = sink->http,
                                  .endpoint = delivery->endpoint,
                                  .arena = errand->arena,
                                  .now_ms = errand->now_ms,
                                  .owner = delivery};
    /* Other ids match no route, which would look like an API that is off and hold the site. */
    if (!is_number(errand->submission->form) || !is_number(errand->submission->parent_entry))
        delivery_end(delivery, ANSWER_REFUSAL, "bad_id",
                     "Gravity Forms' form and entry ids are numbers");
    else if (errand->kind == ERRAND_SEND)
        submit_start(&sink->submitter, delivery, &request);
    else if (errand->kind == ERRAND_FIND_CHILD)
        find_child(errand, &request);
    else if (errand->kind == ERRAND_READ_PARENT)
        read_parent(errand, &request);
    else
        note(delivery, &request);
}
