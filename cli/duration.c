#include "cli/duration.h"

#include <inttypes.h>
#include <string.h>

enum { DURATION_MAX_DIGITS = 9 };

static int64_t unit_ms(const char *word)
{
    static const struct {
        const char *words[6];
        int64_t ms;
    } units[] = {
        {{"ms", "millisecond", "milliseconds"}, 1},
        {{"s", "sec", "secs", "second", "seconds"}, 1000},
        {{"m", "min", "mins", "minute", "minutes"}, 60000},
        {{"h", "hr", "hrs", "hour", "hours"}, 3600000},
        {{"d", "day", "days"}, 86400000},
        {{"w", "week", "weeks"}, 604800000},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_strv_contains(units[i].words, word))
            return units[i].ms;
    return 0;
}

bool duration_parse(const char *text, int64_t *duration_ms, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    const char *at = g_strstrip(lower);
    int64_t larger_ms = INT64_MAX;
    *duration_ms = 0;
    do {
        size_t digits = strspn(at, G_CSET_DIGITS);
        int64_t count = g_ascii_strtoll(at, NULL, 10);
        at += digits + strspn(at + digits, " ");
        size_t letters = strspn(at, G_CSET_a_2_z);
        g_autofree char *word = g_strndup(at, letters);
        at += letters + strspn(at + letters, " ");
        int64_t ms = unit_ms(word);
        if (digits == 0 || digits > DURATION_MAX_DIGITS || ms == 0 || ms >= larger_ms)
            return fail(error, ERROR_USAGE,
                        "\"%s\" is not a duration: use a whole number and a unit, as in 200ms, "
                        "5s, 15m, 12h or 90d",
                        text);
        *duration_ms += count * ms;
        larger_ms = ms;
    } while (*at);
    return true;
}

static const char *count_of(Arena *arena, uint64_t count, const char *unit)
{
    return arena_printf(arena, "%" PRIu64 " %s%s", count, unit, count == 1 ? "" : "s");
}

const char *duration_format(Arena *arena, int64_t duration_ms)
{
    static const struct {
        const char *name;
        uint64_t ms;
    } units[] = {{"day", 86400000}, {"hour", 3600000}, {"minute", 60000}, {"second", 1000}};

    uint64_t ms = duration_ms < 0 ? -(uint64_t)duration_ms : (uint64_t)duration_ms;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (ms < units[i].ms)
            continue;
        const char *whole = count_of(arena, ms / units[i].ms, units[i].name);
        uint64_t rest = i + 1 < G_N_ELEMENTS(units) ? ms % units[i].ms / units[i + 1].ms : 0;
        if (rest == 0)
            return whole;
        return arena_printf(arena, "%s %s", whole, count_of(arena, rest, units[i + 1].name));
    }
    return arena_printf(arena, "%" PRIu64 " ms", ms);
}
