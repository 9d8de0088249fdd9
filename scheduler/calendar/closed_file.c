/* Reads a list of closed dates from a file, as people and calendar programs save one. */
#include "scheduler/calendar/closed.h"

#include "runtime/text.h"
#include "scheduler/calendar/pattern.h"
#include "scheduler/calendar/scan.h"

enum { YEARS_WRITTEN_OUT = 30 };

struct reader {
    Arena *arena;
    GPtrArray *dates;
    int64_t today;
};

static void add_range(struct reader *reader, int64_t first, int64_t last)
{
    g_autoptr(GString) text = g_string_new(NULL);
    day_append(text, first);
    if (last > first)
        day_append(g_string_append(text, ".."), last);
    g_ptr_array_add(reader->dates, arena_strdup(reader->arena, text->str));
}

/* One date a line */

/* The date may be followed by a name, or be a column among others. */
static bool read_line(struct reader *reader, const char *line, GError **error)
{
    g_auto(GStrv) cells = g_strsplit_set(line, ",;\t", -1);
    g_autofree char *word = g_strndup(line, strcspn(line, " "));
    g_autofree char *whole = g_strdup(line);
    size_t found = reader->dates->len;
    if (closed_date_validate(g_strstrip(g_strdelimit(whole, "\"", ' ')), NULL)) {
        g_ptr_array_add(reader->dates, arena_strdup(reader->arena, whole));
        return true;
    }
    for (char **cell = cells; *cell; cell++)
        if (closed_date_validate(g_strstrip(g_strdelimit(*cell, "\"", ' ')), NULL))
            g_ptr_array_add(reader->dates, arena_strdup(reader->arena, *cell));
    /* Digits after the first word may be the end of a range that is written in another way. */
    if (reader->dates->len == found && !strpbrk(line + strlen(word), G_CSET_DIGITS) &&
        closed_date_validate(word, NULL))
        g_ptr_array_add(reader->dates, arena_strdup(reader->arena, word));
    if (reader->dates->len > found + 1)
        return fail(error, ERROR_INVALID,
                    "give one date a line; a range is written 2027-12-24..2027-12-31");
    return reader->dates->len > found || closed_date_validate(cells[0], error);
}

/* A title or the columns' names: it has no digits, or only a year. */
static bool is_heading(const char *line)
{
    const char *digits = line + strcspn(line, G_CSET_DIGITS);
    return !*digits || (strspn(digits, G_CSET_DIGITS) == 4 && !strpbrk(digits + 4, G_CSET_DIGITS));
}

static bool read_lines(struct reader *reader, char **lines, GError **error)
{
    for (int i = 0; lines[i]; i++) {
        lines[i][strcspn(lines[i], "#")] = '\0';
        const char *line = text_trim(lines[i]);
        if (line[strspn(line, ",;\t \"")] == '\0' || (!reader->dates->len && is_heading(line)))
            continue;
        if (!read_line(reader, line, error))
            return blame(arena_printf(reader->arena, "line %d", i + 1), error);
    }
    return true;
}

/* iCalendar (RFC 5545) */

struct event {
    int64_t first, last; /* days */
    int days;            /* DURATION, in place of the last */
    bool has_start, is_canceled;
    const char *rule;
    GArray *excepted;
};

/* An end at midnight, as a whole day's event has, does not take in the day that then begins. */
static bool read_day(const char *value, bool is_end, int64_t *day, GError **error)
{
    struct moment moment;
    if (!moment_parse_answer(value, DATE_ORDER_UNSPECIFIED, &moment, error))
        return false;
    *day = day_of(moment.clock_ms / 1000 - is_end);
    return true;
}

static bool is_excepted(const struct event *event, int64_t day)
{
    for (guint i = 0; i < event->excepted->len; i++)
        if (g_array_index(event->excepted, int64_t, i) == day)
            return true;
    return false;
}

static bool add_repeats(struct reader *reader, const struct event *event, GError **error)
{
    int64_t length = event->last - event->first;
    if (g_ascii_strcasecmp(event->rule, "FREQ=YEARLY") == 0 && !length && !event->excepted->len) {
        struct date date = date_from_days(event->first);
        g_ptr_array_add(reader->dates,
                        arena_printf(reader->arena, "%02d-%02d", date.month, date.day));
        return true;
    }
    Schedule schedule = SCHEDULE__INIT;
    schedule.rrule = (char *)event->rule;
    struct pattern pattern;
    if (!pattern_read(reader->arena, &schedule, zone_find("+00:00", NULL), &pattern, &(int){0},
                      error))
        return false;
    pattern_anchor(&pattern, event->first * DAY_S);
    int64_t last_day = MIN(reader->today + INT64_C(366) * YEARS_WRITTEN_OUT, LAST_DAY - length);
    for (int64_t day = MAX(event->first, reader->today - length);
         (day = pattern_next_day(&pattern, day, last_day)) <= last_day; day++)
        if (!is_excepted(event, day) && reader->dates->len <= CLOSED_LIST_MAX)
            add_range(reader, day, day + length);
    return true;
}

static bool add_event(struct reader *reader, struct event *event, GError **error)
{
    event->last = MAX(event->last, event->first + MAX(event->days, 1) - 1);
    if (!event->has_start)
        return fail(error, ERROR_INVALID, "an event has no DTSTART");
    if (event->is_canceled || (!event->rule && event->last < 0))
        return true;
    if (event->rule)
        return add_repeats(reader, event, error);
    add_range(reader, MAX(event->first, 0), event->last);
    return true;
}

/* RDATE and EXDATE. */
static bool read_days(struct reader *reader, char *value, GArray *excepted, GError **error)
{
    for (int64_t day = 0; value;) {
        if (!read_day(strsep(&value, ","), false, &day, error))
            return false;
        if (excepted)
            g_array_append_val(excepted, day);
        else
            add_range(reader, day, day);
    }
    return true;
}

static bool read_property(struct reader *reader, struct event *event, char *line, GError **error)
{
    char *colon = strrchr(line, ':');
    if (!colon)
        return true;
    char *value = g_strstrip(colon + 1);
    const char *text = line;
    if (scan_word(&text, "DTSTART"))
        return event->has_start = read_day(value, false, &event->first, error);
    if (scan_word(&text, "DTEND"))
        return read_day(value, true, &event->last, error);
    if (scan_word(&text, "RDATE") || scan_word(&text, "EXDATE"))
        return read_days(reader, value, g_ascii_toupper(*line) == 'E' ? event->excepted : NULL,
                         error);
    int count = 0;
    if (scan_word(&text, "RRULE"))
        event->rule = value;
    else if (scan_word(&text, "STATUS"))
        event->is_canceled = g_ascii_strcasecmp(value, "CANCELLED") == 0;
    else if (scan_word(&text, "DURATION:P") && scan_number(&text, 9999, &count))
        event->days = count * (*text == 'W' ? 7 : 1);
    return true;
}

static bool read_icalendar(struct reader *reader, char **lines, GError **error)
{
    g_autoptr(GArray) excepted = g_array_new(false, false, sizeof(int64_t));
    struct event event = {0};
    int depth = 0; /* 1 in an event, and more in its alarms */
    for (; *lines; lines++) {
        const char *text = g_strchomp(*lines);
        if (depth == 0 && scan_word(&text, "END:VCALENDAR") && !lines[1])
            return true;
        if (depth == 0 && scan_word(&text, "BEGIN:VEVENT")) {
            event = (struct event){.last = FIRST_DAY, .excepted = g_array_set_size(excepted, 0)};
            depth = 1;
        } else if (depth > 0 && scan_word(&text, "BEGIN:")) {
            depth++;
        } else if (depth > 0 && scan_word(&text, "END:")) {
            if (--depth == 0 && !add_event(reader, &event, error))
                return false;
        } else if (depth == 1 && !read_property(reader, &event, *lines, error)) {
            g_autofree char *shown = text_excerpt(*lines);
            return blame(shown, error);
        }
    }
    return fail(error, ERROR_INVALID, "the calendar has no end, so it may have been cut short");
}

/* Lines may end in any way. An iCalendar folds a long one, by a line break and a space. */
static char **split_lines(char *text, bool unfold)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in != '\r' && *in != '\n') {
            *out++ = *in;
            continue;
        }
        in += in[0] == '\r' && in[1] == '\n';
        if (unfold && (in[1] == ' ' || in[1] == '\t'))
            in++;
        else
            *out++ = '\n';
    }
    *out = '\0';
    return g_strsplit(text, "\n", -1);
}

bool closed_list_read(Arena *arena, const char *file, int64_t today, ClosedList *list,
                      GError **error)
{
    g_autofree char *text = g_strdup(file + (g_str_has_prefix(file, BYTE_ORDER_MARK) ? 3 : 0));
    const char *start = g_strchomp(text);
    bool is_icalendar = scan_word(&start, "BEGIN:VCALENDAR");
    g_auto(GStrv) lines = split_lines(text, is_icalendar);

    g_autoptr(GPtrArray) dates = g_ptr_array_new();
    struct reader reader = {arena, dates, today};
    if (!(is_icalendar ? read_icalendar : read_lines)(&reader, lines, error))
        return false;
    list->dates = arena_memdup(arena, dates->pdata, dates->len * sizeof(char *));
    list->n_dates = dates->len;
    return dates->len > 0 || fail(error, ERROR_INVALID, "it holds no date");
}
