/* rondo preview: when a schedule would run. It needs no server. */
#include "scheduler/calendar/preview.h"
#include "cli/command.h"
#include "cli/output.h"
#include "proto/json.h"
#include "scheduler/calendar/days.h"
#include "scheduler/calendar/scan.h"

#include <stdio.h>

static char *every, *zone, *at, *on, *weekdays, *roll, *until, *from, *after, *anchor;
static char **except;
static int count = PREVIEW_DEFAULT_COUNT;
static gboolean batch;

static const GOptionEntry options[] = {
    OPTION_TEXT("every", &every, "\"N UNIT\"", "Minutes, hours, days, weeks, months or years"),
    OPTION_TEXT("tz", &zone, "ZONE", "A name such as America/New_York, or an offset"),
    OPTION_TEXT("at", &at, "HH:MM", "The time of day (default: the submission's)"),
    OPTION_TEXT("on", &on, "DAY", "The day of the month: 15, \"last day\", \"1st fri\""),
    OPTION_TEXT("weekdays", &weekdays, "DAYS", "The open weekdays: mon,thu or mon-fri"),
    OPTION_TEXTS("except", &except, "DATES", "Closed dates: 2027-12-24,2027-12-27..2027-12-31"),
    OPTION_TEXT("roll", &roll, "forward|back", "Where a slot on a closed day goes"),
    OPTION_TEXT("until", &until, "DATE", "The last date that may run"),
    OPTION_TEXT("from", &from, "TIME", "When the parent was submitted (default: now)"),
    OPTION_TEXT("anchor", &anchor, "DATE", "Count from this value of a date field instead"),
    OPTION_TEXT("after", &after, "TIME", "List only targets after this"),
    OPTION_NUMBER("count", &count, "How many targets to list (default 10)"),
    OPTION_FLAG("batch", &batch, "Answer JSON requests from standard input, one a line"),
    {0},
};

static char *or_empty(char *text)
{
    return text ? text : "";
}

/* "month", "1 month" or "3 months". */
static bool parse_every(const char *text, Schedule *schedule, GError **error)
{
    int number = 1;
    scan_spaces(&text);
    if (g_ascii_isdigit(*text)) /* one that is too large is left for the calendar to refuse */
        scan_number(&text, G_MAXINT / 100, &number);
    scan_spaces(&text);
    if (!g_ascii_isalpha(*text))
        return fail(error, ERROR_USAGE, "give a whole number and a unit, such as \"3 months\"");
    g_autofree char *unit = g_strstrip(g_ascii_strdown(text, -1));
    if (g_str_has_suffix(unit, "s"))
        unit[strlen(unit) - 1] = '\0';
    int value = 0;
    if (!codec_enum_parse(&unit__descriptor, unit, &value, error))
        return false;
    schedule->every = number;
    schedule->unit = value;
    return true;
}

/* "mon", or a range, which may cross the weekend: "sat-wed". */
static bool parse_weekday_range(char *text, bool open[static 7], GError **error)
{
    char *rest = text;
    int day = 0, last = 0;
    char *first = g_strstrip(strsep(&rest, "-"));
    if (!weekday_parse(first, &day, error) ||
        !weekday_parse(rest ? g_strstrip(rest) : first, &last, error))
        return false;
    for (; day != last; day = (day + 1) % 7)
        open[day] = true;
    open[last] = true;
    return true;
}

static bool parse_weekdays(Arena *arena, const char *text, Schedule *schedule, GError **error)
{
    bool open[7] = {0};
    for (char *rest = arena_strdup(arena, text); rest;)
        if (!parse_weekday_range(strsep(&rest, ","), open, error))
            return false;
    schedule->weekdays = ARENA_ARRAY(arena, Weekday, 7);
    for (int day = 0; day < 7; day++)
        if (open[day])
            schedule->weekdays[schedule->n_weekdays++] = WEEKDAY_MON + day;
    return true;
}

static void split_except(Arena *arena, Schedule *schedule)
{
    g_autofree char *joined = g_strjoinv(",", except);
    g_auto(GStrv) entries = g_strsplit(joined, ",", -1);
    schedule->except = ARENA_ARRAY(arena, char *, g_strv_length(entries));
    for (char **entry = entries; *entry; entry++)
        if (*g_strstrip(*entry))
            schedule->except[schedule->n_except++] = arena_strdup(arena, *entry);
}

static bool blame(const char *option, GError **error)
{
    g_prefix_error(error, "%s: ", option);
    return false;
}

static bool read_schedule(Arena *arena, Schedule *schedule, GError **error)
{
    if (!every || !zone)
        return fail(error, ERROR_USAGE, "%s is missing",
                    every ? "--tz, such as America/New_York," : "--every, such as \"1 month\",");
    int direction = ROLL_FORWARD;
    if (!parse_every(every, schedule, error))
        return blame("--every", error);
    if (weekdays && !parse_weekdays(arena, weekdays, schedule, error))
        return blame("--weekdays", error);
    if (roll && !codec_enum_parse(&roll__descriptor, roll, &direction, error))
        return blame("--roll", error);
    if (except)
        split_except(arena, schedule);
    schedule->roll = direction;
    schedule->timezone = zone;
    schedule->at = or_empty(at);
    schedule->on = or_empty(on);
    schedule->end_date = or_empty(until);
    return true;
}

static Preview *preview_options(Arena *arena, GError **error)
{
    if (count == 0) {
        fail(error, ERROR_USAGE, "--count must be at least 1");
        return NULL;
    }
    Schedule schedule = SCHEDULE__INIT;
    PreviewRequest request = PREVIEW_REQUEST__INIT;
    request.schedule = &schedule;
    request.from = or_empty(from);
    request.after = or_empty(after);
    request.anchor = or_empty(anchor);
    request.count = count;
    if (!read_schedule(arena, &schedule, error))
        return NULL;
    return preview_schedule(arena, &request, NULL, g_get_real_time() / 1000, error);
}

static void print_preview(const Preview *preview, bool json)
{
    if (!json)
        output_remark("%s", preview->summary);
    for (size_t i = 0; i < preview->n_warnings; i++)
        output_remark("warning: %s", preview->warnings[i]);
    for (size_t i = 0; i < preview->n_targets; i++) {
        const PreviewTarget *target = preview->targets[i];
        char instant[INSTANT_TEXT_SIZE];
        if (json)
            output_json(target);
        else
            output_line("%s  %s%s%s", instant_format(target->target, instant), target->local,
                        *target->remark ? "  " : "", target->remark);
    }
    if (preview->ends && !json)
        output_remark(preview->n_targets > 0 ? "the series ends there"
                                             : "no slot is left before the end date");
}

/* False if the request was refused. */
static bool answer_request(const char *line, size_t size)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    const PreviewRequest *request =
        json_read(arena, &preview_request__descriptor, line, size, &error);
    Preview *preview =
        request ? preview_schedule(arena, request, NULL, g_get_real_time() / 1000, &error) : NULL;
    if (!preview) {
        preview = ARENA_NEW(arena, Preview, PREVIEW__INIT);
        preview->refusal = error->message;
    }
    output_json(preview);
    return error == NULL;
}

static bool answer_batch(void)
{
    g_autofree char *line = NULL;
    size_t capacity = 0;
    bool all_answered = true;
    for (ssize_t size; !output_closed() && (size = getline(&line, &capacity, stdin)) >= 0;)
        if (line[strspn(line, " \t\r\n")] != '\0' && !answer_request(line, size))
            all_answered = false;
    return all_answered;
}

static bool run_preview(const struct call *call, GError **error)
{
    if (batch && (every || zone || at || on || weekdays || except || roll || until || from ||
                  anchor || after))
        return fail(error, ERROR_USAGE, "--batch takes its schedules from standard input alone");
    if (batch)
        return answer_batch();
    const Preview *preview = preview_options(call->arena, error);
    if (preview)
        print_preview(preview, call->json);
    else if (error_is(*error, ERROR_INVALID) || error_is(*error, ERROR_TOO_LARGE))
        (*error)->code = ERROR_USAGE; /* every value came from the command line */
    return preview != NULL;
}

const struct command preview_command = {
    .name = "preview",
    .summary = "List when a schedule would run",
    .details = "A TIME without an offset is read in the schedule's zone. No server is needed.",
    .example = "rondo preview --every \"1 month\" --on \"last day\" --at 09:00 --tz Europe/London "
               "--weekdays mon-fri --roll back",
    .options = options,
    .run = run_preview,
};
