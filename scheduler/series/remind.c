#include "scheduler/series/remind.h"

#include "scheduler/calendar/days.h"

int64_t series_remind_ms(const Series *series)
{
    int64_t target_ms = series_target_ms(series), lead_ms = 0;
    const Schedule *schedule = target_ms && series->feed ? series->feed->schedule : NULL;
    if (!schedule || !*schedule->remind || series->reminded_ms == target_ms ||
        !lead_time_parse(schedule->remind, &lead_ms, NULL))
        return 0;
    return MAX(target_ms - lead_ms, 1);
}

void series_remind(struct series_context *context)
{
    Series *series = context->series;
    int64_t due_ms = series_remind_ms(series);
    if (!due_ms || due_ms > context->now_ms)
        return;
    series->reminded_ms = series_target_ms(series);
    context->changed = true;
    if (series->reminded_ms > context->now_ms)
        series_note(context, CAUSE_REMINDER);
}
