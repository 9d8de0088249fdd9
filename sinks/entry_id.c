#include "sinks/entry_id.h"

#include "proto/json_tree.h"
#include "proto/validate.h"

const char *entry_id_find(Arena *arena, const char *body, size_t size)
{
    const char *id = size ? json_find(arena, body, "entry_id") : "";
    return validate_id("entry", id, NULL) ? id : "";
}
