/* Explains a month of a series, day by day: what ran, what will run and, if nothing, why.
 * A day is a number of days since 1970 in the series' zone. */
#include "control/view.h"
#include "proto/codec.h"
#include "proto/instant.h"
#include "scheduler/calendar/closed.h"

enum {
    FIRST_TARGETS = 64,
    MOST_TARGETS = 1024,
    MOST_LINES = 6, /* of attempts and targets on one day */
};

/* An entry of the history, and how it left the series. A day of 0 is none. */
struct step {
    const Attempt *attempt; /* NULL for a change */
    const Wording *words;
    Status status;
    int64_t day, due_day, target_day, resume_day;
};

struct story {
    Arena *arena;
    const SeriesView *series;
    const Site *site;
    const struct zone *zone;
    struct step *steps;
    size_t step_count;
    bool truncated;
    int64_t now_ms;
};

static int64_t day_of(const struct story *story, int64_t instant_ms)
{
    return instant_ms ? zone_clock_s(story->zone, instant_ms) / DAY_S : 0;
}

static char *format_day(Arena *arena, int64_t day, const char *format)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(day * DAY_S);
    g_autofree char *text = g_date_time_format(time, format);
    return arena_strdup(arena, text);
}

static const char *day_words(const struct story *story, int64_t day)
{
    return format_day(story->arena, day, "%a %-d %b %Y");
}

/* "09:00 EST", of "Sun 2027-02-28 09:00 EST". */
static const char *time_of(const char *local)
{
    return local + MIN(strlen(local), strlen("Sun 2027-02-28 "));
}

#define SAY(story, out, ...)                                                                       \
    ARENA_APPEND((story)->arena, out, lines, arena_printf((story)->arena, __VA_ARGS__))

static void say_step(const struct story *story, const struct step *step, Day *out)
{
    SAY(story, out, "%s: %s.", day_words(story, step->day), step->words->title);
}

static struct step step_of(const struct story *story, const HistoryEntry *entry)
{
    if (entry->entry_case == HISTORY_ENTRY__ENTRY_CHANGE)
        return (struct step){.words = entry->words,
                             .status = entry->change->status,
                             .day = day_of(story, entry->change->time),
                             .target_day = day_of(story, entry->change->target),
                             .resume_day = day_of(story, entry->change->resume)};
    return (struct step){.attempt = entry->attempt,
                         .words = entry->words,
                         .status = entry->attempt->status,
                         .day = day_of(story, entry->attempt->started_ms),
                         .due_day = day_of(story, entry->attempt->target_ms),
                         .target_day = day_of(story, entry->attempt->next_target_ms)};
}

/* A failure that a later attempt at the same occurrence has mended does not mark its day. */
static DayMark mark_of(const struct story *story, size_t index)
{
    const Attempt *attempt = story->steps[index].attempt;
    if (attempt->outcome != OUTCOME_FAILURE)
        return attempt->outcome == OUTCOME_SUCCESS ? DAY_MARK_SUBMITTED : DAY_MARK_SKIPPED;
    for (size_t i = index + 1; i < story->step_count; i++)
        if (story->steps[i].attempt &&
            strcmp(story->steps[i].attempt->occurrence, attempt->occurrence) == 0)
            return DAY_MARK_NONE;
    return DAY_MARK_FAILED;
}

/* Returns whether the day has any attempt or target. */
static bool say_runs(const struct story *story, int64_t day, Day *out)
{
    size_t count = 0;
    for (size_t i = 0; i < story->step_count; i++) {
        const struct step *step = &story->steps[i];
        if (step->due_day != day)
            continue;
        out->mark = MAX(out->mark, mark_of(story, i));
        if (++count <= MOST_LINES)
            SAY(story, out, "Due at %s. %s%s%s: %s.", time_of(step->words->due), step->words->title,
                step->day == day ? "" : " on ", step->day == day ? "" : day_words(story, step->day),
                step->words->text);
    }
    /* An unsent run may be older than the history that is kept. */
    const Failures *failures = story->series->failures;
    for (size_t i = 0; !count && i < failures->n_occurrences; i++) {
        const FailedOccurrence *run = failures->occurrences[i];
        if (day_of(story, run->target) != day)
            continue;
        out->mark = DAY_MARK_FAILED;
        SAY(story, out, "Due at %s. Failed: %s.", time_of(run->target_local), run->text);
        count++;
    }
    const Preview *next = story->series->next;
    for (size_t i = 0; next && i < next->n_targets; i++) {
        const PreviewTarget *target = next->targets[i];
        if (day_of(story, target->target) != day)
            continue;
        out->mark = MAX(out->mark, DAY_MARK_COMING);
        if (++count <= MOST_LINES)
            SAY(story, out, "Due at %s%s%s.", time_of(target->local),
                target->target < story->now_ms ? ", and still waiting" : "",
                *target->remark ? arena_printf(story->arena, " (%s)", target->remark) : "");
    }
    if (count > MOST_LINES)
        SAY(story, out, "And %zu more.", count - MOST_LINES);
    return count;
}

/* Returns whether the day is before what the history tells of. */
static bool say_before_history(const struct story *story, int64_t day, Day *out)
{
    int64_t started = day_of(story, story->series->started);
    int64_t first = story->step_count ? story->steps[0].day : day_of(story, story->now_ms);
    if (day < MIN(started, first))
        SAY(story, out, "The series only started on %s.", day_words(story, MIN(started, first)));
    else if (day < first && story->truncated)
        SAY(story, out, "That is before the history that is loaded.");
    return out->n_lines;
}

/* Returns whether something in the history kept the series from running on the day. */
static bool say_hindrance(const struct story *story, int64_t day, Day *out)
{
    const struct step *aimed = NULL, *before = NULL, *late = NULL;
    const struct step *end = story->steps + story->step_count;
    for (const struct step *step = story->steps; step < end; step++) {
        aimed = step->target_day == day ? step : aimed;
        before = step->day < day ? step : before;
        late = step->attempt && step->attempt->trigger == TRIGGER_SCHEDULE && step->due_day < day &&
                       day <= step->day
                   ? step
                   : late;
    }
    int64_t waiting_day = day_of(story, story->series->target);
    if (late)
        waiting_day = late->due_day;

    if (aimed && aimed + 1 < end) {
        SAY(story, out, "It was due on this day, but that changed.");
        say_step(story, aimed + 1, out);
    } else if (before && before->status != STATUS_ACTIVE &&
               (!before->resume_day || day <= before->resume_day)) {
        SAY(story, out, "The series is %s as this day begins.",
            codec_enum_word(&status__descriptor, (int)before->status));
        say_step(story, before, out);
        if (before + 1 < end && before[1].day == day)
            say_step(story, before + 1, out);
        else if (before + 1 == end && before->resume_day)
            SAY(story, out, "The pause ends on %s.", day_words(story, before->resume_day));
    } else if (waiting_day && waiting_day < day && day <= day_of(story, story->now_ms)) {
        SAY(story, out,
            "The run of %s was still waiting. Slots that pass meanwhile are not made up.",
            day_words(story, waiting_day));
    }
    return out->n_lines;
}

/* Whether the schedule would close the day if it had only these of its exceptions. */
static bool closes(const struct story *story, char **except, size_t count, int64_t day)
{
    g_autoptr(Arena) arena = arena_new();
    Schedule schedule = *story->series->feed->schedule;
    schedule.except = except;
    schedule.n_except = count;
    struct closed closed;
    return closed_read(arena, &schedule, story->site, &closed, NULL) &&
           closed_next_open(&closed, day) != day;
}

static void say_closure(const struct story *story, int64_t day, Day *out)
{
    const Schedule *schedule = story->series->feed->schedule;
    if (!closes(story, schedule->except, schedule->n_except, day))
        return;
    if (closes(story, NULL, 0, day)) {
        SAY(story, out, "%s is a closed weekday.", format_day(story->arena, day, "%A"));
        return;
    }
    for (size_t i = 0; story->site && i < story->site->n_closed_lists; i++) {
        char *name = story->site->closed_lists[i]->name;
        if (view_uses_list(schedule, name) && closes(story, &name, 1, day)) {
            SAY(story, out, "The list “%s” closes this day.", name);
            return;
        }
    }
    SAY(story, out, "This is one of the feed's closed dates.");
}

static void say_gap(const struct story *story, int64_t day, Day *out)
{
    const Preview *next = story->series->next;
    int64_t later = INT64_MAX;
    say_closure(story, day, out);
    for (size_t i = 0; i < story->step_count; i++)
        if (story->steps[i].due_day > day)
            later = MIN(later, story->steps[i].due_day);
    for (size_t i = 0; next && i < next->n_targets; i++) {
        int64_t target_day = day_of(story, next->targets[i]->target);
        if (strstr(next->targets[i]->remark, out->date)) {
            SAY(story, out, "Its slot moves to %s.", day_words(story, target_day));
            return;
        }
        if (target_day > day)
            later = MIN(later, target_day);
    }
    if (later == INT64_MAX && next && next->n_targets && !next->ends)
        SAY(story, out, "That is further ahead than is listed.");
    else if (!out->n_lines)
        SAY(story, out, "The schedule has no target on this day.");
    if (later != INT64_MAX)
        SAY(story, out, "The next target after it is on %s.", day_words(story, later));
}

static bool say_left_out(const struct story *story, Day *out)
{
    for (size_t i = 0; i < story->series->n_skipped && !out->n_lines; i++)
        if (strstr(story->series->skipped[i], out->date)) {
            out->mark = DAY_MARK_SKIPPED;
            SAY(story, out, "Someone has asked to skip this day's run.");
        }
    return out->n_lines;
}

static Day *explain(const struct story *story, int64_t day)
{
    Day *out = ARENA_NEW(story->arena, Day, DAY__INIT);
    out->date = format_day(story->arena, day, "%F");
    out->today = day == day_of(story, story->now_ms);
    if (!say_runs(story, day, out) && !say_left_out(story, out) &&
        !say_before_history(story, day, out) && !say_hindrance(story, day, out))
        say_gap(story, day, out);
    return out;
}

static bool read_month(const struct story *story, const char *month, int64_t *first, int64_t *end,
                       GError **error)
{
    struct moment moment = {.clock_ms = day_of(story, story->now_ms) * DAY_S * 1000};
    if (strcmp(month, "now") != 0 &&
        (!g_regex_match_simple("^\\d{4}-\\d\\d$", month, 0, 0) ||
         !moment_parse(arena_join(story->arena, month, "-01"), &moment, NULL)))
        return fail(error, ERROR_INVALID, "month must be YYYY-MM, from 1970 to 2399, or now");
    struct date date = date_from_days(moment.clock_ms / 1000 / DAY_S);
    *first = date_to_days((struct date){date.year, date.month, 1});
    *end = *first + g_date_get_days_in_month(date.month, date.year);
    return true;
}

static bool lists_enough(const struct story *story, int64_t end_day)
{
    const Preview *next = story->series->next;
    return !next || !next->n_targets || next->ends ||
           day_of(story, next->targets[next->n_targets - 1]->target) >= end_day;
}

bool days_explain(const struct caller *caller, History *history, const char *month, GError **error)
{
    struct story story = {
        .arena = caller->arena,
        .series = details_read(caller, history->series, FIRST_TARGETS, error),
        .truncated = history->truncated,
        .now_ms = store_now_ms(caller_store(caller), 0),
    };
    if (!story.series)
        return false;
    story.zone = story.series->feed ? zone_find(story.series->timezone, NULL) : NULL;
    if (!story.zone)
        return true; /* its record is damaged, which its own view says */

    int64_t first = 0, end = 0;
    Site *site = NULL;
    char *name = arena_strndup(story.arena, history->series, strcspn(history->series, "/"));
    if (!read_month(&story, month, &first, &end, error) || !caller_site(caller, name, &site, error))
        return false;
    story.site = site;
    if (!lists_enough(&story, end))
        story.series = details_read(caller, history->series, MOST_TARGETS, error);
    if (!story.series)
        return false;

    story.steps = ARENA_ARRAY(story.arena, struct step, history->n_entries);
    for (size_t i = 0; i < history->n_entries; i++)
        story.steps[story.step_count++] = step_of(&story, history->entries[i]);
    for (int64_t day = first; day < end; day++)
        ARENA_APPEND(story.arena, history, days, explain(&story, day));
    return true;
}
