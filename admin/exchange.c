#include "admin/server.h"

#include "proto/json.h"

const char *status_phrase(int status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},
        {202, "Accepted"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {422, "Unprocessable Content"},
        {429, "Too Many Requests"},
        {503, "Service Unavailable"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "Internal Server Error";
}

int status_of_error(const GError *error)
{
    switch (error->code) {
    case ERROR_MALFORMED:
        return 400;
    case ERROR_FORBIDDEN:
        return 403;
    case ERROR_NOT_FOUND:
        return 404;
    case ERROR_REFUSED:
        return 409;
    case ERROR_TOO_LARGE:
        return 413;
    case ERROR_USAGE:
    case ERROR_INVALID:
        return 422;
    case ERROR_QUOTA:
        return 429;
    default:
        return error_is_passing(error) ? 503 : 500;
    }
}

void exchange_answer_text(struct exchange *exchange, int status, const char *media_type,
                          const char *text)
{
    exchange->status = status;
    exchange->media_type = media_type;
    g_string_assign(exchange->answer, text);
}

void exchange_answer(struct exchange *exchange, int status, const void *message)
{
    exchange_answer_text(exchange, status, status < 400 ? MEDIA_JSON : MEDIA_PROBLEM, "");
    json_write(exchange->answer, message);
    g_string_append_c(exchange->answer, '\n');
}

Problem problem_of(int status, const char *detail)
{
    Problem problem = PROBLEM__INIT;
    problem.title = (char *)status_phrase(status);
    problem.status = status;
    problem.detail = (char *)detail;
    return problem;
}

void exchange_refuse(struct exchange *exchange, int status, const char *detail)
{
    Problem problem = problem_of(status, detail);
    exchange_answer(exchange, status, &problem);
}

void exchange_allow(struct exchange *exchange, const char *method)
{
    if (*exchange->allow)
        g_strlcat(exchange->allow, ", ", sizeof exchange->allow);
    g_strlcat(exchange->allow, method, sizeof exchange->allow);
    g_autofree char *detail = g_strconcat("this path takes ", exchange->allow, NULL);
    exchange_refuse(exchange, 405, detail);
}
