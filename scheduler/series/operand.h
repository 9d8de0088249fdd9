/* One side of a rule: text that is trimmed and without case, and its value if it is a number.
 * Numbers are compared digit by digit, as a double would make long ids equal. */
#pragma once

#include "runtime/arena.h"

#include <stdbool.h>
#include <stdint.h>

struct operand {
    const char *text;
    size_t length;

    /* The number is sign * 0.digits * 10^exponent. The digits neither start nor end with 0. */
    bool is_number;
    int sign;
    const char *digits;
    int64_t exponent;
};

/* With `ascii_only`, other letters keep their case and other spaces stay, as in PHP. */
struct operand operand_of(Arena *arena, const char *text, size_t length, bool ascii_only);

/* Like strcmp. */
int operand_compare(const struct operand *a, const struct operand *b);
