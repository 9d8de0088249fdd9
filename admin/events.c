/* The routes that take events. They answer once Kafka has them, and wait for no verdict. */
#include "admin/handlers.h"

#include "control/intake.h"
#include "scheduler/apply/events.h"
#include "scheduler/store/shard.h"
#include "sinks/gravity_forms/entry.h"

#include <string.h>

enum { BAD_MAX = 100, RECEIPTS_MAX = 1000, SCRATCH_BYTES = 1024 * 1024 };

/* A batch is checked whole before any of it is published. Decoded, it could take forty times its
 * size, so only the encoded events are kept. */
struct prepared {
    Event heading;
    ProtobufCBinaryData bytes;
};

struct batch {
    const struct caller *caller;
    GArray *prepared;
    Accepted *accepted;
    Problem problem;
};

/* Keeps a site's token to its site, and makes the history name the token. */
static bool admit(const struct caller *caller, Arena *arena, Event *event, GError **error)
{
    if (caller->site && !*event->site)
        event->site = (char *)caller->site;
    if (caller->site && strcmp(event->site, caller->site) != 0)
        return fail(error, ERROR_FORBIDDEN, "this token is for the site %s", caller->site);
    if (event->body_case == EVENT__BODY_PURGE)
        return caller_is_operator(caller, "purge", error);
    if (event->body_case == EVENT__BODY_ACTION)
        event->action->by = caller_by(caller, arena, event->action->by);
    return true;
}

static void keep(struct batch *batch, const Event *event, ProtobufCBinaryData bytes)
{
    Arena *arena = batch->caller->arena;
    struct prepared kept = {EVENT__INIT, {bytes.len, arena_memdup(arena, bytes.data, bytes.len)}};
    kept.heading.site = arena_strdup(arena, event->site);
    kept.heading.form = arena_strdup(arena, event->form);
    g_array_append_val(batch->prepared, kept);

    Accepted *accepted = batch->accepted;
    accepted->accepted++;
    if (event_entry(event) || accepted->n_receipts == RECEIPTS_MAX)
        return;
    Receipt *receipt = ARENA_NEW(arena, Receipt, RECEIPT__INIT);
    receipt->site = kept.heading.site;
    receipt->event = arena_strdup(arena, event->id);
    accepted->receipts[accepted->n_receipts++] = receipt;
}

/* The first bad event gives the status. */
static void note_bad(struct batch *batch, size_t line, const GError *error)
{
    Arena *arena = batch->caller->arena;
    BadEvent *bad = ARENA_NEW(arena, BadEvent, BAD_EVENT__INIT);
    bad->index = batch->accepted->accepted + batch->problem.n_errors;
    bad->line = line;
    bad->detail = arena_strdup(arena, error->message);
    if (batch->problem.n_errors == 0)
        batch->problem = problem_of(
            status_of_error(error),
            arena_printf(arena, "no event was published: line %zu: %s", line, bad->detail));
    ARENA_APPEND(arena, &batch->problem, errors, bad);
}

static void read_batch(struct batch *batch, Intake *intake)
{
    g_autoptr(Arena) scratch = arena_new();
    enum intake_result result = INTAKE_EVENT;
    while (result != INTAKE_BROKEN && batch->problem.n_errors < BAD_MAX) {
        if (arena_used(scratch) > SCRATCH_BYTES) {
            arena_free(scratch);
            scratch = arena_new();
        }
        g_autoptr(GError) error = NULL;
        Event *event = NULL;
        ProtobufCBinaryData bytes = {0};
        result = intake_next(intake, scratch, &event, &error);
        if (result == INTAKE_END)
            return;
        if (result == INTAKE_EVENT)
            caller_name_event(batch->caller, scratch, event, batch->accepted->accepted);
        if (result == INTAKE_EVENT && admit(batch->caller, scratch, event, &error) &&
            intake_prepare(scratch, event, &bytes, &error))
            keep(batch, event, bytes);
        else
            note_bad(batch, intake_line(intake), error);
    }
}

static bool check_rates(const struct batch *batch, GError **error)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < batch->prepared->len; i++) {
        char *site = g_array_index(batch->prepared, struct prepared, i).heading.site;
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, site)) + 1;
        g_hash_table_insert(counts, site, GUINT_TO_POINTER(count));
    }
    return sites_count_events(control_store(batch->caller->control), counts, error);
}

static bool publish_batch(const struct batch *batch, GError **error)
{
    Publisher *publisher = control_publisher(batch->caller->control, error);
    if (!publisher)
        return false;
    for (unsigned i = 0; i < batch->prepared->len; i++) {
        const struct prepared *event = &g_array_index(batch->prepared, struct prepared, i);
        intake_publish(publisher, &event->heading, event->bytes, false);
    }
    return publisher_flush(publisher, error);
}

void *handle_events(const struct call *call, GError **error)
{
    Arena *arena = call->caller.arena;
    if (call->exchange->body_size == 0) {
        fail(error, ERROR_MALFORMED, "the body is empty: send an event, an array or JSON lines");
        return NULL;
    }
    g_autoptr(GArray) prepared = g_array_new(false, false, sizeof(struct prepared));
    g_autoptr(Intake) intake = intake_from_text(call->exchange->body, call->exchange->body_size);
    struct batch batch = {&call->caller, prepared, ARENA_NEW(arena, Accepted, ACCEPTED__INIT)};
    batch.accepted->receipts = ARENA_ARRAY(arena, Receipt *, RECEIPTS_MAX);
    read_batch(&batch, intake);
    if (batch.problem.n_errors > 0)
        return ARENA_COPY(arena, &batch.problem);
    return check_rates(&batch, error) && publish_batch(&batch, error) ? batch.accepted : NULL;
}

void *handle_gravity_forms(const struct call *call, GError **error)
{
    Arena *arena = call->caller.arena;
    Event *event = NULL;
    if (!gravity_forms_read_entry(arena, call->ids[ID_SITE], call->exchange->body,
                                  call->exchange->body_size, &event, error))
        return NULL;
    Accepted *accepted = ARENA_NEW(arena, Accepted, ACCEPTED__INIT);
    if (!event)
        return accepted;
    accepted->accepted = 1;
    Publisher *publisher = control_publisher(call->caller.control, error);
    return publisher && intake_submit(arena, publisher, event, error) ? accepted : NULL;
}
