#include "sinks/gravity_forms/entry.h"

#include "proto/instant.h"
#include "proto/validate.h"
#include "sinks/gravity_forms/api.h"
#include "sinks/gravity_forms/values.h"

static bool check_shape(const struct node *entry, GError **error)
{
    const char *const needed[] = {"id", "form_id", "date_created"};
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        if (!*node_text(entry, needed[i]))
            return fail(error, ERROR_INVALID,
                        "this is not a Gravity Forms entry: it has no \"%s\". In the Webhooks "
                        "add-on choose the format JSON and the body All Fields",
                        needed[i]);
    return true;
}

static bool read_time(const struct node *entry, int64_t *time_ms, GError **error)
{
    struct moment moment;
    if (!moment_parse(node_text(entry, "date_created"), &moment, error)) {
        g_prefix_error(error, "date_created: ");
        return false;
    }
    /* The plugin writes UTC without saying so. */
    *time_ms = moment.clock_ms - (moment.has_offset ? (int64_t)moment.offset_s * 1000 : 0);
    return true;
}

static Entry *submitted_of(Arena *arena, const struct node *entry)
{
    Entry *submitted = ARENA_NEW(arena, Entry, ENTRY__INIT);
    submitted->entry = arena_strdup(arena, node_text(entry, "id"));
    const char *agent = node_text(entry, "user_agent");
    if (g_str_has_prefix(agent, CHILD_AGENT_PREFIX))
        submitted->occurrence = arena_strdup(arena, agent + strlen(CHILD_AGENT_PREFIX));
    submitted->n_values = values_of_entry(arena, entry, &submitted->values);
    return submitted;
}

bool gravity_forms_entry_event(Arena *arena, const char *site, const struct node *entry,
                               Event **event, GError **error)
{
    *event = NULL;
    if (!check_shape(entry, error))
        return false;
    const char *status = node_text(entry, "status");
    if (strcmp(status, "spam") == 0 || strcmp(status, "trash") == 0)
        return true;
    Event *made = ARENA_NEW(arena, Event, EVENT__INIT);
    made->id = arena_printf(arena, "gravity-forms-entry-%s", node_text(entry, "id"));
    made->site = arena_strdup(arena, site);
    made->form = arena_strdup(arena, node_text(entry, "form_id"));
    made->body_case = EVENT__BODY_ENTRY_SUBMITTED;
    made->entry_submitted = submitted_of(arena, entry);
    if (!read_time(entry, &made->time, error) || !validate_event(made, error))
        return false;
    *event = made;
    return true;
}

bool gravity_forms_read_entry(Arena *arena, const char *site, const char *text, size_t size,
                              Event **event, GError **error)
{
    g_autoptr(Arena) scratch = arena_new();
    const struct node *entry = json_tree_parse(scratch, text, size, error);
    *event = NULL;
    return entry && gravity_forms_entry_event(arena, site, entry, event, error);
}
