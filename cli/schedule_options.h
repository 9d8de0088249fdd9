/* A schedule as options, for `preview`, `feed set` and `series reschedule`. */
#pragma once

#include "cli/command.h"
#include "proto/feed.pb-c.h"

extern const GOptionEntry schedule_options[];

bool schedule_options_given(void);

/* Reads the options into an empty schedule, and says which of its parts they give. */
bool schedule_options_read(Arena *arena, Schedule *change, uint32_t *parts, GError **error);

/* Changes the parts that were given. A schedule that has no interval or rule yet needs one. */
bool schedule_options_apply(Arena *arena, Schedule *schedule, GError **error);

/* Adds the dates of "12-25,2027-12-27" or of "@FILE" to a list. */
bool closed_dates_read(Arena *arena, const char *text, ClosedList *list, GError **error);

/* An option whose value is one of an enum's words. With `word` NULL, `*value` stays. */
bool option_word_read(const char *option, const char *word, const ProtobufCEnumDescriptor *type,
                      void *value, GError **error);
