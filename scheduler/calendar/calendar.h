/* Which slots a schedule yields. Pure: no clock, and no I/O beyond loading a zone.
 *
 * Anchors and slots are readings of the schedule's clock, in seconds since 1970: local time for
 * days and longer units, UTC for hours and minutes. */
#pragma once

#include "proto/state.pb-c.h"
#include "runtime/arena.h"
#include "scheduler/calendar/zone.h"

struct calendar;

struct anchor {
    int64_t clock_s;
    bool is_slot; /* slot 0 exists: the anchor itself, whatever `on` says */
};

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

/* The anchor that a date field of that parent gives. The time is the schedule's, else the field's,
 * else the parent's. It is a slot if it lies ahead. No error quotes `text`. */
bool calendar_anchor_parse(const struct calendar *calendar, const char *text, int64_t submitted_ms,
                           struct anchor *anchor, GError **error);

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
