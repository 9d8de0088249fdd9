#include "scheduler/series/condition.h"

#include "proto/json_tree.h"
#include "runtime/text.h"

#include <stdlib.h>
#include <string.h>

enum { RULES_MAX = 2000, EXPONENT_MAX_DIGITS = 18 };

enum test { IS, IS_NOT, ABOVE, BELOW, AT_LEAST, AT_MOST, CONTAINS, STARTS, ENDS, TEST_COUNT };

static const char *const operators[TEST_COUNT] = {
    "is", "isnot", ">", "<", ">=", "<=", "contains", "starts_with", "ends_with"};

/* One side of a rule: text that is trimmed and without case, and its value if it is a number.
 * Numbers are compared digit by digit, as a double would make long ids equal. */
struct operand {
    const char *text;
    size_t length;

    /* The number is sign * 0.digits * 10^exponent. The digits neither start nor end with 0. */
    bool is_number;
    int sign;
    const char *digits;
    int64_t exponent;
};

/* One evaluation. Each field that a rule names is read once, however many rules name it. */
struct reading {
    Arena *arena;
    bool gravity_forms;
    GHashTable *answers; /* a field's name to a GArray of operands */
};

const Field *values_find(struct values values, const char *name)
{
    for (size_t i = 0; i < values.count; i++)
        if (strcmp(values.fields[i]->name, name) == 0)
            return values.fields[i];
    return NULL;
}

struct texts field_texts(const Field *field)
{
    if (field && field->value_case == FIELD__VALUE_TEXT)
        return (struct texts){&field->text, 1};
    if (field && field->value_case == FIELD__VALUE_LIST)
        return (struct texts){field->list->items, field->list->n_items};
    return (struct texts){0};
}

static char *fold_ascii(char *text)
{
    for (char *letter = text; *letter; letter++)
        *letter = g_ascii_tolower(*letter);
    return g_strstrip(text);
}

static const char *skip_sign(const char *text)
{
    return text + (*text == '-' || *text == '+');
}

/* What follows a number's digits: nothing, or as in "e-3". */
static bool parse_exponent(const char *text, int64_t *exponent)
{
    *exponent = 0;
    if (*text != 'e')
        return *text == '\0';
    const char *digits = skip_sign(text + 1);
    size_t count = strspn(digits, G_CSET_DIGITS);
    if (count == 0 || count > EXPONENT_MAX_DIGITS || digits[count] != '\0')
        return false;
    *exponent = strtoll(text + 1, NULL, 10);
    return true;
}

static bool parse_number(Arena *arena, struct operand *operand)
{
    const char *whole = skip_sign(operand->text);
    size_t whole_count = strspn(whole, G_CSET_DIGITS);
    const char *fraction = whole + whole_count + (whole[whole_count] == '.');
    size_t fraction_count = strspn(fraction, G_CSET_DIGITS);
    size_t count = whole_count + fraction_count;
    if (count == 0 || !parse_exponent(fraction + fraction_count, &operand->exponent))
        return false;

    char *digits = arena_alloc(arena, count + 1);
    memcpy(mempcpy(digits, whole, whole_count), fraction, fraction_count);
    while (count > 0 && digits[count - 1] == '0')
        count--;
    digits[count] = '\0';
    size_t zeros = strspn(digits, "0");
    operand->digits = digits + zeros;
    operand->exponent += (int64_t)whole_count - (int64_t)zeros;
    if (count > 0)
        operand->sign = operand->text[0] == '-' ? -1 : 1;
    return true;
}

/* With `ascii_only`, other letters keep their case and other spaces stay, as in PHP. */
static struct operand operand_of(Arena *arena, const char *text, size_t length, bool ascii_only)
{
    char *copy = arena_strndup(arena, text, length);
    bool unicode = !ascii_only && !g_str_is_ascii(copy) && g_utf8_validate(copy, -1, NULL);
    struct operand operand = {.text =
                                  unicode ? text_trim(text_fold(arena, copy)) : fold_ascii(copy)};
    operand.length = strlen(operand.text);
    operand.is_number = parse_number(arena, &operand);
    return operand;
}

/* Like strcmp. */
static int operand_compare(const struct operand *a, const struct operand *b)
{
    if (!a->is_number || !b->is_number)
        return strcmp(a->text, b->text);
    if (a->sign != b->sign)
        return a->sign - b->sign;
    if (a->sign != 0 && a->exponent != b->exponent)
        return a->exponent > b->exponent ? a->sign : -a->sign;
    return a->sign < 0 ? strcmp(b->digits, a->digits) : strcmp(a->digits, b->digits);
}

/* TEST_COUNT if the operator is unknown. */
static enum test test_of(const char *word, bool gravity_forms)
{
    if (gravity_forms && strcmp(word, "greater_than") == 0)
        return ABOVE;
    if (gravity_forms && strcmp(word, "less_than") == 0)
        return BELOW;
    enum test test = IS;
    while (test < TEST_COUNT && g_ascii_strcasecmp(word, operators[test]) != 0)
        test++;
    return test;
}

static bool rule_validate(const Rule *rule, bool gravity_forms, GError **error)
{
    if (*rule->field == '\0')
        return fail(error, ERROR_INVALID, "the field is missing");
    enum test test = test_of(rule->operator_, gravity_forms);
    if (gravity_forms && (test == AT_LEAST || test == AT_MOST))
        return fail(error, ERROR_INVALID, "%s never matches in Gravity Forms; use > or <",
                    operators[test]);
    if (test != TEST_COUNT)
        return true;
    g_autofree char *shown = text_excerpt(rule->operator_);
    g_autofree char *hint = text_suggest(rule->operator_, operators, TEST_COUNT);
    return fail(error, ERROR_INVALID, "\"%s\" is not an operator%s", shown,
                *hint ? hint : "; use is, isnot, >, <, >=, <=, contains, starts_with or ends_with");
}

bool condition_validate(const Condition *condition, GError **error)
{
    if (!condition)
        return true;
    if (condition->match != MATCH_ALL && condition->match != MATCH_ANY)
        return fail(error, ERROR_INVALID, "match must be all or any");
    if (condition->n_rules > RULES_MAX)
        return fail(error, ERROR_TOO_LARGE, "a condition has at most %d rules", RULES_MAX);
    for (size_t i = 0; i < condition->n_rules; i++) {
        if (!rule_validate(condition->rules[i], condition->gravity_forms, error)) {
            g_prefix_error(error, "rule %zu: ", i + 1);
            return false;
        }
    }
    return true;
}

static void add_answer(const struct reading *reading, GArray *answers, const char *text)
{
    /* Gravity Forms stores a priced choice as "value|price". */
    size_t length = reading->gravity_forms ? strcspn(text, "|") : strlen(text);
    struct operand answer = operand_of(reading->arena, text, length, reading->gravity_forms);
    g_array_append_val(answers, answer);
}

/* Gravity Forms stores a multi-select's choices as JSON text. */
static bool add_json_choices(const struct reading *reading, GArray *answers, const char *text)
{
    if (!g_str_has_prefix(text, "[\"") && strcmp(text, "[]") != 0)
        return false;
    const struct node *choices = json_tree_parse(reading->arena, text, strlen(text), NULL);
    for (const struct node *choice = choices ? choices->first : NULL; choice; choice = choice->next)
        if (choice->kind == NODE_STRING)
            add_answer(reading, answers, choice->text);
    return choices != NULL;
}

static void read_field(const struct reading *reading, const char *name, const Field *field)
{
    GArray *answers = g_hash_table_lookup(reading->answers, name);
    if (!answers)
        return;
    struct texts texts = field_texts(field);
    for (size_t i = 0; i < texts.count; i++)
        if (!reading->gravity_forms || !add_json_choices(reading, answers, texts.items[i]))
            add_answer(reading, answers, texts.items[i]);
}

static void read_values(const struct reading *reading, const Condition *condition,
                        struct values values)
{
    for (size_t i = 0; i < condition->n_rules; i++)
        g_hash_table_insert(reading->answers, condition->rules[i]->field,
                            g_array_new(false, false, sizeof(struct operand)));
    for (size_t i = 0; i < values.count; i++) {
        const char *name = values.fields[i]->name;
        read_field(reading, name, values.fields[i]);
        /* In Gravity Forms a rule on field 4 looks at its inputs 4.1, 4.2 and so on. */
        size_t digits = reading->gravity_forms ? strspn(name, G_CSET_DIGITS) : 0;
        if (digits > 0 && name[digits] == '.')
            read_field(reading, arena_strndup(reading->arena, name, digits), values.fields[i]);
    }
}

static bool ends_with(const struct reading *reading, const struct operand *answer,
                      const struct operand *wanted)
{
    if (answer->length < wanted->length)
        return false;
    const char *tail = answer->text + answer->length - wanted->length;
    if (!reading->gravity_forms || !wanted->is_number)
        return strcmp(tail, wanted->text) == 0;
    /* PHP's ==, by which the tail "5.0" equals "005". */
    g_autoptr(Arena) scratch = arena_new();
    struct operand end = operand_of(scratch, tail, wanted->length, true);
    return operand_compare(&end, wanted) == 0;
}

static bool answer_passes(const struct reading *reading, enum test test,
                          const struct operand *answer, const struct operand *wanted)
{
    switch (test) {
    case IS:
        return operand_compare(answer, wanted) == 0;
    case IS_NOT:
        return operand_compare(answer, wanted) != 0;
    case ABOVE:
        return operand_compare(answer, wanted) > 0;
    case BELOW:
        return operand_compare(answer, wanted) < 0;
    case AT_LEAST:
        return operand_compare(answer, wanted) >= 0;
    case AT_MOST:
        return operand_compare(answer, wanted) <= 0;
    case CONTAINS:
        return memmem(answer->text, answer->length, wanted->text, wanted->length) != NULL;
    case STARTS:
        return strncmp(answer->text, wanted->text, wanted->length) == 0;
    case ENDS:
        return ends_with(reading, answer, wanted);
    default:
        return false;
    }
}

static bool rule_holds(const struct reading *reading, const Rule *rule)
{
    enum test test = test_of(rule->operator_, reading->gravity_forms);
    struct operand wanted =
        operand_of(reading->arena, rule->value, strlen(rule->value), reading->gravity_forms);
    if (reading->gravity_forms && wanted.length == 0) {
        /* That plugin finds "" in nothing, and takes it for "0" at the end. */
        if (test == CONTAINS || test == STARTS)
            return false;
        if (test == ENDS)
            wanted = operand_of(reading->arena, "0", 1, true);
    }

    GArray *answers = g_hash_table_lookup(reading->answers, rule->field);
    if (answers->len == 0)
        add_answer(reading, answers, "");
    bool needs_all = test == (wanted.length > 0 ? IS_NOT : IS);
    for (size_t i = 0; i < answers->len; i++)
        if (answer_passes(reading, test, &g_array_index(answers, struct operand, i), &wanted) !=
            needs_all)
            return !needs_all;
    return needs_all;
}

bool condition_holds(const Condition *condition, struct values values)
{
    if (!condition || condition->n_rules == 0)
        return true;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) answers =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    struct reading reading = {arena, condition->gravity_forms, answers};
    read_values(&reading, condition, values);

    bool needs_all = condition->match == MATCH_ALL;
    for (size_t i = 0; i < condition->n_rules; i++)
        if (rule_holds(&reading, condition->rules[i]) != needs_all)
            return !needs_all;
    return needs_all;
}
