#include "sinks/notification.h"

#include "proto/instant.h"
#include "proto/json.h"
#include "sinks/webhook.h"

#include <inttypes.h>

enum { NAMED_IN_TEXT = 3 };

/* In the order of the text. */
static const struct {
    const char *one, *many;
} words[] = {
    [NOTICE_KIND_SITE_DOWN] = {"site went down, and its runs wait",
                               "sites went down, and their runs wait"},
    [NOTICE_KIND_SITE_BACK] = {"site is back", "sites are back"},
    [NOTICE_KIND_RUN_FAILED] = {"run failed", "runs failed"},
    [NOTICE_KIND_SERIES_STOPPED] = {"series stopped", "series stopped"},
    [NOTICE_KIND_EVENT_REJECTED] = {"event was rejected", "events were rejected"},
    [NOTICE_KIND_SERIES_COMPLETED] = {"series completed", "series completed"},
    [NOTICE_KIND_RUN_COMING] = {"run is coming", "runs are coming"},
};

/* Slack reads < > and &, and Mattermost reads Markdown and @names. Percent-encoded and in
 * backticks, a name is none of those, and cannot end its own quotation. */
static void quote(GString *text, const char *name)
{
    g_string_append_c(text, '`');
    g_string_append_uri_escaped(text, *name ? name : "unknown", "/ ", true);
    g_string_append_c(text, '`');
}

static void describe(GString *text, const Notice *notice)
{
    char time[INSTANT_TEXT_SIZE];
    quote(text, *notice->series ? notice->series : notice->site);
    if (notice->kind == NOTICE_KIND_RUN_COMING)
        g_string_append_printf(text, " at %s", instant_format(notice->target, time));
    if (!*notice->reason)
        return;
    quote(g_string_append(text, " ("), notice->reason);
    g_string_append(text, notice->next_retry ? ", to be retried)" : ")");
}

static void write_line(GString *text, const Notices *notices, const NoticeCount *sum)
{
    g_string_append_printf(text, "\n%" PRIu64 " %s", sum->count,
                           sum->count == 1 ? words[sum->kind].one : words[sum->kind].many);
    uint64_t named = 0;
    for (size_t i = 0; i < notices->n_notices && named < NAMED_IN_TEXT; i++)
        if (notices->notices[i]->kind == sum->kind)
            describe(g_string_append(text, named++ ? ", " : ": "), notices->notices[i]);
    if (sum->count > named)
        g_string_append_printf(text, " and %" PRIu64 " more", sum->count - named);
}

struct http_request notification_request(Arena *arena, const Endpoint *endpoint, const char *id,
                                         const char *site, const Notices *notices, int64_t now_ms)
{
    g_autoptr(GString) text = g_string_new("Rondo");
    if (*site)
        quote(g_string_append(text, ", site "), site);
    g_string_append_c(text, ':');
    for (NoticeKind kind = NOTICE_KIND_SITE_DOWN; kind < G_N_ELEMENTS(words); kind++)
        for (size_t i = 0; i < notices->n_counts; i++)
            if (notices->counts[i]->kind == kind)
                write_line(text, notices, notices->counts[i]);

    Notification body = NOTIFICATION__INIT;
    body.text = text->str;
    body.site = (char *)site;
    body.counts = notices->counts;
    body.n_counts = notices->n_counts;
    body.notices = notices->notices;
    body.n_notices = notices->n_notices;
    g_autoptr(GString) scratch = g_string_new(NULL);
    return webhook_request(arena, scratch, endpoint,
                           &(struct webhook_message){id, now_ms, json_write, &body});
}
