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

/* `text` is what stands between the braces. */
static bool read_tag(const char *text, size_t length, struct piece *piece, GError **error)
{
    const char *colon = memchr(text, ':', length);
    size_t name_length = colon ? (size_t)(colon - text) : length;
    *piece = (struct piece){TAG_NONE, colon ? colon + 1 : "", colon ? length - name_length - 1 : 0};
    trim(piece);
    if (!read_tag_name((struct piece){TAG_NONE, text, name_length}, &piece->tag, error))
        return false;
    if (piece->tag == TAG_FIELD && piece->length == 0)
        return fail(error, ERROR_INVALID, "{field} needs the field's name, as in {field:1.3}");
    if (piece->tag != TAG_FIELD && colon)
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
