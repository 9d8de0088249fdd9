#include "cli/schedule_options.h"

#include "cli/operator.h"
#include "proto/codec.h"
#include "runtime/text.h"
#include "scheduler/calendar/calendar.h"
#include "scheduler/calendar/closed.h"
#include "scheduler/calendar/days.h"

static char *every, *rrule, *cron, *zone, *first, *starts_after, *spread, *roll, *until, *missed;
static char *remind;
static char **at, **on, **weekdays, **except;
static int max_successes = -1;

const GOptionEntry schedule_options[] = {
    OPTION_TEXT("every", &every, "\"N UNIT\"", "Minutes, hours, days, weeks, months or years"),
    OPTION_TEXTS("on", &on, "DAYS", "The days: 1,15 or -3, \"last day\", \"1st fri\"; mon,thu"),
    OPTION_TEXT("rrule", &rrule, "RULE", "In place of --every: FREQ=MONTHLY;BYDAY=2TU"),
    OPTION_TEXT("cron", &cron, "LINE", "In place of --every and --at: \"0 9 * * 1\""),
    OPTION_TEXTS("at", &at, "HH:MM", "The times of day (default: the submission's)"),
    OPTION_TEXT("tz", &zone, "ZONE", "A name such as America/New_York, or an offset"),
    OPTION_TEXT("first", &first, "interval|next", "Wait one interval, or take the next match"),
    OPTION_TEXT("starts-after", &starts_after, "\"N UNIT\"",
                "From the submission to the first run"),
    OPTION_TEXT("remind", &remind, "\"N UNIT\"", "A notice goes out this long before each run"),
    OPTION_TEXT("spread", &spread, "DURATION", "Each series runs at its own offset within this"),
    OPTION_TEXTS("weekdays", &weekdays, "DAYS", "The open weekdays: mon,thu or mon-fri"),
    OPTION_TEXTS("except", &except, "DATES", "Closed: 12-25,2027-12-27..2027-12-31 or @FILE"),
    OPTION_TEXT("roll", &roll, "forward|back|modified", "Where a slot on a closed day goes"),
    OPTION_TEXT("until", &until, "DATE", "The last date that may run"),
    OPTION_NUMBER("max-successes", &max_successes, "End a series after N successes; 0 for never"),
    OPTION_TEXT("missed", &missed, "run_one|skip", "What becomes of a missed target"),
    {0},
};

static uint32_t parts_given(void)
{
    const struct {
        const char *name;
        bool given;
    } options[] = {
        {"every", every},
        {"unit", every},
        {"on", on},
        {"rrule", rrule},
        {"cron", cron},
        {"at", at},
        {"timezone", zone},
        {"first", first},
        {"spread", spread},
        {"remind", remind},
        {"starts_after", starts_after},
        {"weekdays", weekdays},
        {"except", except},
        {"roll", roll},
        {"end_date", until},
        {"missed", missed},
        {"max_successes", max_successes >= 0},
        {"max_successes_field", max_successes >= 0},
    };
    uint32_t parts = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        parts |= options[i].given ? schedule_part(options[i].name) : 0;
    return parts;
}

bool schedule_options_given(void)
{
    return parts_given() != 0;
}

/* A list's option may be repeated. */
static char *joined(Arena *arena, char **texts)
{
    g_autofree char *text = texts ? g_strjoinv(",", texts) : NULL;
    return arena_strdup(arena, or_empty(text));
}

bool option_word_read(const char *option, const char *word, const ProtobufCEnumDescriptor *type,
                      void *value, GError **error)
{
    return !word || codec_enum_parse(type, word, value, error) || blame(option, error);
}

bool closed_dates_read(Arena *arena, const char *text, ClosedList *list, GError **error)
{
    ClosedList more = CLOSED_LIST__INIT;
    if (*text == '@') {
        const char *file = operator_read(arena, text + 1, error);
        if (!file)
            return false;
        if (!closed_list_read(arena, file, g_get_real_time() / G_TIME_SPAN_DAY, &more, error))
            return blame(text + 1, error);
    } else {
        more.n_dates = operator_split(arena, text, &more.dates);
    }
    /* A list that is too long is refused later, so the rest of it is not needed. */
    for (size_t i = 0; i < more.n_dates && list->n_dates <= CLOSED_LIST_MAX; i++)
        ARENA_APPEND(arena, list, dates, more.dates[i]);
    return true;
}

bool schedule_options_read(Arena *arena, Schedule *change, uint32_t *parts, GError **error)
{
    struct interval interval = {0};
    if (every && !interval_parse(every, &interval, error))
        return blame("--every", error);
    if (weekdays && !schedule_set_weekdays(arena, change, joined(arena, weekdays), error))
        return blame("--weekdays", error);
    change->every = interval.every;
    change->unit = interval.unit;
    ClosedList closed = CLOSED_LIST__INIT;
    for (char **text = except; text && *text; text++)
        if (!closed_dates_read(arena, *text, &closed, error))
            return false;
    change->except = closed.dates;
    change->n_except = closed.n_dates;
    change->on = joined(arena, on);
    change->at = joined(arena, at);
    change->rrule = or_empty(rrule);
    change->cron = or_empty(cron);
    change->timezone = or_empty(zone);
    change->starts_after = or_empty(starts_after);
    change->spread = or_empty(spread);
    change->remind = or_empty(remind);
    change->end_date = or_empty(until);
    change->max_successes = MAX(max_successes, 0);
    *parts = parts_given();
    return option_word_read("--roll", roll, &roll__descriptor, &change->roll, error) &&
           option_word_read("--first", first, &first__descriptor, &change->first, error) &&
           option_word_read("--missed", missed, &missed__descriptor, &change->missed, error);
}

bool schedule_options_apply(Arena *arena, Schedule *schedule, GError **error)
{
    Schedule change = SCHEDULE__INIT;
    uint32_t parts = 0;
    if (!schedule_options_read(arena, &change, &parts, error))
        return false;
    *schedule = *schedule_change(arena, schedule, &change, parts);
    return schedule->unit || *schedule->rrule || *schedule->cron ||
           fail(error, ERROR_USAGE,
                "--every, such as \"1 month\", is missing; or give --rrule or --cron");
}
