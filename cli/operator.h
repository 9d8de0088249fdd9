/* What the commands that work on a deployment share: the way to control/, and reports. */
#pragma once

#include "cli/command.h"
#include "control/control.h"

typedef bool operation_fn(const struct call *call, const struct caller *caller, GError **error);

/* Runs it as the operator. Every value comes from the command line, so an invalid one is wrong
 * usage. */
bool operator_run(const struct call *call, operation_fn *operate, GError **error);

/* A subcommand with `.run = operation_run`. */
struct operation {
    struct command command;
    operation_fn *operate;
};
bool operation_run(const struct call *call, GError **error);

/* --wait, for commands that publish an event. */
extern char *operator_wait;
#define OPTION_WAIT                                                                                \
    OPTION_TEXT("wait", &operator_wait, "DURATION",                                                \
                "The longest wait (5s for an answer, then until it ends)")

/* After a direct write: sends it on to Kafka, in case no service is running to do so. */
void operator_relay(const struct call *call);

/* Prints the refusals of whole events, and what is still outstanding; with --json, all of the
 * report. Returns whether nothing was refused. */
bool operator_report(const struct call *call, const Report *report);

/* text_read_file, but an empty file is an error. */
char *operator_read(Arena *arena, const char *path, GError **error);

/* Splits a list at its commas, without spaces and empty items. Returns how many there are. */
size_t operator_split(Arena *arena, const char *list, char ***items);

/* Reads an option's "now", duration from now, or time, which is in UTC unless it has an offset.
 * A NULL text leaves `*instant_ms` as it is. */
enum direction { AGO = -1, AHEAD = 1 };
bool operator_when(const char *option, const char *text, enum direction direction,
                   int64_t *instant_ms, GError **error);

/* In that zone; in UTC with "". */
const char *operator_time(const struct call *call, const char *timezone, int64_t instant_ms);

/* An enum value for people: "skipped missed". */
const char *operator_word(const struct call *call, const ProtobufCEnumDescriptor *type, int value);

const char *operator_number(const struct call *call, int64_t number);

/* "12 active, 1 paused", without the statuses that have none. */
const char *operator_counts(const struct call *call, const Counts *counts);
