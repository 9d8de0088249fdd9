/* An entry's data, which is either flat fields or a JSON document, and how rules read it. */
#pragma once

#include "proto/json_tree.h"
#include "proto/state.pb-c.h"

struct values {
    Field **fields; /* in order */
    size_t count;
    const char *document; /* NULL or "" if there is none */
};

/* From and to any message that has `values` and `document`. */
#define VALUES_OF(message)                                                                         \
    ((struct values){(message)->values, (message)->n_values, (message)->document})
#define VALUES_PUT(message, from)                                                                  \
    ((message)->values = (from).fields, (message)->n_values = (from).count,                        \
     (message)->document = (char *)((from).document ?: ""))

static inline bool values_are_document(struct values values)
{
    return values.document && *values.document;
}

/* A field's one text, or its list. */
struct texts {
    char *const *items;
    size_t count;
    bool is_json_number; /* so it has a decimal point, however the site writes numbers */
};

/* None if `field` is NULL. */
struct texts field_texts(const Field *field);

/* Its encoded size. */
size_t field_bytes(const Field *field);

/* A step is about one comparison of short texts, or 16 bytes that are read. */
enum { LOOKUP_MAX_STEPS = 500000, STEP_BYTES = 16 };

/* Looks values up by name, and counts the work. Declare it with g_auto, and set the first three. */
typedef struct {
    Arena *arena;
    struct values values;
    size_t steps;

    GHashTable *fields; /* by name, from the first look-up on */
    struct node *root;  /* of the document, likewise */
} Lookup;

void lookup_clear(Lookup *lookup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lookup, lookup_clear)

/* ERROR_TOO_LARGE once the steps are past their limit. Look-ups find nothing from then on. */
bool lookup_check(const Lookup *lookup, GError **error);

/* In a document `name` is a path such as lines.0.qty. An object of booleans, as ticked boxes are
 * stored, gives the keys that are true; any other object gives its JSON. */
struct texts lookup_texts(Lookup *lookup, const char *name);

/* The texts of a field and of its inputs (4.1, 4.2, ...) as one answer: trimmed, without a
 * choice's price, and with commas between them. */
char *lookup_answer(Lookup *lookup, const char *name);

/* The document without the paths in `omit`, and with each of `overrides` at its path. */
char *lookup_rewrite(Lookup *lookup, char *const *omit, size_t n_omit, Field *const *overrides,
                     size_t n_overrides, GError **error);

/* A number as people write it, such as -$1,200.50 or 9,50 €. */
struct amount {
    char *plain;          /* -1200.50 */
    const char *currency; /* or "" */
};
enum amount_result { AMOUNT_NONE, AMOUNT_FOUND, AMOUNT_AMBIGUOUS };
enum amount_result amount_parse(Arena *arena, const char *text, Decimal decimal,
                                struct amount *amount);
