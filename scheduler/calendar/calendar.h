/* Which slots a schedule yields. Pure: no clock, and no I/O beyond loading a zone.
 *
 * Anchors and slots are readings of the schedule's clock, in seconds since 1970: local time for
 * days and longer units and for rules, UTC for elapsed hours and minutes. A slot's nominal time is
 * the one that it has before closed days move it. */
#pragma once

#include "proto/state.pb-c.h"
#include "runtime/arena.h"
#include "scheduler/calendar/zone.h"

struct calendar;

/* What sets one series' slots apart from another's under the same schedule. */
struct anchor {
    int64_t clock_s;
    bool is_slot;   /* slot 0 exists: the anchor itself, whatever `on` says */
    int64_t from_s; /* no other slot has an earlier nominal time */
    uint32_t spread_seed;
    const int64_t *skipped_s; /* as calendar_nominal_s gives them */
    size_t n_skipped;
};

struct anchor series_anchor(const Series *series);

/* A schedule's parts are its fields, and a set of them has the bit of each field's number. */
uint32_t schedule_part(const char *name);
size_t schedule_part_names(Arena *arena, uint32_t parts, char ***names);
uint32_t schedule_parts_set(const Schedule *schedule);

/* A shallow copy of `base` with those parts of `change`. What they replace is cleared: a cron line
 * clears `every`, for one. */
Schedule *schedule_change(Arena *arena, const Schedule *base, const Schedule *change,
                          uint32_t parts);

/* From a text such as "mon-fri". */
bool schedule_set_weekdays(Arena *arena, Schedule *schedule, const char *text, GError **error);

/* Checks a schedule and makes it ready to use. `site` gives the default zone and the named lists,
 * and may be NULL. It is cheap enough to call for every occurrence. */
const struct calendar *calendar_new(Arena *arena, const Schedule *schedule, const Site *site,
                                    GError **error);

/* For a schedule being saved: refuses one that can never run, with the cause. */
bool calendar_can_run(const struct calendar *calendar, GError **error);

/* Refuses a schedule whose days after `now_ms` are all closed. */
bool calendar_can_run_after(const struct calendar *calendar, int64_t now_ms, GError **error);

const struct zone *calendar_zone(const struct calendar *calendar);

/* Whether it counts hours or minutes, so that its clock is UTC. */
bool calendar_is_elapsed(const struct calendar *calendar);

/* A reading of the schedule's clock as one of the zone's, and back. */
int64_t calendar_to_local_s(const struct calendar *calendar, int64_t clock_s);
int64_t calendar_from_local_s(const struct calendar *calendar, int64_t local_s);

/* An instant on the schedule's clock, and back. */
int64_t calendar_clock_s(const struct calendar *calendar, int64_t instant_ms);
int64_t calendar_instant_ms(const struct calendar *calendar, int64_t clock_s);

/* The anchor for a parent submitted then: its local date, at the schedule's time or its own. */
int64_t calendar_anchor_s(const struct calendar *calendar, int64_t submitted_ms);

/* The anchor of a new series. `text` is the parent's date field, or "" to count from the
 * submission. The time is the schedule's, else the field's, else the parent's. No error quotes
 * `text`. */
bool calendar_anchor_parse(const struct calendar *calendar, const char *text, int64_t submitted_ms,
                           struct anchor *anchor, GError **error);

/* Whether a new anchor leaves the slots where they were, as it does those of a cron line. */
bool calendar_keeps_slots(const struct calendar *calendar);

/* Whether it is an RRULE with a COUNT, which a new anchor would start again. */
bool calendar_has_count(const struct calendar *calendar);

/* The slot at a reading of the clock, whether or not the schedule has one there. */
Slot calendar_slot_at(const struct calendar *calendar, struct anchor anchor, int64_t clock_s);

/* A slot that keeps its date, and whose instant follows its local time under new zone rules. */
Slot calendar_retime(const struct calendar *calendar, struct anchor anchor, const Slot *slot);

/* A slot's nominal time. Where several share a date, one that did not have to move names them. */
int64_t calendar_nominal_s(const struct calendar *calendar, struct anchor anchor, const Slot *slot);

/* The earliest slot whose target is after `after_ms` and after `used` (which may be NULL). A slot
 * that was used while a closed day had moved it does not return when that day opens.
 * False if there is none up to the end date.
 *
 * For a new series `after_ms` must not be before the submission, as a slot may roll back to that
 * very day. Of slots that share a date, `moved_days` is the earliest one's. */
bool calendar_next(const struct calendar *calendar, struct anchor anchor, int64_t after_ms,
                   const Slot *used, Slot *next);

/* Where a target that lies ahead belongs after the zone's rules or the closed dates changed. An
 * occurrence of days or longer is never lost to the past by such a change: it stays, or takes
 * the first open day that is left. False if no slot is left up to the end date. */
bool calendar_revise(const struct calendar *calendar, struct anchor anchor, int64_t now_ms,
                     const Slot *used, const Slot *target, Slot *revised);

/* Whether the instant's local date is past the end date. */
bool calendar_ended(const struct calendar *calendar, int64_t instant_ms);

/* One side of a change of schedule. A slot's counterpart is the new slot with the same number in
 * the same month or week if both schedules repeat by that, and otherwise on the same day. */
struct timing {
    const struct calendar *calendar;
    struct anchor anchor;
};

/* A skipped slot's nominal time under the new schedule. */
int64_t calendar_carry_skip_s(struct timing old, int64_t skipped_s, struct timing new);

/* A used slot under the new schedule, such that its date gets no more runs than either gives it. */
Slot calendar_carry_used(struct timing old, const Slot *used, struct timing new);

/* The new anchor's `from_s`: it leaves out the counterpart of the last slot that is `taken`, which
 * may be NULL, so that a month which has had its run gets no second one. */
int64_t calendar_carry_from_s(struct timing old, const Slot *taken, struct timing new,
                              int64_t submitted_ms);

/* Whether the change would lose a target that lies ahead, as its counterpart has passed. */
bool calendar_would_drop(struct timing old, const Slot *target, struct timing new, int64_t now_ms,
                         const Slot *used);
