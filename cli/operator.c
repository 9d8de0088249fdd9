#include "cli/operator.h"

#include "cli/duration.h"
#include "cli/output.h"
#include "control/view.h"
#include "proto/codec.h"
#include "runtime/text.h"
#include "scheduler/recovery/relay.h"

enum { PATIENCE_MS = 5000 };

char *operator_wait;

static void show_progress(const Report *so_far)
{
    output_progress("%u done, %u refused so far", so_far->done, so_far->refused);
}

static const char *user_name(void)
{
    const char *behind_sudo = g_getenv("SUDO_USER");
    const char *name = behind_sudo && *behind_sudo ? behind_sudo : g_get_user_name();
    return g_utf8_validate(name, -1, NULL) ? name : "";
}

bool operator_run(const struct call *call, operation_fn *operate, GError **error)
{
    struct caller caller = {.arena = call->arena,
                            .by = user_name(),
                            .patience_ms = PATIENCE_MS,
                            .stay_ms = INT64_MAX,
                            .progress = show_progress};
    if (operator_wait) {
        if (!duration_parse(operator_wait, &caller.patience_ms, error)) {
            g_prefix_error(error, "--wait: ");
            return false;
        }
        caller.stay_ms = caller.patience_ms;
    }
    g_autoptr(Control) control = control_new(call->settings, error);
    caller.control = control;
    if (control && operate(call, &caller, error))
        return true;
    if (error_is(*error, ERROR_INVALID))
        (*error)->code = ERROR_USAGE;
    return false;
}

bool operation_run(const struct call *call, GError **error)
{
    return operator_run(call, ((const struct operation *)call->command)->operate, error);
}

void operator_relay(const struct call *call)
{
    if (!relay_drain(call->settings))
        output_remark("It is stored in Redis, but reaches Kafka only once a service relays it.");
}

bool operator_report(const struct call *call, const Report *report)
{
    if (call->json)
        output_json(report);
    for (size_t i = 0; !call->json && i < report->n_refusals; i++)
        output_remark("%s: refused: %s", report->refusals[i]->site, report->refusals[i]->cause);
    if (!call->json && report->stage == STAGE_QUEUED)
        output_line("queued: Kafka has it, and a consumer will apply it; `rondo tail rejected` "
                    "shows a refusal");
    if (!call->json && report->stage == STAGE_RUNNING)
        output_line("under way: %u done and %u refused so far; the rest goes on by itself",
                    report->done, report->refused);
    return !report->refused && !report->n_refusals;
}

char *operator_read(Arena *arena, const char *path, GError **error)
{
    char *text = text_read_file(arena, path, error);
    if (text && !*text)
        fail(error, ERROR_MALFORMED, "%s is empty", path);
    return text && *text ? text : NULL;
}

size_t operator_split(Arena *arena, const char *list, char ***items)
{
    g_auto(GStrv) parts = g_strsplit(list, ",", -1);
    *items = ARENA_ARRAY(arena, char *, g_strv_length(parts));
    size_t count = 0;
    for (char **part = parts; *part; part++)
        if (*g_strstrip(*part))
            (*items)[count++] = arena_strdup(arena, *part);
    return count;
}

bool operator_when(const char *option, const char *text, enum direction direction,
                   int64_t *instant_ms, GError **error)
{
    int64_t duration_ms = 0;
    if (!text)
        return true;
    if (g_ascii_strcasecmp(text, "now") == 0 || duration_parse(text, &duration_ms, NULL)) {
        *instant_ms = g_get_real_time() / 1000 + direction * duration_ms;
    } else {
        const struct zone *utc = zone_find("+00:00", error);
        if (!utc || !zone_parse_time(utc, text, instant_ms, error)) {
            g_prefix_error(error, "%s: ", option);
            return false;
        }
    }
    *instant_ms = MAX(*instant_ms, 1); /* 0 would mean that none was given */
    return true;
}

const char *operator_time(const struct call *call, const char *timezone, int64_t instant_ms)
{
    return view_time(call->arena, timezone, instant_ms);
}

const char *operator_word(const struct call *call, const ProtobufCEnumDescriptor *type, int value)
{
    return g_strdelimit(arena_strdup(call->arena, codec_enum_word(type, value)), "_", ' ');
}

const char *operator_number(const struct call *call, int64_t number)
{
    return arena_printf(call->arena, "%" G_GINT64_FORMAT, number);
}

const char *operator_counts(const struct call *call, const Counts *counts)
{
    const char *text = arena_printf(call->arena, "%u active", counts->active);
    for (Status status = STATUS_PAUSED; status <= STATUS_CANCELED; status++)
        if (counts_of(counts, status))
            text = arena_printf(call->arena, "%s, %u %s", text, counts_of(counts, status),
                                codec_enum_word(&status__descriptor, (int)status));
    return text;
}
