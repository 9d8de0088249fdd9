#include "scheduler/series/values.h"

#include "proto/json.h"
#include "runtime/text.h"

#include <string.h>

enum { MEMBERS_A_STEP = 8, AMOUNT_MAX_BYTES = 64 };

size_t field_bytes(const Field *field)
{
    /* protobuf-c is slow at this, and most fields are short texts: a tag and a length for each. */
    size_t name = strlen(field->name);
    size_t text = field->value_case == FIELD__VALUE_TEXT ? strlen(field->text) : SIZE_MAX;
    return name && name < 0x80 && text < 0x80 ? name + text + 4 : field__get_packed_size(field);
}

struct texts field_texts(const Field *field)
{
    if (field && field->value_case == FIELD__VALUE_TEXT)
        return (struct texts){&field->text, 1};
    if (field && field->value_case == FIELD__VALUE_LIST)
        return (struct texts){field->list->items, field->list->n_items};
    return (struct texts){0};
}

void lookup_clear(Lookup *lookup)
{
    g_clear_pointer(&lookup->fields, g_hash_table_unref);
}

bool lookup_check(const Lookup *lookup, GError **error)
{
    return lookup->steps <= LOOKUP_MAX_STEPS ||
           fail(error, ERROR_TOO_LARGE,
                "the rules would take more than 500,000 steps on these values: use fewer rules, or "
                "shorter lists and texts");
}

static bool is_container(const struct node *node)
{
    return node->kind == NODE_OBJECT || node->kind == NODE_ARRAY;
}

static struct node *document_root(Lookup *lookup)
{
    if (!lookup->root) {
        size_t size = strlen(lookup->values.document);
        lookup->steps += size / STEP_BYTES * 4;
        lookup->root = json_tree_parse(lookup->arena, lookup->values.document, size, NULL)
                           ?: ARENA_NEW(lookup->arena, struct node, {NODE_OBJECT, .text = ""});
    }
    return lookup->root;
}

/* How far a path leads into a document. */
struct place {
    struct node *parent, *node;
    const char *rest; /* "" if `node` is the one that the path names */
};

/* A key may have dots of its own, so each key that begins the path is tried. */
static void follow_path(Lookup *lookup, struct node *parent, const char *path, struct place *best)
{
    lookup->steps += 1 + parent->count / MEMBERS_A_STEP;
    char *end = NULL;
    guint64 wanted = g_ascii_isdigit(*path) ? g_ascii_strtoull(path, &end, 10) : G_MAXUINT64;
    guint64 index = 0;
    for (struct node *child = parent->first; child && *best->rest; child = child->next, index++) {
        const char *rest = index == wanted ? end : NULL;
        if (child->key)
            rest = *child->key == *path && g_str_has_prefix(path, child->key)
                       ? path + strlen(child->key)
                       : NULL;
        if (!rest || (*rest && (*rest != '.' || !rest[1])))
            continue;
        rest += *rest == '.';
        if (rest > best->rest &&
            (!*rest || is_container(child) || child->kind == NODE_NULL || best->node == parent))
            *best = (struct place){parent, child, rest};
        if (*rest && lookup->steps <= LOOKUP_MAX_STEPS)
            follow_path(lookup, child, rest, best);
    }
}

static struct place find_place(Lookup *lookup, const char *path)
{
    struct place place = {NULL, document_root(lookup), path};
    if (lookup->steps <= LOOKUP_MAX_STEPS)
        follow_path(lookup, place.node, path, &place);
    return place;
}

static bool is_ticked_boxes(const struct node *node)
{
    const struct node *member = node->first;
    while (member && member->kind == NODE_BOOLEAN)
        member = member->next;
    return node->kind == NODE_OBJECT && !member;
}

static char *node_in_text(Lookup *lookup, const struct node *node)
{
    if (!is_container(node))
        return node->text;
    char *text = json_node_text(lookup->arena, node);
    lookup->steps += strlen(text) / STEP_BYTES * 4;
    return text;
}

static struct texts node_texts(Lookup *lookup, struct node *node)
{
    if (!is_container(node))
        return (struct texts){&node->text, 1, node->kind == NODE_NUMBER};
    bool boxes = is_ticked_boxes(node);
    char **items = ARENA_ARRAY(lookup->arena, char *, node->count + 1);
    size_t count = 0;
    lookup->steps += node->count;
    if (node->kind == NODE_OBJECT && !boxes)
        items[count++] = node_in_text(lookup, node);
    for (const struct node *item = count ? NULL : node->first; item; item = item->next)
        if (!boxes || strcmp(item->text, "true") == 0)
            items[count++] = boxes ? (char *)item->key : node_in_text(lookup, item);
    return (struct texts){items, count};
}

struct texts lookup_texts(Lookup *lookup, const char *name)
{
    struct values values = lookup->values;
    if (values_are_document(values)) {
        struct place place = find_place(lookup, name);
        return *place.rest ? (struct texts){0} : node_texts(lookup, place.node);
    }
    if (!lookup->fields) {
        lookup->fields = g_hash_table_new(g_str_hash, g_str_equal);
        lookup->steps += values.count;
        for (size_t i = values.count; i-- > 0;)
            g_hash_table_insert(lookup->fields, values.fields[i]->name, values.fields[i]);
    }
    return field_texts(g_hash_table_lookup(lookup->fields, name));
}

static void append_answer(GString *answer, struct texts texts)
{
    for (size_t i = 0; i < texts.count; i++) {
        g_autofree char *copy = g_strndup(texts.items[i], strcspn(texts.items[i], "|"));
        const char *text = text_trim(copy);
        if (*text)
            g_string_append(answer->len ? g_string_append_c(answer, ',') : answer, text);
    }
}

char *lookup_answer(Lookup *lookup, const char *name)
{
    g_autofree char *copy = g_strdup(name);
    name = text_trim(copy);
    g_autoptr(GString) answer = g_string_new(NULL);
    struct texts own = lookup_texts(lookup, name);
    append_answer(answer, own);
    size_t length = strlen(name);
    for (size_t i = 0; !own.count && i < lookup->values.count; i++) {
        const Field *field = lookup->values.fields[i];
        if (strncmp(field->name, name, length) == 0 && field->name[length] == '.')
            append_answer(answer, field_texts(field));
    }
    return arena_strndup(lookup->arena, answer->str, answer->len);
}

static struct node *add_child(Arena *arena, struct node *parent, const char *key)
{
    struct node **link = &parent->first;
    while (*link)
        link = &(*link)->next;
    parent->count++;
    return *link = ARENA_NEW(arena, struct node, {NODE_NULL, .key = key, .text = ""});
}

/* Makes the objects that are missing on the way. A list may grow by one item. */
static struct node *make_place(Lookup *lookup, const char *path, GError **error)
{
    struct place place = find_place(lookup, path);
    struct node *node = place.node;
    char *rest = *place.rest ? arena_strdup(lookup->arena, place.rest) : NULL;
    for (int depth = 0; rest; depth++) {
        const char *key = strsep(&rest, ".");
        node->kind = node->kind == NODE_NULL ? NODE_OBJECT : node->kind;
        bool appends = node->kind == NODE_ARRAY &&
                       g_ascii_string_to_unsigned(key, 10, node->count, node->count, NULL, NULL);
        if ((node->kind != NODE_OBJECT && !appends) || depth == JSON_MAX_DEPTH) {
            g_autofree char *shown = text_excerpt(path);
            fail(error, ERROR_INVALID, "the document has no place for the override of \"%s\"",
                 shown);
            return NULL;
        }
        node = add_child(lookup->arena, node, appends ? NULL : key);
    }
    return node;
}

/* A number or a boolean stays one if the new text is one too. */
static void set_node(Arena *arena, struct node *node, const Field *field)
{
    struct texts texts = field_texts(field);
    enum node_kind old_kind = node->kind;
    *node = (struct node){NODE_ARRAY, .next = node->next, .key = node->key, .text = ""};
    if (field->value_case == FIELD__VALUE_LIST) {
        for (size_t i = texts.count; i-- > 0; node->count++)
            node->first = ARENA_NEW(arena, struct node,
                                    {NODE_STRING, .next = node->first, .text = texts.items[i]});
        return;
    }
    node->kind = NODE_STRING;
    node->text = texts.count ? texts.items[0] : "";
    const struct node *typed = old_kind == NODE_NUMBER || old_kind == NODE_BOOLEAN
                                   ? json_tree_parse(arena, node->text, strlen(node->text), NULL)
                                   : NULL;
    if (typed && typed->kind == old_kind) {
        node->kind = old_kind;
        node->text = typed->text;
    }
}

static void remove_place(struct place place)
{
    struct node **link = &place.parent->first;
    while (*link && *link != place.node)
        link = &(*link)->next;
    if (*link) {
        *link = place.node->next;
        place.parent->count--;
    }
}

char *lookup_rewrite(Lookup *lookup, char *const *omit, size_t n_omit, Field *const *overrides,
                     size_t n_overrides, GError **error)
{
    /* Removing an item renumbers those after it, so every path is followed first. */
    struct place *omitted = ARENA_ARRAY(lookup->arena, struct place, n_omit);
    for (size_t i = 0; i < n_omit; i++)
        omitted[i] = find_place(lookup, omit[i]);
    for (size_t i = 0; i < n_overrides && lookup->steps <= LOOKUP_MAX_STEPS; i++) {
        struct node *node = make_place(lookup, overrides[i]->name, error);
        if (!node)
            return NULL;
        set_node(lookup->arena, node, overrides[i]);
    }
    for (size_t i = 0; i < n_omit; i++)
        if (!*omitted[i].rest)
            remove_place(omitted[i]);
    return lookup_check(lookup, error) ? json_node_text(lookup->arena, document_root(lookup))
                                       : NULL;
}

/* The length of the currency at the start: a sign such as € or US$, a common code, or %. */
static size_t currency_length(const char *text)
{
    static const char *const codes[] = {
        "usd", "eur", "gbp", "chf", "cad", "aud", "nzd", "jpy", "inr",     "sek",     "nok",
        "dkk", "pln", "czk", "zar", "brl", "mxn", "kr.", "kr",  "z\u0142", "k\u010d", "%"};
    const char *sign = text;
    while (sign < text + 2 && g_ascii_isalpha(*sign))
        sign++;
    if (g_unichar_type(g_utf8_get_char(sign)) == G_UNICODE_CURRENCY_SYMBOL)
        return (size_t)(g_utf8_next_char(sign) - text);
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
        if (g_ascii_strncasecmp(text, codes[i], strlen(codes[i])) == 0)
            return strlen(codes[i]);
    return 0;
}

/* Takes signs, spaces and a currency from before or after the digits. */
static const char *take_affixes(Arena *arena, const char *text, int *signs, bool *negative,
                                struct amount *amount)
{
    for (;; text++) {
        size_t length = *amount->currency ? 0 : currency_length(text);
        if (length) {
            amount->currency = arena_strndup(arena, text, length);
            text += length - 1;
        } else if (*text == '-' || *text == '+' || *text == '(') {
            ++*signs;
            *negative = *text != '+';
        } else if (*text != ' ' && (*text != ')' || !*negative)) {
            return text;
        }
    }
}

/* The digits with a decimal point and no groups, if `mark` is the decimal mark; or NULL. Groups are
 * of three digits or, before the last in India, of two. */
static char *plain_digits(Arena *arena, const char *text, char mark, bool negative)
{
    char *plain = arena_alloc(arena, strlen(text) + 2);
    char *out = stpcpy(plain, negative ? "-" : "");
    size_t count = strspn(text, G_CSET_DIGITS);
    char separator = text[count] == mark ? '\0' : text[count];
    if (separator && (count < 1 || count > 3 || *text == '0'))
        return NULL;
    for (out = mempcpy(out, text, count), text += count; separator && *text == separator;
         text += count) {
        count = strspn(++text, G_CSET_DIGITS);
        if (count != 3 && (count != 2 || text[count] != separator))
            return NULL;
        out = mempcpy(out, text, count);
    }
    if (*text && (*text != mark || text[1 + strspn(text + 1, G_CSET_DIGITS)]))
        return NULL;
    stpcpy(stpcpy(out, *text ? "." : ""), text + (*text != '\0'));
    return plain;
}

enum amount_result amount_parse(Arena *arena, const char *text, Decimal decimal,
                                struct amount *amount)
{
    static const char *const spellings[][2] = {
        {"\u00a0", " "}, {"\u202f", " "}, {"\u2009", " "}, {"\u2019", "'"}, {"\u2212", "-"}};
    if (strlen(text) > AMOUNT_MAX_BYTES || !strpbrk(text, G_CSET_DIGITS))
        return AMOUNT_NONE;
    g_autoptr(GString) simple = g_str_is_ascii(text) ? NULL : g_string_new(text);
    for (size_t i = 0; simple && i < G_N_ELEMENTS(spellings); i++)
        g_string_replace(simple, spellings[i][0], spellings[i][1], 0);

    int signs = 0;
    bool negative = false;
    *amount = (struct amount){.currency = ""};
    text = take_affixes(arena, simple ? simple->str : text, &signs, &negative, amount);
    size_t length = strspn(text, G_CSET_DIGITS ".,' ");
    char *digits = g_strchomp(arena_strndup(arena, text, length));
    int signs_before = signs;
    if (*take_affixes(arena, text + length, &signs, &negative, amount) || signs > signs_before ||
        signs > 1 || !strpbrk(digits, G_CSET_DIGITS))
        return AMOUNT_NONE;

    char *with_point = plain_digits(arena, digits, '.', negative);
    char *with_comma = plain_digits(arena, digits, ',', negative);
    if (!decimal && (strcmp(amount->currency, "$") == 0 || strcmp(amount->currency, "\u00a3") == 0))
        decimal = DECIMAL_POINT;
    if (with_point && with_comma && !decimal && strcmp(with_point, with_comma) != 0)
        return AMOUNT_AMBIGUOUS;
    amount->plain = decimal == DECIMAL_COMMA ? with_comma ?: with_point : with_point ?: with_comma;
    return amount->plain ? AMOUNT_FOUND : AMOUNT_NONE;
}
