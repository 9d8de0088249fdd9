/* rondo send: JSON events to Kafka. A bad line is reported, and the good ones are still sent. */
#include "cli/commands/send/targets.h"
#include "cli/output.h"
#include "control/intake.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Kafka's answers are awaited after this many events, so that a failure can name a line. */
enum { CONFIRM_EVERY_EVENTS = 50000, SEND_TIMEOUT_MS = 30000 };

/* Input that begins with this many lines that are not JSON is taken for another kind of file. */
enum { FOREIGN_LINES = 10 };

static gboolean backdate;
static gboolean dry_run, with_targets;

struct sending {
    const struct settings *settings;
    Publisher *publisher; /* NULL until the first good event */
    Targets *targets;     /* NULL unless they are to be shown */
    size_t line, place;   /* of the event at hand, and which it is on that line */
    size_t good, bad;
    size_t malformed;        /* of the bad */
    size_t confirmed;        /* of the good */
    size_t unconfirmed_line; /* where the other good ones begin */
};

static bool confirm(void *data, GError **error)
{
    struct sending *sending = data;
    if (!sending->publisher || sending->confirmed == sending->good)
        return true;
    if (!publisher_flush(sending->publisher, error)) {
        g_prefix_error(
            error, "events from line %zu on may not have been sent: ", sending->unconfirmed_line);
        return false;
    }
    sending->confirmed = sending->good;
    output_progress("sent %zu events", sending->confirmed);
    return true;
}

static void remark(const struct sending *sending, const char *text)
{
    if (sending->place > 1)
        output_remark("line %zu, event %zu: %s", sending->line, sending->place, text);
    else
        output_remark("line %zu: %s", sending->line, text);
}

/* Such an id is legal, but is seldom meant: an entry under it would find no feed. */
static bool is_padded(const char *id)
{
    return *id == ' ' || g_str_has_suffix(id, " ");
}

static bool open_publisher(struct sending *sending, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!kafka_ensure_topics(sending->settings, &cause)) {
        if (error_is_passing(cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        /* A platform's account may be allowed the events topic alone, and that is enough here. */
        output_remark("%s", cause->message);
    }
    sending->publisher = publisher_new(sending->settings, SEND_TIMEOUT_MS, error);
    return sending->publisher != NULL;
}

static bool send_event(struct sending *sending, const Event *event, ProtobufCBinaryData bytes,
                       GError **error)
{
    if (is_padded(event->site) || is_padded(event->form))
        remark(sending, "warning: the space around the site or form is part of its id");
    if (sending->good++ == sending->confirmed)
        sending->unconfirmed_line = sending->line;
    if (dry_run) {
        if (!sending->targets)
            output_json(event);
        return true;
    }
    if (!sending->publisher && !open_publisher(sending, error))
        return false;
    intake_publish(sending->publisher, event, bytes, backdate);
    return sending->good - sending->confirmed < CONFIRM_EVERY_EVENTS || confirm(sending, error);
}

static bool send_all(struct sending *sending, int descriptor, GError **error)
{
    g_autoptr(Intake) intake = intake_from_stream(descriptor, confirm, sending);
    for (;;) {
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GError) cause = NULL;
        Event *event = NULL;
        ProtobufCBinaryData bytes;
        enum intake_result result = intake_next(intake, arena, &event, &cause);
        if (result == INTAKE_END)
            return confirm(sending, error);
        if (result == INTAKE_BROKEN) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        sending->place = intake_line(intake) == sending->line ? sending->place + 1 : 1;
        sending->line = intake_line(intake);
        if (result == INTAKE_BAD || !intake_prepare(arena, event, &bytes, &cause) ||
            (sending->targets && !targets_show(sending->targets, arena, event, &cause))) {
            sending->bad++;
            remark(sending, cause->message);
            sending->malformed += error_is(cause, ERROR_MALFORMED);
            if (!sending->good && sending->malformed == FOREIGN_LINES &&
                sending->bad == FOREIGN_LINES)
                return fail(
                    error, ERROR_MALFORMED,
                    "the input is not JSON, so the rest was not read; a CSV file must first be "
                    "turned into one JSON event a line");
        } else if (!send_event(sending, event, bytes, error)) {
            return false;
        }
    }
}

static void summarize(const struct call *call, const struct sending *sending)
{
    size_t count = dry_run ? sending->good : sending->confirmed;
    const char *events = arena_printf(call->arena, "%zu event%s", count, count == 1 ? "" : "s");
    const char *bad = sending->bad == 0 ? ""
                                        : arena_printf(call->arena, ", and left out %zu bad line%s",
                                                       sending->bad, sending->bad == 1 ? "" : "s");
    if (dry_run)
        output_remark("checked %s%s; nothing was sent", events, bad);
    else if (call->json)
        output_line("{\"sent\":%zu,\"bad\":%zu}", count, sending->bad);
    else
        output_line("sent %s%s", events, bad);
}

/* `caller` is NULL unless the targets are to be shown. */
static bool send_file(const struct call *call, const struct caller *caller, GError **error)
{
    const char *path = call->arguments[0];
    bool is_file = path && strcmp(path, "-") != 0;
    int descriptor = is_file ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (descriptor < 0)
        return fail(error, ERROR_FAILED, "cannot open %s: %s", path, g_strerror(errno));
    if (isatty(descriptor))
        output_remark("type one JSON event a line, and Ctrl-D to end");

    g_autoptr(Targets) targets = caller ? targets_new(call, caller) : NULL;
    struct sending sending = {.settings = call->settings, .targets = targets};
    bool finished = send_all(&sending, descriptor, error);
    summarize(call, &sending);
    g_clear_pointer(&sending.publisher, publisher_free);
    if (is_file)
        close(descriptor);
    return finished && sending.bad == 0;
}

static bool run_send(const struct call *call, GError **error)
{
    if (with_targets && !dry_run)
        return fail(error, ERROR_USAGE, "--targets goes with --dry-run");
    return with_targets ? operator_run(call, send_file, error) : send_file(call, NULL, error);
}

static const GOptionEntry options[] = {
    OPTION_FLAG("backdate", &backdate, "Stamp each record with its event's time"),
    OPTION_FLAG("dry-run", &dry_run, "Check the events and print them as read; needs no Kafka"),
    OPTION_FLAG("targets", &with_targets, "With --dry-run: print each new series' first target"),
    {0},
};

const struct command send_command = {
    .name = "send",
    .arguments = "[FILE]",
    .max_arguments = 1,
    .summary = "Publish JSON events, from a file or standard input",
    .details = "Events are one a line, pretty-printed, or in an array. A missing id or time is\n"
               "filled in. Bad lines are reported and left out, and the rest are sent.\n"
               "`rondo tail rejected` shows the events that the service could not apply.",
    .example = "rondo send events.jsonl\n"
               "echo '{\"site\":\"acme\",\"form\":\"7\",\"entry_submitted\":{\"entry\":\"101\"}}' "
               "| rondo send",
    .options = options,
    .run = run_send,
};
