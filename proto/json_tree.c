#include "proto/json_tree.h"

#include <string.h>

struct parser {
    Arena *arena;
    /* A copy of the text, with a NUL after it. Strings are unescaped in place and stay there. */
    char *start, *at, *end;
    size_t nodes;
    const char *fault; /* what is wrong at `at` */
    enum error_code code;
};

static bool refuse(struct parser *parser, const char *fault)
{
    parser->fault = fault;
    return false;
}

static bool refuse_as_too_large(struct parser *parser, const char *fault)
{
    parser->code = ERROR_TOO_LARGE;
    return refuse(parser, fault);
}

/* Names a common mistake if there is one here, and otherwise what was expected. */
static bool expected(struct parser *parser, const char *fault)
{
    const char *at = parser->at;
    if (at == parser->end)
        return refuse(parser, "it ends too early");
    if (*at == '\'' || g_str_has_prefix(at, "\u201c") || g_str_has_prefix(at, "\u201d"))
        return refuse(parser, "only straight double quotes may enclose a string");
    if (*at == '/' || *at == '#')
        return refuse(parser, "comments are not allowed");
    if (*at == '`')
        return refuse(parser, "a Markdown fence is not JSON");
    if (g_str_has_prefix(at, "NaN") || g_str_has_prefix(at, "Infinity"))
        return refuse(parser, "NaN and Infinity are not JSON numbers");
    return refuse(parser, fault);
}

static void skip_space(struct parser *parser)
{
    while (*parser->at == ' ' || *parser->at == '\n' || *parser->at == '\r' || *parser->at == '\t')
        parser->at++;
}

static bool take(struct parser *parser, char c)
{
    bool found = *parser->at == c;
    parser->at += found;
    return found;
}

static bool take_word(struct parser *parser, const char *word)
{
    size_t length = strlen(word);
    bool found = strncmp(parser->at, word, length) == 0;
    parser->at += found ? length : 0;
    return found;
}

static bool take_code_unit(struct parser *parser, gunichar *unit)
{
    *unit = 0;
    if (!take_word(parser, "\\u"))
        return false;
    for (int i = 0; i < 4; i++) {
        if (!g_ascii_isxdigit(*parser->at))
            return false;
        *unit = *unit << 4 | (gunichar)g_ascii_xdigit_value(*parser->at++);
    }
    return true;
}

static bool take_escape(struct parser *parser, char **out)
{
    static const char letters[] = "\"\\/bfnrt";
    const char *letter = parser->at[1] ? strchr(letters, parser->at[1]) : NULL;
    if (letter) {
        *(*out)++ = "\"\\/\b\f\n\r\t"[letter - letters];
        parser->at += 2;
        return true;
    }
    gunichar c = 0;
    gunichar low = 0;
    if (!take_code_unit(parser, &c))
        return refuse(parser, "a backslash must begin an escape such as \\\\, \\n or \\u00e9");
    if (c >> 10 == 0xd800 >> 10 && take_code_unit(parser, &low) && low >> 10 == 0xdc00 >> 10)
        c = 0x10000 + ((c & 0x3ff) << 10 | (low & 0x3ff));
    if (c == 0)
        return refuse(parser, "a string holds a NUL character");
    if (!g_unichar_validate(c))
        return refuse(parser, "a string holds half of a surrogate pair");
    *out += g_unichar_to_utf8(c, *out);
    return true;
}

/* From after the opening quote. */
static bool take_string(struct parser *parser, char **text)
{
    char *out = parser->at;
    *text = out;
    for (;;) {
        char *at = parser->at;
        while ((unsigned char)*at >= ' ' && *at != '"' && *at != '\\')
            *out++ = *at++;
        parser->at = at;
        if (take(parser, '"'))
            break;
        if (at == parser->end)
            return refuse(parser, "it ends inside a string");
        if (*at != '\\')
            return refuse(parser, "a line break, tab or other control character in a string "
                                  "must be escaped, as in \\n");
        if (!take_escape(parser, &out))
            return false;
    }
    *out = '\0';
    return true;
}

static bool take_digits(struct parser *parser)
{
    const char *first = parser->at;
    while (g_ascii_isdigit(*parser->at))
        parser->at++;
    return parser->at > first || expected(parser, "expected a digit");
}

static bool take_number(struct parser *parser)
{
    take(parser, '-');
    if (parser->at[0] == '0' && g_ascii_isdigit(parser->at[1]))
        return refuse(parser, "a number with a leading zero must be in quotes");
    if (!take_digits(parser) || (take(parser, '.') && !take_digits(parser)))
        return false;
    if (!take(parser, 'e') && !take(parser, 'E'))
        return true;
    (void)(take(parser, '+') || take(parser, '-'));
    return take_digits(parser);
}

static bool take_literal(struct parser *parser, struct node *node)
{
    const char *first = parser->at;
    if (take_word(parser, "null"))
        return true;
    if (take_word(parser, "true") || take_word(parser, "false"))
        node->kind = NODE_BOOLEAN;
    else if (*first != '-' && !g_ascii_isdigit(*first))
        return expected(parser, "expected a value");
    else if (take_number(parser))
        node->kind = NODE_NUMBER;
    else
        return false;
    node->text = arena_strndup(parser->arena, first, (size_t)(parser->at - first));
    return true;
}

static bool take_key(struct parser *parser, char **key)
{
    if (!take(parser, '"'))
        return expected(parser, "expected a name in double quotes");
    if (!take_string(parser, key))
        return false;
    skip_space(parser);
    return take(parser, ':') || expected(parser, "expected a colon");
}

static bool take_value(struct parser *parser, int depth, struct node **result);

/* From after the opening bracket or brace. */
static bool take_members(struct parser *parser, int depth, struct node *node)
{
    bool is_object = node->kind == NODE_OBJECT;
    char closer = is_object ? '}' : ']';
    if (depth > JSON_MAX_DEPTH)
        return refuse_as_too_large(parser, "it is nested more than 64 deep");
    skip_space(parser);
    for (struct node **link = &node->first; !take(parser, closer); link = &(*link)->next) {
        if (node->count++ > 0 && !take(parser, ','))
            return expected(parser, is_object ? "expected a comma or }" : "expected a comma or ]");
        skip_space(parser);
        if (*parser->at == closer)
            return refuse(parser, "a comma must not follow the last item");
        char *key = NULL;
        if ((is_object && !take_key(parser, &key)) || !take_value(parser, depth, link))
            return false;
        (*link)->key = key;
        skip_space(parser);
    }
    return true;
}

static bool take_value(struct parser *parser, int depth, struct node **result)
{
    if (++parser->nodes > JSON_MAX_NODES)
        return refuse_as_too_large(parser, "it has more than 100,000 values");
    struct node *node = ARENA_ARRAY(parser->arena, struct node, 1);
    *node = (struct node){.text = parser->end};
    *result = node;
    skip_space(parser);
    if (take(parser, '"')) {
        node->kind = NODE_STRING;
        return take_string(parser, &node->text);
    }
    if (*parser->at != '{' && *parser->at != '[')
        return take_literal(parser, node);
    node->kind = *parser->at++ == '{' ? NODE_OBJECT : NODE_ARRAY;
    return take_members(parser, depth + 1, node);
}

static bool take_document(struct parser *parser, struct node **root)
{
    const char *bad = NULL;
    if (!g_utf8_validate_len(parser->start, (size_t)(parser->end - parser->start), &bad)) {
        parser->at += bad - parser->start;
        return refuse(parser, *bad ? "the text is not UTF-8" : "the text holds a NUL character");
    }
    take_word(parser, "\ufeff");
    if (!take_value(parser, 0, root))
        return false;
    skip_space(parser);
    return parser->at == parser->end || expected(parser, "more text follows the end");
}

/* Counts in the original, as unescaping has changed the copy. */
static void report(const struct parser *parser, const char *text, GError **error)
{
    size_t line = 1;
    size_t column = 1;
    for (const char *c = text; c < text + (parser->at - parser->start); c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xc0) != 0x80);
    }
    g_autofree char *where = line > 1 ? g_strdup_printf("its line %zu, ", line) : g_strdup("");
    fail(error, parser->code, "bad JSON at %scolumn %zu: %s", where, column, parser->fault);
}

struct node *json_tree_parse(Arena *arena, const char *text, size_t size, GError **error)
{
    char *copy = arena_strndup(arena, text, size);
    struct parser parser = {arena, copy, copy, copy + size, .code = ERROR_MALFORMED};
    struct node *root = NULL;
    if (take_document(&parser, &root))
        return root;
    report(&parser, text, error);
    return NULL;
}

struct node *node_member(const struct node *object, const char *key)
{
    struct node *member = object && object->kind == NODE_OBJECT ? object->first : NULL;
    while (member && strcmp(member->key, key) != 0)
        member = member->next;
    return member;
}

/* Where the value starts if `at` is the start of `"key":`, and otherwise NULL. */
static const char *after_key(const char *at, const char *key)
{
    size_t length = strlen(key);
    if (*at != '"' || strncmp(at + 1, key, length) != 0 || at[length + 1] != '"')
        return NULL;
    at += length + 2;
    at += strspn(at, " \t\r\n");
    return *at == ':' ? at + 1 : NULL;
}

const char *json_find(Arena *arena, const char *text, const char *key)
{
    struct json_scan scan = {0};
    const char *value = NULL;
    for (; *text; json_scan_byte(&scan, *text++)) {
        if (scan.in_string || scan.depth != 1)
            continue;
        if (!value)
            value = after_key(text, key);
        else if (strchr(",{}[", *text))
            break;
    }
    const struct node *node = value ? json_tree_parse(arena, value, text - value, NULL) : NULL;
    /* A number at the very end may have been cut short. */
    bool whole = node && (node->kind == NODE_STRING || (node->kind == NODE_NUMBER && *text));
    return whole ? node->text : "";
}
