#include "proto/codec.h"

#include "proto/event.pb-c.h"
#include "runtime/text.h"

#include <string.h>

/* protobuf-c takes up to 64 bytes of scratch for each two-byte field, so the input's size alone
 * is no bound. The most that an event within the limits of validate.h takes is about half this. */
enum { DECODE_MAX_BYTES = 8 * 1024 * 1024 };

struct budget {
    Arena *arena;
    size_t left;
    bool spent;
};

static void *budget_alloc(void *data, size_t size)
{
    struct budget *budget = data;
    if (size > budget->left) {
        budget->spent = true;
        return NULL;
    }
    budget->left -= size;
    return arena_alloc(budget->arena, size);
}

static void budget_free(void *data G_GNUC_UNUSED, void *memory G_GNUC_UNUSED)
{
}

static void *unpack(struct budget budget, const ProtobufCMessageDescriptor *type, const void *bytes,
                    size_t size, GError **error)
{
    ProtobufCAllocator allocator = {budget_alloc, budget_free, &budget};
    void *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (!message && budget.spent)
        fail(error, ERROR_TOO_LARGE, "the %s has too many parts to decode in %d MiB",
             type->short_name, DECODE_MAX_BYTES >> 20);
    else if (!message)
        fail(error, ERROR_MALFORMED, "not a protobuf %s", type->name);
    return message;
}

/* The bytes that are yet to be read. */
struct wire {
    const uint8_t *at;
    size_t left;
};

static bool wire_skip(struct wire *wire, uint64_t count)
{
    if (count > wire->left)
        return false;
    wire->at += count;
    wire->left -= count;
    return true;
}

static bool wire_varint(struct wire *wire, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && wire->left > 0; shift += 7) {
        uint8_t byte = *wire->at++;
        wire->left--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Reads one field. `content` stays empty unless the field is length-prefixed. */
static bool wire_field(struct wire *wire, unsigned *number, struct wire *content)
{
    uint64_t tag = 0;
    uint64_t value = 0;
    if (!wire_varint(wire, &tag) || tag < 8 || tag > UINT32_MAX)
        return false;
    *number = (unsigned)(tag >> 3);
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return wire_varint(wire, &value);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return wire_skip(wire, 8);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return wire_skip(wire, 4);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!wire_varint(wire, &value))
            return false;
        *content = (struct wire){wire->at, value};
        return wire_skip(wire, value);
    default:
        return false;
    }
}

/* protobuf-c cuts a string at a NUL and takes any bytes for UTF-8, so the strings are checked
 * first. No schema is recursive, which bounds the depth. */
static bool check_strings(struct wire wire, const ProtobufCMessageDescriptor *type, GError **error)
{
    while (wire.left > 0) {
        unsigned number = 0;
        struct wire content = {0};
        if (!wire_field(&wire, &number, &content))
            return fail(error, ERROR_MALFORMED, "not a protobuf %s", type->name);
        const ProtobufCFieldDescriptor *field =
            content.left ? protobuf_c_message_descriptor_get_field(type, number) : NULL;
        if (!field)
            continue;
        if (field->type == PROTOBUF_C_TYPE_MESSAGE &&
            !check_strings(content, field->descriptor, error))
            return false;
        if (field->type == PROTOBUF_C_TYPE_STRING &&
            !g_utf8_validate_len((const char *)content.at, content.left, NULL))
            return fail(error, ERROR_MALFORMED, "%s.%s %s", type->short_name, field->name,
                        memchr(content.at, 0, content.left) ? "holds a NUL character"
                                                            : "is not valid UTF-8");
    }
    return true;
}

/* Confluent's serializers put a zero, a schema id and a counted list of zigzag message indexes
 * in front. Plain protobuf never starts with a zero. */
static bool skip_framing(struct wire *wire)
{
    if (wire->left == 0 || *wire->at != 0)
        return true;
    uint64_t zigzag_count = 0;
    uint64_t index = 0;
    if (!wire_skip(wire, 5) || !wire_varint(wire, &zigzag_count) || zigzag_count % 2)
        return false;
    for (uint64_t i = 0; i < zigzag_count / 2; i++)
        if (!wire_varint(wire, &index))
            return false;
    return true;
}

static bool check_foreign(struct wire *wire, const ProtobufCMessageDescriptor *type, GError **error)
{
    if (!skip_framing(wire))
        return fail(error, ERROR_MALFORMED,
                    "the record starts with a zero byte, but not with Confluent's framing");
    if (type == &event__descriptor && !codec_check_event_size(wire->left, error))
        return false;
    /* As a tag, a brace opens a group, which proto3 does not have. */
    if (wire->left > 0 && *wire->at == '{')
        return fail(error, ERROR_MALFORMED,
                    "the record looks like JSON, not protobuf: `rondo send` converts it");
    return check_strings(*wire, type, error);
}

bool codec_check_event_size(size_t size, GError **error)
{
    return size <= EVENT_MAX_BYTES ||
           fail(error, ERROR_TOO_LARGE, "the event takes %zu bytes; the limit is %d KiB", size,
                EVENT_MAX_BYTES >> 10);
}

void *codec_decode(Arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                   size_t size, GError **error)
{
    struct wire wire = {bytes, size};
    if (!check_foreign(&wire, type, error))
        return NULL;
    return unpack((struct budget){arena, DECODE_MAX_BYTES}, type, wire.at, wire.left, error);
}

void *codec_decode_stored(Arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                          size_t size, GError **error)
{
    return unpack((struct budget){arena, SIZE_MAX}, type, bytes, size, error);
}

ProtobufCBinaryData codec_encode(Arena *arena, const void *message)
{
    uint8_t *bytes = arena_alloc(arena, protobuf_c_message_get_packed_size(message));
    return (ProtobufCBinaryData){.len = protobuf_c_message_pack(message, bytes), .data = bytes};
}

ProtobufCBinaryData codec_find_field(ProtobufCBinaryData message, unsigned number)
{
    struct wire wire = {message.data, message.len}, content;
    unsigned found = 0;
    for (struct wire start = wire; wire_field(&wire, &found, &content); start = wire)
        if (found == number)
            return (ProtobufCBinaryData){start.left - wire.left, (uint8_t *)start.at};
    return (ProtobufCBinaryData){0};
}

bool codec_equal(const void *first, const void *second)
{
    g_autoptr(Arena) arena = arena_new();
    ProtobufCBinaryData a = codec_encode(arena, first), b = codec_encode(arena, second);
    return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}

void *codec_copy(Arena *arena, const void *message)
{
    ProtobufCBinaryData bytes = codec_encode(arena, message);
    return codec_decode_stored(arena, ((const ProtobufCMessage *)message)->descriptor, bytes.data,
                               bytes.len, NULL);
}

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

/* The length of the prefix that an enum's values share: ACTION_KIND_ for ActionKind. */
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
