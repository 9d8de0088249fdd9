#include "cli/output.h"

#include "proto/json.h"

#include <stdio.h>

void output_json(const void *message)
{
    g_autoptr(GString) line = g_string_sized_new(1000);
    json_write(line, message);
    puts(line->str);
}
