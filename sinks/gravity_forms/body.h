/* A submission's body. It is URL-encoded, or multipart if it has files; never JSON, in which the
 * plugin loses backslashes. */
#pragma once

#include "runtime/arena.h"

#include <stdbool.h>

struct body {
    GString *bytes;
    const char *boundary; /* NULL unless it is multipart */
};

struct body body_new(Arena *arena, bool multipart);
void body_add_text(struct body *body, const char *name, const char *text);
void body_add_file(struct body *body, const char *name, const char *file_name, const char *bytes,
                   size_t size);

/* Returns the content type. */
const char *body_finish(struct body *body, Arena *arena);
