/* Enum values as words. */
#include "proto/codec.h"

#include "proto/attempt.pb-c.h"
#include "proto/feed.pb-c.h"
#include "runtime/text.h"

enum { WORD_SIZE = 64 };

/* What people write besides a value's own word. */
static const struct synonym {
    const ProtobufCEnumDescriptor *type;
    const char *word;
    int value;
} synonyms[] = {
    {&unit__descriptor, "minutes", UNIT_MINUTE},
    {&unit__descriptor, "hours", UNIT_HOUR},
    {&unit__descriptor, "days", UNIT_DAY},
    {&unit__descriptor, "weeks", UNIT_WEEK},
    {&unit__descriptor, "months", UNIT_MONTH},
    {&unit__descriptor, "years", UNIT_YEAR},
    {&weekday__descriptor, "monday", WEEKDAY_MON},
    {&weekday__descriptor, "tuesday", WEEKDAY_TUE},
    {&weekday__descriptor, "tues", WEEKDAY_TUE},
    {&weekday__descriptor, "wednesday", WEEKDAY_WED},
    {&weekday__descriptor, "thursday", WEEKDAY_THU},
    {&weekday__descriptor, "thurs", WEEKDAY_THU},
    {&weekday__descriptor, "friday", WEEKDAY_FRI},
    {&weekday__descriptor, "saturday", WEEKDAY_SAT},
    {&weekday__descriptor, "sunday", WEEKDAY_SUN},
    {&status__descriptor, "cancelled", STATUS_CANCELED},
};

/* The values of ActionKind begin with ACTION_KIND_: an underscore more for each capital. */
static size_t prefix_length(const ProtobufCEnumDescriptor *type)
{
    size_t length = 0;
    for (const char *c = type->short_name; *c; c++)
        length += g_ascii_isupper(*c) ? 2 : 1;
    return length;
}

const char *codec_enum_word(const ProtobufCEnumDescriptor *type, int value)
{
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(type, value);
    if (!known)
        return "unknown";
    char word[WORD_SIZE];
    g_strlcpy(word, known->name + prefix_length(type), sizeof word);
    for (char *c = word; *c; c++)
        *c = g_ascii_tolower(*c);
    return g_intern_string(word);
}

static bool refuse_word(const ProtobufCEnumDescriptor *type, const char *word, GError **error)
{
    g_autofree const char **words = g_new0(const char *, type->n_values + 1);
    size_t count = 0;
    for (unsigned i = 0; i < type->n_values; i++)
        if (!g_str_has_suffix(type->values[i].name, "_UNSPECIFIED"))
            words[count++] = codec_enum_word(type, type->values[i].value);
    g_autofree char *shown = text_excerpt(word);
    g_autofree char *choices = g_strjoinv(", ", (char **)words);
    g_autofree char *suggestion = text_suggest(word, words, count);
    return fail(error, ERROR_INVALID, "\"%s\" is not one of %s%s", shown, choices, suggestion);
}

bool codec_enum_parse(const ProtobufCEnumDescriptor *type, const char *word, int *value,
                      GError **error)
{
    g_autofree char *plain = g_strdelimit(g_strstrip(g_strdup(word)), "- ", '_');
    size_t prefix = prefix_length(type);
    for (unsigned i = 0; i < type->n_values; i++) {
        const char *name = type->values[i].name;
        if (g_ascii_strcasecmp(plain, name + prefix) == 0 || g_ascii_strcasecmp(plain, name) == 0) {
            *value = type->values[i].value;
            return true;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++) {
        if (synonyms[i].type == type && g_ascii_strcasecmp(plain, synonyms[i].word) == 0) {
            *value = synonyms[i].value;
            return true;
        }
    }
    return refuse_word(type, word, error);
}
