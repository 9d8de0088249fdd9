#include "sinks/gravity_forms/check.h"

#include "sinks/gravity_forms/client.h"

/* Adds to `missing` if only the right is. Any other trouble is an error. */
static bool probe(GravityFormsClient *client, struct api_request request, const char *right,
                  GString *missing, GError **error)
{
    struct client_reply reply = gravity_forms_ask(client, request);
    const char *code = node_text(reply.body, "code");
    /* Rights are checked before the entry is, so a note on none proves them and writes nothing. */
    if (reply.answer.class == ANSWER_SUCCESS || strcmp(code, "invalid_entry") == 0)
        return true;
    if (reply.status != 403 || strcmp(code, "rest_forbidden") != 0)
        return gravity_forms_fail(&reply, error);
    g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", right);
    return true;
}

bool gravity_forms_check(const struct settings *settings, const char *name, const Site *site,
                         GError **error)
{
    g_autoptr(GravityFormsClient) client = gravity_forms_client_new(settings, name, site, error);
    if (!client)
        return false;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) missing = g_string_new(NULL);
    struct api_request forms = {.arena = arena, .route = "forms"};
    struct api_request entries = {.arena = arena,
                                  .route = "entries?paging%5Bpage_size%5D=1&_field_ids=id"};
    struct api_request note = {.arena = arena};
    api_prepare_note(&note, "0", "A check by Rondo");
    if (!probe(client, forms, "gravityforms_edit_forms (to read a form's fields)", missing,
               error) ||
        !probe(client, entries, "gravityforms_view_entries (to read parents and find children)",
               missing, error) ||
        !probe(client, note, "gravityforms_edit_entry_notes (to note attempts)", missing, error))
        return false;
    return missing->len == 0 || fail(error, ERROR_FAILED, "the key's user lacks %s", missing->str);
}
