/* The syntax of templates: text with merge tags such as {date} and {field:1.3}. A doubled brace
 * stands for itself. What a tag yields is never read as a template again. */
#pragma once

#include "runtime/error.h"

enum tag {
    TAG_FIELD,
    TAG_DATE,
    TAG_TIME,
    TAG_YEAR,
    TAG_MONTH,
    TAG_MONTH_NAME,
    TAG_DAY,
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
    const char *text; /* the plain text or the field's name, within the template */
    size_t length;
};

/* Reads the first piece of a template that is not empty, and moves `*template` past it. */
bool template_next(const char **template, struct piece *piece, GError **error);

/* A label cannot hold {feed_label}. */
bool template_validate(const char *template, bool is_label, GError **error);
