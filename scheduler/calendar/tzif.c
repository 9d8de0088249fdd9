#include "scheduler/calendar/tzif.h"

#include "scheduler/calendar/days.h"
#include "scheduler/calendar/scan.h"

#include <string.h>

enum { HEADER_BYTES = 44, TYPE_BYTES = 6, RULE_LAST_YEAR = 2401 };

/* A header's counts, and where the parts of the data after it begin. */
struct block {
    size_t change_count, type_count, letter_count;
    const char *times, *type_numbers, *types, *letters, *end;
};

/* One of the closing rule's two yearly changes. */
struct change {
    char kind; /* 'M': a weekday of a month. 'J': a day of a common year. Else a day from 0. */
    int month, week, day;
    int time_s; /* local time before the change */
};

static int64_t read_signed(const char *bytes, size_t size)
{
    uint64_t value = (uint8_t)bytes[0] >= 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return (int64_t)value;
}

static bool block_read(const char *bytes, const char *end, size_t time_bytes, struct block *block)
{
    if (end - bytes < HEADER_BYTES || memcmp(bytes, "TZif", 4) != 0)
        return false;
    enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, TYPES, LETTERS, COUNTS };
    uint64_t counts[COUNTS];
    for (size_t i = 0; i < COUNTS; i++)
        counts[i] = (uint32_t)read_signed(bytes + 20 + 4 * i, 4);
    uint64_t size = HEADER_BYTES + counts[CHANGES] * (time_bytes + 1) + counts[TYPES] * TYPE_BYTES +
                    counts[LETTERS] + counts[STANDARD_FLAGS] + counts[UT_FLAGS];
    /* Files with leap seconds count time differently from every clock that Rondo reads. */
    if (size > (uint64_t)(end - bytes) || counts[LEAPS] > 0)
        return false;

    *block = (struct block){counts[CHANGES], counts[TYPES], counts[LETTERS], bytes + HEADER_BYTES};
    block->type_numbers = block->times + block->change_count * time_bytes;
    block->types = block->type_numbers + block->change_count;
    block->letters = block->types + block->type_count * TYPE_BYTES;
    block->end = bytes + size;
    return true;
}

static void period_name(struct period *period, const char *letters, size_t length)
{
    memset(period->abbreviation, 0, sizeof period->abbreviation);
    memcpy(period->abbreviation, letters, MIN(length, sizeof period->abbreviation - 1));
}

static struct period *periods_last(GArray *periods)
{
    return &g_array_index(periods, struct period, periods->len - 1);
}

/* A period replaces the one before it if that would be empty, or over well before 1970. */
static void periods_add(GArray *periods, struct period period, int64_t start_s)
{
    period.start_s = start_s < (int64_t)-7 * DAY_S ? INT64_MIN : start_s;
    if (periods->len > 0 && periods_last(periods)->start_s == period.start_s)
        *periods_last(periods) = period;
    else if (periods->len == 0 || periods_last(periods)->start_s < period.start_s)
        g_array_append_val(periods, period);
}

static bool periods_add_type(GArray *periods, const struct block *block, size_t number,
                             int64_t start_s)
{
    if (number >= block->type_count)
        return false;
    const char *type = block->types + number * TYPE_BYTES;
    int64_t offset_s = read_signed(type, 4);
    size_t letter = (uint8_t)type[5];
    if (letter >= block->letter_count || ABS(offset_s) > OFFSET_MAX_S)
        return false;
    struct period period = {.offset_s = (int32_t)offset_s};
    period_name(&period, block->letters + letter,
                strnlen(block->letters + letter, block->letter_count - letter));
    if (start_s / DAY_S <= LAST_DAY + 366)
        periods_add(periods, period, start_s);
    return true;
}

/* [+-]h[:mm[:ss]] */
static bool scan_duration(const char **text, int *seconds)
{
    int sign = scan_char(text, '-') ? -1 : 1;
    int hour = 0, minute = 0, second = 0;
    scan_char(text, '+');
    if (!scan_number(text, 167, &hour) ||
        (scan_char(text, ':') && !scan_number(text, 59, &minute)) ||
        (scan_char(text, ':') && !scan_number(text, 59, &second)))
        return false;
    *seconds = sign * (hour * 3600 + minute * 60 + second);
    return true;
}

/* An abbreviation and, if there is one, its offset, which the rule counts westward. */
static bool scan_period(const char **text, struct period *period)
{
    bool quoted = scan_char(text, '<');
    size_t length = strcspn(*text, quoted ? ">" : "+-,0123456789");
    period_name(period, *text, length);
    *text += length;
    if (length == 0 || (quoted && !scan_char(text, '>')))
        return false;
    int west_s = -period->offset_s;
    if (**text != ',' && !scan_duration(text, &west_s))
        return false;
    period->offset_s = -west_s;
    return ABS(west_s) <= OFFSET_MAX_S;
}

static bool scan_change(const char **text, struct change *change)
{
    if (!scan_char(text, ','))
        return false;
    *change = (struct change){.kind = **text, .time_s = 2 * 3600};
    if (scan_char(text, 'M')) {
        if (!scan_number(text, 12, &change->month) || !scan_char(text, '.') ||
            !scan_number(text, 5, &change->week) || !scan_char(text, '.') ||
            !scan_number(text, 6, &change->day) || change->month == 0 || change->week == 0)
            return false;
    } else {
        scan_char(text, 'J');
        if (!scan_number(text, 365, &change->day))
            return false;
    }
    return !scan_char(text, '/') || scan_duration(text, &change->time_s);
}

static int64_t change_clock_s(const struct change *change, int year)
{
    int64_t january = month_of((struct date){year, 1, 1});
    int64_t day = month_first_day(january) + change->day;
    if (change->kind == 'M')
        day = month_weekday(january + change->month - 1, change->week, (change->day + 6) % 7);
    else if (change->kind == 'J')
        day = change->day < 60 ? day - 1 : month_first_day(january + 2) + change->day - 60;
    return day * DAY_S + change->time_s;
}

/* Goes on from the last listed change by a rule such as "EST5EDT,M3.2.0,M11.1.0". */
static bool periods_extend(GArray *periods, const char *rule)
{
    struct period sides[2] = {0};
    struct change changes[2]; /* each ends the side with its index */
    if (*rule == '\0')
        return true;
    if (!scan_period(&rule, &sides[0]))
        return false;
    if (*rule == '\0')
        return true;
    sides[1].offset_s = sides[0].offset_s + 3600;
    if (!scan_period(&rule, &sides[1]) || !scan_change(&rule, &changes[0]) ||
        !scan_change(&rule, &changes[1]) || *rule != '\0')
        return false;

    int64_t listed_s = periods_last(periods)->start_s;
    for (int year = 1969; year <= RULE_LAST_YEAR; year++) {
        int64_t at_s[2];
        for (int side = 0; side < 2; side++)
            at_s[side] = change_clock_s(&changes[side], year) - sides[side].offset_s;
        int first = at_s[1] < at_s[0];
        for (int i = 0; i < 2; i++) {
            int side = first ^ i;
            if (at_s[side] > listed_s)
                periods_add(periods, sides[!side], at_s[side]);
        }
    }
    return true;
}

GArray *tzif_read(const char *bytes, size_t size)
{
    /* The data comes twice: with 32-bit times for old readers, then with 64-bit ones. */
    const char *end = bytes + size;
    struct block block;
    if (!block_read(bytes, end, 4, &block) || !block_read(block.end, end, 8, &block) ||
        end - block.end < 2 || block.end[0] != '\n' || end[-1] != '\n')
        return NULL;

    g_autoptr(GArray) periods = g_array_new(false, false, sizeof(struct period));
    if (!periods_add_type(periods, &block, 0, INT64_MIN))
        return NULL;
    for (size_t i = 0; i < block.change_count; i++)
        if (!periods_add_type(periods, &block, (uint8_t)block.type_numbers[i],
                              read_signed(block.times + 8 * i, 8)))
            return NULL;
    g_autofree char *rule = g_strndup(block.end + 1, end - block.end - 2);
    return periods_extend(periods, rule) ? g_steal_pointer(&periods) : NULL;
}
