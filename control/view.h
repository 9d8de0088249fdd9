/* Stored records as people see them. */
#pragma once

#include "control/access.h"

/* Whether a record has the parts that every series has. */
bool view_is_whole(const Series *series);

char *view_label(Arena *arena, const struct name *name, const Series *series);

/* What a list shows, all copied. `series` is NULL for a damaged record, and `site` may be NULL. */
SeriesView *view_series(Arena *arena, const struct name *name, const Series *series,
                        const Site *site);

/* Without counts. It points into `site`. */
SiteView *view_site(const struct caller *caller, const char *name, const Site *site);

/* "Sun 2027-02-28 09:00 EST"; in UTC if there is no such zone. */
char *view_time(Arena *arena, const char *timezone, int64_t instant_ms);

/* The same, but "" for no time. */
char *view_local(Arena *arena, const char *timezone, int64_t instant_ms);

/* Whether the schedule's exceptions name this closed list. */
bool view_uses_list(const Schedule *schedule, const char *name);

Refusal *view_refusal(Arena *arena, const char *site, const char *cause);

/* Adds the times in the series' zone. */
Effect *view_effect(Arena *arena, Effect *effect);

/* "its feed was switched off". */
char *wording_cause(Cause cause);

Wording *wording_attempt(Arena *arena, const char *timezone, const Attempt *attempt);
Wording *wording_change(Arena *arena, const char *timezone, const Change *change);

/* One word for a change: "started", its action, or its cause. */
const char *wording_change_code(const Change *change);

/* Adds the attempts that have resolved for the first hundred runs and retries among its effects. */
void report_add_attempts(const struct caller *caller, Report *report, int64_t patience_ms);
