#include "admin/console.h"

#include <string.h>

static const struct file {
    const char *path, *text;
} files[] = {
#include "admin/console.inc"
    {NULL},
};

static const char *media_type_of(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(path, types[i][0]))
            return types[i][1];
    return MEDIA_TEXT;
}

bool console_answer(struct exchange *exchange)
{
    const char *path = strcmp(exchange->path, "/") == 0 ? "/index.html" : exchange->path;
    const struct file *file = files;
    while (file->path && strcmp(file->path, path) != 0)
        file++;
    if (file->path)
        exchange_answer_text(exchange, 200, media_type_of(path), file->text);
    return file->path;
}
