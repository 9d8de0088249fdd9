/* The syntax of templates: text with merge tags such as {field:1.3} and {date+14d:D MMM}. A
 * doubled brace stands for itself. What a tag yields is never read as a template again. */
#pragma once

#include "scheduler/calendar/days.h"

enum { OFFSETS_MAX = 3 };

enum tag {
    TAG_FIELD,
    TAG_DATE,
    TAG_TIME,
    TAG_YEAR,
    TAG_MONTH,
    TAG_MONTH_NAME,
    TAG_DAY,
    TAG_NEXT_DATE,
    TAG_NUMBER,
    TAG_UNIQUE_ID,
    TAG_OCCURRENCE,
    TAG_PARENT_ENTRY,
    TAG_FEED_NAME,
    TAG_IS_PARENT_SUBMISSION,
    TAG_TOTAL_RESUBMISSIONS,
    TAG_IS_AUTO_SUBMISSION,
    TAG_RESUBMISSION_PROGRESS,
    TAG_FEED_LABEL,
    TAG_NONE, /* plain text */
};

struct piece {
    enum tag tag;
    const char *text; /* the plain text, the field's name or the format, within the template */
    size_t length;
    struct interval offsets[OFFSETS_MAX]; /* a unit of 0 ends them */
};

/* Reads the first piece of a template that is not empty, and moves `*template` past it. */
bool template_next(const char **template, struct piece *piece, GError **error);

/* Whether a tag of the clock shows more than a month and a year. */
bool piece_shows_day(const struct piece *piece);

/* Appends a reading of the local clock, with the piece's offsets and in its format. */
void piece_append_clock(const struct piece *piece, int64_t clock_s, GString *out);

/* A label cannot hold {feed_label}. */
bool template_validate(const char *template, bool is_label, GError **error);
