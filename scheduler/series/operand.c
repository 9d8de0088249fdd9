#include "scheduler/series/operand.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/text.h"

enum { EXPONENT_MAX_DIGITS = 18 };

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

struct operand operand_of(Arena *arena, const char *text, size_t length, bool ascii_only)
{
    char *copy = arena_strndup(arena, text, length);
    bool unicode = !ascii_only && !g_str_is_ascii(copy) && g_utf8_validate(copy, -1, NULL);
    struct operand operand = {.text =
                                  unicode ? text_trim(text_fold(arena, copy)) : fold_ascii(copy)};
    operand.length = strlen(operand.text);
    operand.is_number = parse_number(arena, &operand);
    return operand;
}

int operand_compare(const struct operand *a, const struct operand *b)
{
    if (!a->is_number || !b->is_number)
        return strcmp(a->text, b->text);
    if (a->sign != b->sign)
        return a->sign - b->sign;
    if (a->sign != 0 && a->exponent != b->exponent)
        return a->exponent > b->exponent ? a->sign : -a->sign;
    return a->sign < 0 ? strcmp(b->digits, a->digits) : strcmp(a->digits, b->digits);
}
