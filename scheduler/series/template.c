#include "scheduler/series/template.h"

#include "runtime/text.h"

#include <string.h>

static const char *const tag_names[TAG_NONE] = {
    [TAG_FIELD] = "field",
    [TAG_DATE] = "date",
    [TAG_TIME] = "time",
    [TAG_YEAR] = "year",
    [TAG_MONTH] = "month",
    [TAG_MONTH_NAME] = "month_name",
    [TAG_DAY] = "day",
    [TAG_NEXT_DATE] = "next_date",
    [TAG_NUMBER] = "number",
    [TAG_UNIQUE_ID] = "unique_id",
    [TAG_OCCURRENCE] = "occurrence",
    [TAG_PARENT_ENTRY] = "parent_entry",
    [TAG_FEED_NAME] = "feed_name",
    [TAG_IS_PARENT_SUBMISSION] = "is_parent_submission",
    [TAG_TOTAL_RESUBMISSIONS] = "total_resubmissions",
    [TAG_IS_AUTO_SUBMISSION] = "is_auto_submission",
    [TAG_RESUBMISSION_PROGRESS] = "resubmission_progress",
    [TAG_FEED_LABEL] = "feed_label",
};

/* What each tag of the clock is short for. */
static const char *const formats[TAG_NONE] = {
    [TAG_DATE] = "YYYY-MM-DD",
    [TAG_TIME] = "HH:mm",
    [TAG_YEAR] = "YYYY",
    [TAG_MONTH] = "MM",
    [TAG_MONTH_NAME] = "MMMM",
    [TAG_DAY] = "DD",
    [TAG_NEXT_DATE] = "YYYY-MM-DD",
};

/* Appends what so many of one letter stand for, in the notation of Moment.js and Day.js. */
static bool append_token(char letter, int count, int64_t clock_s, GString *out)
{
    struct date date = date_from_days(day_of(clock_s));
    int time_s = (int)time_of_day_s(clock_s);
    const struct {
        char letter;
        int value;
    } numbers[] = {{'M', date.month},          {'D', date.day},
                   {'H', time_s / 3600},       {'h', (time_s / 3600 + 11) % 12 + 1},
                   {'m', time_s / 60 % 60},    {'s', time_s % 60},
                   {'Q', (date.month + 2) / 3}};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (letter == numbers[i].letter && count <= 2) {
            g_string_append_printf(out, "%0*d", count, numbers[i].value);
            return true;
        }
    }
    const char *name =
        letter == 'M' ? month_names[date.month - 1] : weekday_names[weekday_of(day_of(clock_s))];
    if ((letter == 'M' || letter == 'd') && (count == 3 || count == 4))
        g_string_append_len(out, name, count == 3 ? 3 : -1);
    else if (letter == 'Y' && (count == 2 || count == 4))
        g_string_append_printf(out, "%0*d", count, count == 2 ? date.year % 100 : date.year);
    else if (letter == 'a' && count == 1)
        g_string_append(out, time_s < DAY_S / 2 ? "am" : "pm");
    else if (letter == 'A' && count == 1)
        g_string_append(out, time_s < DAY_S / 2 ? "AM" : "PM");
    else
        return false;
    return true;
}

/* Returns false at letters that mean nothing. `*shows_day` is set by any but the month's and
 * year's. */
static bool append_format(const struct piece *piece, int64_t clock_s, GString *out, bool *shows_day)
{
    for (const char *at = piece->text, *end = at + piece->length; at < end;) {
        const char *close = *at == '[' ? memchr(at, ']', end - at) : NULL;
        int count = 1;
        if (close) {
            g_string_append_len(out, at + 1, close - at - 1);
            count = (int)(close - at) + 1;
        } else if (*at == 'o' && at > piece->text && at[-1] == 'D') {
            g_string_append(out, ordinal_ending(date_from_days(day_of(clock_s)).day));
        } else if (g_ascii_isalpha(*at) && *at != 'T') {
            while (at + count < end && at[count] == *at)
                count++;
            *shows_day |= !strchr("YMQ", *at);
            if (!append_token(*at, count, clock_s, out))
                return false;
        } else if (*at == '[' || *at == '%') {
            return false;
        } else {
            g_string_append_c(out, *at);
        }
        at += count;
    }
    return true;
}

bool piece_shows_day(const struct piece *piece)
{
    g_autoptr(GString) ignored = g_string_new(NULL);
    bool shows_day = false;
    append_format(piece, 0, ignored, &shows_day);
    return shows_day;
}

void piece_append_clock(const struct piece *piece, int64_t clock_s, GString *out)
{
    for (int i = 0; i < OFFSETS_MAX && piece->offsets[i].unit; i++)
        clock_s = interval_add(clock_s, piece->offsets[i]);
    append_format(piece, clock_s, out, &(bool){false});
}

static void trim(struct piece *piece)
{
    for (; piece->length > 0 && g_ascii_isspace(piece->text[0]); piece->length--)
        piece->text++;
    while (piece->length > 0 && g_ascii_isspace(piece->text[piece->length - 1]))
        piece->length--;
}

static bool read_tag_name(struct piece name, enum tag *tag, GError **error)
{
    trim(&name);
    for (*tag = 0; *tag < TAG_NONE; ++*tag)
        if (g_ascii_strncasecmp(name.text, tag_names[*tag], name.length) == 0 &&
            tag_names[*tag][name.length] == '\0')
            return true;
    g_autofree char *word = g_strndup(name.text, name.length);
    g_autofree char *shown = text_excerpt(word);
    g_autofree char *hint = text_suggest(word, tag_names, TAG_NONE);
    return fail(error, ERROR_INVALID, "\"%s\" is not a merge tag%s", shown,
                *hint ? hint : "; a field is written {field:1.3}, and a plain brace {{");
}

/* "+1mo-1d" */
static bool read_offsets(const char *text, const char *end, struct piece *piece, GError **error)
{
    for (int i = 0; text < end; i++) {
        size_t length = strcspn(text + 1, "+-:}");
        g_autofree char *amount = g_strstrip(g_strndup(text + 1, length));
        struct interval offset = {0};
        /* In {date+1m} the m could as well be a month as a minute. */
        if (i == OFFSETS_MAX || !g_ascii_isdigit(*amount) ||
            !interval_parse(amount, &offset, NULL) || !offset.unit ||
            offset.every > (offset.unit == UNIT_YEAR ? 100 : 10000) ||
            (g_ascii_tolower(amount[strlen(amount) - 1]) == 'm' && piece->tag != TAG_TIME))
            return fail(error, ERROR_INVALID,
                        "{%s} takes up to %d offsets such as +14d, in min, h, d, w, mo or y",
                        tag_names[piece->tag], OFFSETS_MAX);
        piece->offsets[i] =
            (struct interval){*text == '-' ? -offset.every : offset.every, offset.unit};
        text += 1 + length;
    }
    return true;
}

static bool check_format(struct piece *piece, GError **error)
{
    if (piece->length == 0) {
        piece->text = formats[piece->tag];
        piece->length = strlen(piece->text);
        return true;
    }
    g_autoptr(GString) ignored = g_string_new(NULL);
    return append_format(piece, 0, ignored, &(bool){false}) ||
           fail(error, ERROR_INVALID,
                "the format of {%s} is made of YYYY, MMMM, MM, DD, Do, dddd, HH, h, mm, a and the "
                "like; other letters go in [brackets]",
                tag_names[piece->tag]);
}

/* `text` is what stands between the braces. */
static bool read_tag(const char *text, size_t length, struct piece *piece, GError **error)
{
    const char *end = text + length;
    const char *offsets = text + strcspn(text, "+-:}");
    const char *colon = text + strcspn(text, ":}");
    *piece = (struct piece){TAG_NONE, colon + (colon < end), (size_t)(end - colon) - (colon < end)};
    trim(piece);
    if (!read_tag_name((struct piece){TAG_NONE, text, (size_t)(offsets - text)}, &piece->tag,
                       error))
        return false;
    if (formats[piece->tag])
        return read_offsets(offsets, colon, piece, error) && check_format(piece, error);
    if (piece->tag == TAG_FIELD && (piece->length == 0 || offsets < colon))
        return fail(error, ERROR_INVALID, "{field} needs the field's name, as in {field:1.3}");
    if (piece->tag != TAG_FIELD && offsets < end)
        return fail(error, ERROR_INVALID, "{%s} takes nothing after its name",
                    tag_names[piece->tag]);
    return true;
}

bool template_next(const char **template, struct piece *piece, GError **error)
{
    const char *text = *template;
    *piece = (struct piece){TAG_NONE, text, strcspn(text, "{}")};
    if (piece->length > 0) {
        *template += piece->length;
        return true;
    }
    if (text[0] == text[1]) {
        piece->length = 1;
        *template += 2;
        return true;
    }
    size_t length = strcspn(text + 1, "{}");
    if (text[0] == '}' || text[1 + length] != '}')
        return fail(error, ERROR_INVALID, "a %c has no partner; write %c%c for the brace itself",
                    text[0], text[0], text[0]);
    *template += length + 2;
    return read_tag(text + 1, length, piece, error);
}

bool template_validate(const char *template, bool is_label, GError **error)
{
    while (*template) {
        struct piece piece;
        if (!template_next(&template, &piece, error))
            return false;
        if (is_label && piece.tag == TAG_FEED_LABEL)
            return fail(error, ERROR_INVALID, "{feed_label} cannot be part of the label itself");
    }
    return true;
}
