#include "scheduler/series/condition.h"

#include "proto/instant.h"
#include "runtime/text.h"

#include <stdlib.h>
#include <string.h>

enum { RULES_MAX = 2000, EXPONENT_MAX_DIGITS = 18, STEPS_TO_READ = 4 };

enum test { IS, IS_NOT, ABOVE, BELOW, AT_LEAST, AT_MOST, CONTAINS, STARTS, ENDS, TEST_COUNT };

static const char *const operators[TEST_COUNT] = {
    "is", "isnot", ">", "<", ">=", "<=", "contains", "starts_with", "ends_with"};

enum kind {
    KIND_TEXT,
    KIND_NUMBER,
    KIND_DATE,
    KIND_TIME,
    KIND_MONTH,     /* 2027-03, whose order is that of its text */
    KIND_AMBIGUOUS, /* 1,000 or 03/04/2027, on a site that has not said how it writes them */
    KIND_UNKNOWN, /* it begins with a digit, as "5 kg" does, so the order of texts would mislead */
};

/* One side of a rule: text that is trimmed and without case, and its value if it has one. */
struct operand {
    const char *text;
    size_t length;
    enum kind kind;

    /* A number is sign * 0.digits * 10^exponent, as a double would make long ids equal. The digits
     * neither start nor end with 0. */
    int sign;
    const char *digits;
    int64_t exponent;
    const char *currency;

    struct moment moment;
};

/* A field's values, read once however many rules name it. */
struct answers {
    GArray *operands;
    size_t bytes;
};

struct evaluation {
    Lookup lookup;
    const Site *site;
    bool gravity_forms;
    GHashTable *answers; /* by the field's name */
    GString *scratch;
};

/* A rule that cannot be decided matters only if the others leave the outcome open. */
enum truth { IS_FALSE, IS_TRUE, IS_UNDECIDED };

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

/* Reads a plain number, whose digits it keeps in `digits`. That has room for all of `text`. */
static bool parse_number(const char *text, char *digits, struct operand *operand)
{
    const char *whole = skip_sign(text);
    size_t whole_count = strspn(whole, G_CSET_DIGITS);
    const char *fraction = whole + whole_count + (whole[whole_count] == '.');
    size_t fraction_count = strspn(fraction, G_CSET_DIGITS);
    size_t count = whole_count + fraction_count;
    if (count == 0 || !parse_exponent(fraction + fraction_count, &operand->exponent))
        return false;

    memcpy(mempcpy(digits, whole, whole_count), fraction, fraction_count);
    while (count > 0 && digits[count - 1] == '0')
        count--;
    digits[count] = '\0';
    size_t zeros = strspn(digits, "0");
    operand->digits = digits + zeros;
    operand->exponent += (int64_t)whole_count - (int64_t)zeros;
    operand->sign = count == 0 ? 0 : text[0] == '-' ? -1 : 1;
    operand->currency = "";
    operand->kind = KIND_NUMBER;
    return true;
}

/* Reads what is more than a plain number: an amount, a date or a time of day. */
static void recognise(Arena *arena, const Site *site, struct operand *operand)
{
    const char *text = operand->text;
    struct amount amount;
    int time_s = 0;
    enum amount_result result = amount_parse(arena, text, site->decimal, &amount);
    if (result == AMOUNT_FOUND) {
        parse_number(amount.plain, arena_strdup(arena, amount.plain), operand);
        operand->currency = amount.currency;
    } else if (operand->kind == KIND_NUMBER || !strpbrk(text, G_CSET_DIGITS)) {
        return;
    } else if (moment_parse_answer(text, site->date_order, &operand->moment, NULL)) {
        operand->kind = KIND_DATE;
    } else if (time_parse(text, &time_s)) {
        operand->kind = KIND_TIME;
        operand->moment = (struct moment){.clock_ms = time_s * INT64_C(1000)};
    } else if (result == AMOUNT_AMBIGUOUS ||
               moment_parse_answer(text, DATE_ORDER_DMY, &operand->moment, NULL)) {
        operand->kind = KIND_AMBIGUOUS;
    } else if (operand->length == 7 && strspn(text, G_CSET_DIGITS) == 4 && text[4] == '-') {
        operand->kind = KIND_MONTH;
    } else if (g_ascii_isdigit(*text)) {
        operand->kind = KIND_UNKNOWN;
    }
}

/* In Gravity Forms, as in PHP, only A to Z have a case, and only plain numbers a value. */
static struct operand operand_of(const struct evaluation *it, const char *text, size_t length,
                                 bool is_json_number)
{
    Arena *arena = it->lookup.arena;
    char *copy = arena_strndup(arena, text, length);
    bool unicode = !it->gravity_forms && !g_str_is_ascii(copy) && g_utf8_validate(copy, -1, NULL);
    struct operand operand = {unicode ? text_trim(text_fold(arena, copy)) : fold_ascii(copy)};
    operand.length = strlen(operand.text);
    bool is_plain = parse_number(operand.text, arena_alloc(arena, operand.length + 1), &operand);
    if (!it->gravity_forms && !is_json_number && (!is_plain || it->site->decimal == DECIMAL_COMMA))
        recognise(arena, it->site, &operand);
    return operand;
}

static int compare_numbers(const struct operand *a, const struct operand *b)
{
    if (a->sign != b->sign)
        return a->sign - b->sign;
    if (a->sign != 0 && a->exponent != b->exponent)
        return a->exponent > b->exponent ? a->sign : -a->sign;
    return a->sign < 0 ? strcmp(b->digits, a->digits) : strcmp(a->digits, b->digits);
}

/* Two that have offsets are instants. Otherwise each counts as it is written. */
static int compare_moments(const struct moment *a, const struct moment *b)
{
    int64_t later_ms = a->clock_ms - b->clock_ms;
    if (a->has_offset && b->has_offset)
        later_ms -= (a->offset_s - b->offset_s) * INT64_C(1000);
    return (later_ms > 0) - (later_ms < 0);
}

/* Sets `*order` as strcmp would, and returns whether that order means anything. */
static bool compare(const struct operand *answer, const struct operand *wanted, int *order)
{
    enum kind kind = answer->kind == wanted->kind ? answer->kind : KIND_UNKNOWN;
    if (kind == KIND_NUMBER && (!*answer->currency || !*wanted->currency ||
                                strcmp(answer->currency, wanted->currency) == 0)) {
        *order = compare_numbers(answer, wanted);
        return true;
    }
    if (kind == KIND_DATE || kind == KIND_TIME) {
        *order = compare_moments(&answer->moment, &wanted->moment);
        return true;
    }
    *order = strcmp(answer->text, wanted->text);
    return *order == 0 || !answer->length || !wanted->length || kind == KIND_TEXT ||
           kind == KIND_MONTH || (wanted->kind == KIND_TEXT && answer->kind == KIND_UNKNOWN);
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
    if (rule->field[strspn(rule->field, " \t\r\n")] == '\0')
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

static void add_answer(struct evaluation *it, struct answers *answers, const char *text,
                       bool is_json_number)
{
    /* Gravity Forms stores a priced choice as "value|price". */
    size_t length = it->gravity_forms ? strcspn(text, "|") : strlen(text);
    it->lookup.steps += STEPS_TO_READ + length / STEP_BYTES;
    if (it->lookup.steps > LOOKUP_MAX_STEPS)
        return;
    struct operand answer = operand_of(it, text, length, is_json_number);
    g_array_append_val(answers->operands, answer);
    answers->bytes += length;
}

/* Gravity Forms stores a multi-select's choices as JSON text. */
static bool add_json_choices(struct evaluation *it, struct answers *answers, const char *text)
{
    if (!it->gravity_forms || (!g_str_has_prefix(text, "[\"") && strcmp(text, "[]") != 0))
        return false;
    it->lookup.steps += strlen(text) / STEP_BYTES;
    const struct node *choices = json_tree_parse(it->lookup.arena, text, strlen(text), NULL);
    for (const struct node *choice = choices ? choices->first : NULL; choice; choice = choice->next)
        if (choice->kind == NODE_STRING)
            add_answer(it, answers, choice->text, false);
    return choices != NULL;
}

static void add_answers(struct evaluation *it, struct answers *answers, struct texts texts)
{
    for (size_t i = 0; i < texts.count && it->lookup.steps <= LOOKUP_MAX_STEPS; i++)
        if (!add_json_choices(it, answers, texts.items[i]))
            add_answer(it, answers, texts.items[i], texts.is_json_number);
}

/* In Gravity Forms a rule on field 4 looks at its inputs 4.1, 4.2 and so on. */
static void add_inputs(struct evaluation *it, struct answers *answers, const char *name)
{
    struct values values = it->lookup.values;
    size_t digits = strspn(name, G_CSET_DIGITS);
    if (!it->gravity_forms || !digits || name[digits])
        return;
    it->lookup.steps += values.count / STEP_BYTES;
    for (size_t i = 0; i < values.count; i++)
        if (strncmp(values.fields[i]->name, name, digits) == 0 &&
            values.fields[i]->name[digits] == '.')
            add_answers(it, answers, field_texts(values.fields[i]));
}

static void answers_free(gpointer answers)
{
    g_array_unref(((struct answers *)answers)->operands);
}

static const struct answers *answers_of(struct evaluation *it, char *field)
{
    struct answers *answers = g_hash_table_lookup(it->answers, field);
    if (answers)
        return answers;
    answers = ARENA_NEW(it->lookup.arena, struct answers,
                        {g_array_new(false, false, sizeof(struct operand))});
    g_hash_table_insert(it->answers, field, answers);
    /* A field's name may really have spaces round it, so it is tried as written first. */
    const char *trimmed = text_trim(arena_strdup(it->lookup.arena, field));
    struct texts texts = lookup_texts(&it->lookup, field);
    add_answers(it, answers,
                texts.count || strcmp(trimmed, field) == 0 ? texts
                                                           : lookup_texts(&it->lookup, trimmed));
    add_inputs(it, answers, trimmed);
    if (answers->operands->len == 0)
        add_answer(it, answers, "", false);
    return answers;
}

static bool ends_with(const struct evaluation *it, const struct operand *answer,
                      const struct operand *wanted)
{
    if (answer->length < wanted->length)
        return false;
    const char *tail = answer->text + answer->length - wanted->length;
    if (!it->gravity_forms || wanted->kind != KIND_NUMBER)
        return strcmp(tail, wanted->text) == 0;
    /* PHP's ==, by which the tail "5.0" equals "005". */
    struct operand end = {0};
    char *digits = g_string_set_size(it->scratch, wanted->length)->str;
    return parse_number(tail + strspn(tail, " \t\r\n"), digits, &end) &&
           compare_numbers(&end, wanted) == 0;
}

static enum truth answer_passes(const struct evaluation *it, enum test test,
                                const struct operand *answer, const struct operand *wanted)
{
    if (test == CONTAINS)
        return memmem(answer->text, answer->length, wanted->text, wanted->length) != NULL;
    if (test == STARTS)
        return strncmp(answer->text, wanted->text, wanted->length) == 0;
    if (test == ENDS)
        return ends_with(it, answer, wanted);
    int order = 0;
    bool is_ordered = compare(answer, wanted, &order);
    if (test == IS || test == IS_NOT)
        return (order == 0) == (test == IS);
    if (test == TEST_COUNT)
        return IS_FALSE;
    if (!is_ordered && !it->gravity_forms)
        return IS_UNDECIDED;
    return order > 0   ? test == ABOVE || test == AT_LEAST
           : order < 0 ? test == BELOW || test == AT_MOST
                       : test == AT_LEAST || test == AT_MOST;
}

/* Says what is wrong without quoting the answer. */
static void explain(const Rule *rule, const struct operand *answer, const struct operand *wanted,
                    GError **error)
{
    static const char *const kinds[] = {
        [KIND_TEXT] = "text",     [KIND_NUMBER] = "a number",
        [KIND_DATE] = "a date",   [KIND_TIME] = "a time of day",
        [KIND_MONTH] = "a month", [KIND_UNKNOWN] = "neither a number nor a date"};
    g_autofree char *field = text_excerpt(rule->field);
    if (answer->kind == KIND_AMBIGUOUS || wanted->kind == KIND_AMBIGUOUS)
        fail(error, ERROR_INVALID,
             "%s field %s can be read in two ways: set the site's date order and decimal mark",
             answer->kind == KIND_AMBIGUOUS ? "the value of" : "the rule for", field);
    else if (answer->kind == KIND_NUMBER && wanted->kind == KIND_NUMBER)
        fail(error, ERROR_INVALID, "field %s is in another currency than its rule", field);
    else
        fail(error, ERROR_INVALID,
             "field %s cannot be compared by %s: it holds %s, and the rule %s", field,
             rule->operator_, kinds[answer->kind], kinds[wanted->kind]);
}

/* `*doubt` gets the cause of the first comparison that cannot be made. */
static enum truth rule_truth(struct evaluation *it, const Rule *rule, GError **doubt)
{
    enum test test = test_of(rule->operator_, it->gravity_forms);
    struct operand wanted = operand_of(it, rule->value, strlen(rule->value), false);
    if (it->gravity_forms && wanted.length == 0) {
        /* That plugin finds "" in nothing, and takes it for "0" at the end. */
        if (test == CONTAINS || test == STARTS)
            return IS_FALSE;
        if (test == ENDS)
            wanted = operand_of(it, "0", 1, false);
    }

    const struct answers *answers = answers_of(it, rule->field);
    size_t count = answers->operands->len;
    size_t bytes = test == CONTAINS ? answers->bytes : MIN(answers->bytes, count * wanted.length);
    it->lookup.steps += STEPS_TO_READ + count + (bytes + wanted.length) / STEP_BYTES;
    enum truth usual = test == (wanted.length > 0 ? IS_NOT : IS) ? IS_TRUE : IS_FALSE;
    enum truth truth = usual;
    for (size_t i = 0; i < count && it->lookup.steps <= LOOKUP_MAX_STEPS; i++) {
        const struct operand *answer = &g_array_index(answers->operands, struct operand, i);
        enum truth passes = answer_passes(it, test, answer, &wanted);
        if (passes == IS_UNDECIDED && !*doubt)
            explain(rule, answer, &wanted, doubt);
        if (passes == IS_UNDECIDED)
            truth = IS_UNDECIDED;
        else if (passes != usual)
            return passes;
    }
    return truth;
}

bool condition_holds(const Condition *condition, struct values values, const Site *site,
                     size_t *steps, GError **error)
{
    if (!condition || condition->n_rules == 0)
        return true;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) answers =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, answers_free);
    g_autoptr(GString) scratch = g_string_new(NULL);
    static const Site plain_site = SITE__INIT;
    struct evaluation it = {{arena, values, steps ? *steps : 0},
                            site ?: &plain_site,
                            condition->gravity_forms,
                            answers,
                            scratch};

    /* Under `all` a false rule decides, and under `any` a true one. */
    enum truth usual = condition->match == MATCH_ALL ? IS_TRUE : IS_FALSE;
    bool decided = false;
    g_autoptr(GError) doubt = NULL;
    for (size_t i = 0; i < condition->n_rules && !decided && it.lookup.steps <= LOOKUP_MAX_STEPS;
         i++) {
        g_autoptr(GError) cause = NULL;
        enum truth truth = rule_truth(&it, condition->rules[i], &cause);
        if (truth == IS_UNDECIDED)
            error_keep_first(&doubt, g_steal_pointer(&cause));
        decided = truth != IS_UNDECIDED && truth != usual;
    }
    lookup_clear(&it.lookup);
    if (steps)
        *steps = it.lookup.steps;
    if (!lookup_check(&it.lookup, error))
        return false;
    if (doubt && !decided)
        return fail(error, ERROR_INVALID, "%s", doubt->message);
    return decided != (usual == IS_TRUE);
}
