#include "sinks/gravity_forms/node.h"

const struct node *node_first(const struct node *parent)
{
    return parent ? parent->first : NULL;
}

const char *node_as_text(const struct node *node)
{
    if (node && node->kind == NODE_BOOLEAN)
        return strcmp(node->text, "true") == 0 ? "1" : "";
    return node ? node->text : "";
}

const char *node_text(const struct node *object, const char *key)
{
    return node_as_text(node_member(object, key));
}

bool node_flag(const struct node *object, const char *key)
{
    const char *text = node_text(object, key);
    return *text && strcmp(text, "0") != 0;
}

/* Serialized data, as a List field stores it: a:2:{i:0;s:3:"Ada";i:1;s:0:"";} */
struct cursor {
    Arena *arena;
    const char *at, *end;
};

static bool take(struct cursor *cursor, const char *text)
{
    bool found = strncmp(cursor->at, text, strlen(text)) == 0;
    cursor->at += found ? strlen(text) : 0;
    return found;
}

static bool take_number(struct cursor *cursor, size_t *number, const char *then)
{
    char *end = NULL;
    *number = g_ascii_strtoull(cursor->at, &end, 10);
    bool found = g_ascii_isdigit(*cursor->at);
    cursor->at = end;
    return found && take(cursor, then);
}

static char *take_string(struct cursor *cursor)
{
    size_t size = 0;
    if (!take(cursor, "s:") || !take_number(cursor, &size, ":\"") ||
        size > (size_t)(cursor->end - cursor->at) || !g_utf8_validate_len(cursor->at, size, NULL))
        return NULL;
    char *text = arena_strndup(cursor->arena, cursor->at, size);
    cursor->at += size;
    return take(cursor, "\";") ? text : NULL;
}

static struct node *take_cell(struct cursor *cursor)
{
    char *text = take(cursor, "N;") ? "" : take_string(cursor);
    return text ? ARENA_NEW(cursor->arena, struct node, {.kind = NODE_STRING, .text = text}) : NULL;
}

/* PHP turns a key such as "2027" into a number, so numbers are keys too. */
static const char *take_key(struct cursor *cursor)
{
    size_t index = 0;
    if (!take(cursor, "i:"))
        return take_string(cursor);
    return take_number(cursor, &index, ";") ? arena_printf(cursor->arena, "%zu", index) : NULL;
}

static struct node *take_array(struct cursor *cursor, enum node_kind kind,
                               struct node *(*take_item)(struct cursor *))
{
    size_t count = 0;
    if (!take(cursor, "a:") || !take_number(cursor, &count, ":{"))
        return NULL;
    struct node *array = ARENA_NEW(cursor->arena, struct node, {.kind = kind, .text = ""});
    for (struct node **last = &array->first; array->count < count; array->count++) {
        const char *key = take_key(cursor);
        *last = key ? take_item(cursor) : NULL;
        if (!*last)
            return NULL;
        (*last)->key = kind == NODE_OBJECT ? key : NULL;
        last = &(*last)->next;
    }
    return take(cursor, "}") ? array : NULL;
}

static struct node *take_row(struct cursor *cursor)
{
    return *cursor->at == 'a' ? take_array(cursor, NODE_OBJECT, take_cell) : take_cell(cursor);
}

const struct node *node_decode_array(Arena *arena, const char *text)
{
    if (*text == '[')
        return json_tree_parse(arena, text, strlen(text), NULL);
    struct cursor cursor = {.arena = arena, .at = text, .end = text + strlen(text)};
    const struct node *array = take_array(&cursor, NODE_ARRAY, take_row);
    return cursor.at == cursor.end ? array : NULL;
}
