/* JSON text as a tree in an arena.
 *
 * jansson would turn a number into a double or a 64-bit integer. A form's 19.90, or its 20-digit
 * account number, has to reach the child as it was written, so here a number stays text. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"

enum { JSON_MAX_DEPTH = 64, JSON_MAX_NODES = 100000 };

enum node_kind { NODE_NULL, NODE_BOOLEAN, NODE_NUMBER, NODE_STRING, NODE_ARRAY, NODE_OBJECT };

struct node {
    enum node_kind kind;
    unsigned count;     /* of an array or object */
    struct node *first; /* of an array or object */
    struct node *next;
    const char *key; /* of an object's member */
    char *text;      /* of a boolean, number or string; otherwise empty */
};

/* Strict RFC 8259, but for a leading BOM. Strings are valid UTF-8 without NULs. An error says
 * where, and quotes nothing. */
struct node *json_tree_parse(Arena *arena, const char *text, size_t size, GError **error);

/* NULL if there is no such member, or `object` is NULL or no object. */
struct node *node_member(const struct node *object, const char *key);

/* Follows strings and brackets a byte at a time, in text that may be damaged or still arriving. */
struct json_scan {
    int depth;
    bool in_string, escaped;
};

static inline void json_scan_byte(struct json_scan *scan, char c)
{
    if (scan->in_string) {
        scan->in_string = c != '"' || scan->escaped;
        scan->escaped = c == '\\' && !scan->escaped;
    } else {
        scan->in_string = c == '"';
        scan->depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
}

/* The string or number under the outermost object's `key`, or "". Only that value is parsed, so a
 * large text costs no memory, and one that breaks off after the value still yields it. */
const char *json_find(Arena *arena, const char *text, const char *key);
