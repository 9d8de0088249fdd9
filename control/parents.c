#include "control/parents.h"

#include "control/access.h"
#include "proto/name.h"
#include "sinks/gravity_forms/client.h"
#include "sinks/gravity_forms/entry.h"

enum { IDS_AT_ONCE = 128 };

struct reader {
    Arena *arena;
    const Event *event;
    GravityFormsClient *client;
    GHashTable *found; /* entries of the site, by id */
};

static bool is_number(const char *id)
{
    return *id != '0' && g_ascii_string_to_unsigned(id, 10, 1, G_MAXINT64, NULL, NULL);
}

static bool read_some(struct reader *reader, char *const *ids, size_t count, GError **error)
{
    /* No entry is 0, and it keeps the list from being empty. */
    g_autoptr(GString) list = g_string_new("0");
    for (size_t i = 0; i < count; i++)
        if (is_number(ids[i]))
            g_string_append_printf(list, ",%s", ids[i]);
    struct entry_pages pages = {.form = reader->event->form, .ids = list->str};
    const struct node *page = NULL;
    do {
        page = gravity_forms_next_page(reader->client, reader->arena, &pages, error);
        FOR_EACH_CHILD (entry, page)
            g_hash_table_insert(reader->found, (char *)node_text(entry, "id"), (void *)entry);
    } while (page && page->count > 0 && pages.left > 0);
    return page != NULL;
}

static Event *start_one(const struct reader *reader, char **id, GError **error)
{
    const struct node *entry = g_hash_table_lookup(reader->found, *id);
    bool is_child = false;
    if (!entry)
        fail(error, ERROR_NOT_FOUND, "the site's form has no such entry, or holds it as spam");
    if (!entry || !gravity_forms_is_child(reader->client, entry, &is_child, error))
        return NULL;
    if (is_child) {
        fail(error, ERROR_REFUSED, "the entry is a child, and a child starts no series");
        return NULL;
    }
    Event *event = ARENA_COPY(reader->arena, reader->event);
    Action *action = event->action = ARENA_COPY(reader->arena, event->action);
    action->entries = id;
    action->n_entries = 1;
    action->n_values = values_of_entry(reader->arena, entry, &action->values);
    return event;
}

static bool split(const struct caller *caller, const Event *event, const Site *site,
                  GPtrArray *events, Report *refused, GError **error)
{
    const Action *action = event->action;
    g_autoptr(GravityFormsClient) client =
        gravity_forms_client_new(caller_settings(caller), event->site, site, true, error);
    g_autoptr(GHashTable) found = g_hash_table_new(g_str_hash, g_str_equal);
    struct reader reader = {caller->arena, event, client, found};
    g_autoptr(GError) trouble = NULL;
    if (!client)
        return false;
    for (size_t first = 0; first < action->n_entries; first += IDS_AT_ONCE)
        if (!read_some(&reader, action->entries + first,
                       MIN(IDS_AT_ONCE, action->n_entries - first), &trouble))
            return fail(error, ERROR_UNAVAILABLE, "the entries cannot be read from the site: %s",
                        trouble->message);
    for (size_t i = 0; i < action->n_entries; i++) {
        g_autoptr(GError) cause = NULL;
        Event *start = start_one(&reader, &action->entries[i], &cause);
        if (start) {
            g_ptr_array_add(events, start);
            continue;
        }
        Effect *effect = ARENA_NEW(caller->arena, Effect, EFFECT__INIT);
        effect->series =
            name_of(caller->arena, event->site, event->form, action->feed, action->entries[i]).text;
        effect->refusal = arena_strdup(caller->arena, cause->message);
        ARENA_APPEND(caller->arena, refused, effects, effect);
    }
    return true;
}

bool parents_read(const struct caller *caller, GPtrArray *events, Report *refused, GError **error)
{
    gsize count = 0;
    g_autofree Event **asked = (Event **)g_ptr_array_steal(events, &count);
    for (size_t i = 0; i < count; i++) {
        Site *site = NULL;
        const Action *action = asked[i]->action;
        if (action->kind == ACTION_KIND_START && !action->n_values && !*action->document &&
            !caller_site(caller, asked[i]->site, &site, error))
            return false;
        if (!site_is_gravity_forms(site))
            g_ptr_array_add(events, asked[i]);
        else if (!split(caller, asked[i], site, events, refused, error))
            return false;
    }
    return true;
}
