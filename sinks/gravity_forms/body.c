#include "sinks/gravity_forms/body.h"

struct body body_new(Arena *arena, bool multipart)
{
    struct body body = {.bytes = g_string_new(NULL)};
    if (multipart) {
        g_autofree char *random = g_uuid_string_random();
        body.boundary = arena_printf(arena, "rondo-%s", random);
    }
    return body;
}

static void begin_part(struct body *body, const char *name)
{
    g_string_append_printf(body->bytes, "--%s\r\nContent-Disposition: form-data; name=\"",
                           body->boundary);
    g_string_append_uri_escaped(body->bytes, name, "[]", false);
    g_string_append_c(body->bytes, '"');
}

void body_add_text(struct body *body, const char *name, const char *text)
{
    if (body->boundary) {
        begin_part(body, name);
        g_string_append_printf(body->bytes, "\r\n\r\n%s\r\n", text);
        return;
    }
    if (body->bytes->len > 0)
        g_string_append_c(body->bytes, '&');
    g_string_append_c(g_string_append_uri_escaped(body->bytes, name, NULL, false), '=');
    g_string_append_uri_escaped(body->bytes, text, NULL, false);
}

void body_add_file(struct body *body, const char *name, const char *file_name, const char *bytes,
                   size_t size)
{
    begin_part(body, name);
    g_string_append(body->bytes, "; filename=\"");
    g_string_append_uri_escaped(body->bytes, file_name, " ()+,@", true);
    g_string_append(body->bytes, "\"\r\nContent-Type: application/octet-stream\r\n\r\n");
    g_string_append(g_string_append_len(body->bytes, bytes, (gssize)size), "\r\n");
}

const char *body_finish(struct body *body, Arena *arena)
{
    if (!body->boundary)
        return "application/x-www-form-urlencoded";
    g_string_append_printf(body->bytes, "--%s--\r\n", body->boundary);
    return arena_printf(arena, "multipart/form-data; boundary=%s", body->boundary);
}
