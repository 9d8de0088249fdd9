/* What the calendar's tests share. Schedules are written in their JSON form, with ' for ". */
#pragma once

#include "scheduler/calendar/calendar.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Lasts for a group of tests. */
extern Arena *test_arena;
int support_setup(void **state);
int support_teardown(void **state);

void *message_of(const ProtobufCMessageDescriptor *type, const char *json);

/* `fields` is the inside of the object. The default zone is UTC. */
Schedule *schedule_of(const char *fields);
const struct calendar *calendar_of(const char *fields);

/* A time without an offset is UTC. */
int64_t ms(const char *time);

void assert_time(int64_t instant_ms, const char *expected);

/* Frees the error. */
void assert_error(GError **error, const char *part);
