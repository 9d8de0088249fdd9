/* Times and schedules, as "submitted|anchor field|zone|at|on|end date|closed
 * dates|numbers|rrule|cron| spread|starts after|list file". An instant survives formatting, and a
 * schedule's targets only ever rise. */
#include "tests/fuzz/fuzz.h"

#include "proto/instant.h"
#include "scheduler/calendar/closed.h"
#include "scheduler/calendar/words.h"

enum {
    SUBMITTED,
    ANCHOR,
    ZONE,
    AT,
    ON,
    END_DATE,
    EXCEPT,
    NUMBERS,
    RRULE,
    CRON,
    SPREAD,
    STARTS_AFTER,
    LIST_FILE,
    TEXT_COUNT
};
enum { SLOTS_TO_WALK = 5 };

/* `numbers` is the unit, the roll and the interval, then the weekdays: "3 0 1 135". */
static Schedule *schedule_of(Arena *arena, char *const *texts)
{
    Schedule *schedule = ARENA_NEW(arena, Schedule, SCHEDULE__INIT);
    schedule->timezone = texts[ZONE];
    schedule->at = texts[AT];
    schedule->on = texts[ON];
    schedule->rrule = texts[RRULE];
    schedule->cron = texts[CRON];
    schedule->spread = texts[SPREAD];
    schedule->starts_after = texts[STARTS_AFTER];
    schedule->first = strlen(texts[NUMBERS]) % 2;
    schedule->end_date = texts[END_DATE];
    for (char *rest = texts[EXCEPT]; rest && *rest && schedule->n_except < 20;)
        ARENA_APPEND(arena, schedule, except, strsep(&rest, ";"));

    char *numbers = texts[NUMBERS];
    schedule->unit = g_ascii_strtoull(numbers, &numbers, 10) % (UNIT_MINUTE + 1);
    schedule->roll = g_ascii_strtoull(numbers, &numbers, 10) % (ROLL_MODIFIED + 1);
    schedule->every = (uint32_t)g_ascii_strtoull(numbers, &numbers, 10);
    schedule->weekdays = ARENA_ARRAY(arena, Weekday, strlen(numbers));
    for (; *numbers; numbers++)
        if (*numbers >= '0' && *numbers <= '0' + WEEKDAY_SUN)
            schedule->weekdays[schedule->n_weekdays++] = *numbers - '0';
    return schedule;
}

static void walk_slots(Arena *arena, const struct calendar *calendar, struct anchor anchor,
                       int64_t after_ms)
{
    Slot used = SLOT__INIT;
    for (int i = 0; i < SLOTS_TO_WALK; i++) {
        Slot next = SLOT__INIT;
        if (!calendar_next(calendar, anchor, after_ms, i > 0 ? &used : NULL, &next))
            return;
        g_assert_cmpint(next.target_ms, >, after_ms);
        g_assert_nonnull(words_remark(arena, calendar, anchor, &next));
        after_ms = next.target_ms;
        used = next;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Arena) arena = arena_new();
    GError *error = NULL;
    char *texts[TEXT_COUNT];
    int64_t submitted_ms = 0;
    if (!split_input(arena, data, size, texts, TEXT_COUNT) ||
        !explained(instant_parse(texts[SUBMITTED], &submitted_ms, &error), &error))
        return 0;
    char text[INSTANT_TEXT_SIZE];
    int64_t again_ms = -1;
    instant_parse(instant_format(submitted_ms, text), &again_ms, NULL);
    g_assert_cmpint(again_ms, ==, submitted_ms);

    /* A seed is one line, so ~ stands for the file's line breaks. */
    ClosedList list = CLOSED_LIST__INIT;
    const char *file = g_strdelimit(texts[LIST_FILE], "~", '\n');
    explained(closed_list_read(arena, file, submitted_ms / 1000 / DAY_S, &list, &error), &error);
    for (size_t i = 0; i < list.n_dates; i++)
        g_assert_true(closed_date_validate(list.dates[i], NULL));

    Schedule *schedule = schedule_of(arena, texts);
    const struct calendar *calendar = calendar_new(arena, schedule, NULL, &error);
    if (!explained(calendar, &error) || !explained(calendar_can_run(calendar, &error), &error))
        return 0;
    struct anchor anchor;
    if (!explained(calendar_anchor_parse(calendar, texts[ANCHOR], submitted_ms, &anchor, &error),
                   &error))
        return 0;
    anchor.spread_seed = (uint32_t)submitted_ms;
    g_assert_nonnull(words_schedule(arena, schedule, calendar, NULL));
    g_assert_nonnull(words_schedule(arena, schedule, calendar, &anchor));
    walk_slots(arena, calendar, anchor, submitted_ms);
    return 0;
}
