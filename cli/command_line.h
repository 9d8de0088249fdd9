/* A command line, sorted into the command, its options and its arguments. Private to the frame. */
#pragma once

#include "cli/command.h"

struct command_line {
    Arena *arena;
    const struct command *command;
    const char *path;     /* "rondo series list" */
    GPtrArray *options;   /* the GOptionEntry of each option of the command and its groups */
    GPtrArray *arguments; /* NULL-terminated */
    GPtrArray *settings;  /* "name=value" for each setting's flag */
    bool json, help, version;
};

/* Also stores the options' values where their entries point. Clear `line` even after a failure. */
bool command_line_parse(struct command_line *line, const struct command *root, char **argv,
                        GError **error);
void command_line_clear(struct command_line *line);

typedef struct command_line CommandLine;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CommandLine, command_line_clear)

/* The command's own option of that name, or NULL. */
const GOptionEntry *command_line_option(const struct command_line *line, const char *name);
