/* Cuts text into records, one for each event, by counting brackets outside strings.
 *
 * An event may span lines, so a line that was cut short could swallow all that follows. It does
 * not, as a brace that begins a line, no further in than the open record began, starts a new one.
 */
#include "control/intake.h"

#include "proto/json.h"
#include "proto/json_tree.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { BUFFER_BYTES = 64 * 1024, PATIENCE_MS = 10, END = -1 };

struct intake {
    int descriptor; /* -1 once there is no more to read */
    intake_wait_fn *before_wait;
    void *data;
    GError *failure;

    char *buffer;
    const char *at, *end;
    size_t line;
    size_t indent; /* of this line */
    bool in_array;

    /* The open record is `spill`, from earlier buffers, and then the text from `mark` on. */
    const char *mark;
    GString *spill;
    size_t record_line;
};

static Intake *intake_new(int descriptor)
{
    Intake *intake = g_new(Intake, 1);
    *intake = (Intake){.descriptor = descriptor, .line = 1, .spill = g_string_new(NULL)};
    return intake;
}

Intake *intake_from_text(const char *text, size_t size)
{
    Intake *intake = intake_new(-1);
    intake->at = text;
    intake->end = size ? text + size : text;
    return intake;
}

Intake *intake_from_stream(int descriptor, intake_wait_fn *before_wait, void *data)
{
    Intake *intake = intake_new(descriptor);
    intake->before_wait = before_wait;
    intake->data = data;
    intake->at = intake->end = intake->buffer = g_malloc(BUFFER_BYTES);
    return intake;
}

void intake_free(Intake *intake)
{
    g_clear_error(&intake->failure);
    g_string_free(intake->spill, TRUE);
    g_free(intake->buffer);
    g_free(intake);
}

size_t intake_line(const Intake *intake)
{
    return intake->record_line;
}

/* One byte past the limit is enough to know that a record is too long. */
static void spill(Intake *intake)
{
    size_t room = INTAKE_LINE_MAX_BYTES + 1 - intake->spill->len;
    size_t size = (size_t)(intake->at - intake->mark);
    g_string_append_len(intake->spill, intake->mark, (gssize)MIN(size, room));
    intake->mark = intake->at;
}

/* 0 at the end, and after a failure. */
static size_t read_more(Intake *intake)
{
    struct pollfd input = {.fd = intake->descriptor, .events = POLLIN};
    if (intake->before_wait && poll(&input, 1, PATIENCE_MS) == 0 &&
        !intake->before_wait(intake->data, &intake->failure))
        return 0;
    ssize_t size = 0;
    while ((size = read(intake->descriptor, intake->buffer, BUFFER_BYTES)) < 0) {
        if (errno != EINTR && errno != EAGAIN) {
            fail(&intake->failure, ERROR_FAILED, "cannot read the input: %s", g_strerror(errno));
            return 0;
        }
        poll(&input, 1, -1);
    }
    return (size_t)size;
}

static bool refill(Intake *intake)
{
    if (intake->descriptor < 0)
        return false;
    if (intake->mark)
        spill(intake);
    size_t size = read_more(intake);
    if (size == 0)
        intake->descriptor = -1;
    intake->at = intake->buffer;
    intake->end = intake->buffer + size;
    intake->mark = intake->mark ? intake->buffer : NULL;
    return size > 0;
}

static inline int peek(Intake *intake)
{
    return intake->at != intake->end || refill(intake) ? (unsigned char)*intake->at : END;
}

static bool take(Intake *intake, int c)
{
    if (peek(intake) != c)
        return false;
    intake->at++;
    return true;
}

static size_t take_blanks(Intake *intake)
{
    size_t count = 0;
    while (take(intake, ' ') || take(intake, '\t') || take(intake, '\r'))
        count++;
    return count;
}

static bool take_line_break(Intake *intake)
{
    if (!take(intake, '\n'))
        return false;
    intake->line++;
    intake->indent = take_blanks(intake);
    return true;
}

static void take_rest_of_line(Intake *intake)
{
    while (peek(intake) != END && peek(intake) != '\n')
        intake->at++;
}

/* False if it breaks off. */
static bool take_object(Intake *intake)
{
    size_t indent = intake->indent;
    struct json_scan scan = {0};
    do {
        int c = peek(intake);
        if (c == END || (c == '\n' && scan.in_string))
            return false;
        if (!take_line_break(intake))
            json_scan_byte(&scan, *intake->at++);
        else if (peek(intake) == '{' && intake->indent <= indent)
            return false;
    } while (scan.depth > 0);
    return true;
}

/* Text after the last brace stays with the record and spoils it: the brace may have come early. */
static void take_record(Intake *intake)
{
    if (peek(intake) == '{') {
        if (!take_object(intake))
            return;
        take_blanks(intake);
        int next = peek(intake);
        if (next == '{' || (intake->in_array && (next == ',' || next == ']')))
            return;
    }
    take_rest_of_line(intake);
}

/* Passes over what may stand between events, and marks the start of the next. */
static bool open_record(Intake *intake)
{
    for (;;) {
        intake->mark = NULL;
        g_string_truncate(intake->spill, 0);
        take_blanks(intake);
        if (take_line_break(intake) || (intake->in_array && take(intake, ',')))
            continue;
        intake->record_line = intake->line;
        if (take(intake, intake->in_array ? ']' : '[')) {
            intake->in_array = !intake->in_array;
            continue;
        }
        if (peek(intake) == END)
            return false;
        intake->mark = intake->at;
        /* Files that were joined have a byte order mark each. */
        if (!(take(intake, 0xef) && take(intake, 0xbb) && take(intake, 0xbf)))
            return true;
    }
}

static Event *parse_record(Intake *intake, Arena *arena, GError **error)
{
    const char *text = intake->mark;
    size_t size = (size_t)(intake->at - intake->mark);
    if (intake->spill->len > 0) {
        spill(intake);
        text = intake->spill->str;
        size = intake->spill->len;
    }
    if (size > INTAKE_LINE_MAX_BYTES) {
        fail(error, ERROR_TOO_LARGE, "the event's JSON is longer than %d MiB",
             INTAKE_LINE_MAX_BYTES >> 20);
        return NULL;
    }
    g_assert(text);
    while (size > 0 && g_ascii_isspace(text[size - 1]))
        size--;
    return json_read(arena, &event__descriptor, text, size, error);
}

enum intake_result intake_next(Intake *intake, Arena *arena, Event **event, GError **error)
{
    bool found = open_record(intake);
    if (found)
        take_record(intake);
    if (intake->failure) {
        intake->in_array = false;
        g_propagate_error(error, g_steal_pointer(&intake->failure));
        return INTAKE_BROKEN;
    }
    if (found) {
        *event = parse_record(intake, arena, error);
        return *event ? INTAKE_EVENT : INTAKE_BAD;
    }
    if (!intake->in_array)
        return INTAKE_END;
    intake->in_array = false;
    fail(error, ERROR_MALFORMED,
         "the array has no closing ], so the input may have been cut short");
    return INTAKE_BAD;
}
