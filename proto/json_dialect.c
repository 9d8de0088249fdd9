#include "proto/json_dialect.h"

#include "proto/feed.pb-c.h"

#include <string.h>

/* Gravity Forms' conditional logic, from a feed inwards. Any of the levels may be given. */
static const struct level {
    const char *switch_key; /* when false, there is no condition */
    const char *inner_key;
} levels[] = {
    {NULL, "meta"},
    {"feed_condition_conditional_logic", "feed_condition_conditional_logic_object"},
    {NULL, "conditionalLogic"},
    {"enabled", NULL},
};

/* Returns whether there was such a member. Without a `new_key` it is removed. */
static bool rename_member(struct node *node, const char *key, const char *new_key)
{
    struct node *member = node_member(node, key);
    if (!member)
        return false;
    member->key = new_key;
    if (!new_key) {
        struct node **link = &node->first;
        while (*link != member)
            link = &(*link)->next;
        *link = member->next;
        node->count--;
    }
    return true;
}

static bool is_false_in_php(const struct node *node)
{
    if (node->kind == NODE_BOOLEAN)
        return strcmp(node->text, "false") == 0;
    return node->count == 0 && (!*node->text || strcmp(node->text, "0") == 0);
}

/* Replaces a wrapper by the logic inside, and returns whether there was one. */
static bool unwrap_logic(struct node *node)
{
    bool wrapped = false;
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        const struct level *level = &levels[i];
        const struct node *on = level->switch_key ? node_member(node, level->switch_key) : NULL;
        /* What has rules is no wrapper, and must not lose them to a stray key. */
        bool may_wrap = level->inner_key && !node_member(node, "rules");
        const struct node *inner = may_wrap ? node_member(node, level->inner_key) : NULL;
        struct node *next = node->next;
        if ((on && is_false_in_php(on)) || (inner && is_false_in_php(inner)))
            *node = (struct node){.kind = NODE_OBJECT, .key = node->key, .text = ""};
        else if (inner)
            *node = (struct node){inner->kind, inner->count, inner->first, NULL, node->key, ""};
        node->next = next;
        wrapped |= on || inner;
    }
    return wrapped;
}

static void translate_condition(Arena *arena, struct node *node)
{
    bool is_foreign = unwrap_logic(node);
    is_foreign |= rename_member(node, "logicType", "match");
    is_foreign |= rename_member(node, "actionType", NULL);
    rename_member(node, "enabled", NULL);
    const struct node *rules = node_member(node, "rules");
    for (struct node *rule = rules ? rules->first : NULL; rule; rule = rule->next)
        is_foreign |= rename_member(rule, "fieldId", "field");
    if (is_foreign && node->kind == NODE_OBJECT && !node_member(node, "gravity_forms")) {
        struct node flag = {NODE_BOOLEAN, .next = node->first, "gravity_forms", "true"};
        node->first = ARENA_COPY(arena, &flag);
        node->count++;
    }
}

/* Like the form value that it is compared with, a rule's value may be a boolean. */
static void translate_rule(struct node *node)
{
    struct node *value = node_member(node, "value");
    if (value && value->kind == NODE_BOOLEAN)
        value->kind = NODE_STRING;
}

void json_dialect_translate(Arena *arena, const ProtobufCMessageDescriptor *type, struct node *node)
{
    /* PHP writes an empty object as []. */
    if (node->kind == NODE_ARRAY && node->count == 0 && type->n_fields == 0)
        node->kind = NODE_OBJECT;
    else if (type == &condition__descriptor)
        translate_condition(arena, node);
    else if (type == &rule__descriptor)
        translate_rule(node);
}
